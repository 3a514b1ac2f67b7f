package transform

import (
	"bytes"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// appendFor appends a value's text as a column of the user's is to read it, and reports whether there is such a text.
func appendFor(dst []byte, from *change.Type, value []byte, f *change.Field) ([]byte, bool) {
	zone, to := f.UserType.Zone, f.Type.Kind
	switch {
	case (from.Kind == change.Float || from.Kind == change.Double) && (to == change.Decimal || to == change.Int):
		return strconv.AppendFloat(dst, from.Float(value), 'f', -1, 8*from.Width()), true
	case zone == change.Zone{}:
	case from.Kind == change.Timestamp && to != change.Timestamp && change.Signed(value) != 0:
		return change.CivilOf(time.UnixMicro(change.Signed(value)).In(zone.Location())).AppendDateTime(dst, from.Scale), true
	case from.Kind == change.DateTime && to == change.Timestamp && change.Uint(value) != 0:
		moment, exists := change.Unpack(change.Uint(value)).In(zone.Location())
		return change.CivilOf(moment.UTC()).AppendDateTime(dst, from.Scale), exists
	}
	return from.AppendText(dst, value), true
}

// keeps reports whether a column of the user's gives back a converted value as
// it was. It knows the changes that a database makes without a word.
func keeps(from, to *change.Type, text, converted []byte) bool {
	switch {
	case to.Width() > 0:
		return from.Width() > 0 || bytes.Equal(to.AppendText(nil, converted), text)
	case to.Kind == change.Enum:
		return slices.Contains(to.Labels, string(text)) || len(text) == 0 && from.Kind == change.Enum && to.Charset != ""
	case to.Size == 0:
		return true
	case to.Kind == change.Binary && to.Fixed:
		return int64(len(text)) == to.Size
	case to.Kind == change.Binary || to.Large:
		return int64(len(text)) <= to.Size
	case to.Kind == change.Text:
		return int64(utf8.RuneCount(text)) <= to.Size && (!to.Fixed || !bytes.HasSuffix(text, []byte(" ")))
	default:
		return true
	}
}
