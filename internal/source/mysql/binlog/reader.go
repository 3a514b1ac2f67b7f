package binlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Options configure a Reader.
type Options struct {
	ServerID uint32
	MariaDB  bool
	// Selected tells whose rows are wanted. It is called from another goroutine.
	Selected func(change.TableName) bool
	SpillDir string
	// Origins fills in Event.Origin.
	Origins bool
	// Until, unless zero, has the first transaction after it announced as overdue.
	Until time.Time
}

// An Event is a change.Event with what it takes to interpret it.
type Event struct {
	change.Event
	// Map and Rows belong to change.Rows.
	Map  *rows.TableMap
	Rows rows.Event
	// A change.Statement is a Query, or else a Gap: the reason why rows may have changed unseen.
	Query Query
	Gap   string
}

// A Reader delivers committed transactions. It belongs to one goroutine.
type Reader struct {
	conn     *wire.Conn
	queue    *queue
	finished chan struct{}
	mariaDB  bool
	records  spoolReader
	event    Event

	mapsByID   map[uint64]*rows.TableMap
	mapsByName map[string]*rows.TableMap

	// place, gtids and prepared are as of the last boundary.
	place    Place
	gtids    gtidLog
	prepared []Prepared
	skip     Skip

	// origin and skipRows are for the next rows event.
	origin   change.Origin
	skipRows int
}

