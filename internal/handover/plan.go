package handover

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A plan is stored as a checkpoint of its own. One entry has the two numbers of shards and the job's first names.
// Each other is numbered, and holds a line with a new shard's index and the name of one of its entries, and then that entry.
const (
	summaryEntry  = "handover"
	summaryFormat = "from %d to %d, first known as %q %q"
)

func (h *handover) storePlan(e *estate, from int, adopters []change.AdoptFunc) error {
	j := h.config.Job
	first := &e.shards[0].saved.Head
	plan := change.Entries{summaryEntry: fmt.Appendf(nil, summaryFormat, from, j.Shard.Count, first.FirstJob, first.FirstName)}
	for i, shard := range job.ShardsOf(j.Shard.Count) {
		entries, err := e.shareOf(j.AsShard(shard), h.plan.Pipeline, adopters[i])
		if err != nil {
			return err
		}
		for name, entry := range entries {
			plan[strconv.Itoa(len(plan))] = fmt.Appendf(nil, "%d %s\n%s", i, name, entry)
		}
	}
	defer crash.At(crash.HandoverStep)
	return h.plan.Replace(plan)
}

// finishPlan carries out the stored plan, if there is one. Each of its steps may have been done before.
func (h *handover) finishPlan() error {
	plan, err := h.plan.Entries()
	if err != nil || len(plan) == 0 {
		return err
	}
	var from, to int
	var firstJob, firstName string
	if _, err := fmt.Sscanf(string(plan[summaryEntry]), summaryFormat, &from, &to, &firstJob, &firstName); err != nil {
		return h.corrupt(summaryEntry)
	}
	delete(plan, summaryEntry)
	fresh := job.ShardsOf(to)
	shares := make([]change.Entries, len(fresh))
	for i := range shares {
		shares[i] = change.Entries{}
	}
	for number, text := range plan {
		line, entry, _ := bytes.Cut(text, []byte("\n"))
		index, name, _ := bytes.Cut(line, []byte(" "))
		i, err := strconv.Atoi(string(index))
		if err != nil || i < 0 || i >= len(shares) {
			return h.corrupt(number)
		}
		shares[i][string(name)] = entry
	}
	h.config = h.config.Rewire(h.config.Job.FirstKnownAs(firstJob, firstName))
	defer h.release()
	if err := h.each(fresh, func(held *pipeline.Held) error {
		defer crash.At(crash.HandoverStep)
		return held.Replace(shares[held.Job.Shard.Index])
	}); err != nil {
		return err
	}
	if err := h.passRequests(job.ShardsOf(from), fresh); err != nil {
		return err
	}
	if err := h.each(h.without(job.ShardsOf(from), fresh), func(held *pipeline.Held) error {
		defer crash.At(crash.HandoverStep)
		if err := removeSlot(held); err != nil {
			return err
		}
		return held.Erase()
	}); err != nil {
		return err
	}
	if err := h.plan.Erase(); err != nil {
		return err
	}
	h.config.Logger.Info("the tables are handed over", "shards", len(fresh))
	crash.At(crash.HandoverStep)
	return nil
}

// passRequests gives each new shard those requests of the old shards that concern its tables.
func (h *handover) passRequests(old, fresh []job.Shard) error {
	var requests []change.Request
	if err := h.each(old, func(held *pipeline.Held) error {
		own, err := held.Sink.Requests(held.Context)
		requests = append(requests, own...)
		return err
	}); err != nil || len(requests) == 0 {
		return err
	}
	return h.each(fresh, func(held *pipeline.Held) error {
		var share []change.Request
		for _, r := range requests {
			r.Tables = slices.DeleteFunc(slices.Clone(r.Tables), func(name change.TableName) bool { return !held.Job.Owns(held.Job.Shard, name) })
			if r.All || len(r.Tables) > 0 {
				share = append(share, r)
			}
		}
		return held.Forward(share)
	})
}

func (h *handover) corrupt(entry string) error {
	return fmt.Errorf("the checkpoint %q is corrupt (entry %s), and is left as it is; restore the sink from a backup", h.plan.Job.CheckpointName(), entry)
}
