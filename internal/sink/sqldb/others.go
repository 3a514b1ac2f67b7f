package sqldb

import (
	"context"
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
			jobs = append(jobs, change.OtherJob{Name: strings.TrimPrefix(row[0], s.jobPrefix), Entry: []byte(row[1])})
		}
	}
	return jobs, err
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
