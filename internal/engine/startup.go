package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/preflight"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

// A startup checks all that it can before it writes anything, then claims the job and builds its loop.
type startup struct {
	// ctx ends with the lease, once there is one.
	ctx, stop context.Context
	pipeline  *pipeline.Pipeline
	history   *History
	limits    backfill.Limits

	// These come from the sink.
	entries   change.Entries
	saved     *checkpoint.Checkpoint
	requests  []change.Request
	inspector *pipeline.Inspector
	// inexact holds the copies that the sink has found unable to be exact, each with the reason.
	inexact map[change.TableName]string

	// These come from the source. All that was read of it lies before head.
	tables, otherShards []change.TableName
	risks               []change.Risk
	head                change.Position
	// stopAt is nil unless stop.mode is specific.
	stopAt change.Position
	// past is nil unless the job begins without a snapshot.
	past       *pastSchemas
	graph      *cascade.Graph
	stream     change.Stream
	continuity change.Continuity
	// gap, unless empty, says why the stream doesn't carry on from the checkpoint.
	gap string

	loop *Loop
}

func (s *startup) start() (*Loop, error) {
	for _, step := range []func() error{s.acquireLease, s.loadCheckpoint, s.review, s.readSource, s.openStream, s.claim} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p := s.pipeline
	if h := s.history; h.goal == nil || h.goalServer != p.Source.Server || s.gap != "" {
		h.goal, h.goalServer = s.head, p.Source.Server
	}
	s.loop = newLoop(s)
	for _, step := range []func() error{s.addModels, s.survey, s.listTables, s.recover} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.Monitor.SetPhase(status.Running, "")
	if p.Source.Log == nil {
		p.Logger.Info("copying a snapshot, without the "+p.Source.LogName, "tables", len(s.tables))
	} else {
		p.Logger.Info("following the "+p.Source.LogName, "from", s.stream.Position().String(), "tables", len(s.tables))
	}
	return s.loop, nil
}

// close frees what the run holds, once its context has ended.
func (s *startup) close() {
	if s.loop != nil {
		s.loop.close()
	}
	if s.stream != nil {
		s.stream.Close()
	}
}

// acquireLease waits as a standby while another process has the job. It tells a standby from another
// job by that process's next checkpoint, as the present one may be from before the job was changed.
func (s *startup) acquireLease() error {
	p, judged := s.pipeline, false
	var firstSeen *time.Time
	held, err := p.Source.Lease.Acquire(s.ctx, p.LeaseName(), func() error {
		if judged {
			return nil
		}
		s.history.Reached = true
		if err := p.UseSink(s.ctx, s.load); err != nil {
			return err
		}
		if err := s.decode(); err != nil {
			return err
		}
		if firstSeen == nil {
			firstSeen = &s.saved.Heartbeat.SavedAt
			p.Monitor.SetPhase(status.Standby, "")
			p.Logger.Info("another process runs this job; waiting as its standby")
		}
		if judged = !s.saved.Heartbeat.SavedAt.Equal(*firstSeen); !judged {
			return nil
		}
		return p.CheckStandby(s.saved)
	})
	if err == nil {
		s.ctx = held
	}
	return err
}

func (s *startup) load(ctx context.Context) (err error) {
	s.entries, err = s.pipeline.Sink.Load(ctx)
	return err
}

func (s *startup) decode() (err error) {
	if s.saved, err = s.pipeline.DecodeCheckpoint(s.entries); err != nil {
		return err
	}
	return errors.Join(pipeline.CheckIdentity(s.pipeline.Job, s.saved), pipeline.CheckRenamed(s.saved))
}

func (s *startup) loadCheckpoint() error {
	p := s.pipeline
	if err := p.UseSink(s.ctx, func(ctx context.Context) (err error) {
		if err = s.load(ctx); err == nil {
			s.requests, err = p.Sink.Requests(ctx)
		}
		return err
	}); err != nil {
		return err
	}
	s.history.Reached = true
	if err := s.decode(); err != nil {
		return err
	}
	if err := p.First.Confirm(s.saved); err != nil {
		return err
	}
	s.inspector = pipeline.NewInspector(p, &s.saved.Ledger)
	return p.UseSink(s.ctx, func(ctx context.Context) error {
		return cmp.Or(pipeline.CheckShardCount(ctx, p.Config, s.saved), p.CheckFormerName(ctx, s.entries))
	})
}

