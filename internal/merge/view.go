package merge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// viewWith returns the view over this pipeline's table, which may be nil, and those that the other sources' checkpoints tell of.
// It returns nil for a job with one source.
func (s *sink) viewWith(ctx context.Context, member change.TableName, own *change.Copy) (*change.View, error) {
	if s.opener.Source == "" {
		return nil, nil
	}
	v := &change.View{Name: member.Whole()}
	jobs, err := s.OtherJobs(ctx, v.Name, checkpoint.MergedEntry(s.Sink.Fold(v.Name)))
	for _, job := range jobs {
		other, damage := checkpoint.DecodeMerged(job.Entry)
		if name := s.Sink.Fold(other.Copy.Name); damage == nil && name != other.Name && name != s.Sink.Fold(s.holderOf(member)) {
			v.Parts = append(v.Parts, other.Copy)
		}
	}
	for i := 0; own != nil && i < len(v.Parts); i++ {
		if _, err := v.Parts[i].Layout.Union(own.Layout); err != nil {
			return nil, fmt.Errorf("it can't be merged with another source's %s, as %w", v.Parts[i].Name, err)
		}
	}
	if own != nil {
		v.Parts = append(v.Parts, *own)
	}
	slices.SortFunc(v.Parts, func(a, b change.Copy) int { return a.Name.Compare(b.Name) })
	for i, part := range v.Parts {
		if i == 0 {
			v.Layout = part.Layout
		} else if err == nil {
			v.Layout, err = v.Layout.Union(part.Layout)
		}
	}
	return v, err
}

// patiently tries again for a moment, since another source's pipeline may be between a step and its commit.
func patiently(ctx context.Context, try func() error) (err error) {
	const tries, pause = 5, 300 * time.Millisecond
	for left := tries; ; left-- {
		if err = try(); err == nil || left == 1 || change.IsTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// applyUnderView alters or drops this pipeline's table, which the view may be in the way of.
func (s *sink) applyUnderView(ctx context.Context, member change.TableName, step *change.Step) error {
	if s.opener.Source == "" {
		return s.Sink.Apply(ctx, step)
	}
	return patiently(ctx, func() (err error) {
		own := &step.Copy
		if step.Action == change.Drop {
			own = nil
		}
		if step.View, err = s.viewWith(ctx, member, own); err != nil {
			return err
		}
		return s.Sink.Apply(ctx, step)
	})
}

// show makes the view until it is as the checkpoints say afterwards. Each pipeline commits before it looks, so the last one sees all.
func (s *sink) show(ctx context.Context, member change.TableName) error {
	name := s.Sink.Fold(member.Whole())
	if s.opener.Source == "" || s.shown[name] {
		return nil
	}
	var own *change.Copy
	if t := s.tableOf(member); t != nil {
		own = &t.Copy
	}
	return patiently(ctx, func() error {
		for made := (*change.View)(nil); ; {
			v, err := s.viewWith(ctx, member, own)
			if s.shown[name] = err == nil && made != nil && slices.EqualFunc(v.Parts, made.Parts, sameTable); err != nil || s.shown[name] {
				return err
			}
			if err := s.Sink.Apply(ctx, &change.Step{Action: change.Show, Copy: change.Copy{Name: v.Name}, View: v}); err != nil {
				return fmt.Errorf("make the view %s: %w", v.Name, err)
			}
			made = v
		}
	})
}

// showCurrent gives a merged table one view of current rows, and so too the view over the tables of several sources.
func (s *sink) showCurrent(ctx context.Context, copies []*change.Copy) error {
	var inner []*change.Copy
	seen := map[*table]bool{}
	for _, c := range copies {
		t := s.tableOf(c.Name)
		if c.Name.Member == "" || t == nil {
			inner = append(inner, c.At(c.Name.Whole()))
			continue
		} else if seen[t] {
			continue
		}
		seen[t], inner = true, append(inner, &t.Copy)
		if v, err := s.viewWith(ctx, c.Name, &t.Copy); change.IsTransient(err) {
			return err
		} else if err == nil && v != nil {
			inner = append(inner, &change.Copy{Name: v.Name, Layout: v.Layout})
		}
	}
	return s.ShowCurrent(ctx, inner)
}

func sameTable(a, b change.Copy) bool { return a.ID == b.ID && a.Layout.SameTable(b.Layout) }
