package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A checkpoint is a row per entry, and a commit is one insert, which is atomic.
// ClickHouse can't refuse a deposed writer, so rows rank by (epoch, counter), each
// new writer writes all entries again, and only the highest epoch counts.
const (
	checkpointColumns = "(job String, entry String, value String, epoch UInt64, counter UInt64, " +
		"rank UInt128 MATERIALIZED bitShiftLeft(toUInt128(epoch), 64) + counter) ENGINE = %s ORDER BY (job, entry)"
	requestColumns = "(job String, id String, request String, dismissed UInt8) " +
		"ENGINE = %s ORDER BY (job, id)"
	// writerEntry gives a new epoch a row even where there is no checkpoint yet.
	writerEntry = "writer"
	// The low bits of an epoch are random, so that two writers who claim at once still differ.
	epochRandomBits = 20
)

func (s *Sink) own(table string) string {
	return quoteTable(change.TableName{Database: sink.Home(s.config.Database), Table: table})
}

func (s *Sink) ofJob() string { return " WHERE job = " + quoteText(s.config.Job) }

func isMissing(err error) bool { return ch.IsErr(err, proto.ErrUnknownTable, proto.ErrUnknownDatabase) }

// Load implements change.StateStore.
func (s *Sink) Load(ctx context.Context) (change.Entries, error) {
	entries, _, err := s.load(ctx)
	return entries, err
}

func (s *Sink) load(ctx context.Context) (entries change.Entries, epoch uint64, err error) {
	rows, err := s.query(ctx, 3, "SELECT entry, value, toString(epoch) AS writer FROM "+s.own(sink.CheckpointTable)+" FINAL"+s.ofJob()+" ORDER BY epoch DESC")
	if isMissing(err) || err == nil && len(rows) == 0 {
		return change.Entries{}, 0, nil
	} else if err != nil {
		return nil, 0, fmt.Errorf("read the checkpoint: %w", err)
	}
	entries = change.Entries{}
	for _, row := range rows {
		if row[2] == rows[0][2] && row[0] != writerEntry && row[1] != "" {
			entries[row[0]] = []byte(row[1])
		}
	}
	epoch, err = strconv.ParseUint(rows[0][2], 10, 64)
	return entries, epoch, err
}

func (s *Sink) createBookkeeping(ctx context.Context) error {
	if err := s.createDatabase(ctx, sink.Home(s.config.Database)); err != nil {
		return err
	}
	for table, definition := range map[string]string{
		sink.CheckpointTable: fmt.Sprintf(checkpointColumns, s.cluster.engine("rank")),
		sink.RequestTable:    fmt.Sprintf(requestColumns, s.cluster.engine("dismissed")),
	} {
		if err := s.exec(ctx, "CREATE TABLE IF NOT EXISTS "+s.own(table)+s.cluster.on()+" "+definition+" SETTINGS "+durable+", old_parts_lifetime = 60"); err != nil {
			return err
		}
	}
	return nil
}

// Claim implements change.StateStore.
func (s *Sink) Claim(ctx context.Context) (change.Entries, error) {
	if err := s.createBookkeeping(ctx); err != nil {
		return nil, err
	}
	entries, epoch, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	s.epoch = (epoch>>epochRandomBits+1)<<epochRandomBits | rand.Uint64N(1<<epochRandomBits)
	claimed := maps.Clone(entries)
	claimed[writerEntry] = nil
	if err := s.Commit(ctx, claimed); err != nil {
		return nil, err
	}
	return entries, s.awaitEarlierInserts(ctx)
}

// Commit implements change.RowWriter.
func (s *Sink) Commit(ctx context.Context, changed change.Entries) error {
	if err := s.finishBulks(ctx); err != nil {
		return err
	}
	s.counter++
	var jobs, names, values proto.ColStr
	var epochs, counters proto.ColUInt64
	for name, value := range changed {
		jobs.Append(s.config.Job)
		names.Append(name)
		values.AppendBytes(value)
		epochs.Append(s.epoch)
		counters.Append(s.counter)
	}
	input := proto.Input{{Name: "job", Data: jobs}, {Name: "entry", Data: names}, {Name: "value", Data: values},
		{Name: "epoch", Data: epochs}, {Name: "counter", Data: counters}}
	if err := s.pool.with(ctx, func(c *connection) error { return c.insert(ctx, s.own(sink.CheckpointTable), input) }); err != nil {
		return fmt.Errorf("write the checkpoint: %w", err)
	}
	return s.stillWriter(ctx)
}

func (s *Sink) stillWriter(ctx context.Context) error {
	rows, err := s.query(ctx, 1, "SELECT toString(max(epoch)) FROM "+s.own(sink.CheckpointTable)+s.ofJob())
	if err != nil {
		return err
	}
	switch epoch, err := strconv.ParseUint(rows[0][0], 10, 64); {
	case err != nil || epoch == s.epoch:
		return err
	case epoch > s.epoch:
		return change.ErrDeposed
	default:
		return change.Transient(errors.New("the sink doesn't show this process's checkpoint, as on a replica that is behind"))
	}
}

