package transform

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A mask is one step's way of hiding values.
type mask struct {
	*change.Concealment
	origin string
	// column is the type that it has been put on.
	column change.Type
}

const stars = "****"

// masker returns a function that appends what stands for a text. It belongs to one goroutine.
func (m mask) masker() func(dst, text []byte) []byte {
	if m.isDebeziums() {
		return m.debeziumMasker()
	}
	switch m.How {
	case change.Hash:
		mac, sum := hmac.New(sha256.New, []byte(m.Key())), make([]byte, 0, sha256.Size)
		return func(dst, text []byte) []byte {
			mac.Reset()
			mac.Write(text)
			return hex.AppendEncode(dst, mac.Sum(sum))
		}
	case change.LastFour:
		return func(dst, text []byte) []byte {
			start := len(text)
			for range 4 {
				_, size := utf8.DecodeLastRune(text[:start])
				start -= size
			}
			if dst = append(dst, stars...); start == 0 || !utf8.Valid(text[start:]) { // a short value would be shown whole
				return dst
			}
			return append(dst, text[start:]...)
		}
	default:
		return func(dst, _ []byte) []byte { return append(dst, stars...) }
	}
}

// keyDigests remembers keyDigest, which is slow on purpose.
var keyDigests sync.Map

// spelling is stored in Layout.Concealed, so it never changes. It tells two keys apart, and is too short to confirm a guess.
func (m mask) spelling() string {
	how := m.How
	switch m.How {
	case change.Hash:
	case change.Salted:
		how += fmt.Sprint(":", m.Algorithm, ":", m.Serialized)
	case change.Stars, change.Cut:
		return fmt.Sprint(how, ":", m.Length)
	default:
		return how
	}
	digest, known := keyDigests.Load(m.Key())
	if !known {
		const rounds, size = 200_000, 4
		digest, _ = pbkdf2.Key(sha256.New, m.Key(), []byte("tailrace mask"), rounds, size) // it fails only for a size out of range
		keyDigests.Store(m.Key(), digest)
	}
	return fmt.Sprintf("%s:%x", how, digest)
}

// conceal takes each column that matches by its name here or at the source, or that ever has.
func (b binder) conceal(m mask) error {
	var excluded []int
	for i := range b.view {
		c := &b.view[i]
		if !b.matches(m, c.Name) && (c.Role != change.Copied ||
			!b.matches(m, b.source.Columns[b.source.Position(c.ID)].Name) && !slices.Contains(b.last.Excluded[m.Column], c.ID)) {
			continue
		}
		if m.column = c.Type; m.isDebeziums() && !c.Type.IsText() && (m.How != change.Cut || c.Type.Kind != change.Binary) {
			return fmt.Errorf("column %s is no text, so Debezium would leave it in the clear; take it out of %s, or exclude it", c.Name, m.Glob)
		} else if m.OfDebezium && slices.ContainsFunc(b.source.UniqueKey(), func(part change.IndexPart) bool { return part.ColumnID == c.ID }) {
			return fmt.Errorf("column %s is in its key, where Debezium would leave it in the clear; change %s so that it stays, or hash it with the mask transform", c.Name, m.Glob)
		}
		b.globs = append(b.globs, m.Glob)
		if !slices.Contains(b.excluded[m.Column], c.ID) {
			b.excluded[m.Column] = append(b.excluded[m.Column], c.ID)
		}
		switch at := slices.IndexFunc(c.masks, func(earlier mask) bool { return earlier.origin == m.origin || earlier.spelling() == m.spelling() }); {
		case m.How == change.Exclude:
			excluded, b.concealed[c.ID] = append(excluded, c.ID), m.How
		case at < 0:
			b.mask(c, m)
		case c.masks[at].How != m.How:
			return fmt.Errorf("column %s matches both %s, for %s, and %s, for %s; narrow one of the two", c.Name, c.masks[at].Glob, c.masks[at].How, m.Glob, m.How)
		}
	}
	b.view = slices.DeleteFunc(b.view, func(c viewColumn) bool { return slices.Contains(excluded, c.ID) })
	return nil
}

// matches tries a pattern of whole names with each that the table has had.
func (b binder) matches(m mask, column string) bool {
	if m.MatchesIn == nil {
		return m.Matches(column)
	}
	return m.MatchesIn(b.table, column) || slices.ContainsFunc(b.last.Lineage, func(name change.TableName) bool { return m.MatchesIn(name, column) })
}

