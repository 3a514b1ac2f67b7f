package clickhouse

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// dateRule is what happens to a date that ClickHouse can't hold.
const dateRule = "a date that ClickHouse can't hold becomes the nearest that it can; list the column in sink.columns-as-text to keep it exactly"

var (
	firstDate32 = change.Civil{Year: 1900, Month: 1, Day: 1}.Days()
	lastDate32  = change.Civil{Year: 2299, Month: 12, Day: 31}.Days()
)

// date32 returns a Date as days since 1970, and whether that is exact.
func date32(packed uint64) (days int64, exact bool) {
	c := change.UnpackDate(packed)
	if exact = c.IsReal(); !exact {
		c = sink.NearestReal(c)
	}
	days = c.Days()
	return max(firstDate32, min(days, lastDate32)), exact && days >= firstDate32 && days <= lastDate32
}

// A calendar is the range of a server's DateTime64.
type calendar struct {
	// narrow means 1900 to 2299. Such a server stores any other moment, and reads it as one of those years without a word.
	narrow bool
}

// nearest returns the time that a DateTime64 holds in the place of c.
func (k calendar) nearest(c change.Civil) change.Civil {
	if !c.IsReal() {
		c = sink.NearestReal(c)
	}
	switch {
	case k.narrow && c.Year < 1900:
		return change.Civil{Year: 1900, Month: 1, Day: 1}
	case k.narrow && c.Year > 2299:
		return change.Civil{Year: 2299, Month: 12, Day: 31, Hour: 23, Minute: 59, Second: 59}
	default:
		return c
	}
}

// dateTime64 returns a DateTime as microseconds since 1970, and whether that is exact.
func (k calendar) dateTime64(packed uint64) (micros int64, exact bool) {
	c := change.Unpack(packed)
	held := k.nearest(c)
	return held.UnixMicro(), held == c
}

// holds reports whether a value of a type is not changed by dateRule.
func (k calendar) holds(t *change.Type, value []byte) (exact bool) {
	switch t.Kind {
	case change.Date:
		_, exact = date32(change.Uint(value))
	case change.DateTime:
		_, exact = k.dateTime64(change.Uint(value))
	default:
		return true
	}
	return exact
}

// timestamp64 keeps the zero timestamp as the epoch, which no other one is.
func timestamp64(micros uint64) (int64, bool) { return int64(micros), micros != 0 }

// LossyKey implements change.Rules.
func (s *Sink) LossyKey(layout *change.Layout, b *change.Batch) int {
	for _, at := range layout.KeyPositions() {
		if f := &layout.Fields[at]; f.UserType != nil || !layout.Plain().InKey(f.ID) { // no new copy would change its type
			continue
		}
		t := &layout.Fields[at].Type
		if t.Kind != change.Date && t.Kind != change.DateTime {
			continue
		}
		for row := range b.Len() {
			if !s.pool.calendar.holds(t, b.Columns[at].Value(row)) {
				return at
			}
		}
	}
	return -1
}