// Open takes over conn and reads from a bookmark on. It returns once the server has agreed to.
func Open(conn *wire.Conn, options Options, from Bookmark) (*Reader, error) {
	r := &Reader{conn: conn, queue: newQueue(), finished: make(chan struct{}), mariaDB: options.MariaDB,
		mapsByID: map[uint64]*rows.TableMap{}, mapsByName: map[string]*rows.TableMap{}, prepared: from.Prepared, skip: from.Skip}
	in := &receiver{dump: dump{conn: conn}, options: &options, from: from, queue: r.queue, skip: from.Skip,
		transaction: transaction{records: spool{dir: options.SpillDir}},
		selection:   selection{byName: map[string]bool{}, byID: map[uint64]bool{}},
		xaTable:     xaTable{prepared: slices.Clone(from.Prepared), held: map[string]*spool{}}}
	err := r.request(&in.dump, &options, from)
	for err == nil && !in.described {
		err = in.step()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	go func() {
		defer close(r.finished)
		in.run()
	}()
	return r, nil
}

// request asks for all that follows the bookmark, and for its prepared XA transactions.
func (r *Reader) request(d *dump, options *Options, from Bookmark) (err error) {
	if from.GTIDs == nil {
		r.place = from.Place
		earliest := from.Place
		for _, p := range from.Prepared {
			if p.Start.before(earliest) {
				earliest = p.Start
			}
		}
		return d.request(options, nil, earliest)
	}
	if r.gtids.set, err = mysql.ParseMysqlGTIDSet(*from.GTIDs); err != nil {
		return fmt.Errorf("read the checkpoint's GTIDs: %w", err)
	}
	known, err := without(r.gtids.set, from.Prepared)
	if err != nil {
		return fmt.Errorf("read the checkpoint's XA transactions: %w", err)
	}
	return d.request(options, known, Place{})
}

// Ready receives when Next may have more.
func (r *Reader) Ready() <-chan struct{} { return r.queue.ready }

// Next returns the next event, good until the next call, or nil if none waits.
func (r *Reader) Next() (*Event, error) {
	for {
		kind, record, err := r.records.next()
		if errors.Is(err, io.EOF) {
			next, err := r.queue.take(r.records.spool)
			if r.records = (spoolReader{}); next == nil {
				return nil, err
			}
			r.records.open(next, 0)
			continue
		} else if err != nil {
			return nil, err
		}
		if delivered, err := r.read(kind, wire.Cursor{Rest: record}); err != nil {
			return nil, err
		} else if delivered {
			return &r.event, nil
		}
	}
}

// read takes in a record, and reports whether that set r.event.
func (r *Reader) read(kind byte, in wire.Cursor) (delivered bool, err error) {
	e := &r.event
	switch kind {
	case recordTableMap:
		return false, r.readTableMap(in.Rest)
	case recordFile:
		r.place.FileCreated = uint32(in.Uint(4))
		r.place.File = string(in.Rest)
		return false, nil
	case recordPrepared:
		r.prepared = nil
		return false, json.Unmarshal(in.Rest, &r.prepared)
	case recordSkip:
		r.skip = Skip{}
		return false, json.Unmarshal(in.Rest, &r.skip)
	case recordSkipRows:
		r.skipRows = int(in.Uint(8))
		return false, nil
	case recordOrigin:
		r.readOrigin(in)
		return false, nil
	case recordOverdue:
		e.Event = change.Event{Kind: change.Boundary, Overdue: true}
	case recordRows:
		err = r.readRows(in)
	case recordSkipped:
		e.Event = change.Event{Kind: change.Skipped, Advance: in.Uint(8)}
	case recordQuery:
		eventKind := in.Byte()
		e.Event, e.Gap = change.Event{Kind: change.Statement, Advance: 1, MoreFollows: in.Byte() != 0}, ""
		usesTemporary := in.Byte() != 0
		e.Query, err = parseQuery(eventKind, in.Rest, r.mariaDB)
		e.Query.UsesTemporary = usesTemporary
		e.Origin = r.knownOrigin()
	case recordGap:
		e.Event, e.Gap = change.Event{Kind: change.Statement, Advance: 1, MoreFollows: true}, string(in.Rest)
	case recordBoundary:
		r.readBoundary(in)
	}
	return true, err
}

func (r *Reader) readTableMap(event []byte) (err error) {
	body := event[tablePrefixSize:]
	name := rows.TableMapName(body)
	m := r.mapsByName[string(name)]
	if m == nil || m.Image != string(body) {
		if m, err = rows.ParseTableMap(body); err != nil {
			return err
		}
		r.mapsByName[string(name)] = m
	}
	r.mapsByID[change.Uint(event[:tableIDSize])] = m
	return nil
}

func (r *Reader) readRows(in wire.Cursor) error {
	e := &r.event
	kind, size := in.Byte(), in.Uint(4)
	e.Map = r.mapsByID[in.Uint(tableIDSize)]
	flags := in.Uint(2)
	if kind >= eventWriteRows {
		in.Take(int(in.Uint(2)) - 2) // extra data, whose length counts itself
	}
	if in.Short || e.Map == nil {
		return errEventShort
	}
	e.Event = change.Event{Kind: change.Rows, Advance: size, Table: e.Map.Name}
	e.Rows = rows.Event{Op: change.Update, Partial: kind == eventPartialUpdateRows, Skip: r.skipRows, Body: in.Rest}
	r.skipRows, r.origin.VersionsPerRow = 0, 1
	switch kind {
	case eventWriteRows, eventWriteRowsV1:
		e.Rows.Op = change.Insert
	case eventDeleteRows, eventDeleteRowsV1:
		e.Rows.Op = change.Delete
	default:
		r.origin.VersionsPerRow = 2
	}
	// From 9.6 on, MySQL marks the rows whose cascades it logs.
	const noForeignKeyChecks, logsCascades = 1 << 1, 1 << 4
	e.Cascades = e.Rows.Op != change.Insert && flags&noForeignKeyChecks == 0 && (r.mariaDB || flags&logsCascades == 0)
	e.Origin = r.knownOrigin()
	return nil
}

func (r *Reader) knownOrigin() *change.Origin {
	if r.origin.Segment == "" {
		return nil
	}
	return &r.origin
}

func (r *Reader) readBoundary(in wire.Cursor) {
	e := &r.event
	e.Event = change.Event{Kind: change.Boundary}
	r.place.Offset = in.Uint(8)
	if micros := in.Uint(8); micros != 0 {
		e.Time = time.UnixMicro(int64(micros))
	}
	e.Idle = in.Byte() != 0
	if g := (gtid{number: int64(in.Uint(8))}); g.number != 0 && r.gtids.set != nil {
		copy(g.server[:], in.Take(len(g.server)))
		g.tag = string(in.Rest)
		r.gtids.add(g)
	}
	// Table ids matter within a statement only, and tables come and go.
	if len(r.mapsByID) > maxRememberedTables/10 {
		clear(r.mapsByID)
		clear(r.mapsByName)
	}
}

// Position is where the last boundary was.
func (r *Reader) Position() *Position {
	p := &Position{File: r.place.File, Offset: r.place.Offset}
	if r.gtids.set != nil {
		r.gtids.fold()
		p.GTIDs = r.gtids.set.Clone()
	}
	return p
}

// Place is the file and offset of the last boundary.
func (r *Reader) Place() (file string, offset uint64) { return r.place.File, r.place.Offset }

// Reached reports whether the last boundary is at or past p.
func (r *Reader) Reached(p *Position) bool {
	if r.place.File != "" && p.File != "" {
		return !r.place.before(Place{File: p.File, Offset: p.Offset})
	}
	return r.Position().Covers(p)
}

// Bookmark is where another Reader would carry on after the last boundary.
func (r *Reader) Bookmark() Bookmark {
	b := Bookmark{Place: r.place, Prepared: r.prepared, Skip: r.skip}
	if gtids := r.Position().GTIDs; gtids != nil {
		b.GTIDs = new(gtids.String())
	}
	return b
}

// Close ends the connection and frees what was waiting.
func (r *Reader) Close() {
	r.conn.Close()
	r.queue.end(errClosed)
	<-r.finished
	for waiting, _ := r.queue.take(r.records.spool); waiting != nil; {
		waiting, _ = r.queue.take(waiting)
	}
	r.records = spoolReader{}
}
