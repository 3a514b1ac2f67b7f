package job

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const maxNameLength = 64

func parseJobName(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("the name is empty; give one, or remove the key to use \"default\"")
	case utf8.RuneCountInString(text) > maxNameLength:
		return "", fmt.Errorf("the name is longer than %d characters; shorten it", maxNameLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("the name holds a control character or invalid UTF-8; use printable characters")
	}
	return text, nil
}

func parseInt(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is not allowed; write a whole number from %d to %d, in digits only", tree.Shown(text), least, most)
	}
	return n, nil
}

// parseServerID takes the first of a range, since a job has one replication connection.
func parseServerID(text string) (uint32, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
	last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
	if errFirst != nil || errLast != nil || last < first || isRange && first == 0 {
		return 0, fmt.Errorf("%s is not a server ID; write a number up to 4294967295, a range such as 5400-5408, or 0 for automatic", tree.Shown(text))
	}
	return uint32(first), nil
}

// quantity matches a number and its unit. A number such as 1.000 doesn't match,
// because some write a thousand that way.
var quantity = regexp.MustCompile(`^(\d+(?:\.\d{1,2})?|0\.\d+)\s*([a-z]*)$`)

// parseQuantity returns a number times the unit that follows it.
func parseQuantity(text string, units map[string]float64) (float64, bool) {
	m := quantity.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	unit, known := units[m[2]]
	return n * unit, err == nil && known
}

var timeUnits = map[string]float64{
	"ms": 1e6, "millis": 1e6, "millisecond": 1e6, "milliseconds": 1e6,
	"s": 1e9, "sec": 1e9, "second": 1e9, "seconds": 1e9,
	"m": 60e9, "min": 60e9, "minute": 60e9, "minutes": 60e9,
	"h": 3600e9, "hour": 3600e9, "hours": 3600e9,
}

// compoundDuration matches Go's way of writing several units, as in 1m30s.
var compoundDuration = regexp.MustCompile(`^(\d+(h|m|s|ms)){2,}$`)

// A durationRange says which durations an option takes.
type durationRange struct {
	least, most time.Duration
	// bareIsMillis reads a number with no unit as milliseconds, rather than refusing it.
	bareIsMillis bool
}

func (r durationRange) String() string {
	short := func(d time.Duration) string { return strings.Replace(d.String(), "h0m0s", "h", 1) }
	return short(r.least) + " to " + short(r.most)
}

func (r durationRange) parse(text string) (time.Duration, error) {
	withUnit := text
	if text != "" && consistsOf(text, unicode.IsDigit) {
		if !r.bareIsMillis {
			return 0, fmt.Errorf("%s has no unit, and could be seconds or milliseconds; add one, as in 60s", tree.Shown(text))
		}
		withUnit += "ms"
	}
	nanos, ok := parseQuantity(withUnit, timeUnits)
	if compoundDuration.MatchString(text) {
		d, err := time.ParseDuration(text)
		nanos, ok = float64(d), err == nil
	}
	if !ok || nanos < float64(r.least) || nanos > float64(r.most) {
		return 0, fmt.Errorf("%s is not allowed; write a duration from %v, in ms, s, m or h", tree.Shown(text), r)
	}
	return time.Duration(nanos + 0.5), nil
}

var sizeUnits = map[string]float64{"": 1, "b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "kb": 1e3, "mb": 1e6, "gb": 1e9}

const batchBytesRange = "64KiB to 1GiB"

func parseBatchBytes(text string) (int, error) {
	n, ok := parseQuantity(text, sizeUnits)
	if !ok || n < 64<<10 || n > 1<<30 {
		return 0, fmt.Errorf("%s is not allowed; write a size from %s, in bytes, KiB, MiB or GiB", tree.Shown(text), batchBytesRange)
	}
	return int(n), nil
}
