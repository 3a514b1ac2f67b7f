package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// Rename moves a stopped job's checkpoints to another name. renamed holds the same pipelines under that name.
// It first looks at all of them, so that a refusal changes nothing. After a crash the same call finishes the work.
func Rename(ctx context.Context, configs, renamed []pipeline.Config) error {
	var moves []*move
	defer func() {
		for _, m := range moves {
			m.close()
		}
	}()
	for i, config := range configs {
		// A place that holds one checkpoint refuses a name that it doesn't have, so an error means nothing here.
		if other, _ := pipeline.FindShard(ctx, renamed[i], func(c *checkpoint.Checkpoint) bool { return c.FormerJob != config.Job.Name }); other != nil {
			return pipeline.Refused(config.About(nameTaken(renamed[i].Job.Name)))
		}
		shards, err := shardsOfEither(ctx, config, renamed[i])
		for at := 0; at < len(shards) && err == nil; at++ {
			m := &move{}
			moves = append(moves, m)
			err = m.prepare(ctx, config.AsShard(shards[at]), renamed[i].AsShard(shards[at]))
		}
		if err != nil {
			return pipeline.Refused(config.About(err))
		}
	}
	if !slices.ContainsFunc(moves, func(m *move) bool { return m.saved != nil || m.isDone }) {
		return pipeline.Refused(checkpoint.ErrNone)
	}
	// All are marked first, so that no part of the job goes on under the old name.
	for _, step := range []func(*move) error{(*move).mark, (*move).copy, (*move).erase} {
		for _, m := range moves {
			if err := step(m); err != nil {
				return fmt.Errorf("%w; run the command again to finish it", m.from.About(err))
			}
			crash.At(crash.RenameStep)
		}
	}
	return nil
}

func nameTaken(name string) error {
	return fmt.Errorf("the sink already has a job %q; choose another name, or run tailrace remove for that one", name)
}

// shardsOfEither also finds the shards of a job whose first have been renamed already.
func shardsOfEither(ctx context.Context, config, renamed pipeline.Config) ([]job.Shard, error) {
	shards, err := pipeline.Shards(ctx, config)
	if others, _ := pipeline.Shards(ctx, renamed); len(others) > len(shards) {
		return others, nil
	}
	return shards, err
}

// A move is that of one shard.
type move struct {
	from, to *pipeline.Held
	// saved is nil if there is nothing under the old name. isDone means that the new name has the checkpoint.
	saved  *checkpoint.Head
	isDone bool
}

func (m *move) close() {
	for _, held := range []*pipeline.Held{m.from, m.to} {
		if held != nil {
			held.Close()
		}
	}
}

func headOf(held *pipeline.Held) (*checkpoint.Head, error) {
	entries, err := held.Entries()
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	head, err := checkpoint.DecodeHead(entries[checkpoint.HeadEntry])
	return &head, err
}

func (m *move) prepare(ctx context.Context, from, to pipeline.Config) (err error) {
	if m.to, err = pipeline.Hold(ctx, to, 0); err != nil {
		return err
	}
	// A place that holds one checkpoint refuses the name that it doesn't have.
	isSingle := m.to.Sink.Relabel != nil
	taken, err := headOf(m.to)
	if err != nil && !isSingle {
		return err
	}
	if m.from, err = pipeline.Hold(ctx, from, 0); err != nil {
		return err
	}
	if m.isDone = taken != nil && taken.FormerJob == from.Job.Name; m.isDone && isSingle {
		return nil
	} else if m.saved, err = headOf(m.from); err != nil {
		return err
	}
	switch saved := m.saved; {
	case taken != nil && (!m.isDone || saved != nil && saved.Ledger.Instance != taken.Ledger.Instance):
		return nameTaken(to.Job.Name)
	case saved == nil && !m.isDone && from.Job.Shard.Count > 0:
		return fmt.Errorf("the shard %s has never run; start it once, so that it keeps the job's topics and slots", from.Job.Shard)
	case saved == nil:
		return nil
	case saved.HandingTo != nil:
		return errHandingOver
	case saved.RenamedTo != "" && saved.RenamedTo != to.Job.Name:
		return pipeline.CheckRenamed(&checkpoint.Checkpoint{Head: *saved})
	}
	return checkOwner(m.from)
}

func (m *move) mark() error {
	if m.saved == nil {
		return nil
	}
	return m.from.Amend(func(head *checkpoint.Head) { head.RenamedTo = m.to.Job.Name })
}

func (m *move) copy() error {
	if m.saved == nil || m.isDone {
		return nil
	}
	if slot := m.from.Source.Slot; slot != nil {
		if err := slot.Bequeath(m.from.Context, m.from.LeaseName(), m.to.LeaseName()); err != nil {
			return err
		}
	}
	entries, err := m.from.Entries()
	if err != nil {
		return err
	}
	if entries[checkpoint.HeadEntry], err = checkpoint.Amend(entries[checkpoint.HeadEntry], m.relabel); err != nil {
		return err
	}
	if relabel := m.from.Sink.Relabel; relabel != nil {
		m.saved = nil
		return relabel(m.from.Context, m.to.Job.CheckpointName(), change.Entries{checkpoint.HeadEntry: entries[checkpoint.HeadEntry]})
	}
	return m.to.Replace(entries)
}

func (m *move) relabel(head *checkpoint.Head) {
	if head.FirstJob == "" {
		head.FirstJob = m.from.Job.Name
	}
	head.RenamedTo, head.FormerJob, head.Job, head.Definition, head.Heartbeat.Stopped = "", m.from.Job.Name, m.to.Job.CheckpointName(), "", true
}

// erase first passes the requests on that the job has yet to serve.
func (m *move) erase() error {
	if m.saved == nil {
		return nil
	}
	requests, err := m.from.Sink.Requests(m.from.Context)
	if err == nil {
		err = m.to.Forward(requests)
	}
	if err != nil {
		return err
	}
	return m.from.Erase()
}
