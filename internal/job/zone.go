package job

import (
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// javaOffset matches Java's fixed zones, as in +08:00 and UTC+8.
var javaOffset = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(?:(\d)|(\d\d)(?::?([0-5]\d))?)$`)

func parseZone(text string) (*time.Location, error) {
	if text == "Z" || text == "UT" {
		return time.UTC, nil
	}
	if m := javaOffset.FindStringSubmatch(text); m != nil {
		offset, err := time.ParseDuration(m[1] + m[2] + m[3] + "h0" + m[4] + "m")
		if err == nil && offset.Abs() <= 18*time.Hour {
			name := fmt.Sprintf("%s%02d:%02d", m[1], offset.Abs()/time.Hour, offset.Abs()%time.Hour/time.Minute)
			return time.FixedZone(name, int(offset/time.Second)), nil
		}
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" || text == "Local" {
		return nil, fmt.Errorf("%s is not a time zone; write a name such as Europe/Berlin, or an offset such as +08:00", tree.Shown(text))
	}
	return zone, nil
}
