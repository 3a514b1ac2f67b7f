package backfill

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A keyedComparison first lists its suspects, and then reads them again by their keys, a batch in each turn.
// A suspect is a Delete if the copy has it, and an Insert if only the source has.
type keyedComparison struct {
	*Comparison
	// read has the source's own key, which a sink's may extend by fields that it doesn't hold exactly. sourceKey holds the positions of its fields.
	read      *change.Table
	sourceKey []int
	// compared holds the positions of the fields that are read from the copy.
	compared []int

	spool spool
	// next is nil until the suspects are listed. Those of suspects before from are done with, and those before to are in this turn.
	next     func() (*change.Batch, error)
	suspects *change.Batch
	from, to int
}

func newKeyedComparison(c *Comparison) *keyedComparison {
	k := &keyedComparison{Comparison: c, read: new(*c.of.Source), suspects: c.layout.NewBatch(), spool: spool{runtime: c.of.config.Runtime, dir: c.of.config.SpillDir}}
	k.read.Key = nil
	for _, part := range c.layout.Plain().Key {
		at := c.layout.Position(part.FieldID)
		k.sourceKey, k.read.Key = append(k.sourceKey, at), append(k.read.Key, k.read.Schema.Position(c.layout.Fields[at].ColumnID))
	}
	// A row that a cascade moves may take the key of another, from which it can differ anywhere.
	moves := c.of.GainsRows(c.scope.Changed)
	k.compared = c.fields(func(at int, f *change.Field) bool {
		// A repeat of a column, or one that is computed, doesn't tell from which.
		changes := slices.Contains(c.scope.Changed, f.ColumnID) || f.Role.FromSource() && (moves || f.Role != change.Copied && len(c.scope.Changed) > 0)
		return changes || slices.Contains(c.identity, at) || slices.Contains(c.scope.Referenced, at)
	})
	return k
}

func (k *keyedComparison) fetch(ctx context.Context) (err error) {
	if k.next == nil {
		if err := k.listSuspects(ctx); err != nil {
			return err
		}
		k.next = k.spool.reader()
	}
	if k.from == k.suspects.Len() {
		suspects, err := k.next()
		if suspects == nil {
			k.spool.close()
			k.spool, k.to = spool{}, k.from
			return err
		}
		k.suspects, k.from = suspects, 0
	}
	rows := k.of.Plan.NewBatch()
	for k.to = k.from; err == nil && k.to < k.suspects.Len() && (k.to == k.from || k.mended.Bytes() < k.of.config.maxChunk().Bytes); {
		err = k.compareSome(ctx, rows)
	}
	return err
}

func (k *keyedComparison) advance() (done bool) {
	k.from = k.to
	return k.from == k.suspects.Len() && k.spool.file == nil
}

// listSuspects leaves the last of them in memory, and the others on disk.
func (k *keyedComparison) listSuspects(ctx context.Context) error {
	k.spool.close()
	k.spool = spool{runtime: k.spool.runtime, dir: k.spool.dir} // a lock may have cut an earlier try short
	k.suspects.Truncate(0)
	inCopy, err := k.spellings(ctx)
	if err == nil {
		err = k.scanCopy(ctx, change.Lookup{Match: inCopy, Fields: k.compared}, func(b *change.Batch) error { return k.suspect(b, 0, change.Delete) })
	}
	if err != nil || !k.of.GainsRows(k.scope.Changed) {
		return err
	}
	return k.scanSource(ctx, func(rows *change.Batch) error { return k.suspectArrivals(ctx, rows) })
}

// suspectArrivals lists those of the source's rows that the copy lacks, and the copy's rows that have their keys and differ.
func (k *keyedComparison) suspectArrivals(ctx context.Context, rows *change.Batch) error {
	keys, lacked := change.Lookup{Match: change.Match{Positions: k.identity}, Fields: k.compared}, map[digest]digest{}
	for row := range rows.Len() {
		keys.Values, lacked[k.digest(rows, row, k.identity)] = append(keys.Values, k.layout.Texts(rows, row, k.identity)), k.digest(rows, row, k.compared)
	}
	err := k.scanCopy(ctx, keys, func(b *change.Batch) error {
		key := k.digest(b, 0, k.identity)
		wanted, found := lacked[key]
		if delete(lacked, key); found && wanted != k.digest(b, 0, k.compared) {
			return k.suspect(b, 0, change.Delete)
		}
		return nil
	})
	for row := 0; row < rows.Len() && err == nil; row++ {
		if _, lacks := lacked[k.digest(rows, row, k.identity)]; lacks {
			err = k.suspect(rows, row, change.Insert)
		}
	}
	return err
}

func (k *keyedComparison) suspect(b *change.Batch, row int, op change.Op) (err error) {
	if limit := k.of.config.maxChunk(); k.suspects.Len() >= limit.Rows || k.suspects.Bytes() >= limit.Bytes {
		err = k.spool.move(k.suspects)
	}
	appendRow(k.suspects, b, row, op)
	return err
}

// compareSome reads the next few suspects into rows, and notes how they differ.
func (k *keyedComparison) compareSome(ctx context.Context, rows *change.Batch) error {
	var keys []change.RowKey
	for row := k.to; row < min(k.to+keysPerRead, k.suspects.Len()); row++ {
		keys = append(keys, k.layout.Texts(k.suspects, row, k.sourceKey))
	}
	rows.Truncate(0)
	count, err := k.of.config.Reader.ReadRows(ctx, k.read, keys, k.of.config.maxChunk().Bytes, rows)
	if err == nil {
		rows, err = k.project(ctx, rows)
	}
	if err != nil {
		return err
	}
	found, isRight := map[digest]int{}, make([]bool, rows.Len())
	for row := range rows.Len() {
		found[k.digest(rows, row, k.identity)] = row
	}
	for end := k.to + count; k.to < end; k.to++ {
		row, exists := found[k.digest(k.suspects, k.to, k.identity)]
		same := func(fields []int) bool { return k.digest(k.suspects, k.to, fields) == k.digest(rows, row, fields) }
		switch {
		case k.suspects.Ops[k.to] != change.Delete:
		case !exists:
			appendRow(k.mended, k.suspects, k.to, change.Delete)
			appendRow(k.stale, k.suspects, k.to, change.Delete)
		case same(k.compared):
			isRight[row] = true
		case !same(k.scope.Referenced):
			appendRow(k.stale, k.suspects, k.to, change.Delete)
		}
	}
	for row, right := range isRight {
		if !right {
			appendRow(k.mended, rows, row, change.Update)
		}
	}
	return nil
}
