package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// walData wraps one of pgoutput's messages as the server does.
func walData(body string) []byte { return append(append([]byte{'w'}, make([]byte, 24)...), body...) }

const (
	twoColumns = "R\x00\x00\x40\x00public\x00t\x00d\x00\x02\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff\x00body\x00\x00\x00\x00\x19\xff\xff\xff\xff"
	movedRow   = "U\x00\x00\x40\x00K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012u"
	wholeRow   = "U\x00\x00\x40\x00O\x00\x02t\x00\x00\x00\x011t\x00\x00\x00\x02abN\x00\x02t\x00\x00\x00\x012u"
)

func TestAnUnchangedValueComesFromTheOldRowIfThatHasIt(t *testing.T) {
	for body, want := range map[string]string{movedRow: `["2" ""] [1]`, wholeRow: `["2" "ab"] []`} {
		var c rowChange
		m, err := parseMessage(walData(body))
		if err == nil {
			err = c.parse(&m, 2)
		}
		if got := fmt.Sprintf("%q %d", c.new.values, c.new.unchanged); err != nil || got != want {
			t.Errorf("%q gave %s and %v, want %s", body, got, err, want)
		}
	}
}

func TestAMessageThatIsCutShortIsRefused(t *testing.T) {
	for size := 5; size < len(wholeRow); size++ {
		if m, _ := parseMessage(walData(wholeRow[:size])); new(rowChange).parse(&m, 2) == nil {
			t.Errorf("%d bytes of an update were taken", size)
		}
	}
	for size := 1; size < len(twoColumns); size++ {
		if _, err := parseRelation([]byte(twoColumns[1:size])); err == nil {
			t.Errorf("%d bytes of a relation were taken", size)
		}
	}
}

// FuzzMessages takes whatever parses as far as a batch, under each kind of column.
func FuzzMessages(f *testing.F) {
	for _, body := range []string{twoColumns, movedRow, wholeRow, "T\x00\x00\x00\x01\x00\x00\x00\x40\x00", "D\x00\x00\x40\x00K\x00\x02t\x00\x00\x00\x0a2024-02-29n",
		"I\x00\x00\x40\x00N\x00\x02t\x00\x00\x00\x04\\x00t\x00\x00\x00\x05-1.50"} {
		f.Add(walData(body))
	}
	var columns []change.Column
	for _, id := range []oid{pgtype.BoolOID, pgtype.Int8OID, pgtype.Float4OID, pgtype.DateOID, pgtype.TimestamptzOID, pgtype.TimeOID, pgtype.ByteaOID, pgtype.JSONOID} {
		columns = append(columns, change.Column{Type: builtInType(id, -1), Nullable: true})
	}
	columns = append(columns, change.Column{Type: builtInType(pgtype.NumericOID, 8<<16+2+4)}, change.Column{Type: builtInType(pgtype.NumericOID, 60<<16+30+4)})
	f.Fuzz(func(t *testing.T, data []byte) {
		frame := append(binary.BigEndian.AppendUint32([]byte{'d'}, uint32(4+len(data))), data...)
		if whole, _ := wholeFrames(slices.Concat(frame, data)); whole < len(frame) || whole > len(frame)+len(data) {
			t.Fatalf("a frame of %d bytes gave %d", len(frame), whole)
		}
		m, err := parseMessage(data)
		if err != nil {
			return
		}
		if r, err := parseRelation(m.body); err == nil && len(r.columns) > len(data) {
			t.Fatalf("%d bytes gave %d columns", len(data), len(r.columns))
		}
		if tables, err := parseTruncate(m.body); err == nil && 4*len(tables) > len(data) {
			t.Fatalf("%d bytes gave %d tables", len(data), len(tables))
		}
		var c rowChange
		if !m.isRow() || c.parse(&m, 2) != nil {
			return
		}
		for _, column := range columns {
			v, taken := change.NewVector(&column.Type, column.Nullable), 0
			for _, text := range slices.Concat(c.old.values, c.new.values) {
				if appendValue(&v, &column, text) != nil {
					break
				} else if taken++; v.Width > 0 && len(v.Data) != taken*v.Width {
					t.Fatalf("%q left %d bytes for %d values of %+v", text, len(v.Data), taken, column.Type)
				}
			}
		}
	})
}
