package events

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// seatunnel is SeaTunnel's json, canal_json and debezium_json. They have an
// update as two records, and no way to tell of a step.
type seatunnel struct {
	Options
	spelling
}

func (o Options) seatunnelCodec(f *change.Field) codec {
	t := &f.Type
	if isBoolean(f) {
		return booleanCodec
	}
	switch t.Kind {
	case change.Int, change.Year, change.Decimal:
		return exact(fmt.Sprint("number ", t.Scale), connect{}, t.AppendText)
	case change.Float, change.Double:
		return floatCodec(t)
	case change.Bit:
		return bitsCodec(t)
	case change.Date:
		return stringCodec("date", connect{}, func(dst, value []byte) ([]byte, error) {
			micros, err := microsOf(f, value)
			return change.CivilOf(time.UnixMicro(micros).UTC()).AppendDate(dst), err
		})
	case change.DateTime, change.Timestamp:
		zone := time.UTC
		if t.Kind == change.Timestamp {
			zone = cmp.Or(o.Zone, zone)
		}
		c := stringCodec(zone.String(), connect{}, func(dst, value []byte) ([]byte, error) {
			micros, err := microsOf(f, value)
			return closeFraction(appendISO(dst, micros, zone, 6)), err
		})
		c.merges = change.ZoneOf(zone) != change.Zone{} // clocks go back
		return c
	case change.Time:
		return exact("time", connect{}, func(dst, value []byte) []byte {
			return append(closeFraction(change.AppendTime(append(dst, '"'), change.Signed(value), 6)), '"')
		})
	case change.Binary, change.Geometry:
		return exact("bytes", connect{}, appendBytes)
	case change.Embedding:
		return vectorCodec
	default:
		return textCodec(connect{})
	}
}

// closeFraction ends a time without the zeros of its fraction, as Java prints it.
func closeFraction(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// A frame is what a format puts around a row. The time follows, unless it is bare.
type custom struct{ open, close string }

type framer struct {
	*object
	// key is the record's, and route the row's own, which keeps its changes in order if there is none.
	key, route     *object
	added, removed custom
	record         Record
}

// Table implements Format.
func (s *seatunnel) Table(c *change.Copy) (Encoder, error) {
	f := &framer{object: s.wholeRow(c)}
	names, schema := `"database":`+quote(cmp.Or(s.Database, c.Name.Database))+`,"table":`+quote(c.Name.Table), "null"
	if s.Database != "" {
		schema = quote(c.Name.Database)
	}
	switch s.Format {
	case "canal_json":
		f.added = custom{`{"data":[`, `],"type":"INSERT",` + names + `,"ts":`}
		f.removed = custom{`{"data":[`, `],"type":"DELETE",` + names + `,"ts":`}
	case "debezium_json":
		source := `,"source":{"schema":` + schema + "," + names + `},"ts_ms":`
		f.added = custom{`{"before":null,"after":`, `,"op":"c"` + source}
		f.removed = custom{`{"before":`, `,"after":null,"op":"d"` + source}
	}
	var positions []int
	for _, name := range s.KeyFields {
		if positions = append(positions, c.Layout.Find(name)); c.Layout.Find(name) < 0 {
			return nil, fmt.Errorf("sink.partition_key_fields names %s, and the table has no such column; correct it", name)
		}
	}
	if positions != nil {
		f.key = s.object(c, positions)
	} else if s.Keyed {
		f.route = s.object(c, c.Layout.KeyPositions())
	}
	return f, nil
}

// Truncation implements Format.
func (*seatunnel) Truncation(*change.Step) (*Record, error) { return nil, nil }

// SchemaChange implements Format.
func (*seatunnel) SchemaChange(*change.Step) (*Record, error) { return nil, nil }

// Continues implements Format. With no event to say so, starting anew would only repeat rows.
func (*seatunnel) Continues(_, _ *change.Layout) (keys, values bool) { return true, true }

// Encode implements Encoder.
func (f *framer) Encode(b *change.Batch, row int, emit func(*Record) error) (err error) {
	if before := beforeOf(b, row); before >= 0 {
		if err := f.encode(b, before, f.removed, emit); err != nil {
			return err
		}
	}
	if b.Ops[row] == change.Delete {
		return f.encode(b, row, f.removed, emit)
	}
	return f.encode(b, row, f.added, emit)
}

func (f *framer) encode(b *change.Batch, row int, around custom, emit func(*Record) error) (err error) {
	r := &f.record
	if f.key != nil {
		r.Key, err = f.key.append(r.Key[:0], b, row)
		r.Route = r.Key
	} else if f.route != nil {
		r.Route, err = f.route.append(r.Route[:0], b, row)
	}
	if err == nil {
		r.Value, err = f.append(append(r.Value[:0], around.open...), b, row)
	}
	if err != nil {
		return err
	}
	if around.close != "" {
		r.Value = append(strconv.AppendInt(append(r.Value, around.close...), originOf(b, row).UnixMicro()/1000, 10), '}')
	}
	return emit(r)
}
