package console

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/tailrace-cdc/tailrace/internal/status"
)

// maxBars keeps most of a tall terminal for the log.
const maxBars = 12

// frame lays a reading out in lines that fit the terminal, and leave half of it to the log if they can.
func frame(r reading, columns, rows int, redact func(string) string) []string {
	var lines []string
	if len(r.backfills) > 0 {
		const otherLines = 3
		shown := r.backfills[:min(len(r.backfills), maxBars, max(1, rows/2-otherLines))]
		lines = bars(shown, columns, redact)
		if more := len(r.backfills) - len(shown); more > 0 {
			lines = append(lines, fmt.Sprintf("… and %d more", more))
		}
		lines = append(lines, fmt.Sprintf("backfill: %s to go · %s rows/s · %s",
			tableCount(len(r.backfills)), amount(r.total.rate), timeLeft(r.total)))
	}
	lines = append(lines, lagLine(r))
	// The cursor takes a row, and a line that has scrolled off can't be erased.
	lines = lines[max(0, len(lines)-max(1, rows-1)):]
	for i := range lines {
		lines[i] = cut(Inert(lines[i]), columns-1)
	}
	return lines
}

// bars masks names before it cuts them, as half a password would not be found.
func bars(tables []progress, columns int, redact func(string) string) []string {
	const figures, minName, minBar, maxBar = 44, 12, 8, 30
	nameWidth := 0
	for _, p := range tables {
		nameWidth = max(nameWidth, cells(Inert(redact(p.name))))
	}
	nameWidth = min(nameWidth, max(minName, columns-figures-minBar))
	barWidth := min(maxBar, max(minBar, columns-figures-nameWidth))

	var lines []string
	for _, p := range tables {
		name, filled := cutStart(Inert(redact(p.name)), nameWidth), int(p.fraction()*float64(barWidth))
		lines = append(lines, fmt.Sprintf("%s%s %s%s %2d%% %6s rows %6s/s  %s",
			name, strings.Repeat(" ", nameWidth-cells(name)),
			strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
			int(100*p.fraction()), amount(float64(p.copied)), amount(p.rate), timeLeft(p)))
	}
	return lines
}

func lagLine(r reading) string {
	if r.Phase == status.Starting || r.Phase == status.Standby {
		return string(r.Phase)
	}
	parts := []string{string(r.Phase)}
	switch {
	case r.LagSeconds == nil:
	case *r.LagSeconds < 60:
		parts = append(parts, fmt.Sprintf("lag %.1fs", *r.LagSeconds))
	default:
		parts = append(parts, fmt.Sprint("lag ", time.Duration(*r.LagSeconds)*time.Second))
	}
	if len(r.Problems) > 0 {
		return strings.Join(append(parts, "NOT HEALTHY: "+r.Problems[0]), " · ")
	}
	return strings.Join(append(parts, amount(r.changeRate)+" changes/s", tableCount(r.live)+" live"), " · ")
}

func tableCount(n int) string {
	if n == 1 {
		return "1 table"
	}
	return fmt.Sprint(n, " tables")
}

func timeLeft(p progress) string {
	left, known := p.timeLeft()
	switch {
	case known && left >= time.Hour:
		return strings.TrimSuffix(left.Round(time.Minute).String(), "0s") + " left"
	case known:
		return left.String() + " left"
	case p.copied == 0 && p.rate == 0:
		return "waiting"
	default:
		return "? left"
	}
}

// amount writes a number in at most six characters.
func amount(n float64) string {
	if n < 999.5 {
		return fmt.Sprintf("%.0f", n)
	}
	units := "kMGTPE"
	for n /= 1000; n >= 999.95; n /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%c", n, units[0])
}

// cells is about how many columns text takes.
func cells(text string) (n int) {
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}

func cut(text string, columns int) string {
	if cells(text) <= columns {
		return text
	}
	used := 0
	for i, r := range text {
		if used += cells(string(r)); used >= columns {
			return text[:i] + "…"
		}
	}
	return text
}

// cutStart keeps the end of a name, since tables tend to share the start.
func cutStart(name string, columns int) string {
	over := cells(name) - columns
	if over <= 0 {
		return name
	}
	for i, r := range name {
		if over < 0 {
			return "…" + name[i:]
		}
		over -= cells(string(r))
	}
	return "…"
}
