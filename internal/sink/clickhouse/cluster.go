package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A cluster spells DDL for the replicas of one shard. The empty one spells it for a single server.
//
// A job may find itself on any replica after a crash. So rows and checkpoints
// are written to a majority, a replica that lacks some refuses to be read, and
// no step looks at a table while DDL for it is still queued.
type cluster string

var clusterSettings = []ch.Setting{
	{Key: "insert_quorum", Value: "auto"},
	{Key: "insert_quorum_parallel", Value: "0"}, // or reads could not be sequentially consistent
	{Key: "select_sequential_consistency", Value: "1"},
	{Key: "distributed_ddl_output_mode", Value: "none"}, // no result, but an error from any replica
}

func (c cluster) settings() []ch.Setting {
	if c == "" {
		return settings
	}
	return slices.Concat(settings, clusterSettings)
}

func (c cluster) on() string {
	if c == "" {
		return ""
	}
	return " ON CLUSTER " + quoteName(string(c))
}

// engine leaves the Keeper path to the server, whose default has the table's UUID and so outlives renames.
func (c cluster) engine(arguments string) string {
	if c == "" {
		return "ReplacingMergeTree(" + arguments + ")"
	}
	return "ReplicatedReplacingMergeTree(" + arguments + ")"
}

func (c cluster) createTable(name change.TableName) string {
	return "CREATE TABLE " + quoteTable(name) + c.on()
}

func (c cluster) alterTable(name change.TableName, stamp sink.Stamp, clauses ...string) string {
	return "ALTER TABLE " + quoteTable(name) + c.on() + " " + strings.Join(append(clauses, "MODIFY COMMENT "+quoteText(stamp.String())), ", ")
}

func (c cluster) dropTable(name change.TableName) string {
	return "DROP TABLE IF EXISTS " + quoteTable(name) + c.on() + " SYNC"
}

func (c cluster) exchange(a, b change.TableName) string {
	return "EXCHANGE TABLES " + quoteTable(a) + " AND " + quoteTable(b) + c.on()
}

// checkCluster refuses shards, since a row's versions must all meet in one table.
// It also refuses to mix a replicated checkpoint with tables that are not, or the other way round.
func (s *Sink) checkCluster(ctx context.Context) error {
	if s.cluster != "" {
		shards, err := s.query(ctx, 1, "SELECT DISTINCT toString(shard_num) FROM system.clusters WHERE cluster = "+quoteText(string(s.cluster)))
		if err != nil {
			return err
		}
		if len(shards) != 1 {
			return fmt.Errorf("sink.cluster names %s, which has %d shards on this server; name a cluster of one shard from system.clusters", s.cluster, len(shards))
		}
	}
	checkpoint := change.TableName{Database: sink.Home(s.config.Database), Table: sink.CheckpointTable}
	if exists, replicated, err := s.isReplicated(ctx, checkpoint); err != nil || !exists || replicated == (s.cluster != "") {
		return err
	}
	return fmt.Errorf("%s was made with another sink.cluster setting, and jobs in one database must agree on it; set it as before, or use another database", checkpoint)
}

func (s *Sink) isReplicated(ctx context.Context, name change.TableName) (exists, replicated bool, err error) {
	rows, err := s.query(ctx, 1, "SELECT engine FROM system.tables WHERE "+isTable("name", name))
	return len(rows) > 0, len(rows) > 0 && strings.HasPrefix(rows[0][0], "Replicated"), err
}

// agreedStamp returns a table's stamp once all replicas have it. An ALTER of
// columns runs on one replica, and its comment may stay there.
func (s *Sink) agreedStamp(ctx context.Context, name change.TableName) (sink.Stamp, bool, error) {
	if err := s.awaitQueuedDDL(ctx, name); err != nil {
		return sink.Stamp{}, false, err
	}
	comments, err := s.query(ctx, 1, "SELECT DISTINCT comment FROM clusterAllReplicas("+quoteText(string(s.cluster))+", system.tables) WHERE "+isTable("name", name))
	if len(comments) == 0 {
		return sink.Stamp{}, false, err
	}
	var stamps []sink.Stamp
	for _, comment := range comments {
		stamps = append(stamps, sink.ParseStamp(comment[0]))
	}
	latest := slices.MaxFunc(stamps, func(a, b sink.Stamp) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Done, b.Done)) })
	if err == nil && len(stamps) > 1 && !latest.CopyID.IsZero() {
		err = s.exec(ctx, s.cluster.alterTable(name, latest))
	}
	return latest, true, err
}

// awaitQueuedDDL waits for statements on a table's database that some replica has yet to run, as those of a dead writer.
func (s *Sink) awaitQueuedDDL(ctx context.Context, name change.TableName) error {
	for {
		queued, err := s.query(ctx, 1, "SELECT entry FROM system.distributed_ddl_queue WHERE status IN ('Inactive', 'Active') AND cluster = "+
			quoteText(string(s.cluster))+" AND position(query, "+quoteText(name.Database)+") > 0 LIMIT 1")
		if err != nil || len(queued) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}
