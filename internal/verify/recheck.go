package verify

import (
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	// Suspects share their waits for the job, as many as take suspectBytes.
	suspectsPerRecheck = 20_000
	suspectBytes       = 32 << 20
	maxRepairBytes     = 4 << 20
	keysPerRead        = 200
	maxRounds          = 6
)

// A rowState is what one side had under a key: a hash per column, or nil for no row.
type rowState struct {
	columns []uint64
	// twice means that it had more than one.
	twice bool
}

func (s rowState) equal(o rowState) bool {
	return s.twice == o.twice && slices.Equal(s.columns, o.columns)
}

type suspect struct {
	identity string
	// source and copy are from the last round, if the row stood still through it.
	source, copy rowState
	stood        bool
}

func (c *comparison) compareKeyed() error {
	var suspects []*suspect
	const statesPerSuspect = 5
	bytes := 0
	err := c.pass(func(identity string, _ int64) (err error) {
		bytes += 2*len(identity) + statesPerSuspect*8*len(c.form.compared)
		if suspects = append(suspects, &suspect{identity: identity}); len(suspects) == suspectsPerRecheck || bytes > suspectBytes {
			err, suspects, bytes = c.recheck(suspects), nil, 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.recheck(suspects)
}

// recheck reads rows at the source before and after the job catches up. A copy
// that equals either is right. Otherwise it is wrong if the row stood still, and
// the copy disagreed, in two rounds running.
func (c *comparison) recheck(suspects []*suspect) error {
	for round := 0; round < maxRounds && len(suspects) > 0; round++ {
		var before, copied, after map[string]rowState
		var caughtUp bool
		look := func() (err error) {
			if before, err = c.lookUpAtSource(suspects); err != nil {
				return err
			}
			if caughtUp, err = c.catchUp(); err != nil {
				return err
			}
			if copied, err = c.lookUp(suspects, c.readCopy); err != nil {
				return err
			}
			after, err = c.lookUpAtSource(suspects)
			return err
		}
		var identities []string
		for _, s := range suspects {
			identities = append(identities, s.identity)
		}
		changed, err := c.watching(round > 0, identities, look) // the first round settles mere lag, and confirms nothing that moves
		if err != nil {
			return err
		}
		suspects = slices.DeleteFunc(suspects, func(s *suspect) (settled bool) {
			first, held, last := before[s.identity], copied[s.identity], after[s.identity]
			if held.equal(first) || held.equal(last) {
				return true
			}
			stood := first.equal(last) && !changed(s.identity)
			confirmed := !caughtUp || stood && s.stood && s.source.equal(last) && s.copy.equal(held)
			if s.source, s.copy, s.stood = last, held, stood; confirmed {
				c.confirm(s)
			}
			return confirmed
		})
	}
	if c.result.Changing += int64(len(suspects)); c.result.total() >= maxDifferences {
		return errEnough
	}
	return nil
}

func (c *comparison) confirm(s *suspect) {
	key := keyOf(s.identity)
	d := Difference{Kind: Differing, Key: c.form.describe(key)}
	switch {
	case s.copy.columns == nil:
		d.Kind = Missing
	case s.source.columns == nil || s.copy.twice:
		d.Kind = Extra
	default:
		for i, at := range c.form.compared {
			if s.source.columns[i] != s.copy.columns[i] {
				d.Columns = append(d.Columns, c.table.Layout.Fields[at].Name)
			}
		}
	}
	if c.report(d, 1) && len(c.result.repair.Keys) < maxRepairKeys && c.result.repairBytes < maxRepairBytes {
		c.result.repair.Keys, c.result.repairBytes = append(c.result.repair.Keys, key), c.result.repairBytes+len(s.identity)
	}
}

// lookUp returns what one side has under the suspects' keys.
func (c *comparison) lookUp(suspects []*suspect, read func([]change.RowKey, func(*row) error) error) (map[string]rowState, error) {
	seen := map[string]rowState{}
	for some := range slices.Chunk(suspects, keysPerRead) {
		keys, found := make([]change.RowKey, len(some)), map[string]rowState{}
		for i, s := range some {
			keys[i] = keyOf(s.identity)
		}
		if err := read(keys, func(r *row) error {
			_, twice := found[string(r.identity)]
			found[string(r.identity)] = rowState{slices.Clone(r.hashes), twice}
			return nil
		}); err != nil {
			return nil, err
		}
		for _, s := range some { // a collation may have matched others too
			seen[s.identity] = found[s.identity]
		}
	}
	return seen, nil
}

// lookUpAtSource goes through the whole table for keys that are hashed or spelt otherwise, since the source can't be asked for those.
func (c *comparison) lookUpAtSource(suspects []*suspect) (map[string]rowState, error) {
	if !c.hidesKey {
		return c.lookUp(suspects, c.readSource)
	}
	var mu sync.Mutex
	seen := map[string]rowState{}
	for _, s := range suspects {
		seen[s.identity] = rowState{}
	}
	_, err := c.scanSource(c.ctx, func(b *change.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		return c.sourceRows(b, func(r *row) error {
			if earlier, isSuspect := seen[string(r.identity)]; isSuspect {
				seen[string(r.identity)] = rowState{slices.Clone(r.hashes), earlier.columns != nil}
			}
			return nil
		})
	})
	return seen, err
}

func (c *comparison) readSource(keys []change.RowKey, each func(*row) error) error {
	// A row may come in two reads, as a collation matches it under another key too.
	for b, seen := c.plan.NewBatch(), map[string]int{}; len(keys) > 0; {
		read, err := c.Source.Reader.ReadRows(c.ctx, c.read, keys, chunkBytes, b)
		if err != nil {
			return err
		}
		if err := c.sourceRows(b, func(r *row) error {
			if seen[string(r.identity)] > len(keys) {
				return nil
			}
			seen[string(r.identity)] = len(keys)
			return each(r)
		}); err != nil {
			return err
		}
		keys = keys[read:]
	}
	return nil
}

func (c *comparison) readCopy(keys []change.RowKey, each func(*row) error) error {
	r := c.form.newRow()
	return c.scanCopy(c.ctx, c.table.Copy, change.Lookup{Match: change.Match{Positions: c.form.key, Values: keys}}, func(values [][]byte) error {
		r.setFromSink(values)
		return each(r)
	})
}
