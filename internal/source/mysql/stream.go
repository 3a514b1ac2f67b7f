package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
)

// minReadTimeout is a few heartbeats.
const minReadTimeout = 3 * time.Second

// A stream implements change.Stream.
type stream struct {
	source *Source
	reader *binlog.Reader

	current   *binlog.Event
	plans     map[change.TableName]*plan
	databases map[string]string
	cascades  cascades
	// linked holds the tables whose rows are received, though the job doesn't select them, since they
	// change others through a foreign key or a MERGE table. It never changes, as the receiver reads it.
	linked map[change.TableName]bool
	// special is the source's as of the last look at whether linked still has them all.
	special *specialTables
}

// A plan is a decoder, and what it was made for.
type plan struct {
	table    *change.Table
	tableMap *rows.TableMap
	decoder  *rows.ImageDecoder
}

func (st *stream) Next() (_ *change.Event, err error) {
	if special := st.source.special.Load(); special != st.special {
		st.special = special
		for name := range st.linkedTables() {
			if !st.linked[name] {
				return nil, change.Transient(fmt.Errorf("%s now changes other tables through a foreign key or a MERGE table, so its rows are needed too", name))
			}
		}
	}
	if st.current, err = st.reader.Next(); err != nil {
		return nil, fmt.Errorf("read the binlog of %s: %w", st.source.config.Addr, err)
	} else if st.current == nil {
		return nil, nil
	}
	e := st.current
	if e.Kind != change.Rows {
		return &e.Event, nil
	}
	e.Table = st.source.parts.Canonical(e.Table)
	if keys := st.cascades[e.Table]; keys != nil {
		e.Cascades = st.cascades.reachedBy(keys, e.Map, &e.Rows)
	}
	e.Unlogged, e.Discarded = st.special.overlaps[e.Table], st.special.engines[e.Table] == blackholeEngine
	if st.linked[e.Table] {
		e.Kind = change.Skipped
	}
	return &e.Event, nil
}

// linkedTables returns what linked should hold today.
func (st *stream) linkedTables() map[change.TableName]bool {
	linked, selects := map[change.TableName]bool{}, st.source.selection.Selects
	for parent, keys := range st.cascades {
		if !selects(parent) && slices.ContainsFunc(st.cascades.descendants(keys), selects) {
			linked[parent] = true
		}
	}
	for name, u := range st.special.overlaps {
		if !selects(name) && slices.ContainsFunc(u.Tables, selects) {
			linked[name] = true
		}
	}
	return linked
}

func (st *stream) Decode(ctx context.Context, t *change.Table, sequence uint64, into *change.Batch) error {
	s, m := st.source, st.current.Map
	p := st.plans[t.Name]
	if p == nil || p.table != t || p.tableMap != m {
		if mismatch := m.Mismatch(t.Schema, func(id int) string { return s.server.collations[id].charset }); mismatch != "" {
			return &change.RecopyError{Reason: mismatch, SchemaDiffers: true}
		}
		decoder, err := rows.NewImageDecoder(m, t, s.charsets(ctx), s.config.Adjust)
		if err != nil {
			return err
		}
		p = &plan{table: t, tableMap: m, decoder: decoder}
		st.plans[t.Name] = p
	}
	return p.decoder.Decode(&st.current.Rows, sequence, into)
}

func (st *stream) Bookmark() (change.Bookmark, error) {
	return json.Marshal(bookmark{Server: st.source.server.id, Bookmark: st.reader.Bookmark(), Databases: st.databases})
}

func (st *stream) Origin() change.Origin {
	file, offset := st.reader.Place()
	return change.Origin{Segment: file, Offset: offset}
}

// Acknowledge has nobody to tell, as the server keeps its binlog by age.
func (st *stream) Acknowledge(change.Bookmark) {}

func (st *stream) Ready() <-chan struct{} { return st.reader.Ready() }

func (st *stream) Position() change.Position { return st.reader.Position() }

func (st *stream) Reached(p change.Position) bool { return st.reader.Reached(p.(*binlog.Position)) }
func (st *stream) Close()                         { st.reader.Close() }
