package events

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const microsPerDay = 86400e6

const errMillis = adjustment("a time is cut to milliseconds; choose another sink.time.precision.mode to keep it exactly")

var (
	errBeyondDay   = errors.New("a time is negative or a day or more, which this sink.time.precision.mode can't spell; choose another, or list the column in sink.columns-as-text")
	errBeyondNanos = errors.New("a time is outside the years 1678 to 2261, which nanoseconds can't spell; choose another sink.time.precision.mode")
)

// timeCodec is for a Date, a DateTime or a Time.
func (o Options) timeCodec(f *change.Field) codec {
	kind, isCoarse := f.Type.Kind, f.Type.Scale <= 3
	name := map[change.Kind]string{change.Date: "Date", change.DateTime: "Timestamp", change.Time: "Time"}[kind]
	schema := func(kind, prefix string) connect { return logical(kind, "io.debezium.time."+prefix+name) }
	narrow := map[bool]string{true: "int64", false: "int32"}[kind == change.DateTime]
	switch {
	case o.Times == "isostring":
		return isoCodec(f, schema("string", "Iso"))
	case o.Times == "connect":
		return counted(f, logical(narrow, connectData+name), 1000)
	case kind == change.Date:
		return counted(f, schema(narrow, ""), 1000)
	case o.Times == "nanoseconds":
		return counted(f, schema("int64", "Nano"), 0)
	case isCoarse && o.Times != "microseconds" && (kind == change.DateTime || o.Times != "adaptive_time_microseconds" && f.Type.Native != ""):
		return counted(f, schema(narrow, ""), 1000)
	default:
		return counted(f, schema("int64", "Micro"), 1)
	}
}

// counted spells a date in days, and anything else in so many microseconds, or for 0 in nanoseconds.
func counted(f *change.Field, schema connect, microsPerUnit int64) codec {
	kind := f.Type.Kind
	if kind == change.Date {
		microsPerUnit = microsPerDay
	}
	c := integerCodec(fmt.Sprint(schema.name, f.Nullable && kind != change.Time), schema, func(value []byte) (int64, error) {
		micros, err := microsOf(f, value)
		switch {
		case microsPerUnit == 1:
			return micros, err
		case microsPerUnit == 0 && (micros > math.MaxInt64/1000 || micros < math.MinInt64/1000):
			return 0, errBeyondNanos
		case microsPerUnit == 0:
			return micros * 1000, err
		case kind == change.Time && (micros < 0 || micros > microsPerDay):
			return 0, errBeyondDay
		case micros%microsPerUnit < 0:
			return micros/microsPerUnit - 1, errMillis
		case micros%microsPerUnit > 0:
			return micros / microsPerUnit, errMillis
		default:
			return micros / microsPerUnit, err
		}
	})
	c.merges = microsPerUnit == 1000 && f.Type.Scale > 3
	return c
}

// microsOf returns errUnreal or errNull, and 0, for a date that is not in the calendar.
func microsOf(f *change.Field, value []byte) (int64, error) {
	switch micros, isReal := momentOf(f.Type.Kind, value); {
	case isReal:
		return micros, nil
	case f.Nullable:
		return 0, errNull
	default:
		return 0, errUnreal
	}
}

// isoCodec leaves out the zeros at a fraction's end.
func isoCodec(f *change.Field, schema connect) codec {
	layout := map[change.Kind]string{change.Date: time.DateOnly, change.DateTime: "2006-01-02T15:04:05.999999", change.Time: "15:04:05.999999"}[f.Type.Kind]
	return stringCodec(fmt.Sprint(schema.name, f.Nullable), schema, func(dst, value []byte) ([]byte, error) {
		micros, err := microsOf(f, value)
		if f.Type.Kind == change.Time && (micros < 0 || micros >= microsPerDay) {
			return dst, errBeyondDay
		}
		return append(time.UnixMicro(micros).UTC().AppendFormat(dst, layout), 'Z'), err
	})
}

func instantCodec(f *change.Field, form string) codec {
	return stringCodec(fmt.Sprint(form, f.Nullable), logical("string", "io.debezium.time.ZonedTimestamp"), func(dst, value []byte) ([]byte, error) {
		micros, err := microsOf(f, value)
		return append(appendISO(dst, micros, time.UTC, f.Type.Scale), 'Z'), err
	})
}

func appendISO(dst []byte, micros int64, zone *time.Location, scale int) []byte {
	start := len(dst)
	dst = change.CivilOf(time.UnixMicro(micros).In(zone)).AppendDateTime(dst, scale)
	dst[start+bytes.IndexByte(dst[start:], ' ')] = 'T'
	return dst
}
