package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// firstOwnOID is the first that is not built in.
const firstOwnOID = 16384

// An ownType is one that is not built in.
type ownType struct {
	// base and modifier are set for a domain, and element for an array.
	base, element oid
	modifier      int32
	// baseName spells a domain's base, and parts holds the types that a composite or a range is made of.
	baseName string
	// name is set for one that an extension may have made.
	name  string
	parts []oid
	// labels is an enum's, by their own OIDs.
	labels map[oid]string
}

type ownTypes map[oid]*ownType

// readOwnTypes reads those that some columns have, and all that those are made of.
func readOwnTypes(ctx context.Context, c conn, wanted []oid) (ownTypes, error) {
	types := ownTypes{}
	for len(wanted) > 0 {
		rows, err := c.query(ctx, `SELECT t.oid, typbasetype, CASE typcategory WHEN 'A' THEN typelem END, typtypmod, format_type(NULLIF(typbasetype, 0), typtypmod),
			concat_ws(' ', (SELECT string_agg(atttypid::text, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0),
				(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))), e.oid, enumlabel, CASE typtype WHEN 'b' THEN typname END
			FROM pg_type t LEFT JOIN pg_enum e ON enumtypid = t.oid WHERE t.oid = ANY ($1)`, arrayOf(wanted))
		if err != nil {
			return nil, err
		}
		wanted = nil
		for _, row := range rows {
			id := oid(number(row[0]))
			if types[id] == nil {
				t := &ownType{base: oid(number(row[1])), element: oid(number(row[2])), modifier: modifierOf(row[3]), baseName: row[4], name: row[8], labels: map[oid]string{}}
				for part := range strings.FieldsSeq(row[5]) {
					t.parts = append(t.parts, oid(number(part)))
				}
				types[id], wanted = t, append(wanted, t.madeOf()...)
			}
			if row[6] != "" {
				types[id].labels[oid(number(row[6]))] = row[7]
			}
		}
		wanted = slices.DeleteFunc(wanted, func(id oid) bool { return id < firstOwnOID || types[id] != nil })
	}
	return types, nil
}

func (t *ownType) madeOf() []oid { return append([]oid{t.base, t.element}, t.parts...) }

func arrayOf(ids []oid) string {
	return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",") + "}"
}

func modifierOf(text string) int32 {
	n, _ := strconv.ParseInt(text, 10, 32) // the server has printed it
	return int32(n)
}

// spelling is a digest of all that can change how a type's stored values are printed: the labels of its enums up to one, and the parts of its composites.
func (ts ownTypes) spelling(id, lastLabel oid) (digest string, highest oid) {
	var text []byte
	for todo := []oid{id}; len(todo) > 0; todo = todo[1:] {
		if t := ts[todo[0]]; t != nil {
			todo, text = append(todo, t.madeOf()...), fmt.Append(text, t.parts)
			for _, label := range slices.Sorted(maps.Keys(t.labels)) {
				if label <= lastLabel {
					text, highest = fmt.Appendf(text, "%d%q", label, t.labels[label]), max(highest, label)
				}
			}
		}
	}
	if text == nil {
		return "", 0
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(text)), highest
}

// underlying goes from a domain to its base.
func (ts ownTypes) underlying(id oid, modifier int32, name string) (oid, int32, string) {
	for t := ts[id]; t != nil && t.base != 0; t = ts[id] {
		id, modifier, name = t.base, t.modifier, t.baseName
	}
	return id, modifier, name
}

// typeOf returns the type of a column that the server spells so. Whatever has no better kind travels as its text.
func (ts ownTypes) typeOf(id oid, modifier int32, name string) change.Type {
	id, modifier, name = ts.underlying(id, modifier, name)
	t := builtInType(id, modifier)
	switch own := ts[id]; {
	case own == nil && !strings.HasPrefix(name, "reg"): // which names objects that only the source has
		t.Native = name
	case own != nil && own.element != 0:
		t.Native = "text[]"
	case own != nil && (own.name == change.Hstore || own.name == change.Ltree):
		t.Native, t.Shape = "text", own.name
	default:
		t.Native = "text"
	}
	return t
}

func builtInType(id oid, modifier int32) change.Type {
	const header, maxPrecision, maxScale, longestShortText, uuidLength = 4, 65, 30, 4000, 36
	seconds, length := 6, int64(modifier)-header
	if modifier >= 0 {
		seconds = int(modifier)
	}
	text := change.LongText
	switch id {
	case pgtype.BoolOID:
		return change.Type{Kind: change.Int, Size: 1, Boolean: true}
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return change.Type{Kind: change.Int, Size: map[oid]int64{pgtype.Int2OID: 2, pgtype.Int4OID: 4, pgtype.Int8OID: 8, pgtype.OIDOID: 4}[id], Unsigned: id == pgtype.OIDOID}
	case pgtype.Float4OID:
		return change.Type{Kind: change.Float}
	case pgtype.Float8OID:
		return change.Type{Kind: change.Double}
	case pgtype.NumericOID:
		if precision, scale := length>>16, length&0xffff; length > 0 && precision <= maxPrecision && scale <= min(precision, maxScale) {
			return change.Type{Kind: change.Decimal, Size: precision, Scale: int(scale)}
		}
	case pgtype.DateOID:
		return change.Type{Kind: change.Date}
	case pgtype.TimestampOID, pgtype.TimestamptzOID: // a Timestamp would take the start of 1970 for MySQL's zero
		return change.Type{Kind: change.DateTime, Scale: seconds}
	case pgtype.TimeOID:
		return change.Type{Kind: change.Time, Scale: seconds}
	case pgtype.ByteaOID:
		return change.Type{Kind: change.Binary, Large: true, Size: text.Size}
	case pgtype.JSONOID, pgtype.JSONBOID:
		return change.Type{Kind: change.JSON}
	case pgtype.UUIDOID:
		text.Large, text.Size = false, uuidLength
	case pgtype.VarcharOID, pgtype.BPCharOID:
		if length > 0 && length <= longestShortText {
			text.Large, text.Size = false, length
		}
	}
	return text
}

// printsAlike reports whether a change of type that rewrites no row leaves each value's text as it is.
func printsAlike(from, to oid) bool {
	isText := func(id oid) bool { return id == pgtype.TextOID || id == pgtype.VarcharOID }
	return from == to || isText(from) && isText(to)
}
