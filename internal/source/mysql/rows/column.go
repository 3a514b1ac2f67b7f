// Package rows decodes MySQL's two row formats, binlog row images and binary
// result sets, from wire bytes straight into column buffers.
//
// Invariant: both formats give the same bytes for the same value. Nothing is
// allocated per row, partial JSON updates aside.
package rows

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/charset"
)

var errMalformed = errors.New("the value is malformed")

// Charsets returns the decoder for a text type's character set.
type Charsets func(t *change.Type) (charset.Decoder, error)

// A column is what both formats need to know of a column.
type column struct {
	*change.Column
	decoder   charset.Decoder
	inKey     bool
	jsonStyle jsonStyle
	// ambiguous marks the positions of a key's labels that don't read back as themselves.
	ambiguous map[int]bool
	// replaced counts values in which a character became '?', since the last report.
	replaced int
}

type columns struct {
	table  *change.Table
	all    []column
	adjust change.AdjustFunc
}

func newColumns(t *change.Table, charsets Charsets, adjust change.AdjustFunc) (columns, error) {
	cs := columns{table: t, all: make([]column, len(t.Schema.Columns)), adjust: adjust}
	for i := range cs.all {
		c := &cs.all[i]
		c.Column, c.inKey = &t.Schema.Columns[i], slices.Contains(t.Key, i)
		if c.inKey {
			c.ambiguous = ambiguousLabels(&c.Type)
		}
		if c.Type.IsCollated() && (t.Watched == nil || slices.Contains(t.Watched, i)) {
			var err error
			if c.decoder, err = charsets(&c.Type); err != nil {
				return columns{}, err
			}
		}
	}
	return cs, nil
}

// ambiguousLabels finds labels that repeat an earlier one, and a SET's empty member.
func ambiguousLabels(t *change.Type) map[int]bool {
	ambiguous, seen := map[int]bool{}, map[string]bool{"": t.Kind == change.Set}
	for i, label := range t.Labels {
		if slices.Contains(t.UnreadLabels, i) {
			continue
		}
		if seen[label] {
			ambiguous[i] = true
		}
		seen[label] = true
	}
	return ambiguous
}

// Report tells the job of the values adjusted since the last call.
func (cs *columns) Report() {
	for i := range cs.all {
		if c := &cs.all[i]; c.replaced > 0 {
			cs.adjust(cs.table.Name, c.Name, "a character that Unicode lacks becomes '?', as in SELECT", c.replaced)
			c.replaced = 0
		}
	}
}

func (c *column) failed(err error) error { return fmt.Errorf("column %s: %w", c.Name, err) }

func (c *column) appendNull(v *change.Vector) error {
	if !v.Nullable {
		return &change.RecopyError{Reason: "it holds NULL though it was declared NOT NULL", SchemaDiffers: true}
	}
	v.AppendNull()
	return nil
}

func (c *column) appendText(v *change.Vector, text []byte) error {
	if c.decoder == nil {
		v.Append(text)
		return nil
	}
	var flaws charset.Flaws
	v.Data, flaws = c.decoder(v.Data, text)
	v.EndValue()
	if flaws != 0 && c.inKey {
		return fmt.Errorf("the key value 0x%X has no spelling of its own in Unicode, so two rows could merge; "+
			"correct the value, or declare another key in table-names-config", text)
	}
	if flaws&charset.Replaced != 0 {
		c.replaced++
	}
	return nil
}

// appendLabels appends the Enum or Set that MySQL stores as n.
func (c *column) appendLabels(v *change.Vector, n uint64) (err error) {
	switch {
	case c.Type.Kind == change.Set:
		for start := len(v.Data); n != 0 && err == nil; n &= n - 1 {
			if len(v.Data) > start {
				v.Data = append(v.Data, ',')
			}
			err = c.appendLabel(v, bits.TrailingZeros64(n))
		}
	case n > 0:
		err = c.appendLabel(v, int(min(n, 1<<17))-1)
	case c.inKey && slices.Contains(c.Type.Labels, ""):
		err = errors.New("the key holds ENUM's error value, which reads the same as its empty label, so two rows could merge; " +
			"correct the value, or declare another key in table-names-config")
	}
	v.EndValue()
	return err
}

func (c *column) appendLabel(v *change.Vector, position int) error {
	if position >= len(c.Type.Labels) {
		return &change.RecopyError{Reason: "it holds a label that its tracked definition lacks", SchemaDiffers: true}
	}
	if slices.Contains(c.Type.UnreadLabels, position) {
		return &change.RecopyError{Reason: "it holds a label that SHOW CREATE TABLE could not spell"}
	}
	if c.ambiguous[position] {
		return fmt.Errorf("the key holds the label %q, which reads the same as another value, so two rows could merge; "+
			"correct the value, or declare another key in table-names-config", c.Type.Labels[position])
	}
	v.Data = append(v.Data, c.Type.Labels[position]...)
	return nil
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
