// Package clickhouse writes copies to ReplacingMergeTree tables.
//
// Invariant: a row's version comes from the source's log, so writing it twice or
// late changes nothing. That stands in for the transactions that ClickHouse
// lacks: rows go first, and the checkpoint that covers them follows.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Config describes a ClickHouse sink.
type Config struct {
	Addr, User, Password string
	TLS                  *tls.Config
	// HTTP means that Addr is the HTTP interface, and not the native protocol.
	HTTP bool
	// Database takes all tables. If it is empty, each goes into one named as at the source.
	Database string
	// Cluster, if set, has every table replicated on all of its servers.
	Cluster string
	// ViewSuffix, if set, names a view of each table's current rows.
	ViewSuffix string
	Job        string
	// Timeout bounds a connection attempt.
	Timeout time.Duration
	// SpillDir takes rows that wait for their commit. It is "" for the system's temporary directory.
	SpillDir string
	Adjust   change.AdjustFunc
	// Log may be nil.
	Log *slog.Logger
}

// A Sink implements each part of a change.Sink.
type Sink struct {
	config  Config
	server  server
	cluster cluster
	pool    *pool
	// bulks holds the open ones by copy, and ended those that the server may still be storing.
	bulks      map[change.CopyID]*bulk
	ended      []*bulk
	bulksBegun int
	stash      stash
	// viewDatabases holds those that have had copies, and viewless the views that couldn't be made.
	viewDatabases []string
	viewless      map[change.TableName]bool
	// freeIDs holds the numbers of the query ids that no insert of a block has.
	freeIDs chan int
	// epoch and counter rank this writer's checkpoints.
	epoch, counter uint64

	mu sync.Mutex
	// snapshotRows counts, by copy, the rows that a keyless table's snapshot has written.
	snapshotRows map[change.CopyID]uint64
}

// Open connects and writes nothing.
func Open(ctx context.Context, config Config) (*change.Sink, error) {
	s, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &change.Sink{Identity: "clickhouse://" + cmp.Or(config.Cluster, config.Addr) + "/" + config.Database,
		RowWriter: s, SinkTables: s, StateStore: s, Rules: s, Close: s.Close,
		Capabilities: change.Capabilities{LateWrites: true, MakesParts: true, BulkBytes: bulkBytes, Comments: true, Reader: s, Adopter: s, Customizer: s, Merger: s,
			Vault: s, Watch: s, ShowCurrent: s.showCurrent}}, nil
}

func open(ctx context.Context, config Config) (*Sink, error) {
	s := &Sink{config: config, cluster: cluster(config.Cluster), bulks: map[change.CopyID]*bulk{}, snapshotRows: map[change.CopyID]uint64{}}
	s.viewless = map[change.TableName]bool{}
	s.pool, s.freeIDs = newPool(&s.config), make(chan int, blockIDs)
	for number := range blockIDs {
		s.freeIDs <- bulkIDs + number
	}
	err := s.inspectServer(ctx)
	if err == nil {
		err = s.checkDatabase(ctx, sink.Home(config.Database))
	}
	if err == nil {
		err = s.checkCluster(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// checkDatabase refuses a database in which tables can't be exchanged.
func (s *Sink) checkDatabase(ctx context.Context, name string) error {
	rows, err := s.query(ctx, 1, "SELECT engine FROM system.databases WHERE name = "+quoteText(name))
	if err == nil && len(rows) == 1 && rows[0][0] != "Atomic" && rows[0][0] != "Shared" {
		return fmt.Errorf("database %s in the sink has the engine %s, in which tables can't be swapped safely; "+
			"name one in sink.url that has the engine Atomic, or doesn't exist yet", name, rows[0][0])
	}
	return err
}

// Close ends the sink's use.
func (s *Sink) Close() {
	for _, b := range slices.AppendSeq(slices.Clone(s.ended), maps.Values(s.bulks)) {
		b.cancel()
	}
	s.stash.clear()
	_ = s.finishBulks(context.Background()) // no checkpoint counts on their rows
	s.pool.close()
}

// Stamps implements change.SinkTables. Listing any other database could mean reaching someone's remote server.
func (s *Sink) Stamps(ctx context.Context, databases []string) (map[change.TableName]change.CopyID, error) {
	if len(databases) == 0 {
		return nil, nil
	}
	rows, err := s.query(ctx, 3, "SELECT database, name, comment FROM system.tables WHERE database IN ("+quoteTexts(databases)+") AND startsWith(comment, 'tailrace ')")
	stamps := map[change.TableName]change.CopyID{}
	for _, row := range rows {
		stamps[change.TableName{Database: row[0], Table: row[1]}] = sink.ParseStamp(row[2]).CopyID
	}
	return stamps, err
}

// Inspect implements change.SinkTables.
func (s *Sink) Inspect(ctx context.Context, name change.TableName, layout *change.Layout) (o change.ExistingTable, err error) {
	tables, err := s.query(ctx, 1, "SELECT comment FROM system.tables WHERE "+isTable("name", name))
	if err != nil {
		return o, err
	}
	if len(tables) == 0 {
		return o, s.checkDatabase(ctx, name.Database)
	}
	o.Exists, o.Stamp = true, sink.ParseStamp(tables[0][0]).CopyID
	rows, err := s.query(ctx, 1, "SELECT '' FROM "+quoteTable(name)+" LIMIT 1")
	if o.HasRows = len(rows) > 0; err != nil || layout == nil {
		return o, err
	}
	e, err := s.describe(ctx, name)
	if err != nil {
		return o, err
	}
	for _, c := range shapeOf(layout).columns() {
		want, _ := unwrap(c.kind, lowCardinality)
		if have, _ := unwrap(e.typeOf(c.name), lowCardinality); have != want {
			o.Mismatch = fmt.Sprintf("it has no column %s %s", c.name, c.kind)
		}
	}
	return o, nil
}

func isTable(column string, name change.TableName) string {
	return "database = " + quoteText(name.Database) + " AND " + column + " = " + quoteText(name.Table)
}

// HighestVersion implements change.RowWriter.
func (s *Sink) HighestVersion(ctx context.Context, c *change.Copy) (uint64, error) {
	if c.Layout == nil || shapeOf(c.Layout).engine != replacing {
		return 0, nil
	}
	if err := s.finishBulks(ctx); err != nil {
		return 0, err
	}
	rows, err := s.query(ctx, 1, "SELECT toString(max("+quoteName(shapeOf(c.Layout).version)+")) FROM "+quoteTable(c.Name))
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(rows[0][0], 10, 64)
}