// review refuses a job that can't work, naming all that is wrong. A process that has run it checks only the source again.
func (s *startup) review() error {
	r, first := preflight.New(s.pipeline), !s.history.Claimed && s.pipeline.Job.AlignAt == ""
	err := r.Source(s.ctx)
	if err == nil && first {
		r.Selection(s.ctx, s.saved)
		if err = r.Admissions(s.ctx, s.entries, s.inspector); err == nil {
			err = r.Sink(s.ctx)
		}
	}
	if err != nil {
		return err
	}
	r.EnforceStrict()
	s.tables, s.otherShards, s.inexact = r.Tables, r.OtherShards, map[change.TableName]string{}
	for _, finding := range r.Findings {
		if finding.Fatal {
			continue
		} else if !finding.Recopy.IsZero() {
			s.inexact[finding.Recopy] = finding.Text
		} else if first && !finding.Advice {
			s.pipeline.Logger.Warn(finding.Text)
		}
	}
	return change.Fatal(r.Findings)
}

// readSource also applies startup.mode to a job without a checkpoint, by giving it a position.
func (s *startup) readSource() (err error) {
	p := s.pipeline
	if s.risks, err = p.Log.Audit(s.ctx); err != nil {
		return err
	}
	if s.head, err = p.Log.Head(s.ctx); err != nil {
		return err
	}
	if stop := &p.Job.Source.Stop; stop.Mode == job.StopSpecific {
		if s.stopAt, err = p.Log.Parse(cmp.Or(p.Job.AlignAt, stop.Position())); err != nil {
			return err
		}
	}
	switch mode := p.Job.Source.Start.Mode; {
	case mode.CopiesHistory():
	case s.saved.Position == nil:
		if s.saved.Position, err = p.Log.Start(s.ctx, p.LeaseName()); err == nil {
			s.past, err = readPastSchemas(s.ctx, p, s.tables, s.saved.Position)
		}
		s.saved.Discovered = true
	case !s.history.Claimed:
		p.Logger.Info("the job has a checkpoint, which wins over startup.mode", "startup.mode", mode.String())
	}
	return err
}

func (s *startup) openStream() (err error) {
	p := s.pipeline
	s.graph = cascade.NewGraph(p.Selection.Selects, s.saved.Nodes)
	p.Log.Watch(s.graph.TakeOutsiders())
	s.stream, s.continuity, err = p.Log.Follow(s.ctx, p.LeaseName(), s.saved.Position)
	switch {
	case errors.As(err, new(*change.GapError)) && slices.ContainsFunc(s.requests, func(r change.Request) bool { return r.All }):
		s.gap = "resync --all was asked for, and the " + p.Source.LogName + " can't be followed from the checkpoint"
		s.stream, s.continuity, err = p.Log.Follow(s.ctx, p.LeaseName(), nil)
	case err == nil && s.continuity == change.ServerBehind:
		s.gap = "the source has failed over to a server that lacks transactions which the copy has"
	}
	return err
}

func (s *startup) claim() error {
	var claimed change.Entries
	if err := s.pipeline.UseSink(s.ctx, func(ctx context.Context) (err error) {
		claimed, err = s.pipeline.Sink.Claim(ctx)
		return err
	}); err != nil {
		return err
	}
	s.history.Claimed, s.pipeline.IsWriter = true, true
	crash.At(crash.Claimed)
	if !maps.EqualFunc(s.entries, claimed, bytes.Equal) {
		return change.Transient(errors.New("the job's earlier writer committed once more"))
	}
	return nil
}

// addModels tells a shard's catalog of the other shards' tables that have columns left out.
func (s *startup) addModels() error {
	p, lineage := s.pipeline, s.loop.catalog.Lineage
	for _, name := range s.otherShards {
		if !lineage.NeedsModel(name) {
			continue
		}
		if schema, err := p.Source.Tables.Describe(s.ctx, name); err == nil {
			lineage.AddModel(name, schema)
		} else if errors.Is(err, change.ErrLocked) {
			p.Logger.Warn("table of another shard is locked, so a new table with its columns won't take its transforms", "table", name.String(), "cure", "start this shard again later")
		} else if change.IsTransient(err) { // its own shard reports any other error
			return err
		}
	}
	return nil
}

// survey reads the foreign keys of the tables that are followed without having been described with them.
func (s *startup) survey() error {
	if s.loop.surveyor.reviewUndefined(); s.gap != "" {
		s.loop.cascader.doubtAll()
	}
	for _, name := range s.saved.Unrepaired {
		s.loop.cascader.sweepBelow(name, cascade.Anything, s.loop.cascader.causeNow(name))
	}
	if s.saved.Surveyed || s.past == nil && len(s.saved.Tables) == 0 {
		return nil
	}
	return s.loop.surveyor.readNow(s.tables)
}

