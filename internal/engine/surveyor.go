package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A surveyor reads the foreign keys that the log doesn't introduce. Like a listing, a survey shows the source as
// it is now, so it counts only once the stream has got there, and not for names that DDL has touched meanwhile.
type surveyor struct {
	ctx      context.Context
	pipeline *pipeline.Pipeline
	graph    *cascade.Graph
	readers  *backfill.Readers
	queue    *backfill.Queue[*survey]
	cascader *cascader

	// open holds the surveys that are under way, and retryAt puts the next off after one has met a lock.
	open    []*survey
	retryAt time.Time
	// unread holds the parents whose own keys can't be read, each with the reason. They are tried again at unreadAt.
	unread   map[change.TableName]error
	unreadAt time.Time
}

// A survey is the backfill.Task that reads the foreign keys of some tables and of all their ancestors, and the ancestors' definitions.
type survey struct {
	source change.SourceTables
	// tables grows by the ancestors. A parent's definition is wanted, and any other table's isn't.
	tables []*surveyed
	// touched holds the names in the statements since it began, and void means that those may be any.
	touched map[change.TableName]bool
	void    bool
}

type surveyed struct {
	name     change.TableName
	isParent bool
	keys     []change.ForeignKey
	schema   *change.Schema
	// hasKeys means that err, if any, is of its definition.
	hasKeys bool
	err     error
}

func (s *survey) Fetch(ctx context.Context) (waits bool, _ error) {
	byName := map[change.TableName]*surveyed{}
	for _, t := range s.tables {
		byName[t.name] = t
	}
	for i := 0; i < len(s.tables); i++ {
		t := s.tables[i]
		if t.keys, t.err = s.source.ForeignKeys(ctx, t.name); isLost(t.err) {
			return true, t.err
		}
		t.hasKeys = t.err == nil || errors.Is(t.err, change.ErrNoTable)
		for _, key := range t.keys {
			if byName[key.Parent] == nil {
				byName[key.Parent] = &surveyed{name: key.Parent}
				s.tables = append(s.tables, byName[key.Parent])
			}
			byName[key.Parent].isParent = true
		}
	}
	for _, t := range s.tables {
		if t.isParent && t.err == nil {
			if t.schema, t.err = s.source.Describe(ctx, t.name); isLost(t.err) {
				return true, t.err
			}
		}
	}
	return true, nil
}

func isLost(err error) bool { return change.IsTransient(err) && !errors.Is(err, change.ErrLocked) }

func (s *survey) Fetched()   {}
func (s *survey) Void() bool { return false }

// begin returns a survey for its caller to fetch, and then to pass to learn.
func (s *surveyor) begin(names []change.TableName) *survey {
	next := &survey{source: s.pipeline.Source.Tables, touched: map[change.TableName]bool{}}
	for _, name := range names {
		if s.pipeline.Source.Log != nil {
			next.tables = append(next.tables, &surveyed{name: name, isParent: len(s.graph.Below(name)) > 0})
		}
	}
	s.open = append(s.open, next)
	return next
}

func (s *surveyor) noteStatement(effects change.Effects) {
	for _, open := range s.open {
		for _, c := range effects.Tables {
			open.touched[c.From], open.touched[c.To] = true, true
		}
		open.void = open.void || effects.AnyTable != ""
	}
}

// learn takes in a survey whose time has come, and returns the tables whose keys it has settled.
func (s *surveyor) learn(found *survey) (settled map[change.TableName]bool) {
	s.open = slices.DeleteFunc(s.open, func(open *survey) bool { return open == found })
	settled = map[change.TableName]bool{}
	var unknown []change.ForeignKey
	tables := slices.DeleteFunc(found.tables, func(t *surveyed) bool {
		if errors.Is(t.err, change.ErrLocked) {
			s.retryAt = s.pipeline.Runtime.Now().Add(backfill.LockPause)
			return true
		}
		return found.void || found.touched[t.name] || slices.ContainsFunc(t.keys, func(key change.ForeignKey) bool { return found.touched[key.Parent] })
	})
	// A parent counts only once its child has been taken in, which may come later in the list.
	for again := true; again; {
		again = false
		for _, t := range tables {
			if node := s.graph.Node(t.name); !settled[t.name] || node != nil && node.Unsure && t.isParent {
				unknown = append(unknown, s.graph.Learn(t.name, t.keys, t.schema)...)
				settled[t.name], again = true, true
			}
		}
	}
	for _, t := range tables {
		if t.hasKeys || !t.isParent || s.pipeline.Source.LogsCascades {
			delete(s.unread, t.name)
			continue
		} else if s.unread[t.name] == nil {
			s.pipeline.Logger.Warn("table is the parent of a foreign key and can't be read", "table", t.name.String(), "reason", t.err)
		}
		s.unread[t.name], s.unreadAt = t.err, s.pipeline.Runtime.Now().Add(s.pipeline.Job.Source.PollInterval)
	}
	s.cascader.noteKeys(unknown)
	return settled
}

// readNow gives a job whose checkpoint has no foreign keys those of today, before it reads the log.
func (s *surveyor) readNow(names []change.TableName) error {
	found := s.begin(names)
	s.open = nil
	if _, err := found.Fetch(s.ctx); err != nil {
		return err
	}
	for _, t := range found.tables {
		if errors.Is(t.err, change.ErrLocked) {
			return t.err
		}
		s.graph.Learn(t.name, t.keys, nil)
	}
	s.cascader.doubtAll()
	s.cascader.noteKeys(nil)
	return nil
}

// risks tells of the parents through which a cascade could come unseen.
func (s *surveyor) risks() (risks []string) {
	for _, name := range slices.SortedFunc(maps.Keys(s.unread), change.TableName.Compare) {
		if below := s.graph.Below(name); len(below) > 0 {
			risks = append(risks, fmt.Sprintf("table %s may miss cascades, as the foreign keys of its parent %s can't be read: %v", below[0].Child, name, s.unread[name]))
		}
	}
	return risks
}

// reviewUndefined has the parents surveyed whose definitions are not known.
func (s *surveyor) reviewUndefined() {
	for _, name := range s.graph.Names() {
		if len(s.graph.Below(name)) > 0 && s.graph.Node(name).Schema == nil {
			s.graph.Review(name)
		}
	}
}

func (s *surveyor) busy() bool { return s.queue.Len() > 0 || len(s.graph.Unsure()) > 0 }

// start begins a survey of the tables that await one.
func (s *surveyor) start() {
	if s.queue.Len() > 0 || s.pipeline.Runtime.Now().Before(s.retryAt) {
		return
	}
	if len(s.unread) > 0 && s.pipeline.Runtime.Now().After(s.unreadAt) {
		s.reviewUndefined()
		s.unreadAt = s.pipeline.Runtime.Now().Add(s.pipeline.Job.Source.PollInterval)
	}
	if unsure := s.graph.Unsure(); len(unsure) > 0 && s.readers.StreamIsNear() {
		s.queue.Start(s.ctx, s.begin(unsure))
	}
}

func (s *surveyor) settle() error {
	s.queue.Collect()
	result, err := s.queue.Next()
	if result == nil {
		return err
	} else if result.Err == nil {
		s.learn(result.Task)
	}
	return result.Err
}
