package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// RemoveOptions say how much of a job goes.
type RemoveOptions struct {
	// Copies also drops the tables that the job has made. WithoutSource leaves the source alone, as none is given.
	Copies, WithoutSource bool
	// Confirm is given a list of what would go, and the removal goes on only if it returns nil.
	Confirm func(things []string) error
}

var errHandingOver = errors.New("the job's tables are being handed over to another number of shards; start it once, so that it finishes that")

// Remove ends a job with all of its pipelines and shards: it drops what they have at the source, and last their checkpoints.
func Remove(ctx context.Context, configs []pipeline.Config, options RemoveOptions) error {
	var removals []*removal
	var things []string
	defer func() {
		for _, r := range removals {
			r.Close()
		}
	}()
	for _, config := range configs {
		shards, err := pipeline.Shards(ctx, config)
		if err != nil && !errors.Is(err, checkpoint.ErrCorrupt) {
			return pipeline.Refused(config.About(err))
		}
		for i := 0; i < len(shards); i++ {
			r := &removal{RemoveOptions: options}
			r.Copies = r.Copies && shards[i] != job.HandoverShard
			own, err := r.prepare(ctx, config.AsShard(shards[i]))
			if removals, things = append(removals, r), append(things, own...); err != nil {
				return pipeline.Refused(config.About(err))
			}
			// A plan that stayed would be carried out for a later job of this name.
			if r.saved != nil && r.saved.HandingTo != nil && !slices.Contains(shards, job.HandoverShard) {
				shards = append(shards, job.HandoverShard)
			}
		}
	}
	if len(things) == 0 {
		return pipeline.Refused(fmt.Errorf("the job %q has no checkpoint in this sink, and the source has nothing of that name; tailrace jobs lists those that the sink has", configs[0].Job.Name))
	}
	seen := map[string]bool{}
	if err := options.Confirm(slices.DeleteFunc(things, func(thing string) (again bool) {
		again, seen[thing] = seen[thing], true
		return again
	})); err != nil {
		return pipeline.Refused(err)
	}
	for _, r := range removals {
		if err := r.run(); err != nil {
			return fmt.Errorf("%w; run the command again for what is left", r.About(err))
		}
	}
	return nil
}

// A removal is that of one shard.
type removal struct {
	*pipeline.Held
	RemoveOptions
	saved *checkpoint.Checkpoint
	// copies are the tables to drop, with the members of merged tables first.
	copies []*change.Copy
}

func (r *removal) prepare(ctx context.Context, config pipeline.Config) (things []string, err error) {
	if r.WithoutSource {
		r.Held = &pipeline.Held{Pipeline: pipeline.New(config), Context: ctx}
		err = r.ConnectSink(ctx)
	} else {
		r.Held, err = pipeline.Hold(ctx, config, 0)
	}
	if err != nil {
		return nil, err
	}
	entries, err := r.Sink.Load(ctx)
	if err != nil {
		return nil, err
	}
	if r.saved, err = checkpoint.Decode(entries); err == nil && len(entries) > 0 {
		err = r.checkRemovable()
	} else if err == nil {
		err = r.CheckFormerName(ctx, entries)
	} else if r.Job.Shard == job.HandoverShard || errors.Is(err, checkpoint.ErrCorrupt) && !r.Copies {
		err = nil
	}
	if err == nil && r.Source != nil && r.Source.Slot != nil {
		things, err = r.Source.Slot.Remove(ctx, r.LeaseName(), false)
	}
	if err != nil || len(entries) == 0 {
		return things, err
	}
	place := ""
	if sink := r.Job.Pipeline.Sink; sink != "" {
		place = " in " + sink
	}
	things, err = append(things, fmt.Sprintf("the checkpoint %q%s", r.Job.CheckpointName(), place)), r.findCopies()
	for _, c := range r.copies {
		things = append(things, "the table "+c.Name.Whole().String()+place)
	}
	return things, err
}

func (r *removal) checkRemovable() error {
	switch {
	case r.saved.HandingTo != nil && !r.WithoutSource:
		return errHandingOver
	case r.saved.RenamedTo != "": // its copies and its slot may be the new name's by now
		return pipeline.CheckRenamed(r.saved)
	case !r.WithoutSource:
		return checkOwner(r.Held)
	}
	r.Logger.Info("no source is given, so nothing is removed there; if the job read PostgreSQL, drop its slot yourself",
		"default_slot", r.Job.FirstKnownAs(r.saved.FirstJob, r.saved.FirstName).SlotName())
	// Only its commits can tell whether it runs.
	const longest = pipeline.IdleCommitEvery + 3*time.Second
	beat := &r.saved.Heartbeat
	for !beat.Stopped && r.Runtime.Now().Sub(beat.SavedAt) < max(longest, beat.CommitEvery+3*time.Second) && r.Context.Err() == nil {
		r.Runtime.Wait(r.Context, 250*time.Millisecond)
		if again, err := checkpoint.Load(r.Context, r.Sink); err != nil {
			return err
		} else if !again.Heartbeat.SavedAt.Equal(beat.SavedAt) {
			return fmt.Errorf("a process runs the job %q; %w", r.Job.CheckpointName(), pipeline.ErrRunning)
		}
	}
	if !beat.Stopped && len(r.PostedWait(r.Context, beat)) > 0 {
		return fmt.Errorf("a process runs the job %q, and is waiting for the sink; %w", r.Job.CheckpointName(), pipeline.ErrRunning)
	}
	return r.Context.Err()
}