func (p *Plan) mask(c *viewColumn, m mask) {
	from := *c
	p.masked, c.masks, c.Default = append(p.masked, from), append(slices.Clip(c.masks), m), &change.Default{}
	p.concealed[c.ID] = strings.TrimSpace(p.concealed[c.ID] + " " + m.spelling())
	if c.Nullable = c.Nullable || m.How == change.Nullify; m.How == change.Stars || m.How == change.Salted {
		c.Type = change.LongText
	} else if m.How != change.Nullify && m.How != change.Cut {
		c.Type = text(2 * sha256.Size)
	}
	to := c.Column
	c.at = p.addColumn(c.Name, "", func(b *change.Batch) (change.Vector, error) {
		v, values, masker := change.NewVector(&to.Type, to.Nullable), &b.Columns[from.at], m.masker()
		var spelt []byte
		for row := range b.Len() {
			if values.IsNull(row) && m.How != change.Stars || m.How == change.Nullify {
				v.AppendNull()
				continue
			}
			spelt = from.Type.AppendText(spelt[:0], values.Value(row))
			v.Data = masker(v.Data, spelt)
			v.EndValue()
		}
		return v, nil
	})
}

// initial returns what a column shows in the rows that the source has given one value.
func (p *Plan) initial(c *viewColumn, l change.Literal) (_ change.Literal, known bool) {
	if l.Null || c.masks == nil {
		return l, l.Null || !c.retyped
	}
	t := &p.source.Columns[p.source.Position(c.baseID)].Type
	value, known := t.Parse(nil, l.Text)
	l.Text = t.AppendText(nil, value)
	for _, m := range c.masks {
		if l.Text = m.masker()(nil, l.Text); m.How == change.Nullify {
			return change.Literal{Null: true}, true
		}
	}
	return l, known && !c.retyped
}

// checkMaskedKey refuses a mask under which two rows could have one key.
func (p *Plan) checkMaskedKey(layout *change.Layout) error {
	for _, c := range p.view {
		at := slices.IndexFunc(c.masks, func(m mask) bool { return m.How != change.Hash })
		if at < 0 || p.AppendOnly {
			continue
		}
		field := layout.PositionOfColumn(c.ID)
		isOwn := slices.ContainsFunc(p.source.UniqueKey(), func(part change.IndexPart) bool { return part.ColumnID == c.ID })
		if field >= 0 && layout.InKey(layout.Fields[field].ID) || isOwn && layout.DeclaredKey == nil {
			return fmt.Errorf("the mask at %s: %s is part of its key, and %s would give different rows the same; use hash for it, or narrow %s",
				c.masks[at].origin, c.Name, c.masks[at].How, c.masks[at].Glob)
		}
	}
	return nil
}

// concealsAlike reports whether a copy's values are hidden as this plan hides them. A column that is new to it makes no difference.
func (p *Plan) concealsAlike(layout *change.Layout) bool {
	for id, how := range p.concealed {
		isRead := slices.ContainsFunc(p.inputs, func(c viewColumn) bool { return c.ID == id })
		if was := layout.Concealed[id]; was != how && (was != "" || isRead || layout.Holds(id)) {
			return false
		}
	}
	for id := range layout.Concealed {
		if p.concealed[id] == "" && (p.source.Position(id) >= 0 || p.Schema.Position(id) >= 0) {
			return false
		}
	}
	return true
}

// Shows reports whether the sink may see the values of the source's column with this ID.
func (p *Plan) Shows(columnID int) bool {
	return p.Schema.Position(columnID) >= 0 && p.concealed[columnID] == ""
}

// Concealed returns the source's columns that the copy lacks, and the masks of the copy's columns.
func (p *Plan) Concealed() (leftOut []string, masked map[string]string) {
	for _, c := range p.source.Columns {
		if p.Schema.Position(c.ID) < 0 && p.Schema.Find(c.Name) < 0 {
			leftOut = append(leftOut, c.Name)
		}
	}
	masked = map[string]string{}
	for _, c := range p.view {
		for _, m := range c.masks {
			masked[c.Name] = m.How
		}
	}
	return leftOut, masked
}

// CheckGlobs has a finding for each glob that conceals no column in these plans, and is for none of the tables whose columns are unknown.
func (r Chain) CheckGlobs(plans []*Plan, unknown []change.TableName) (findings []change.Finding) {
	for i, s := range r.steps {
		if s.Conceal != nil && !slices.ContainsFunc(plans, func(p *Plan) bool { return slices.Contains(p.globs, s.Conceal.Glob) }) &&
			!slices.ContainsFunc(unknown, func(name change.TableName) bool { return slices.Contains(r.matching(name), i) }) {
			findings = append(findings, change.Finding{OfText: true, Text: fmt.Sprintf("%s: %s matches no column of the job's tables, so it hides nothing today; "+
				"write it as table.column or db.table.column", s.Origin, s.Conceal.Glob)})
		}
	}
	return findings
}

// Secret returns a key that only the holder of the masks' own can work out, or nil if nothing is hashed.
func (r Chain) Secret() []byte {
	at := slices.IndexFunc(r.steps, func(s step) bool { return s.Conceal != nil && s.Conceal.How == change.Hash })
	if at < 0 {
		return nil
	}
	// The key is the message here, so that no hash of a value equals this.
	mac := hmac.New(sha256.New, []byte("tailrace checkpoint"))
	mac.Write([]byte(r.steps[at].Conceal.Key()))
	return mac.Sum(nil)
}
