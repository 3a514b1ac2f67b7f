package change

import (
	"context"
	"slices"
	"time"
)

// KeepsDeleted reports whether a deleted row stays in the copy, with its time in the field DeletedAt. l may be nil.
func (l *Layout) KeepsDeleted() bool { return l != nil && l.DeletedAt != 0 }

// MarkDeleted gives the time of its deletion to each row of a batch for which gone is true, and makes it an Update.
func (l *Layout) MarkDeleted(b *Batch, at time.Time, gone func(row int) bool) {
	was := &b.Columns[l.Position(l.DeletedAt)]
	marks := Vector{Width: was.Width, Nullable: true}
	for row := range b.Ops {
		if gone(row) {
			b.Ops[row] = Update
			marks.AppendUint(uint64(at.UnixMicro()))
		} else {
			marks.AppendRows(was, row, row+1)
		}
	}
	*was = marks
}

// Counterpart returns where the layout of an older copy has the values of one of this layout's fields, or -1.
// They are lost if it has them in a type that this one may not hold.
func (l *Layout) Counterpart(f *Field, old *Layout) (at int, lost bool) {
	switch {
	case f.ID == l.DeletedAt:
		at = old.Position(old.DeletedAt)
	case l.Concealed[f.ColumnID] != old.Concealed[f.ColumnID]:
		return -1, false
	case f.Role == Copied:
		at = old.PositionOfColumn(f.ColumnID)
	default:
		at = old.Position(f.ID)
	}
	if at >= 0 && !old.Fields[at].Type.WidensTo(&f.Type) {
		return -1, true
	}
	return at, false
}

// TakesDeletedFrom reports whether a KeepDeleted step can bring an older copy's rows over, and whether with all of their values. old may be nil.
func (l *Layout) TakesDeletedFrom(old *Layout) (takes, whole bool) {
	if !l.KeepsDeleted() || !old.KeepsDeleted() || len(l.Key) != len(old.Key) {
		return false, false
	}
	whole = true
	for i := range l.Fields {
		f := &l.Fields[i]
		at, lost := l.Counterpart(f, old)
		if whole = whole && !lost; l.InKey(f.ID) && (at < 0 || !old.InKey(old.Fields[at].ID)) || !f.Nullable && (at < 0 || old.Fields[at].Nullable) {
			return false, false
		}
	}
	return true, whole
}

// LiveRows returns a reader that passes over the deleted rows which a copy keeps, unless a lookup asks for them.
func LiveRows(reader CopyReader) CopyReader { return liveRows{reader} }

type liveRows struct{ CopyReader }

func (r liveRows) Scan(ctx context.Context, c *Copy, l Lookup, each func(row [][]byte) error) error {
	if !c.Layout.KeepsDeleted() || l.WithDeleted {
		return r.CopyReader.Scan(ctx, c, l, each)
	}
	mark, width := c.Layout.Position(c.Layout.DeletedAt), len(l.Selected(c.Layout))
	if l.Fields != nil {
		if !slices.Contains(l.Fields, mark) {
			l.Fields = append(slices.Clip(l.Fields), mark)
		}
		mark = slices.Index(l.Fields, mark)
	}
	return r.CopyReader.Scan(ctx, c, l, func(row [][]byte) error {
		if row[mark] != nil {
			return nil
		}
		return each(row[:width])
	})
}