// checkOwner refuses the checkpoint of another job, whose process would hold its lease elsewhere.
func checkOwner(h *pipeline.Held) error {
	saved, err := checkpoint.Load(h.Context, h.Sink)
	if err != nil || saved.Position == nil {
		return err
	}
	if gap, is := errors.AsType[*change.GapError](h.Log.Probe(h.Context, h.LeaseName(), saved.Position)); is && gap.Foreign && !h.Job.Named {
		return fmt.Errorf("%s; if it is the one that you mean, pass --name %s", gap.Cause, h.Job.Name)
	}
	return pipeline.CheckIdentity(h.Job, saved)
}

// findCopies goes by the stamps that the tables bear now. So it spares a table of the user's, and one that another job has taken over.
func (r *removal) findCopies() error {
	if !r.Copies {
		return nil
	} else if r.Sink.Changelog {
		return errors.New("--copies drops tables, and this sink has topics or files, which their consumers may still need; leave the flag out, and delete those yourself")
	}
	var databases []string
	for _, t := range r.saved.Tables {
		for _, c := range []*change.Copy{t.Copy, t.Shadow} {
			if c != nil && !slices.Contains(databases, c.Name.Database) {
				databases = append(databases, c.Name.Database)
			}
		}
	}
	stamps, err := r.Sink.Stamps(r.Context, databases)
	for _, isMember := range []bool{true, false} {
		for _, name := range slices.SortedFunc(maps.Keys(stamps), change.TableName.Compare) {
			if id := stamps[name]; (name.Member != "") == isMember && r.saved.Ledger.Made(id) && !id.Adopted && r.owns(id) && !r.isReplaced(id) {
				r.copies = append(r.copies, &change.Copy{ID: id, Name: name})
			}
		}
	}
	return err
}

// owns is false for a copy that a handover has given to another shard.
func (r *removal) owns(id change.CopyID) bool {
	return id.Instance == r.saved.Ledger.Instance || slices.ContainsFunc(r.saved.Tables, func(t *catalog.Table) bool {
		return t.Copy != nil && t.Copy.ID == id || t.Shadow != nil && t.Shadow.ID == id
	})
}

// isReplaced is for a sink without comments, where a stamp outlives its table. A table that can't hold the copy's rows is then the user's.
func (r *removal) isReplaced(id change.CopyID) bool {
	at := slices.IndexFunc(r.saved.Tables, func(t *catalog.Table) bool { return t.Copy != nil && t.Copy.ID == id })
	if r.Sink.Comments || at < 0 || r.saved.Tables[at].Copy.Name.Member != "" {
		return false
	}
	c := r.saved.Tables[at].Copy
	fit, err := r.Sink.Adopter.Fit(r.Context, c.Name, c.Layout, change.FitOptions{})
	return err != nil || fit.Layout == nil
}

// run takes the slot first, as only that can do harm if it is forgotten. The checkpoint goes last, since it tells which tables are the job's.
func (r *removal) run() error {
	if r.Source != nil && r.Source.Slot != nil {
		if _, err := r.Source.Slot.Remove(r.Context, r.LeaseName(), true); err != nil {
			return err
		}
	}
	if len(r.copies) > 0 {
		if err := r.dropCopies(); err != nil {
			return err
		}
	}
	return r.Erase()
}

func (r *removal) dropCopies() error {
	if _, err := r.Sink.Claim(r.Context); err != nil {
		return err
	}
	for i, c := range r.copies {
		// A member's step may write rows, which must outrank the job's.
		step := &change.Step{ID: r.saved.Ledger.LastID + uint64(i) + 1, Action: change.Drop, Copy: *c, Floor: r.saved.Sequence + uint64(i+2)*change.MemberVersions}
		if t := slices.IndexFunc(r.saved.Tables, func(t *catalog.Table) bool { return t.Copy != nil && t.Copy.ID == c.ID }); t >= 0 && c.Name.Member != "" {
			step.Copy = *r.saved.Tables[t].Copy
		}
		end := r.AwaitSink("drop a table", c.Name)
		err := r.Sink.Apply(r.Context, step)
		if end(); err != nil {
			return fmt.Errorf("drop %s: %w", c.Name, err)
		}
	}
	if r.Sink.ShowCurrent == nil {
		return nil
	}
	return r.Sink.ShowCurrent(r.Context, r.copies)
}
