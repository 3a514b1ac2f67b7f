package change

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database
)

// javaOffset matches Java's fixed zones, as in +08:00 and UTC+8.
var javaOffset = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(?:(\d)|(\d\d)(?::?([0-5]\d))?)$`)

// ParseZone reads a zone's name, or an offset as Java spells it. A fixed zone is named like "+08:00".
func ParseZone(text string) (_ *time.Location, known bool) {
	if text == "Z" || text == "UT" {
		return time.UTC, true
	}
	if m := javaOffset.FindStringSubmatch(text); m != nil {
		offset, err := time.ParseDuration(m[1] + m[2] + m[3] + "h0" + m[4] + "m")
		if err == nil && offset.Abs() <= 18*time.Hour {
			name := fmt.Sprintf("%s%02d:%02d", m[1], offset.Abs()/time.Hour, offset.Abs()%time.Hour/time.Minute)
			return time.FixedZone(name, int(offset/time.Second)), true
		}
	}
	zone, err := time.LoadLocation(text)
	return zone, err == nil && text != "" && text != "Local"
}

// A Zone is a time zone that a checkpoint can store. The zero Zone is UTC.
type Zone struct {
	Name string
	// Offset is in seconds, and counts only if Name is not in the zone database.
	Offset int
}

// ZoneOf describes a location, which may be nil for UTC.
func ZoneOf(location *time.Location) Zone {
	if location == nil || location.String() == "UTC" {
		return Zone{}
	}
	_, offset := time.Unix(0, 0).In(location).Zone()
	return Zone{location.String(), offset}
}

var locations sync.Map

// Location reverses ZoneOf.
func (z Zone) Location() *time.Location {
	if known, found := locations.Load(z); found {
		return known.(*time.Location)
	}
	location, err := time.LoadLocation(z.Name)
	if err != nil {
		location = time.FixedZone(z.Name, z.Offset)
	}
	locations.Store(z, location)
	return location
}

// CivilOf is what a clock in the moment's zone shows.
func CivilOf(moment time.Time) Civil {
	year, month, day := moment.Date()
	hour, minute, second := moment.Clock()
	return Civil{year, int(month), day, hour, minute, second, moment.Nanosecond() / 1000}
}

// In returns a moment at which a zone's clocks show c, if they ever do.
func (c Civil) In(zone *time.Location) (moment time.Time, exists bool) {
	moment = time.Date(c.Year, time.Month(c.Month), c.Day, c.Hour, c.Minute, c.Second, 1000*c.Micro, zone)
	return moment, CivilOf(moment) == c
}
