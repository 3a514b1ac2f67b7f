package e2e

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

// A ChangelogSink is Kafka or files. It takes no SQL.
type ChangelogSink struct {
	Log judge.Log
	// Upserted is as in judge.Changelog.
	Upserted []string

	t       testing.TB
	kind    SinkKind
	url     string
	options []Option
}

// NewKafkaSinkOn returns a sink of topics with a prefix of their own. Their records have no schemas, unless a job asks.
func NewKafkaSinkOn(t testing.TB, broker *testenv.Kafka) *ChangelogSink {
	prefix := uniqueName(t)
	return &ChangelogSink{Log: judge.Kafka{Addr: broker.Addr, Prefix: prefix}, t: t, kind: Kafka, url: "kafka://" + broker.Addr,
		options: []Option{Set("sink.topic.prefix", prefix), Set("sink.schemas.enable", "false")}}
}

func newFileSink(t testing.TB) *ChangelogSink {
	dir := filepath.Join(t.TempDir(), "events")
	return &ChangelogSink{Log: judge.Files{Dir: dir}, t: t, kind: Files, url: "file:" + dir, options: []Option{Set("sink.roll.bytes", "256KiB")}}
}

var errNoSQL = errors.New("a changelog takes no SQL")

// Kind implements Sink.
func (s *ChangelogSink) Kind() SinkKind { return s.kind }

// URL implements Sink.
func (s *ChangelogSink) URL() string { return s.url }

// Judge implements Sink.
func (s *ChangelogSink) Judge() judge.Copy { return judge.Changelog{Log: s.Log, Upserted: s.Upserted} }

// Create implements Sink.
func (s *ChangelogSink) Create() { s.t.Fatal(errNoSQL) }

// Table implements Sink.
func (s *ChangelogSink) Table(name string) string { return name }

// Final implements Sink.
func (s *ChangelogSink) Final(name string) string { return name }

// Exec implements Sink.
func (s *ChangelogSink) Exec(string) { s.t.Fatal(errNoSQL) }

// Query implements Sink.
func (s *ChangelogSink) Query(string) (Rows, error) { return nil, errNoSQL }

// Events returns all that a consumer sees, lane after lane.
func (s *ChangelogSink) Events() []judge.Event {
	s.t.Helper()
	lanes, err := s.Log.Lanes(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return slices.Concat(lanes...)
}
