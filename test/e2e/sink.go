package e2e

import (
	"hash/crc32"
	"os"
	"testing"

	"github.com/tailrace-cdc/tailrace/test/judge"
)

// A SinkKind names a kind of sink, and serves as the name of a subtest.
type SinkKind string

// The kinds of sink.
const (
	ClickHouse SinkKind = "clickhouse"
	MySQL      SinkKind = "mysql"
	SQLite     SinkKind = "sqlite"

	ClickHouseHTTP SinkKind = "clickhouse-http"
	PostgreSQL     SinkKind = "postgres"
	Kafka          SinkKind = "kafka"
	Files          SinkKind = "files"
)

// SinkKinds lists the kinds that most tests run on. To save time, OtherSinkKinds have fewer.
var (
	SinkKinds      = []SinkKind{ClickHouse, MySQL, SQLite}
	OtherSinkKinds = []SinkKind{PostgreSQL, ClickHouseHTTP, Kafka, Files}
)

// A Sink is a place for a copy that lasts as long as one test. Its database or
// file doesn't exist until the job, or Create, makes it.
type Sink interface {
	Kind() SinkKind
	// URL is what --to takes.
	URL() string
	// Judge says where the judge finds the copy.
	Judge() judge.Copy
	// Create makes the database, for a test that prepares tables by hand.
	Create()
	// Table returns a table's name as Exec and Query need it.
	Table(name string) string
	// Final is Table for reading: it gives the current rows and no others.
	Final(name string) string
	// Exec runs one statement.
	Exec(statement string)
	// Query returns an error and doesn't fail the test, since a table that a test
	// waits on may not exist yet.
	Query(query string) (Rows, error)
}

// NewSink returns a sink of the given kind on a shared server.
func NewSink(t testing.TB, kind SinkKind) Sink {
	t.Helper()
	switch kind {
	case ClickHouse:
		return NewClickHouseSinkOn(t, sinkClickHouse(t))
	case ClickHouseHTTP:
		return clickhouseHTTPSink{NewSink(t, ClickHouse).(clickhouseSink)}
	case PostgreSQL:
		return NewPostgresSinkOn(t, sinkPostgres(t))
	case Kafka:
		return NewKafkaSinkOn(t, sinkKafka(t))
	case Files:
		return newFileSink(t)
	case MySQL:
		return NewMySQLSinkOn(t, sinkMySQL(t))
	case SQLite:
		return newSQLiteSink(t)
	}
	t.Fatalf("no sink of kind %q", kind)
	return nil
}

// ForEachSink runs test once for each kind of sink, as parallel subtests.
func ForEachSink(t *testing.T, test func(t *testing.T, sink Sink)) {
	forEachKind(t, SinkKinds, test)
}

// sampled returns the kinds of sink that a test is to cover. With TAILRACE_SINKS=half that is every
// other one. The test's name says which, so that a failure repeats and all kinds get their turns.
func sampled(t *testing.T, kinds ...SinkKind) (some []SinkKind) {
	t.Helper()
	switch setting := os.Getenv("TAILRACE_SINKS"); {
	case setting != "" && setting != "half":
		t.Fatalf("TAILRACE_SINKS is %q; set it to half, or unset it", setting)
	case setting == "" || len(kinds) == 1:
		return kinds
	}
	for i := int(crc32.ChecksumIEEE([]byte(t.Name())) % 2); i < len(kinds); i += 2 {
		some = append(some, kinds[i])
	}
	return some
}

func forEachKind(t *testing.T, kinds []SinkKind, test func(t *testing.T, sink Sink)) {
	for _, kind := range sampled(t, kinds...) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, NewSink(t, kind))
		})
	}
}
