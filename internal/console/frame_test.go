package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

func unmasked(text string) string { return text }

func TestRatesAndTimeLeftFollowTheRecentPast(t *testing.T) {
	var m meter
	at := func(second, copied int64) []string {
		shown := status.Status{Phase: status.Running, LagSeconds: new(0.25), Tables: []status.TableStatus{
			{Name: "shop.a", State: catalog.Pending},
			{Name: "shop.b", State: catalog.Backfilling, RowsCopied: copied, RowsEstimated: 100_000},
			{Name: "shop.c", State: catalog.Live},
		}}
		counts := status.Counts{AllRows: [4]uint64{change.Read: uint64(copied), change.Update: uint64(7 * second)}}
		return frame(m.read(time.Unix(second, 0), shown, counts), 60, 24, unmasked)
	}
	at(0, 1)
	at(10, 40_000)
	want := []string{
		"shop.b █████░░░░░ 50%  50.0k rows   1.0k/s  50s left",
		"shop.a ░░░░░░░░░░  0%      0 rows      0/s  waiting",
		"backfill: 2 tables to go · 1.0k rows/s · 50s left",
		"running · lag 0.2s · 7 changes/s · 1 table live",
	}
	if got := at(20, 50_000); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	if got := at(30, 120_000)[0]; !strings.HasSuffix(got, "99% 120.0k rows   7.0k/s  ? left") {
		t.Errorf("past the estimate: %s", got)
	}
	if got := at(31, 10)[0]; !strings.HasSuffix(got, " 10 rows      0/s  ? left") {
		t.Errorf("after beginning again: %s", got)
	}
}

func TestAFrameFitsAnyTerminal(t *testing.T) {
	r := reading{Status: status.Status{Phase: status.Retrying, Problems: []string{strings.Repeat("two\nlines\x1b[2J", 50)}}}
	for i := range 2000 {
		r.backfills = append(r.backfills, progress{name: fmt.Sprint(strings.Repeat("表\x1b", 30), i), copied: 1 << 62, left: 1 << 61, rate: 0.001})
	}
	for columns := 2; columns < 200; columns += 3 {
		for _, rows := range []int{2, 3, 5, 24, 200} {
			lines := frame(r, columns, rows, unmasked)
			if len(lines) == 0 || len(lines) >= rows {
				t.Fatalf("%d lines for %d rows", len(lines), rows)
			}
			for _, line := range lines {
				if cells(line) >= columns || strings.ContainsAny(line, "\x1b\n") {
					t.Fatalf("%q for %d columns", line, columns)
				}
			}
		}
	}
}
