package backfill

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// keysPerRead bounds a KeyRead. Rows may be large, so it may also stop short of that.
const keysPerRead = 500

// A KeyRead is a windowedRead of the rows with some keys. It deletes those that are not there.
type KeyRead struct {
	windowedRead
	readers *Readers
	keys    []change.RowKey
	// deletes has one for each key that is read.
	deletes *change.Batch
}

// CanReadKeys reports whether a KeyRead of a feed's table may start now. One runs at a time.
func (rs *Readers) CanReadKeys(f *Feed) bool {
	return !rs.readingKeys && rs.StreamIsNear() && !rs.config.Runtime.Now().Before(f.Lock.RetryAt)
}

// ReadKeys starts a KeyRead of the first few keys. It returns false, and starts nothing, unless deletes of
// them would reach the copy: a filter would judge them by their blanks, and a column may refuse those.
func (rs *Readers) ReadKeys(f *Feed, keys []change.RowKey) bool {
	keys, deletes := keys[:min(len(keys), keysPerRead)], f.emptyBatch()
	if f.Plan.NeedsBefore() || !addDeletes(deletes, f.Source, keys) {
		return false
	}
	f.Plan.StampSnapshot(deletes, nil)
	if _, err := f.Plan.Apply(f.Copy.Layout, deletes); err != nil {
		return false
	}
	rs.readingKeys = true
	rs.queue.Start(f.ctx, &KeyRead{windowedRead: openWindow(f), readers: rs, keys: keys, deletes: deletes})
	return true
}

// Fetch implements Task.
func (k *KeyRead) Fetch(ctx context.Context) (bool, error) {
	return k.fetch(ctx, func(ctx context.Context) error {
		read, err := k.of.config.Reader.ReadRows(ctx, k.of.Source, k.keys, k.of.config.Limits.ChunkBytes, k.rows)
		k.deletes.Truncate(read)
		return err
	})
}

func (k *KeyRead) settle() Outcome {
	if !k.closeWindow() {
		return Outcome{Ending: Discarded}
	}
	return Outcome{Ending: KeysRead, Keys: k}
}

func (k *KeyRead) release() {
	k.windowedRead.release()
	k.readers.readingKeys = false
}

// Emit buffers the rows and the deletes, and returns how many keys they cover. The stream must not have moved since Settle.
func (k *KeyRead) Emit() (keys int) {
	f, exists := k.of, map[string]bool{}
	for row := range k.rows.Len() {
		exists[string(k.rows.AppendKey(nil, row, f.Source.Key))] = true
	}
	// Deletes go first: under a sink's collation, a wrong key may equal a right one.
	all := f.emptyBatch()
	f.Plan.StampSnapshot(k.rows, nil)
	all.AppendKept(k.deletes, func(row int) bool { return !exists[string(k.deletes.AppendKey(nil, row, f.Source.Key))] })
	all.AppendRows(k.rows, 0, k.rows.Len())
	f.gatherRead(all, k.window, f.config.Sequence.Current())
	return k.deletes.Len()
}

// addDeletes adds a delete for each key, with blanks for the other columns, and reports whether the keys fit the table.
func addDeletes(b *change.Batch, t *change.Table, keys []change.RowKey) bool {
	for _, key := range keys {
		if len(key) != len(t.Key) {
			return false
		}
		for i := range t.Schema.Columns {
			v := &b.Columns[i]
			if part := slices.Index(t.Key, i); part < 0 && v.Nullable {
				v.AppendNull()
			} else if part < 0 {
				v.Append(t.Schema.Columns[i].Type.Blank())
			} else if value, fits := t.Schema.Columns[i].Type.Parse(nil, key[part]); fits {
				v.Append(value)
			} else {
				return false
			}
		}
		b.EndRow(change.Delete, 0)
	}
	return true
}
