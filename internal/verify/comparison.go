package verify

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A comparison is that of one table, as the checkpoint had it.
type comparison struct {
	*verifier
	table  *catalog.Table
	read   *change.Table
	plan   *transform.Plan
	form   *form
	result *Table
	// hidesKey means that a key in the copy doesn't tell that at the source.
	hidesKey bool
}

func newComparison(v *verifier, t *catalog.Table, plan *transform.Plan) *comparison {
	c := &comparison{verifier: v, table: t, read: t.Source(), plan: plan, form: newForm(t.Layout, v.Sink.Reader, v.replay),
		result: &Table{Name: t.Name.String(), State: Equal, repair: change.Request{CopyID: t.Copy.ID}}}
	c.hidesKey = t.Layout.HidesKey() || v.replay != nil && slices.ContainsFunc(c.form.key, func(at int) bool { return !v.replay.IsPlain(&t.Layout.Fields[at]) })
	for i, at := range t.Layout.KeyPositions() {
		from, f := &t.Schema.Columns[c.read.Key[i]].Type, &t.Layout.Fields[at]
		if !c.hidesKey && from.Kind != f.Type.Kind && f.AsText == "" && (!from.IsText() || !f.Type.IsText()) {
			c.form.key = nil // a key as the copy spells it may not find its row at the source
		}
	}
	return c
}

var errEnough = errors.New("enough differences")

func (c *comparison) run() (*Table, error) {
	compare := c.compareKeyed
	if len(c.form.key) == 0 {
		compare = c.compareKeyless
	}
	err := compare()
	if errors.Is(err, errEnough) {
		c.result.Reason, err = fmt.Sprintf("the comparison stopped after %d differences", maxDifferences), nil
	}
	if err == nil && c.replay != nil {
		if c.result.Invalid = c.replay.Fault(c.table.Copy); c.result.Invalid != "" {
			c.result.State, c.result.Reason = Different, "its changelog is not valid: "+c.result.Invalid
		}
	}
	return c.result, err
}

// pass reads both sides at once, in any order, and passes on each identity whose rows didn't cancel out.
func (c *comparison) pass(suspect func(identity string, surplus int64) error) error {
	rows := newTally(c.Job.Source.SpillDir)
	defer rows.close()
	group, ctx := errgroup.WithContext(c.ctx)
	group.Go(func() (err error) {
		c.result.Rows, err = c.scanSource(ctx, func(b *change.Batch) error {
			return c.sourceRows(b, func(r *row) error { return rows.add(r.identity, r.digest(), +1) })
		})
		return err
	})
	group.Go(func() error {
		r := c.form.newRow()
		kind := slices.IndexFunc(c.table.Layout.Fields, func(f change.Field) bool { return c.plan.AppendOnly && f.ColumnID == c.plan.KindID })
		return c.scanCopy(ctx, c.table.Copy, change.Lookup{}, func(values [][]byte) error {
			r.setFromSink(values)
			if kind >= 0 && transform.Removes(values[kind]) { // a trail nets out to the source's rows
				return rows.add(r.identity, r.digest(), +1)
			}
			return rows.add(r.identity, r.digest(), -1)
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return rows.each(suspect)
}

// report notes a difference, unless it is one that the job's filters make on purpose.
func (c *comparison) report(d Difference, rows int64) (reported bool) {
	// Without a key, an update that was left out shows as a missing row and an extra one.
	stale := c.plan.Omits(change.Update) && (d.Kind == Differing || len(c.form.key) == 0)
	if stale || d.Kind == Extra && (c.table.HasRowsMissingAtSource || c.plan.Omits(change.Delete)) || d.Kind == Missing && c.plan.Omits(change.Insert) {
		return false
	}
	c.result.add(d, rows)
	return true
}

// keylessPasses is how often a table without a key is compared at most.
const keylessPasses = 3

// compareKeyless can't look rows up, so it compares the whole table again after the job has caught
// up. A row differs if it is out each time, and stood still through one of the later passes.
func (c *comparison) compareKeyless() error {
	suspects, overflowed := map[string]int64{}, false
	err := c.pass(func(identity string, surplus int64) error {
		if overflowed = len(suspects) == maxDifferences; !overflowed {
			suspects[identity] = surplus
		}
		return nil
	})
	stood, caughtUp := map[string]bool{}, true
	for pass := 1; pass < keylessPasses && len(suspects) > 0 && caughtUp && err == nil; pass++ {
		still := map[string]int64{}
		var changed func(string) bool
		changed, err = c.watching(true, slices.Collect(maps.Keys(suspects)), func() (err error) {
			if caughtUp, err = c.catchUp(); !caughtUp {
				return err
			}
			return c.pass(func(identity string, surplus int64) error {
				if suspects[identity]*surplus > 0 {
					still[identity] = surplus
				}
				return nil
			})
		})
		if caughtUp && err == nil {
			for identity, surplus := range still {
				stood[identity] = surplus == suspects[identity] && (stood[identity] || !changed(identity))
			}
			suspects = still
		}
	}
	if err != nil {
		return err
	}
	for identity, surplus := range suspects {
		if caughtUp && !stood[identity] {
			c.result.Changing++
		} else if surplus > 0 {
			c.report(Difference{Kind: Missing, Row: previewOf(identity)}, surplus)
		} else {
			c.report(Difference{Kind: Extra, Row: previewOf(identity)}, -surplus)
		}
	}
	switch {
	case overflowed && c.result.State == Equal:
		return errors.New("it has no key, and changed too much while it was read; verify it when it is quieter")
	case overflowed:
		return errEnough
	default:
		return nil
	}
}
