package rows

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// SelectList is what a query must select for a ResultDecoder. Labels come as
// numbers, as in the binlog, so that both go through one list.
func SelectList(schema *change.Schema) string {
	list := make([]string, len(schema.Columns))
	for i, c := range schema.Columns {
		list[i] = wire.QuoteName(c.Name)
		if c.Type.Kind == change.Enum || c.Type.Kind == change.Set {
			list[i] = "CAST(" + list[i] + " AS UNSIGNED)"
		}
	}
	return strings.Join(list, ", ")
}

// A ResultDecoder decodes a binary result set of SelectList, read in UTC and
// with no conversion of character sets.
type ResultDecoder struct {
	columns
	// sizes holds each column's length on the wire, or 0 where a length precedes the value.
	sizes []int
	// values is the last row, good until the next packet is read.
	values [][]byte
}

var resultSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_YEAR: 2, mysql.MYSQL_TYPE_INT24: 4,
	mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8, mysql.MYSQL_TYPE_FLOAT: 4, mysql.MYSQL_TYPE_DOUBLE: 8,
}

// NewResultDecoder returns a decoder for a result with the given protocol types.
func NewResultDecoder(types []byte, t *change.Table, charsets Charsets, adjust change.AdjustFunc) (*ResultDecoder, error) {
	cs, err := newColumns(t, charsets, adjust)
	if err != nil {
		return nil, err
	}
	if len(types) != len(cs.all) {
		return nil, errors.New("the server returned other columns than were selected")
	}
	d := &ResultDecoder{columns: cs, sizes: make([]int, len(types)), values: make([][]byte, len(types))}
	for i, code := range types {
		d.sizes[i] = resultSizes[code]
		if c := &cs.all[i]; !slices.Contains(resultCodes(&c.Type), code) {
			return nil, c.failed(&change.RecopyError{Reason: "its type is not the one that is known", SchemaDiffers: true})
		}
	}
	return d, nil
}

func resultCodes(t *change.Type) []byte {
	switch t.Kind {
	case change.Int:
		return []byte{integerCodes[t.Size]}
	case change.Enum, change.Set:
		return []byte{mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_LONG}
	case change.DateTime:
		return []byte{mysql.MYSQL_TYPE_DATETIME}
	case change.Timestamp:
		return []byte{mysql.MYSQL_TYPE_TIMESTAMP}
	case change.Time:
		return []byte{mysql.MYSQL_TYPE_TIME}
	case change.Embedding:
		return []byte{mysql.MYSQL_TYPE_VECTOR, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_VARCHAR}
	case change.Text, change.Binary:
		return []byte{mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB,
			mysql.MYSQL_TYPE_TINY_BLOB, mysql.MYSQL_TYPE_MEDIUM_BLOB, mysql.MYSQL_TYPE_LONG_BLOB}
	default:
		return []byte{plainCodes[t.Kind]}
	}
}

// Decode appends one row's packet to a batch. After an error the batch must be truncated.
func (d *ResultDecoder) Decode(packet []byte, into *change.Batch) error {
	const reservedBits = 2
	in := wire.Cursor{Rest: packet}
	in.Byte()
	nulls := in.Take((len(d.all) + reservedBits + 7) / 8)
	for i := 0; i < len(d.all) && !in.Short; i++ {
		c, v := &d.all[i], &into.Columns[i]
		var value []byte
		var err error
		switch {
		case bitIsSet(nulls, i+reservedBits):
			err = c.appendNull(v)
		case d.sizes[i] > 0:
			value = in.Take(d.sizes[i])
			err = c.appendSelected(v, value)
		default:
			value = in.PackedBytes()
			err = c.appendSelected(v, value)
		}
		if err != nil {
			return c.failed(err)
		}
		d.values[i] = value
	}
	if in.Short {
		return errors.New("a row of the result is cut short")
	}
	into.EndRow(change.Read, 0)
	return nil
}

// LastKey returns the place in the table's order of the row just decoded into b.
// Text stays in the source's own bytes, since its conversion may not be reversible.
func (d *ResultDecoder) LastKey(b *change.Batch) (change.Key, error) {
	key := make(change.Key, len(d.table.Order))
	for i, part := range d.table.Order {
		at := d.table.Schema.Position(part.ColumnID)
		switch t := &d.all[at].Type; {
		case d.values[at] == nil:
			return nil, d.all[at].failed(errors.New("the declared key holds NULL; declare a key of columns that are never NULL"))
		case t.Kind == change.Enum || t.Kind == change.Set:
			key[i] = (&change.Type{Kind: change.Bit}).AppendText(nil, d.values[at])
		case t.Width() == 0:
			key[i] = append([]byte{}, d.values[at]...)
		default:
			key[i] = t.AppendText(nil, b.Columns[at].Value(b.Len()-1))
		}
	}
	return key, nil
}

func (c *column) appendSelected(v *change.Vector, value []byte) error {
	switch t := &c.Type; t.Kind {
	case change.Int, change.Float, change.Double, change.Year:
		v.AppendUint(change.Uint(value))
	case change.Text:
		return c.appendText(v, value)
	case change.Enum, change.Set:
		return c.appendLabels(v, change.Uint(value))
	case change.Decimal:
		var fits bool
		if v.Data, fits = change.ParseDecimal(v.Data, value, t); !fits {
			return &change.RecopyError{Reason: "it holds more digits than its tracked definition allows", SchemaDiffers: true}
		}
		v.EndValue()
	case change.Date:
		v.AppendUint(selectedCivil(value).PackDate())
	case change.DateTime:
		v.AppendUint(selectedCivil(value).Pack())
	case change.Timestamp:
		var micros int64
		if moment := selectedCivil(value); moment.IsReal() {
			micros = moment.UnixMicro()
		}
		v.AppendUint(uint64(micros))
	case change.Time:
		v.AppendUint(uint64(selectedTime(value)))
	case change.Bit:
		v.AppendUint(bigEndian(value))
	case change.Binary, change.JSON, change.Geometry, change.Embedding:
		v.Append(value)
	}
	return nil
}

// selectedCivil reads a date and time, whose trailing parts are left out when zero.
func selectedCivil(value []byte) change.Civil {
	var b [11]byte
	copy(b[:], value)
	return change.Civil{Year: int(b[0]) | int(b[1])<<8, Month: int(b[2]), Day: int(b[3]),
		Hour: int(b[4]), Minute: int(b[5]), Second: int(b[6]), Micro: int(change.Uint(b[7:]))}
}

// selectedTime reads sign, days, hours, minutes, seconds and microseconds, trailing zeros left out.
func selectedTime(value []byte) int64 {
	var b [12]byte
	copy(b[:], value)
	hours := int64(change.Uint(b[1:5]))*24 + int64(b[5])
	micros := (hours*3600+int64(b[6])*60+int64(b[7]))*1e6 + int64(change.Uint(b[8:]))
	if b[0] != 0 {
		return -micros
	}
	return micros
}
