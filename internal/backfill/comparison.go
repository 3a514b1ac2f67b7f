package backfill

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Scope chooses the rows of a table that may have changed with no row events.
type Scope struct {
	// Match goes by the positions of the copy's fields. It has the rows' old values and their new ones, but for NULL.
	change.Match
	// Changed holds the IDs of the columns that may have new values.
	Changed []int
	// Referenced holds the positions of the fields that other tables refer to.
	Referenced []int
}

// A Comparison finds where a live table's copy differs from the source within a scope, and mends that. It takes turns:
//
//  1. Open a window, which notes each row that the stream changes from then on.
//  2. Fetch, in a worker, passes the fence and reads some rows at both ends.
//  3. Once the stream has reached the high watermark, Emit buffers what differs but for the noted rows.
//
// Its rows are in the layout of the copy, since a row that is gone is known only from there.
type Comparison struct {
	// Copies is what the next Fetch reads the copy through.
	Copies func(context.Context) (change.CopyReader, error)

	of     *Feed
	layout *change.Layout
	stored func(f *change.Field, value []byte) []byte
	scope  Scope
	// identity holds the positions of the fields that tell rows apart. Exactly one of byKey and byValue is set.
	identity []int
	byKey    *keyedComparison
	byValue  *keylessComparison

	low change.Position
	// noted is nil once the window has overflowed.
	noted map[digest]bool
	// mended holds the deletes and the new rows of this turn, and stale the copy's rows whose references no longer hold.
	mended, stale *change.Batch
}

// A digest stands for some values of a row, as the sink holds them.
type digest [16]byte

// Compare begins a comparison. A feed has one at a time.
func (f *Feed) Compare(scope Scope, stored func(f *change.Field, value []byte) []byte) *Comparison {
	c := &Comparison{of: f, layout: f.Copy.Layout, stored: stored, scope: scope, identity: f.Copy.Layout.IdentityPositions()}
	if c.mended, c.stale = c.layout.NewBatch(), c.layout.NewBatch(); f.GainsRows(scope.Changed) && scope.Positions != nil {
		c.scope.Values = append(scope.Values, make(change.RowKey, len(scope.Positions))) // where SET NULL has put them
	}
	if c.layout.Keyless() || c.layout.HidesKey() {
		c.byValue = newKeylessComparison(c)
	} else {
		c.byKey = newKeyedComparison(c)
	}
	return c
}

// GainsRows reports whether new values in some columns can give the copy rows that it had under no such identity.
func (f *Feed) GainsRows(changed []int) bool {
	layout := f.Copy.Layout
	inKey := func(part change.KeyPart) bool { return slices.Contains(changed, layout.Field(part.FieldID).ColumnID) }
	return len(changed) > 0 && (layout.Keyless() || layout.HidesKey() || f.Plan.Filters() || slices.ContainsFunc(layout.Key, inKey))
}

// Open begins a turn, and reports whether its Fetch reads the copy. All rows so far must then be committed first.
func (c *Comparison) Open() (readsCopy bool) {
	c.of.comparison, c.low, c.noted = c, c.of.config.Stream.Position(), map[digest]bool{}
	return c.byKey == nil || c.byKey.next == nil
}

func (c *Comparison) note(b *change.Batch, from int) {
	const entryBytes = 32
	if c.noted == nil {
		return
	}
	changes := c.of.emptyBatch()
	defer c.of.scratch.Put(changes)
	changes.AppendRows(b, from, b.Len())
	rows, err := c.of.Plan.Apply(c.layout, changes)
	if err != nil || len(c.noted) > c.of.config.Limits.WindowBytes/entryBytes { // the rows' delivery reports the error
		c.noted = nil
		return
	}
	for row := range rows.Len() {
		if !c.layout.Keyless() || c.byValue.inScope(rows, row) {
			c.noted[c.digest(rows, row, c.identity)] = true
		}
	}
}

// Start has a queue fetch the turn. It ends early if the feed retires.
func (c *Comparison) Start(queue *Queue[*Comparison]) { queue.Start(c.of.ctx, c) }

// Fetch implements Task. An error of the copy's is a *change.CopyError.
func (c *Comparison) Fetch(ctx context.Context) (waits bool, err error) {

	c.mended.Truncate(0)
	c.stale.Truncate(0)
	if err := c.of.config.fence(ctx, c.low); err != nil {
		return true, err
	} else if c.byKey != nil {
		return true, c.byKey.fetch(ctx)
	}
	return true, c.byValue.fetch(ctx)
}

// Fetched implements Task.
func (c *Comparison) Fetched() {}

// Void implements Task.
func (c *Comparison) Void() bool { return c.of.Retired() }

// Overflowed reports whether too many rows have changed since Open, so that the turn must be taken again.
func (c *Comparison) Overflowed() bool { return c.noted == nil }

// Differences is the most rows that Emit buffers.
func (c *Comparison) Differences() int { return c.mended.Len() }

// Stale returns the rows of the copy that are gone, or whose Referenced fields have changed. Only those fields and the key are filled.
func (c *Comparison) Stale() *change.Batch { return c.stale }

