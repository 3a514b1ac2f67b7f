package transform

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var (
	fullKinds = map[change.Op]change.RowKind{change.Read: change.KindInsert, change.Insert: change.KindInsert,
		change.Before: change.KindUpdateBefore, change.Update: change.KindUpdateAfter, change.Delete: change.KindDelete}
	shortKinds = map[change.Op]change.RowKind{change.Read: "+I", change.Insert: "+I", change.Before: "-U", change.Update: "+U", change.Delete: "-D"}
)

// kept returns the rows for which keep is true, under these operations.
func kept(b *change.Batch, ops []change.Op, keep func(row int) bool) *change.Batch {
	out := &change.Batch{Columns: make([]change.Vector, len(b.Columns))}
	for i, v := range b.Columns {
		out.Columns[i] = change.Vector{Width: v.Width, Nullable: v.Nullable}
	}
	out.AppendKept(&change.Batch{Ops: ops, Versions: b.Versions, Columns: b.Columns}, keep)
	return out
}

// startsUpdate reports whether a row and the next are the two sides of one update.
func startsUpdate(b *change.Batch, row int) bool {
	return b.Ops[row] == change.Before && row+1 < b.Len() && b.Ops[row+1] == change.Update && b.Versions[row+1] == b.Versions[row]+1
}

// where makes an update that moves a row into the filter an insert, and one that moves it out a delete.
func where(b *change.Batch, passed []bool) *change.Batch {
	ops := slices.Clone(b.Ops)
	for row := range passed {
		if startsUpdate(b, row) && passed[row] != passed[row+1] {
			ops[row], ops[row+1] = change.Delete, change.Insert
		}
	}
	return kept(b, ops, func(row int) bool { return passed[row] })
}

// withoutBefores leaves only the operations that a sink takes.
func withoutBefores(b *change.Batch, keyless bool) *change.Batch {
	ops := slices.Clone(b.Ops)
	for row := range ops {
		if keyless && startsUpdate(b, row) {
			ops[row], ops[row+1] = change.Delete, change.Insert
		}
	}
	return kept(b, ops, func(row int) bool { return ops[row] != change.Before })
}

// filterKinds drops rows by kind. Unless the copy appends every row, an update's
// first half is no row of it but the way to find one, and goes with the second.
func (p *Plan) filterKinds(passing []change.RowKind, appends bool) {
	dropped := map[change.Op]bool{}
	for op, kind := range fullKinds {
		if op == change.Before && !appends {
			kind = change.KindUpdateAfter
		}
		dropped[op] = !slices.Contains(passing, kind)
		p.omitted[op] = p.omitted[op] || dropped[op] && !p.AppendOnly
	}
	p.needsBefore = true // or a keyless table's updates would pass for deletes and inserts
	p.addStage(func(b *change.Batch) *change.Batch {
		return kept(b, b.Ops, func(row int) bool { return !dropped[b.Ops[row]] })
	})
}

func (p *Plan) extractKinds(column *change.RowKindColumn) {
	spellings := shortKinds
	if column.Full {
		spellings = fullKinds
	}
	p.compute(column.Name, text(13), false, func(v *change.Vector, op change.Op) { v.Append([]byte(spellings[op])) })
	if !p.AppendOnly {
		p.KindID = p.view[len(p.view)-1].ID
	}
	p.AppendOnly, p.needsBefore = true, true
	p.addStage(func(b *change.Batch) *change.Batch {
		ops := slices.Clone(b.Ops)
		for row, op := range ops {
			if op != change.Read {
				ops[row] = change.Insert
			}
		}
		return &change.Batch{Ops: ops, Versions: b.Versions, Columns: b.Columns}
	})
}

// Removes reports whether a value of the column KindID stands for a row that went away.
func Removes(kind []byte) bool {
	return slices.Contains([]change.RowKind{shortKinds[change.Before], shortKinds[change.Delete], change.KindUpdateBefore, change.KindDelete}, change.RowKind(kind))
}
