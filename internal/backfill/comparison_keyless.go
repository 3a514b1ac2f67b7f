package backfill

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A keylessComparison counts each row's whole value at both ends. So that its memory stays bounded, values fall into
// buckets: a first pass finds the buckets that differ, and a second counts the values in as many of those as fit.
//
// It also serves a copy whose key can't be looked up at the source. A row's bucket is then that of its key.
//
// A count is right only for a value that stood still through its turn. Each of the others is counted again, until it has once.
type keylessComparison struct {
	*Comparison
	// values holds those of the scope. It is nil if that is the whole table.
	values map[digest]bool
	// counted holds the positions of the fields that make a row's value.
	counted []int
	// Once a turn has been taken, only the values in the buckets of left, and the uncertain ones, remain to be counted.
	taken     bool
	left      map[bucket]bool
	uncertain map[digest]bool
	// postponed holds the buckets that differ and didn't fit into this turn, and unfinished the values whose rows didn't.
	postponed  map[bucket]bool
	unfinished []digest
}

type bucket uint16

func (d digest) bucket() bucket { return bucket(binary.LittleEndian.Uint16(d[:])) }

func newKeylessComparison(c *Comparison) *keylessComparison {
	k := &keylessComparison{Comparison: c, counted: c.fields(func(_ int, f *change.Field) bool { return f.Role.FromSource() })}
	// The two ends would not choose the same rows by such a value.
	if slices.ContainsFunc(c.scope.Positions, func(at int) bool {
		t := c.typeAt(at)
		return t.IsCollated() || t.Kind == change.Date || t.Kind == change.DateTime
	}) || c.scope.Positions == nil {
		c.scope.Match = change.Match{}
		return k
	}
	rows := c.scope.Rows(c.layout)
	k.values, c.scope.Values = map[digest]bool{}, nil
	for row := range rows.Len() {
		k.values[c.digest(rows, row, c.scope.Positions)], c.scope.Values = true, append(c.scope.Values, c.layout.Texts(rows, row, c.scope.Positions))
	}
	return k
}

func (k *keylessComparison) inScope(b *change.Batch, row int) bool {
	return k.values == nil || k.values[k.digest(b, row, k.scope.Positions)]
}

func (k *keylessComparison) valueOf(b *change.Batch, row int) digest {
	value := k.digest(b, row, k.counted)
	if !k.layout.Keyless() { // so that a row's old value goes in the turn in which its new one comes
		key := k.digest(b, row, k.identity)
		copy(value[:2], key[:])
	}
	return value
}

func (k *keylessComparison) remains(value digest) bool {
	return !k.taken || k.left[value.bucket()] || k.uncertain[value]
}

// scan passes each row that remains to be counted: the copy's with the sign -1, and then the source's with +1.
func (k *keylessComparison) scan(ctx context.Context, each func(value digest, sign int, b *change.Batch, row int)) error {
	pass := func(sign int) func(*change.Batch) error {
		return func(b *change.Batch) error {
			for row := range b.Len() {
				if value := k.valueOf(b, row); k.remains(value) && k.inScope(b, row) {
					each(value, sign, b, row)
				}
			}
			return nil
		}
	}
	if err := k.scanCopy(ctx, change.Lookup{Match: k.scope.Match, Fields: k.counted}, pass(-1)); err != nil {
		return err
	}
	return k.scanSource(ctx, pass(+1))
}

func (k *keylessComparison) fetch(ctx context.Context) error {
	type total struct {
		sum   uint64
		bytes int
	}
	totals, limit := map[bucket]total{}, k.of.config.Limits.ChunkBytes
	if err := k.scan(ctx, func(value digest, sign int, b *change.Batch, _ int) {
		t := totals[value.bucket()]
		totals[value.bucket()] = total{t.sum + uint64(sign)*binary.LittleEndian.Uint64(value[8:]), t.bytes + b.Bytes()/b.Len()}
	}); err != nil {
		return err
	}
	chosen, bytes := map[bucket]bool{}, 0
	k.postponed, k.unfinished = map[bucket]bool{}, nil
	for _, b := range slices.Sorted(maps.Keys(totals)) {
		if t := totals[b]; t.sum != 0 && bytes < limit {
			chosen[b], bytes = true, bytes+t.bytes
		} else if t.sum != 0 {
			k.postponed[b] = true
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	return k.count(ctx, chosen, limit)
}

// count mends the values in some buckets.
func (k *keylessComparison) count(ctx context.Context, chosen map[bucket]bool, limit int) error {
	// A tally counts how many more the source has. Its row is the source's, if that has any.
	type tally struct {
		value        digest
		surplus, row int
		isSources    bool
	}
	var tallies []*tally
	byValue, rows := map[digest]*tally{}, k.layout.NewBatch()
	if err := k.scan(ctx, func(value digest, sign int, b *change.Batch, row int) {
		if !chosen[value.bucket()] {
			return
		}
		t, known := byValue[value]
		if !known {
			t = &tally{value: value}
			byValue[value], tallies = t, append(tallies, t)
		}
		if t.surplus += sign; !known || sign > 0 && !t.isSources {
			t.row, t.isSources = rows.Len(), sign > 0
			rows.AppendRows(b, row, row+1)
		}
	}); err != nil {
		return err
	}
	for _, t := range tallies {
		op, count := change.Insert, t.surplus
		if count < 0 {
			op, count = change.Delete, -count
			appendRow(k.stale, rows, t.row, op)
		}
		for ; count > 0 && (k.mended.Len() == 0 || k.mended.Bytes() < limit); count-- {
			appendRow(k.mended, rows, t.row, op)
		}
		if count > 0 {
			k.unfinished = append(k.unfinished, t.value)
		}
	}
	return nil
}

func (k *keylessComparison) advance() (done bool) {
	left, uncertain := map[bucket]bool{}, map[digest]bool{}
	for b := range k.postponed {
		if !k.taken || k.left[b] {
			left[b] = true
		}
	}
	for value := range k.uncertain {
		if k.postponed[value.bucket()] {
			uncertain[value] = true
		}
	}
	for value := range k.noted {
		if k.layout.Keyless() && k.remains(value) && !crash.Disabled(crash.CascadeRecheck) {
			uncertain[value] = true
		}
	}
	for _, value := range k.unfinished {
		uncertain[value] = true
	}
	k.taken, k.left, k.uncertain = true, left, uncertain
	return len(left)+len(uncertain) == 0
}
