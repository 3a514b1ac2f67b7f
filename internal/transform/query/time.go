package query

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Functions work on the time that a clock shows, as a time.Time in UTC. A TIME is on the first day of 1970.

const microsPerDay = 86400e6

var (
	errNoSuchDate  = errors.New("a date is not in the calendar, as 0000-00-00 isn't")
	errBeyondYears = errors.New("a date is outside the years 1 to 9999")
	errBeyondDay   = errors.New("a time is negative, or 24 hours or more")
)

func packed(c change.Civil) value   { return value{n: int64(c.Pack())} }
func (v value) civil() change.Civil { return change.Unpack(uint64(v.n)) }

func microsOfDay(c change.Civil) int64 {
	return int64(c.Hour*3600+c.Minute*60+c.Second)*1e6 + int64(c.Micro)
}

// moment is what a clock in the time's zone shows.
func (f *frame) moment(t time.Time) value {
	if c := change.CivilOf(t); c.Year >= 1 && c.Year <= 9999 {
		return packed(c)
	}
	return f.fail(errBeyondYears)
}

func (f *frame) clock(v value, of family) time.Time {
	switch c := v.civil(); {
	case of == times && v.n >= 0 && v.n < microsPerDay:
		return time.UnixMicro(v.n).UTC()
	case of == times:
		f.fail(errBeyondDay)
	case c.IsReal():
		return time.UnixMicro(c.UnixMicro()).UTC()
	default:
		f.fail(errNoSuchDate)
	}
	return time.Unix(0, 0).UTC()
}

// wallClock shows a timestamp in the job's zone, and reads quoted text as a date.
func (c *call) wallClock(n *node) *node {
	switch {
	case n.family == instants:
		return inZone(n, c.zone)
	case n.family != texts:
		return n
	}
	if parsed := c.timeLiteral(n.literal.text, dateTimes); parsed != nil {
		return parsed
	}
	return c.refuse("%s needs a date, which %s is not; write it as in 2020-01-31 23:59:00", c.name, n.literal)
}

func inZone(instant *node, zone *time.Location) *node {
	return unary(valueType{family: dateTimes, scale: instant.scale}, instant, func(f *frame, v value) value {
		if v.n == 0 { // the zero timestamp
			return v
		}
		return f.moment(time.UnixMicro(v.n).In(zone))
	})
}

func (c *call) zoneAt(i int) *time.Location {
	if i >= len(c.args) {
		return c.zone
	}
	zone, known := change.ParseZone(c.quoted(i, ""))
	if !known {
		c.refuse("%s is not a time zone; write a name such as Europe/Berlin, or an offset such as +08:00", c.args[i].literal)
	}
	return zone
}

// atTimeZone reads a time without a zone in the job's.
func atTimeZone(c *call) *node {
	n, zone := c.args[0], c.zoneAt(1)
	if n.family == instants {
		return inZone(n, zone)
	}
	n = c.argument(n, 'd')
	return unary(valueType{family: dateTimes, scale: n.scale}, n, func(f *frame, v value) value {
		moment, _ := change.CivilOf(f.clock(v, dateTimes)).In(c.zone)
		return f.moment(moment.In(zone))
	})
}

// pick returns what a table has for the unit or field that an argument names.
func pick[T any](c *call, table map[string]T, name string) T {
	found, known := table[strings.ToUpper(name)]
	if !known {
		c.refuse("%s doesn't know %.40q; write one of %s", c.name, name, strings.Join(slices.Sorted(maps.Keys(table)), ", "))
	}
	return found
}

// A part is a number that a date has, or with ofClock a time of day.
type part struct {
	of      func(time.Time) int
	ofClock bool
}

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

