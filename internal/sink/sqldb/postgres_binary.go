package sqldb

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// These stand around the rows of a COPY in the binary format.
const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
)

// PostgreSQL counts time from the year 2000.
const epochDays, epochMicros = 10957, 10957 * 86400e6

// A binaryEncoder appends a fitted value as its column's receive function reads it.
type binaryEncoder func(dst, value []byte) []byte

// binaryEncoders returns nil if a column has a type that only text can fill. The server would misread bytes that were
// meant for another type, so it is asked for the types as they are, in a query whose lock keeps them so.
func (d *postgresDialect) binaryEncoders(ctx context.Context, c *change.Copy) (encoders []binaryEncoder, err error) {
	err = d.raw(func(conn *pgconn.PgConn) error {
		result := conn.ExecParams(ctx, "SELECT "+writtenNames(c.Layout, postgresColumn)+" FROM "+d.quoteTable(c.Name)+" LIMIT 0", nil, nil, nil, nil)
		written := sink.Written(c.Layout)
		for i, column := range result.FieldDescriptions() {
			encoders = append(encoders, binaryEncoderOf(&c.Layout.Fields[written[i]], column.DataTypeOID))
		}
		_, err := result.Close()
		return err
	})
	if err != nil || slices.ContainsFunc(encoders, func(e binaryEncoder) bool { return e == nil }) {
		return nil, d.classify(err)
	}
	return encoders, nil
}

var integerWidths = map[uint32]int{pgtype.BoolOID: 1, pgtype.Int2OID: 2, pgtype.Int4OID: 4, pgtype.Int8OID: 8}

func binaryEncoderOf(f *change.Field, column uint32) binaryEncoder {
	be, t := binary.BigEndian, &f.Type
	switch isWhole := t.Kind == change.Int || t.Kind == change.Bit || t.Kind == change.Year; {
	case isWhole && integerWidths[column] > 0:
		return integerEncoder(f, column)
	case (isWhole || t.Kind == change.Decimal) && column == pgtype.NumericOID:
		var text []byte
		return func(dst, value []byte) []byte {
			text = t.AppendText(text[:0], value)
			return appendNumeric(dst, text)
		}
	case t.Kind == change.Float && column == pgtype.Float4OID:
		return func(dst, value []byte) []byte { return be.AppendUint32(dst, uint32(change.Uint(value))) }
	case t.Kind == change.Double && column == pgtype.Float8OID:
		return func(dst, value []byte) []byte { return be.AppendUint64(dst, change.Uint(value)) }
	case isBytes(t) && column == pgtype.ByteaOID,
		t.IsText() && !isBytes(t) && slices.Contains([]uint32{pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID}, column):
		return func(dst, value []byte) []byte { return append(dst, value...) }
	case t.Kind == change.JSON && column == pgtype.JSONBOID:
		const version = 1
		return func(dst, value []byte) []byte { return append(append(dst, version), value...) }
	default:
		return timeEncoder(t, column)
	}
}

// integerEncoder returns nil unless the column holds every value of the field.
func integerEncoder(f *change.Field, column uint32) binaryEncoder {
	t, width := &f.Type, integerWidths[column]
	signed := t.Kind == change.Int && !t.Unsigned
	holds := t.Width() < width || t.Width() == width && (signed || t.Kind == change.Year || t.Kind == change.Bit && t.Size < 64 || t.Kind == change.Int && t.Size == 3)
	if isBoolean := column == pgtype.BoolOID; isBoolean != f.Boolean || !isBoolean && !holds {
		return nil
	}
	return func(dst, value []byte) []byte {
		n := change.Uint(value)
		if signed {
			n = uint64(change.Signed(value))
		}
		return binary.BigEndian.AppendUint64(dst, n<<(64-8*width))[:len(dst)+width]
	}
}

func timeEncoder(t *change.Type, column uint32) binaryEncoder {
	be := binary.BigEndian
	switch {
	case t.Kind == change.Date && column == pgtype.DateOID:
		return func(dst, value []byte) []byte {
			return be.AppendUint32(dst, uint32(change.UnpackDate(change.Uint(value)).Days()-epochDays))
		}
	case t.Kind == change.DateTime && column == pgtype.TimestampOID:
		return func(dst, value []byte) []byte {
			return be.AppendUint64(dst, uint64(change.Unpack(change.Uint(value)).UnixMicro()-epochMicros))
		}
	case t.Kind == change.Timestamp && column == pgtype.TimestamptzOID:
		return func(dst, value []byte) []byte { return be.AppendUint64(dst, uint64(change.Signed(value)-epochMicros)) }
	case t.Kind == change.Time && column == pgtype.IntervalOID:
		const daysAndMonths = 0
		return func(dst, value []byte) []byte {
			return be.AppendUint64(be.AppendUint64(dst, change.Uint(value)), daysAndMonths)
		}
	default:
		return nil
	}
}

// appendNumeric turns a number's text into groups of four digits, counted from the point.
func appendNumeric(dst, text []byte) []byte {
	const negative, groupDigits = 0x4000, 4
	be, sign := binary.BigEndian, uint16(0)
	if text[0] == '-' {
		text, sign = text[1:], negative
	}
	whole, scale := len(text), 0
	if point := slices.Index(text, '.'); point >= 0 {
		whole, scale = point, len(text)-point-1
	}
	before, after := (whole+groupDigits-1)/groupDigits, (scale+groupDigits-1)/groupDigits
	dst = be.AppendUint16(be.AppendUint16(be.AppendUint16(be.AppendUint16(dst, uint16(before+after)), uint16(before-1)), sign), uint16(scale))
	group, digits := uint16(0), before*groupDigits-whole
	for _, c := range text {
		if c == '.' {
			continue
		}
		if group, digits = 10*group+uint16(c-'0'), digits+1; digits == groupDigits {
			dst, group, digits = be.AppendUint16(dst, group), 0, 0
		}
	}
	if digits > 0 {
		dst = be.AppendUint16(dst, group*uint16(change.Pow10[groupDigits-digits]))
	}
	return dst
}
