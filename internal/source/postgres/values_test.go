package postgres

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestABinaryValueIsTakenAsItsTextIs(t *testing.T) {
	const day = 86_400_000_000
	for _, c := range []struct {
		typ  oid
		text string
		bits int64
	}{
		{pgtype.DateOID, "0001-01-01", -730_119}, {pgtype.DateOID, "0001-12-31 BC", -730_120}, {pgtype.DateOID, "9999-12-31", 2_921_939},
		{pgtype.DateOID, "10000-01-01", 2_921_940}, {pgtype.DateOID, "infinity", math.MaxInt32},
		{pgtype.TimestampOID, "1999-12-31 23:59:59.999999", -1}, {pgtype.TimestamptzOID, "0001-01-01 00:00:00+00", -730_119 * day},
		{pgtype.TimestampOID, "9999-12-31 23:59:59.999999", 2_921_940*day - 1}, {pgtype.TimestampOID, "10000-01-01 00:00:00", 2_921_940 * day},
		{pgtype.TimestampOID, "-infinity", math.MinInt64}, {pgtype.Float8OID, "NaN", -1 << 51}, {pgtype.Float8OID, "-0", math.MinInt64},
	} {
		column := &change.Column{Type: builtInType(c.typ, -1)}
		printed, sent := change.NewVector(&column.Type, false), change.NewVector(&column.Type, false)
		asText := appendValue(&printed, column, []byte(c.text))
		asBinary := appendBinary(&sent, column, binary.BigEndian.AppendUint64(nil, uint64(c.bits))[8-sent.Width:])
		if (asText == nil) != (asBinary == nil) || asText == nil && !bytes.Equal(printed.Data, sent.Data) {
			t.Errorf("%s is %x and %v as text, but %x and %v in binary", c.text, printed.Data, asText, sent.Data, asBinary)
		}
	}
}