// Emit ends a turn whose window has not overflowed, and reports whether that was the last. The rows get the versions after one.
// A copy that keeps deleted rows gets the time of their cause.
func (c *Comparison) Emit(version uint64, cause time.Time) (done bool) {
	rows := c.layout.NewBatch()
	rows.AppendKept(c.mended, func(row int) bool { return !c.noted[c.digest(c.mended, row, c.identity)] })
	for row := range rows.Versions {
		rows.Versions[row] = version + uint64(row) + 1
	}
	if c.layout.KeepsDeleted() {
		c.layout.MarkDeleted(rows, cause, func(row int) bool { return rows.Ops[row] == change.Delete })
	}
	if buffer := c.of.config.Buffer; rows.Len() > 0 {
		buffer.mended, buffer.bytes, buffer.contents.Mended = append(buffer.mended, Gathered{Feed: c.of, Rows: rows, Mended: true}), buffer.bytes+rows.Bytes(), true
	}
	if c.of.comparison = nil; c.byKey != nil {
		return c.byKey.advance()
	}
	return c.byValue.advance()
}

// Close frees what the comparison holds. No Fetch may be under way.
func (c *Comparison) Close() {
	if c.of.comparison = nil; c.byKey != nil {
		c.byKey.spool.close()
	}
}

// fields returns the positions of those that a test chooses.
func (c *Comparison) fields(chosen func(at int, f *change.Field) bool) (positions []int) {
	for at := range c.layout.Fields {
		if chosen(at, &c.layout.Fields[at]) {
			positions = append(positions, at)
		}
	}
	return positions
}

func (c *Comparison) digest(b *change.Batch, row int, positions []int) digest {
	var room [256]byte
	spelt := room[:0]
	for _, at := range positions {
		var value []byte
		if v := &b.Columns[at]; !v.IsNull(row) {
			if value = v.Value(row); value == nil {
				value = []byte{}
			}
		}
		if value = c.stored(&c.layout.Fields[at], value); value == nil {
			spelt = append(spelt, 0)
		} else {
			spelt = append(binary.AppendUvarint(spelt, uint64(len(value))+1), value...)
		}
	}
	sum := sha256.Sum256(spelt)
	return digest(sum[:len(digest{})])
}

func (c *Comparison) copyError(err error) error {
	if err == nil || change.IsTransient(err) {
		return err
	}
	return &change.CopyError{CopyID: c.of.Copy.ID, Err: fmt.Errorf("compare %s with the source after a cascade: %w", c.of.Copy.Name, err)}
}

// scanCopy passes each row that a lookup finds as a batch of one delete, with blanks in the fields that it doesn't read.
func (c *Comparison) scanCopy(ctx context.Context, l change.Lookup, each func(*change.Batch) error) error {
	copies, err := c.Copies(ctx)
	if err != nil {
		return c.copyError(err)
	}
	if c.layout.KeepsDeleted() { // a row that is gone keeps its values
		l.Fields = c.fields(func(int, *change.Field) bool { return true })
	}
	b := c.layout.NewBatch()
	for at := range b.Columns {
		if t := &c.layout.Fields[at].Type; b.Columns[at].Nullable {
			b.Columns[at].AppendNull()
		} else if t.Kind == change.Enum && len(t.Labels) > 0 {
			b.Columns[at].Append([]byte(t.Labels[0]))
		} else {
			b.Columns[at].Append(t.Blank())
		}
	}
	b.EndRow(change.Delete, 0)
	var failure error
	err = copies.Scan(ctx, c.of.Copy, l, func(row [][]byte) error {
		for i, at := range l.Fields {
			if b.Columns[at].Truncate(0); !b.Columns[at].AppendParsed(&c.layout.Fields[at].Type, row[i]) {
				return fmt.Errorf("its column %s holds a value that the job didn't write; run tailrace resync for the table", c.layout.Fields[at].Name)
			}
		}
		failure = each(b)
		return failure
	})
	if failure != nil {
		return failure
	}
	return c.copyError(err)
}

// scanSource passes the source's rows that are in scope, as the copy would get them.
func (c *Comparison) scanSource(ctx context.Context, each func(*change.Batch) error) error {
	m := change.Match{Values: c.scope.Values}
	for _, at := range c.scope.Positions {
		m.Positions = append(m.Positions, c.of.Source.Schema.Position(c.layout.Fields[at].ColumnID))
	}
	stamped := c.of.Plan.NewBatch()
	return c.of.config.Reader.ReadMatching(ctx, c.of.Source, m, func(b *change.Batch) error {
		stamped.Ops, stamped.Versions = b.Ops, b.Versions
		copy(stamped.Columns, b.Columns)
		rows, err := c.project(ctx, stamped)
		if err != nil {
			return err
		}
		return each(rows)
	})
}

func (c *Comparison) project(ctx context.Context, read *change.Batch) (*change.Batch, error) {
	c.of.config.pace(ctx, read)
	c.of.Plan.StampSnapshot(read, nil)
	rows, err := c.of.Plan.Apply(c.layout, read)
	return rows, c.copyError(err)
}

func appendRow(to, from *change.Batch, row int, op change.Op) {
	to.AppendRows(from, row, row+1)
	to.Ops[to.Len()-1] = op
}
