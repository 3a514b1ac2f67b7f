package postgres

import (
	"bytes"
	"encoding/binary"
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
	}
	appendBits(v, f)
	return nil
}

// appendBits gives each NaN the same, as its text does.
func appendBits(v *change.Vector, f float64) {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	if v.Width == 4 {
		v.AppendUint(uint64(math.Float32bits(float32(f))))
	} else {
		v.AppendUint(math.Float64bits(f))
	}
}

// readsBinary reports whether a read asks for a type in the server's binary form, which saves both sides time.
func readsBinary(t *change.Type) bool {
	return t.Kind == change.Double || t.Kind == change.Date || t.Kind == change.DateTime || t.Kind == change.Binary
}

// appendBinary is appendValue for that form.
func appendBinary(v *change.Vector, c *change.Column, data []byte) error {
	const microsPerDay, firstDay, lastDay = 86_400_000_000, -730_119, 2_921_939 // of the years 1 and 9999, from 2000 on
	switch kind := c.Type.Kind; {
	case data == nil:
		return appendValue(v, c, nil)
	case kind == change.Binary:
		v.Append(data)
	case len(data) != v.Width:
		return errMalformed
	case kind == change.Double:
		appendBits(v, math.Float64frombits(binary.BigEndian.Uint64(data)))
	case kind == change.Date:
		day := int64(int32(binary.BigEndian.Uint32(data)))
		if day < firstDay || day > lastDay {
			return unfit(c)
		}
		v.AppendUint(change.CivilOf(timeOf(day * microsPerDay).UTC()).PackDate())
	default:
		micros := int64(binary.BigEndian.Uint64(data))
		if micros < firstDay*microsPerDay || micros >= (lastDay+1)*microsPerDay {
			return unfit(c)
		}
		v.AppendUint(change.CivilOf(timeOf(micros).UTC()).Pack())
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