// listTables gives the loop what the start has read of the source.
func (s *startup) listTables() error {
	l := s.loop
	l.healer.noteRisks(s.risks)
	takesAll := !s.saved.Discovered || s.gap != "" || !s.history.listed && s.pipeline.AdmitsAtStart()
	l.discovery.begin(s.tables, s.head, takesAll && s.past == nil)
	// Without a log nothing else raises the sequence, and this run's chunks must outrank those of the last.
	if s.pipeline.Source.Log == nil && (!s.saved.Discovered || len(l.catalog.Tables.Unsettled()) > 0 || len(s.requests) > 0) {
		l.sequence.RaiseAbove(0)
	}
	if s.past == nil {
		return nil
	}
	for _, name := range slices.SortedFunc(maps.Keys(s.past.createdLater), change.TableName.Compare) {
		l.catalog.Await(name)
	}
	for _, name := range s.tables {
		if schema := s.past.schemas[name]; schema != nil {
			l.catalog.Assume(name, schema)
			if err := l.committer.decide(); err != nil {
				return err
			}
		}
	}
	return l.committer.barrier()
}

// recover finishes what the last writer left undone, and brings the catalog in line with today's job and server.
func (s *startup) recover() error {
	l := s.loop
	if err := l.catalog.RefreshSteps(); err != nil {
		return err
	}
	if err := l.committer.applySteps(); err != nil {
		return err
	}
	stamps, err := l.committer.readStamps()
	if err != nil {
		return err
	}
	l.catalog.Resume(stamps)
	for _, t := range l.catalog.Tables.All() {
		if t.Copy != nil && t.Shadow == nil && s.inexact[t.Copy.Name] != "" {
			l.catalog.Readmit(t, s.inexact[t.Copy.Name])
		}
	}
	if err := s.actOnRefusal(); err != nil {
		return err
	}
	if s.gap != "" || s.continuity == change.OtherServer {
		if err := s.changeServers(); err != nil {
			return err
		}
	}
	l.committer.endRecovery()
	if err := l.committer.barrier(); err != nil {
		return err
	}
	return showCurrent(s.ctx, s.pipeline, l.catalog.Tables)
}

func (s *startup) actOnRefusal() error {
	refusal := s.history.Refusal
	if refusal == nil {
		return nil
	}
	s.history.Refusal = nil
	for _, t := range s.loop.catalog.Tables.All() {
		if t.Followed() && t.Destination().ID == refusal.CopyID {
			return s.loop.healer.tableFailed(t, refusal.Err)
		}
	}
	return nil
}

// failoverJump leaves room above rows that a dead writer may yet land.
const failoverJump = 1 << 40

const aheadOfNewServer = "the source has failed over, and the new server may lack the latest changes in its copy"

// changeServers lifts the sequence above all that the sink holds, and has those
// tables copied again whose rows the new server may not have.
func (s *startup) changeServers() error {
	p, l := s.pipeline, s.loop
	p.Logger.Warn("the source's "+p.Source.LogName+" is not the one that the checkpoint follows", "server", p.Source.Server)
	committed := l.sequence.AtBoundary()
	highest := committed
	for _, t := range l.catalog.Tables.All() {
		var version uint64
		if t.Followed() {
			var err error
			if version, err = l.committer.highestVersion(t.Destination()); err != nil {
				return fmt.Errorf("read the versions in the copy of %s: %w", t.Name, err)
			}
		}
		highest = max(highest, version)
		if s.gap != "" && t.State != catalog.Absent {
			l.catalog.Distrust(t, s.gap)
		} else if version > committed {
			l.catalog.Readmit(t, aheadOfNewServer)
		}
	}
	if !crash.Disabled(crash.FailoverJump) {
		l.sequence.RaiseAbove(highest + failoverJump - 1)
	}
	// A row that landed later might be one that the new server lacks, and without a key it would be doubled.
	for _, t := range l.catalog.Tables.All() {
		keepsItsTable := t.Followed() || t.State != catalog.Absent && t.Copy.Adopted() // any other gets a new one
		if keepsItsTable && p.Sink.LateWrites && !crash.Disabled(crash.FailoverFloor) {
			l.catalog.Steps.RaiseFloor(t, committed)
		}
	}
	return nil
}
