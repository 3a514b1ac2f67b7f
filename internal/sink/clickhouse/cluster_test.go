package clickhouse

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A soleReplica has a real server parse each statement for a cluster, and then
// run it alone, as the test server can't replicate.
type soleReplica struct {
	client
	t      *testing.T
	server *testenv.ClickHouse
}

var (
	isDDL      = regexp.MustCompile(`^(CREATE|ALTER|DROP|EXCHANGE|RENAME|TRUNCATE) `)
	withoutAll = strings.NewReplacer(" ON CLUSTER `main`", "", "ReplicatedReplacing", "Replacing",
		"clusterAllReplicas('main', system.tables)", "system.tables", "system.distributed_ddl_queue", "stand_in.queue")
)

func (r soleReplica) Do(ctx context.Context, query ch.Query) error {
	if isDDL.MatchString(query.Body) {
		parsed := r.server.Query(r.t, "SELECT formatQuerySingleLine("+quoteText(query.Body)+")")
		if !strings.Contains(parsed, "ON CLUSTER main") || strings.Contains(parsed, "= ReplacingMergeTree") {
			r.t.Errorf("this would reach one replica only: %s", parsed)
		}
	}
	query.Body = withoutAll.Replace(query.Body)
	return r.client.Do(ctx, query)
}

func TestEveryStatementForAClusterNamesIt(t *testing.T) {
	server := testenv.StartClickHouse(t)
	server.Query(t, "CREATE DATABASE stand_in")
	server.Query(t, "CREATE TABLE stand_in.queue AS system.distributed_ddl_queue ENGINE = Null")
	s := &Sink{config: Config{Addr: server.Addr, User: "default", Database: "db", Job: "j", Cluster: "main", Timeout: time.Minute}, cluster: "main"}
	s.pool = newPool(&s.config)
	defer s.Close()
	c, err := s.pool.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.client, c.lastUsed = soleReplica{c.client, t, server}, time.Now().Add(time.Hour)
	s.pool.idle <- c
	if _, err := s.Claim(t.Context()); err != nil {
		t.Fatal(err)
	}

	copyOf := func(id, table string, columns ...string) *change.Copy {
		layout := &change.Layout{Key: []change.KeyPart{{FieldID: 1}}}
		for i, name := range columns {
			layout.Fields = append(layout.Fields, change.Field{ID: i + 1, Name: name, Type: change.Type{Kind: change.Int, Size: 4},
				Initial: &change.Literal{Text: []byte("7")}})
		}
		return &change.Copy{ID: change.ParseCopyID(id), Name: change.TableName{Database: "db", Table: table}, Layout: layout}
	}
	for i, step := range []change.Step{
		{Action: change.Create, Copy: *copyOf("a", "t", "id")},
		{Action: change.Alter, Copy: *copyOf("a", "t", "id", "v"), Other: copyOf("a", "t", "id")},
		{Action: change.Alter, Copy: *copyOf("a", "t", "key", "v"), Other: copyOf("a", "t", "id", "v")},
		{Action: change.Truncate, Copy: *copyOf("a", "t", "key", "v")},
		{Action: change.Create, Copy: *copyOf("b", "_tailrace_shadow", "key", "v"), Other: copyOf("a", "t", "key", "v")},
		{Action: change.Move, Copy: *copyOf("b", "t", "key", "v"), Other: copyOf("b", "_tailrace_shadow")},
		{Action: change.Drop, Copy: *copyOf("a", "_tailrace_shadow")},
		{Action: change.Move, Copy: *copyOf("b", "renamed", "key", "v"), Other: copyOf("b", "t")},
	} {
		step.ID = uint64(i + 1)
		if err := s.Apply(t.Context(), &step); err != nil {
			t.Fatalf("step %d: %v", step.ID, err)
		}
	}
	got := server.Query(t, "SELECT name, sorting_key, comment FROM system.tables WHERE database = 'db' AND NOT startsWith(name, '_tailrace_r') AND name != '_tailrace_checkpoint'")
	if want := "renamed\t(key)\ttailrace copy b step 5.1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
