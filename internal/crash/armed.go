//go:build crashpoints

package crash

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

var (
	armed, nth = parse(os.Getenv("TAILRACE_CRASH_AT"))
	hits       atomic.Int64
)

func parse(setting string) (Point, int64) {
	name, count, _ := strings.Cut(setting, ":")
	n, err := strconv.ParseInt(count, 10, 64)
	if err != nil {
		n = 1
	}
	return Point(name), n
}

// At kills the process if TAILRACE_CRASH_AT is "point", or "point:N" and this is its Nth visit.
func At(point Point) {
	if point != armed || hits.Add(1) != nth {
		return
	}
	fmt.Fprintln(os.Stderr, "crash point", point)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

var bulkRows, _ = strconv.Atoi(os.Getenv("TAILRACE_BULK_ROWS"))

// BulkRows is TAILRACE_BULK_ROWS if that is set, so that a few rows take the paths that are meant for many.
func BulkRows(usual int) int { return cmp.Or(bulkRows, usual) }

var without = Safeguard(os.Getenv("TAILRACE_WITHOUT"))

// Disabled reports whether TAILRACE_WITHOUT names the safeguard.
func Disabled(s Safeguard) bool { return s == without }

// Disable removes a safeguard until restore is called. No pipeline may be running at either time.
func Disable(s Safeguard) (restore func()) {
	before := without
	without = s
	return func() { without = before }
}
