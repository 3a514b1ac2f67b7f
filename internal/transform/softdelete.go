package transform

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// keepDeleted comes after all other steps. It makes each delete an update that sets a column to its commit's time.
func (p *Plan) keepDeleted(column string) error {
	switch {
	case p.changelog:
		return errors.New("soft_delete is for sinks that hold tables; move it into the transform of such a sink")
	case p.AppendOnly || p.omitted[change.Delete]:
		return errors.New("soft_delete gets no deletes, as RowKindExtractor or FilterRowKind takes them; remove one of the two")
	}
	stamp := len(p.source.Columns) + slices.Index(p.stamps, commitStamp)
	p.show(column, metadata[commitStamp].kind, true, p.addColumn(column, "", func(b *change.Batch) (change.Vector, error) {
		v := change.NewVector(new(metadata[commitStamp].kind), true)
		for row, op := range b.Ops {
			if op == change.Delete {
				v.AppendRows(&b.Columns[stamp], row, row+1)
			} else {
				v.AppendNull()
			}
		}
		return v, nil
	}))
	p.deletedAt = p.view[len(p.view)-1].ID
	p.addStage(func(b *change.Batch) *change.Batch {
		ops := slices.Clone(b.Ops)
		for row, op := range ops {
			if op == change.Delete {
				ops[row] = change.Update
			}
		}
		return &change.Batch{Ops: ops, Versions: b.Versions, Columns: b.Columns}
	})
	// A deleted key and a live one may be equal under the source's collation, and both must have room.
	for _, part := range p.source.UniqueKey() {
		if at := slices.IndexFunc(p.view, func(c viewColumn) bool { return c.ID == part.ColumnID }); at >= 0 && p.view[at].Type.IsCollated() {
			t := &p.view[at].Type
			t.Charset, t.Collation, t.CharBytes = change.LongText.Charset, change.LongText.Collation, change.LongText.CharBytes
		}
	}
	return p.checkNames()
}