var parts = map[string]part{
	"YEAR": {of: time.Time.Year}, "MONTH": {of: func(t time.Time) int { return int(t.Month()) }}, "DAY": {of: time.Time.Day},
	"QUARTER": {of: func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	// Weeks begin on Monday, and the days before the year's first week of four or more are in week 0.
	"WEEK": {of: func(t time.Time) int { return (t.YearDay() - isoWeekday(t) + 10) / 7 }},
	"DOY":  {of: time.Time.YearDay}, "DAYOFYEAR": {of: time.Time.YearDay},
	"DOW": {of: func(t time.Time) int { return int(t.Weekday()) }}, "ISODOW": {of: isoWeekday}, "DAYOFWEEK": {of: isoWeekday},
	"ISOYEAR": {of: func(t time.Time) int { return t.AddDate(0, 0, 4-isoWeekday(t)).Year() }},
	"DECADE":  {of: func(t time.Time) int { return t.Year() / 10 }}, "CENTURY": {of: func(t time.Time) int { return (t.Year() + 99) / 100 }},
	"MILLENNIUM": {of: func(t time.Time) int { return (t.Year() + 999) / 1000 }}, "EPOCH": {of: func(t time.Time) int { return int(t.Unix()) }},

	"HOUR": {time.Time.Hour, true}, "MINUTE": {time.Time.Minute, true}, "SECOND": {time.Time.Second, true},
	"MILLISECOND":  {func(t time.Time) int { return t.Nanosecond() / 1e6 }, true},
	"MICROSECONDS": {func(t time.Time) int { return t.Nanosecond() / 1e3 }, true},
}

func (c *call) extract(field string) *node {
	n, p, t := c.args[0], pick(c, parts, field), intType
	if n.family == times && !p.ofClock {
		return c.refuse("%s needs a date, and is given a time", c.name)
	} else if strings.EqualFold(field, "EPOCH") {
		t = bigintType
	}
	return unary(t, n, func(f *frame, v value) value { return count(p.of(f.clock(v, n.family))) })
}

// A unit is some months, or else some microseconds.
type unit struct{ months, micros int64 }

var units = map[string]unit{"YEAR": {months: 12}, "MONTH": {months: 1}, "WEEK": {micros: 7 * microsPerDay}, "DAY": {micros: microsPerDay},
	"DAYTIME": {micros: microsPerDay}, "HOUR": {micros: 3600e6}, "MINUTE": {micros: 60e6}, "SECOND": {micros: 1e6}, "MILLISECOND": {micros: 1e3}}

func (u unit) ofClock() bool { return u.micros%microsPerDay != 0 }

// dateAdd ends at a month's last day where that month is too short. A time of day wraps around.
func dateAdd(c *call) *node {
	n, u := c.args[0], pick(c, units, c.quoted(2, "DAY"))
	t := n.valueType
	switch {
	case t.family == times && !u.ofClock():
		return c.refuse("%s can't add days to a time", c.name)
	case t.family == dates && u.ofClock():
		t.family = dateTimes
	}
	if u.micros%1e6 != 0 {
		t.scale = max(t.scale, 3)
	}
	most := uint64(10_000 * 366 * microsPerDay / max(1, u.micros+u.months*28*microsPerDay))
	return dyadic(t, n, c.args[1], func(f *frame, v, amount value) value {
		if u.micros == microsPerDay && staysInMonth(v, amount.n) {
			return value{n: v.n + amount.n*packed(change.Civil{Day: 1}).n}
		}
		from := f.clock(v, n.family)
		if magnitude(amount.n) > most {
			return f.fail(errBeyondYears)
		}
		micros := from.UnixMicro() + amount.n*u.micros
		if n.family == times {
			return value{n: (micros%microsPerDay + microsPerDay) % microsPerDay}
		}
		to := time.UnixMicro(micros).UTC()
		if u.months == 0 {
			return f.moment(to)
		} else if to = to.AddDate(0, int(amount.n*u.months), 0); to.Day() != from.Day() {
			to = to.AddDate(0, 0, -to.Day())
		}
		return f.moment(to)
	})
}

// staysInMonth reports whether a date is real, and so many days on is in the same month.
func staysInMonth(v value, days int64) bool {
	c := change.UnpackDate(uint64(v.n) >> 37)
	return c.IsReal() && days > -int64(c.Day) && days <= int64(c.LastDay()-c.Day)
}

// dateDiff counts the whole units from its first argument to its second. Years, months and days go by the dates alone.
func dateDiff(c *call) *node {
	a, b, name := c.args[0], c.args[1], c.quoted(2, "DAY")
	u, byDates := pick(c, units, name), strings.EqualFold(name, "DAY")
	if (a.family == times) != (b.family == times) || a.family == times && !u.ofClock() {
		return c.refuse("%s needs two dates, or two times and a unit below a day", c.name)
	}
	return dyadic(bigintType, a, b, func(f *frame, first, second value) value {
		from, to := f.clock(first, a.family), f.clock(second, b.family)
		if byDates {
			from, to = from.Truncate(24*time.Hour), to.Truncate(24*time.Hour)
		}
		if u.months == 0 {
			return value{n: (to.UnixMicro() - from.UnixMicro()) / u.micros}
		}
		const month = 32 // days, so that an unfinished one is cut off
		days := func(t time.Time) int64 { return int64((t.Year()*12+int(t.Month()))*month + t.Day()) }
		return value{n: (days(to) - days(from)) / month / u.months}
	})
}

func dateTrunc(c *call) *node {
	n, kept := c.args[0], pick(c, map[string]int{"YEAR": 1, "MONTH": 2, "DAY": 3, "HOUR": 4, "MINUTE": 5, "SECOND": 6}, c.quoted(1, "DAY"))
	return unary(valueType{family: n.family}, n, func(f *frame, v value) value {
		t := change.CivilOf(f.clock(v, n.family))
		p := [6]int{1, 1, 1}
		copy(p[:], []int{t.Year, t.Month, t.Day, t.Hour, t.Minute, t.Second}[:kept])
		return packed(change.Civil{Year: p[0], Month: p[1], Day: p[2], Hour: p[3], Minute: p[4], Second: p[5]})
	})
}

func fromUnixTime(c *call) *node {
	zone := c.zoneAt(2)
	return c.formatted(unary(momentType, c.args[0], func(f *frame, v value) value {
		if magnitude(v.n) > 1<<40 {
			return f.fail(errBeyondYears)
		}
		return f.moment(time.Unix(v.n, 0).In(zone))
	}), c.quoted(1, ""))
}

func timeFunctions() map[string]function {
	all := map[string]function{
		"EXTRACT":              {"wc", func(c *call) *node { return c.extract(c.quoted(1, "")) }},
		"MONTHNAME":            {"d", func(c *call) *node { return c.formatted(c.args[0], "MMMM") }},
		"DAYNAME":              {"d", func(c *call) *node { return c.formatted(c.args[0], "EEEE") }},
		"DATEADD TIMESTAMPADD": {"wi|c", dateAdd}, "DATEDIFF": {"ww|c", dateDiff}, "DATE_TRUNC": {"d|c", dateTrunc},
		"FORMATDATETIME":        {"wc", func(c *call) *node { return c.formatted(c.args[0], c.quoted(1, "")) }},
		"FROM_UNIXTIME":         {"ic|c", fromUnixTime},
		"PARSEDATETIME TO_DATE": {"tc", func(c *call) *node { return c.parsed(c.args[0], c.quoted(1, "")) }},
		"IS_DATE": {"tc", func(c *call) *node {
			return c.sharing(c.args[0], func(text *node) *node { return succeeds(c.parsed(text, c.quoted(1, ""))) })
		}},
		"TO_CHAR": {"?|c", func(c *call) *node {
			if len(c.args) == 1 {
				return c.convert(c.args[0], textType)
			}
			return c.formatted(c.argument(c.args[0], 'w'), c.quoted(1, ""))
		}},
	}
	for name, field := range map[string]string{"YEAR": "", "QUARTER": "", "MONTH": "", "WEEK": "", "HOUR": "", "MINUTE": "", "SECOND": "",
		"DAY_OF_YEAR": "DOY", "DAY_OF_MONTH": "DAY", "DAY_OF_WEEK": "ISODOW"} {
		all[name] = function{"w", func(c *call) *node { return c.extract(cmp.Or(field, name)) }}
	}
	return all
}

// succeeds is true unless a node fails.
func succeeds(n *node) *node {
	return orElse(&node{valueType: booleanType, eval: func(f *frame) value {
		n.eval(f)
		return truth(true)
	}}, truth(false))
}
