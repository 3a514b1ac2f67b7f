package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A plan decodes one relation's rows into one revision of a table.
type plan struct {
	table *change.Table
	state state
	// sentAt holds where each of the table's columns stands among those that are sent, and identity where its replica identity's do.
	sentAt, identity []int
	// labels holds, for each column that is an enum, those that it has today.
	labels map[int]map[string]bool
	// change is scratch space.
	change rowChange
}

var errOtherDefinition = &change.RecopyError{Reason: "its rows were logged under a definition that the catalog no longer explains"}

func newPlan(sent *sentTable, t *change.Table) (*plan, error) {
	p := &plan{table: t, state: stateOf(t.Schema)}
	numbers := numbersOf(sent.relation, t.Schema, &p.state, sent.catalog.tables[p.state.OID])
	if numbers == nil || !sent.logs(numbers, p.state.Key, t.Schema.BeforeCure == "") {
		return nil, errOtherDefinition
	}
	for _, c := range p.state.Columns {
		at := slices.Index(numbers, c.Number)
		if p.sentAt = append(p.sentAt, at); at < 0 || sent.columns[at].typ != c.Type {
			return nil, errOtherDefinition
		}
	}
	for _, number := range p.state.Key {
		p.identity = append(p.identity, slices.Index(numbers, number))
	}
	p.readLabels(sent.catalog)
	return p, nil
}

func (p *plan) readLabels(cat *catalog) {
	p.labels = map[int]map[string]bool{}
	for i, c := range p.state.Columns {
		if t := cat.types[c.Base]; t != nil && len(t.labels) > 0 && !slices.Contains(p.table.Unused, i) {
			p.labels[i] = map[string]bool{}
			for _, label := range t.labels {
				p.labels[i][label] = true
			}
		}
	}
}

// strangeLabel returns a column whose value is none of today's labels, or -1.
func (p *plan) strangeLabel(t *tuple) int {
	for i, labels := range p.labels {
		if value := t.values[p.sentAt[i]]; value != nil && !labels[string(value)] {
			return i
		}
	}
	return -1
}

func (st *stream) Decode(ctx context.Context, t *change.Table, sequence uint64, into *change.Batch) (err error) {
	sent := st.table
	if sent.plan == nil || sent.plan.table != t {
		st.large.forget(sent.oid) // rows may have gone by undecoded
		if sent.plan, err = newPlan(sent, t); err != nil {
			return err
		}
	}
	p, c := sent.plan, &sent.plan.change
	var today *rereading
	for i := range st.rows {
		m := &st.rows[i]
		if err := c.parse(m, len(sent.columns)); err != nil {
			return err
		}
		hasNew := m.kind != deleteMessage
		if hasNew && len(c.new.unchanged) > 0 {
			if hasNew, err = st.fill(ctx, c, st.rows[i:], &today); err != nil {
				return err
			}
		} else if !sent.full {
			st.large.note(sent, m, c)
		}
		if hasNew && len(p.labels) > 0 {
			if err := st.checkLabels(ctx, p); err != nil {
				return err
			}
		}
		if err := p.append(m.kind, hasNew, sequence+versionsPerRow*uint64(i), into); err != nil {
			return err
		}
	}
	return nil
}

// checkLabels finds a label that has been renamed, even if it was also added and used between two looks at the catalog.
func (st *stream) checkLabels(ctx context.Context, p *plan) error {
	if p.strangeLabel(&p.change.new) < 0 {
		return nil
	}
	l, err := st.watcher.seeing(ctx, st.transaction.id, false)
	if err != nil {
		return err
	}
	p.readLabels(l.catalog)
	at := p.strangeLabel(&p.change.new)
	for i := range p.labels {
		if spelling, _ := l.types.spelling(p.state.Columns[i].Type, p.state.Columns[i].LastLabel); spelling != p.state.Columns[i].Spelling {
			at = i
		}
	}
	if at >= 0 {
		return &change.RecopyError{Reason: "the type of its column " + p.table.Schema.Columns[at].Name + " now spells its values otherwise"}
	}
	return nil
}

// append adds the change in hand. Without hasNew an update only vacates the key that it leaves.
func (p *plan) append(kind byte, hasNew bool, version uint64, into *change.Batch) error {
	c, t := &p.change, p.table
	if kind == insertMessage {
		return p.appendRow(&c.new, false, change.Insert, version+1, into)
	}
	keepsKey := kind == updateMessage && (len(t.Key) > 0 || t.Befores) &&
		!(c.hasOld && slices.ContainsFunc(t.Key, func(at int) bool { return !sameValue(c.old.values[p.sentAt[at]], c.new.values[p.sentAt[at]]) }))
	var err error
	switch {
	case !keepsKey && !c.hasOld:
		return errOtherDefinition
	case !keepsKey:
		err = p.appendRow(&c.old, !c.wholeOld, change.Delete, version+1, into)
	case t.Befores && c.wholeOld:
		err = p.appendRow(&c.old, false, change.Before, version+1, into)
	}
	switch {
	case err != nil || !hasNew:
		return err
	case keepsKey:
		return p.appendRow(&c.new, false, change.Update, version+2, into)
	default:
		return p.appendRow(&c.new, false, change.Insert, version+2, into)
	}
}

func sameValue(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func (p *plan) appendRow(t *tuple, keyOnly bool, op change.Op, version uint64, into *change.Batch) error {
	for i, at := range p.sentAt {
		column, v := &p.table.Schema.Columns[i], &into.Columns[i]
		if t.values[at] == nil && (keyOnly || slices.Contains(t.unchanged, at)) {
			appendBlank(v, &column.Type)
		} else if err := appendValue(v, column, t.values[at]); err != nil {
			return err
		}
	}
	into.EndRow(op, version)
	return nil
}