// OtherJobs implements change.StateStore. A job may keep its checkpoint in any database, so it reads all that the user may.
func (s *Sink) OtherJobs(ctx context.Context, _ change.TableName, entry string) (jobs []change.OtherJob, err error) {
	databases, err := s.query(ctx, 1, "SELECT name FROM system.databases WHERE engine IN ('Atomic', 'Shared')")
	if err != nil || len(databases) == 0 {
		return nil, err
	}
	homes, err := s.query(ctx, 1, "SELECT database FROM system.tables WHERE database IN ("+quoteTexts(slices.Concat(databases...))+") AND name = "+quoteText(sink.CheckpointTable))
	for _, home := range homes {
		table := quoteTable(change.TableName{Database: home[0], Table: sink.CheckpointTable})
		rows, err := s.query(ctx, 2, "SELECT job, value FROM "+table+" FINAL WHERE entry = "+quoteText(entry))
		if change.IsTransient(err) {
			return nil, err
		}
		for _, row := range rows {
			jobs = append(jobs, change.OtherJob{Name: row[0], Entry: []byte(row[1]), Place: home[0]})
		}
	}
	return jobs, err
}

// Jobs implements change.Vault.
func (s *Sink) Jobs(ctx context.Context, entry string) ([]change.OtherJob, error) {
	jobs, err := s.OtherJobs(ctx, change.TableName{}, entry)
	return sink.JobsIn(s.config.Database, jobs), err
}

// waitID is that of a request which is never served, and holds the note of a writer that is held up. The last of its rows counts.
const waitID = "wait"

// Post implements change.Watch.
func (s *Sink) Post(ctx context.Context, note []byte) error {
	var job, id, body proto.ColStr
	job.Append(s.config.Job)
	id.Append(waitID)
	body.AppendBytes(note)
	input := proto.Input{{Name: "job", Data: job}, {Name: "id", Data: id}, {Name: "request", Data: body}, {Name: "dismissed", Data: proto.ColUInt8{1}}}
	return s.pool.with(ctx, func(c *connection) error { return c.insert(ctx, s.own(sink.RequestTable), input) })
}

// Posted implements change.Watch.
func (s *Sink) Posted(ctx context.Context) ([]byte, error) {
	rows, err := s.query(ctx, 1, "SELECT request FROM "+s.own(sink.RequestTable)+" FINAL"+s.ofJob()+" AND id = '"+waitID+"'")
	if len(rows) == 0 {
		return nil, err
	}
	return []byte(rows[0][0]), err
}

// Explain implements change.Watch. A query of someone else's can hold up DDL, and so can a mutation that came before it.
func (s *Sink) Explain(ctx context.Context, w *change.Wait) {
	if w.Table == "" {
		return
	}
	rows, _ := s.query(ctx, 1, "SELECT concat('the mutation ', mutation_id, ', which is not done') FROM system.mutations WHERE NOT is_done AND concat(database, '.', table) = "+
		quoteText(w.Table)+" ORDER BY create_time LIMIT 1")
	if len(rows) == 0 {
		_, table, _ := strings.Cut(w.Table, ".")
		rows, _ = s.query(ctx, 1, "SELECT concat('perhaps the query ', query_id, ' of ', user) FROM system.processes WHERE client_name NOT LIKE '%tailrace%' AND elapsed > 3 "+
			"AND query_kind = 'Select' AND position(query, "+quoteText(table)+") > 0 ORDER BY elapsed DESC LIMIT 1")
	}
	if w.Holder = ""; len(rows) > 0 {
		w.Holder = rows[0][0]
	}
}

// Ask implements change.StateStore.
func (s *Sink) Ask(ctx context.Context, r change.Request) error {
	return s.writeRequests(ctx, []change.Request{r}, 0)
}

// Dismiss implements change.StateStore.
func (s *Sink) Dismiss(ctx context.Context, requests []change.Request) error {
	return s.writeRequests(ctx, requests, 1)
}

// Erase implements change.StateStore. It writes what any job may: an empty checkpoint, which outranks the last one.
func (s *Sink) Erase(ctx context.Context) error {
	entries, err := sink.Erasure(ctx, s)
	if err != nil {
		return err
	}
	entries[writerEntry] = nil
	return s.Commit(ctx, entries)
}

func (s *Sink) writeRequests(ctx context.Context, requests []change.Request, dismissed uint8) error {
	var jobs, ids, bodies proto.ColStr
	var marks proto.ColUInt8
	for _, r := range requests {
		body, err := sink.EncodeRequest(r)
		if err != nil {
			return err
		}
		jobs.Append(s.config.Job)
		ids.Append(r.ID)
		bodies.AppendBytes(body)
		marks.Append(dismissed)
	}
	input := proto.Input{{Name: "job", Data: jobs}, {Name: "id", Data: ids}, {Name: "request", Data: bodies}, {Name: "dismissed", Data: marks}}
	return s.pool.with(ctx, func(c *connection) error { return c.insert(ctx, s.own(sink.RequestTable), input) })
}

// Requests implements change.StateStore.
func (s *Sink) Requests(ctx context.Context) ([]change.Request, error) {
	rows, err := s.query(ctx, 1, "SELECT request FROM "+s.own(sink.RequestTable)+" FINAL"+s.ofJob()+" AND NOT dismissed ORDER BY id")
	if err != nil && !isMissing(err) {
		return nil, err
	}
	return sink.ParseRequests(rows)
}
