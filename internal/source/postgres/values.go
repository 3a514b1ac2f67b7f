package postgres

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// appendValue appends a value that the server has printed, or NULL for nil. Snapshot and stream both come through here.
func appendValue(v *change.Vector, c *change.Column, text []byte) error {
	t, fits := &c.Type, true
	switch {
	case text == nil && !v.Nullable:
		return &change.RecopyError{Reason: "its column " + c.Name + " has allowed NULL for a while"}
	case text == nil:
		v.AppendNull()
		return nil
	case t.Kind == change.Int:
		v.AppendUint(parseInteger(text))
		return nil
	case t.Kind == change.Binary:
		var err error
		v.Data, err = hex.AppendDecode(v.Data, bytes.TrimPrefix(text, []byte(`\x`)))
		fits = err == nil
	case v.Width == 0:
		v.Data = append(v.Data, text...)
	case t.Kind == change.Float || t.Kind == change.Double:
		return appendFloat(v, c, text)
	case t.Kind == change.DateTime:
		v.Data, fits = t.Parse(v.Data, bytes.TrimSuffix(text, []byte("+00")))
	default:
		v.Data, fits = t.Parse(v.Data, text)
	}
	if v.EndValue(); !fits {
		return unfit(c)
	}
	return nil
}

func unfit(c *change.Column) error {
	return change.Unfit(c.ID, c.Name, "NaN, an infinity or a year outside 1 to 9999")
}

// parseInteger reads an integer or a boolean.
func parseInteger(text []byte) (n uint64) {
	if len(text) == 0 || text[0] == 'f' {
		return 0
	} else if text[0] == 't' {
		return 1
	}
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	for _, c := range digits {
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -n
	}
	return n
}

func appendFloat(v *change.Vector, c *change.Column, text []byte) error {
	f, err := strconv.ParseFloat(string(text), 8*v.Width)
	if err != nil {
		return unfit(c)
	} else if c.Type.Kind == change.Float {
		v.AppendUint(uint64(math.Float32bits(float32(f))))
	} else {
		v.AppendUint(math.Float64bits(f))
	}
	return nil
}

// appendBlank appends what stands in for a value that the log lacks.
func appendBlank(v *change.Vector, t *change.Type) {
	switch {
	case v.Nullable:
		v.AppendNull()
	case t.Kind == change.Date || t.Kind == change.DateTime:
		v.AppendParsed(t, []byte("1970-01-01"))
	case t.Kind == change.JSON:
		v.Append([]byte("null"))
	default:
		v.Append(t.Blank())
	}
}

// inputOf spells for the server a value that is given as Type.AppendText prints it.
func inputOf(t *change.Type, text []byte) []byte {
	if t.Kind == change.Binary && text != nil {
		return hex.AppendEncode([]byte(`\x`), text)
	}
	return text
}

// literalOf returns a value that the server has printed as Type.AppendText does, if the column can hold it.
func literalOf(c *change.Column, text []byte) (change.Literal, bool) {
	v := change.NewVector(&c.Type, true)
	if appendValue(&v, c, text) != nil {
		return change.Literal{}, false
	}
	return change.Literal{Null: text == nil, Text: v.Text(&c.Type, 0)}, true
}
