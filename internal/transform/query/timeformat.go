package query

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A formatItem is a run of one letter in a pattern of Java's DateTimeFormatter, or with no letter plain text.
type formatItem struct {
	letter byte
	width  int
	text   string
}

// formatLetters gives the longest run of each letter that is supported.
var formatLetters = map[byte]int{'y': 4, 'u': 4, 'Q': 2, 'M': 4, 'd': 2, 'D': 3, 'E': 4, 'a': 1, 'H': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9}

type timeFormat []formatItem

func (c *call) timeFormat(pattern string) (items timeFormat) {
	for rest := pattern; rest != ""; {
		first, size := rest[0], 1
		item := formatItem{text: rest[:1]}
		switch isLetter := first|0x20 >= 'a' && first|0x20 <= 'z'; {
		case strings.HasPrefix(rest, "''"):
			size = 2
		case first == '\'':
			if item.text, size = unquote(rest); size == 0 {
				c.refuse("%s: a quote in the format %.40q is not closed", c.name, pattern)
				return nil
			}
		case isLetter || strings.IndexByte("[]{}#", first) >= 0:
			size = span(rest, func(r rune) bool { return r == rune(first) })
			if item = (formatItem{letter: first, width: size}); size > formatLetters[first] {
				c.refuse("%s: %.40q is not supported in a format; use yyyy, MM, MMM, dd, DDD, EEE, Q, HH, hh, a, mm, ss and SSS, and put other letters in quotes", c.name, rest[:size])
				return nil
			}
		}
		items, rest = append(items, item), rest[size:]
	}
	return items
}

func (tf timeFormat) has(letters string) bool {
	return slices.ContainsFunc(tf, func(item formatItem) bool { return strings.IndexByte(letters, item.letter) >= 0 })
}

// names returns the words that the item's values from 0 are spelt as, or nil if it is a number.
func (item formatItem) names() (names []string) {
	switch {
	case item.letter == 'a':
		return []string{"AM", "PM"}
	case item.letter == 'E':
		for day := range time.Weekday(7) {
			names = append(names, day.String())
		}
	case item.letter == 'M' && item.width > 2:
		for month := range time.Month(12) {
			names = append(names, (month + 1).String())
		}
	}
	for i := 0; item.width < 4 && i < len(names); i++ {
		names[i] = names[i][:3]
	}
	return names
}

// of returns the item's value: its number, or its place among its names.
func (item formatItem) of(t time.Time) int {
	switch item.letter {
	case 'y', 'u':
		if item.width == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M':
		return int(t.Month()) - item.width/3
	case 'Q':
		return (int(t.Month()) + 2) / 3
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'E':
		return int(t.Weekday())
	case 'a':
		return t.Hour() / 12
	case 'H':
		return t.Hour()
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	default:
		return t.Nanosecond() / int(change.Pow10[9-item.width])
	}
}

func (tf timeFormat) names() [][]string {
	names := make([][]string, len(tf))
	for i, item := range tf {
		names[i] = item.names()
	}
	return names
}

func (c *call) formatted(n *node, pattern string) *node {
	format := c.timeFormat(pattern)
	if n.family == times && format.has("yuQMdDE") {
		return c.refuse("%s is given a time, and its format has parts of a date", c.name)
	}
	names := format.names()
	return unary(textType, n, func(f *frame, v value) value {
		t, text := f.clock(v, n.family), f.text
		for i, item := range format {
			switch {
			case item.letter == 0:
				text = append(text, item.text...)
			case names[i] != nil:
				text = append(text, names[i][item.of(t)]...)
			default:
				number := item.of(t)
				for width := item.width - 1; width > 0 && uint64(number) < change.Pow10[width]; width-- {
					text = append(text, '0')
				}
				text = strconv.AppendInt(text, int64(number), 10)
			}
		}
		return f.made(text)
	})
}

// parsed gives a date, a time or both, as the format has them.
func (c *call) parsed(n *node, pattern string) *node {
	format := c.timeFormat(pattern)
	hasDate := format.has("yu") && (format.has("D") || format.has("M") && format.has("d"))
	hasClock := format.has("H") || format.has("h") && format.has("a")
	t := momentType
	switch {
	case hasDate != format.has("yuQMdDE") || hasClock != format.has("aHhmsS") || !hasDate && !hasClock:
		c.refuse("%s: the format %.40q must have a whole date, an hour of the day, or both", c.name, pattern)
	case !hasClock:
		t = dateType
	case !hasDate:
		t.family = times
	}
	names, failure := format.names(), fmt.Errorf("a text is no date or time of the format %.40q", pattern)
	return unary(t, n, func(f *frame, v value) value {
		moment, ok := format.parse(v.text(), names)
		switch {
		case !ok:
			return f.fail(failure)
		case hasDate:
			return f.moment(moment)
		default:
			return value{n: moment.UnixMicro()}
		}
	})
}

func (tf timeFormat) parse(text []byte, names [][]string) (moment time.Time, ok bool) {
	values, c := make([]int, len(tf)), change.Civil{Year: 1970, Month: 1, Day: 1}
	for i, item := range tf {
		if values[i], text, ok = item.read(text, names[i]); !ok {
			return moment, false
		}
		switch n := values[i]; item.letter {
		case 'y', 'u':
			c.Year = n + map[int]int{2: 2000}[item.width]
		case 'M':
			c.Month = n + item.width/3
		case 'd', 'D':
			c.Day = n
		case 'a':
			c.Hour = c.Hour%12 + 12*n
		case 'h':
			c.Hour = c.Hour/12*12 + n%12
		case 'H':
			c.Hour = n
		case 'm':
			c.Minute = n
		case 's':
			c.Second = n
		case 'S':
			c.Micro = n * int(change.Pow10[9-item.width]) / 1000
		}
	}
	// Whatever is out of range, or contradicts the rest, reads back otherwise.
	moment, _ = c.In(time.UTC)
	for i, item := range tf {
		ok = ok && (item.letter == 0 || item.of(moment) == values[i])
	}
	return moment, ok && len(text) == 0
}

// read takes the item from the start of a text. One letter stands for as many digits as the value may have.
func (item formatItem) read(text []byte, names []string) (n int, rest []byte, ok bool) {
	if item.letter == 0 {
		rest, ok = bytes.CutPrefix(text, []byte(item.text))
		return 0, rest, ok
	}
	for i, name := range names {
		if rest, ok = bytes.CutPrefix(text, []byte(name)); ok {
			return i, rest, true
		}
	}
	most, digits := item.width, 0
	if item.letter == 'D' || item.width%2 == 1 && item.letter != 'S' {
		most = max(2, map[byte]int{'y': 4, 'u': 4, 'D': 3}[item.letter])
	}
	for ; digits < min(most, len(text)) && text[digits]-'0' < 10; digits++ {
		n = n*10 + int(text[digits]-'0')
	}
	return n, text[digits:], names == nil && digits >= item.width
}
