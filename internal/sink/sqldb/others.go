package sqldb

import (
	"context"
	"maps"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// OtherJobs implements change.StateStore. A job may keep its checkpoint in any database, so it reads all that the user may.
func (s *Sink) OtherJobs(ctx context.Context, _ change.TableName, entry string) (jobs []change.OtherJob, err error) {
	databases, err := s.homes(ctx)
	for _, database := range databases {
		table := s.quoteTable(change.TableName{Database: database[0], Table: sink.CheckpointTable})
		rows, err := s.session.query(ctx, "SELECT job, value FROM "+table+" WHERE entry = ?", entry)
		if change.IsTransient(err) {
			return nil, err
		}
		for _, row := range rows {
			jobs = append(jobs, change.OtherJob{Name: strings.TrimPrefix(row[0], s.jobPrefix), Entry: []byte(row[1]), Place: database[0]})
		}
	}
	return jobs, err
}

// A vault implements change.Vault. Its entries include how far the crew is ahead.
type vault struct{ *Sink }

func (v vault) Load(ctx context.Context) (change.Entries, error) {
	entries, err := v.load(ctx)
	maps.DeleteFunc(entries, func(name string, _ []byte) bool {
		return isOwn(name) && (!strings.HasPrefix(name, aheadPrefix) || entries[headEntry] == nil)
	})
	return entries, err
}

// headEntry is in every checkpoint.
const headEntry = "head"

// Jobs gives a job that writes to one schema of PostgreSQL that schema as its place.
func (v vault) Jobs(ctx context.Context, entry string) ([]change.OtherJob, error) {
	jobs, err := v.OtherJobs(ctx, change.TableName{}, entry)
	for i, j := range jobs {
		if schema, name, has := strings.Cut(j.Name, `".`); has && strings.HasPrefix(schema, `"`) {
			jobs[i].Name, jobs[i].Place = name, strings.ReplaceAll(schema[1:], `""`, `"`)
		}
	}
	return sink.JobsIn(v.database, jobs), err
}

func (d *mysqlDialect) homes(ctx context.Context) ([][]string, error) {
	return d.query(ctx, "SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_NAME = ?", sink.CheckpointTable)
}

func (d *postgresDialect) homes(ctx context.Context) ([][]string, error) {
	return d.query(ctx, "SELECT n.nspname FROM "+postgresTables+" WHERE c.relname = ? AND c.relkind = 'r' AND has_schema_privilege(n.oid, 'USAGE') "+
		"AND has_table_privilege(c.oid, 'SELECT')", sink.CheckpointTable)
}

func (d *sqliteDialect) homes(ctx context.Context) ([][]string, error) {
	if exists, err := d.exists(ctx, sink.CheckpointTable); !exists {
		return nil, err
	}
	return [][]string{{""}}, nil
}
