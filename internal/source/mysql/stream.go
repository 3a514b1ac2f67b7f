package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	// ctx and job are Follow's, for opening the reader again.
	ctx    context.Context
	job    string
	reader *binlog.Reader

	current             *binlog.Event
	betweenTransactions bool
	plans               map[planKey]*plan
	databases           map[string]string
	// linked holds the tables whose rows are received, though the job doesn't select them, since they are
	// watched or change others through a MERGE table. The receiver reads it, so it grows only with a new reader.
	linked map[change.TableName]bool
	// special and watched are the source's, as of the last look at whether linked has them all.
	special *specialTables
	watched *[]change.TableName
}

type planKey struct {
	table   change.TableName
	watched bool
}

// A plan is a decoder, and what it was made for.
type plan struct {
	table    *change.Table
	tableMap *rows.TableMap
	decoder  *rows.ImageDecoder
}

func (st *stream) Next() (_ *change.Event, err error) {
	if s := st.source; st.betweenTransactions && (s.special.Load() != st.special || s.watched.Load() != st.watched) && st.link() {
		st.reader.Close()
		if err := st.open(st.reader.Bookmark()); err != nil {
			return nil, err
		}
	}
	if st.current, err = st.reader.Next(); err != nil {
		return nil, fmt.Errorf("read the binlog of %s: %w", st.source.config.Addr, err)
	} else if st.current == nil {
		return nil, nil
	}
	e := st.current
	if st.betweenTransactions = e.Kind == change.Boundary; e.Kind != change.Rows {
		return &e.Event, nil
	}
	e.Table = st.source.parts.Canonical(e.Table)

	e.Unlogged, e.Discarded = st.special.overlaps[e.Table], st.special.engines[e.Table] == blackholeEngine
	if st.linked[e.Table] || st.special.sequences[e.Table] {
		e.Kind = change.Skipped
	}
	return &e.Event, nil
}

// link brings linked up to date, and reports whether it has grown.
func (st *stream) link() (grew bool) {
	s := st.source
	st.special, st.watched = s.special.Load(), s.watched.Load()
	linked := map[change.TableName]bool{}
	for _, name := range *st.watched {
		linked[name] = true
	}
	for name, u := range st.special.overlaps {
		if !s.selection.Selects(name) && slices.ContainsFunc(u.Tables, s.selection.Selects) {
			linked[name] = true
		}
	}
	maps.Copy(linked, st.linked)
	if grew = len(linked) > len(st.linked); grew {
		st.linked = linked
	}
	return grew
}

// open starts a reader. The last one stays in place if that fails.
func (st *stream) open(from binlog.Bookmark) error {
	s, linked := st.source, st.linked
	conn, err := s.dial(st.ctx)
	if err != nil {
		return err
	}
	defer conn.CloseWhenDone(st.ctx)()
	conn.SetReadTimeout(max(s.config.Timeout, minReadTimeout))
	reader, err := binlog.Open(conn, binlog.Options{
		ServerID: s.replicaID(st.job), MariaDB: s.server.mariaDB, SpillDir: s.config.SpillDir, Origins: s.config.Origins, Until: s.config.Until,
		Selected: func(name change.TableName) bool { return s.selection.Selects(name) || linked[s.parts.Canonical(name)] },
	}, from)
	if err == nil {
		st.reader = reader
	}
	return err
}

func (st *stream) Decode(ctx context.Context, t *change.Table, sequence uint64, into *change.Batch) error {
	s, m := st.source, st.current.Map
	key := planKey{t.Name, t.Watched != nil}
	p := st.plans[key]
	if p == nil || p.table != t || p.tableMap != m {
		if mismatch := m.Mismatch(t.Schema, func(id int) string { return s.server.collations[id].charset }); mismatch != "" {
			return &change.RecopyError{Reason: mismatch, SchemaDiffers: true}
		}
		decoder, err := rows.NewImageDecoder(m, t, s.charsets(ctx), s.config.Adjust)
		if err != nil {
			return err
		} else if s.server.version < 80000 {
			decoder.PrintJSONAs57()
		}
		p = &plan{table: t, tableMap: m, decoder: decoder}
		st.plans[key] = p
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
