//go:build upgrade

// Package upgrade holds today's binary to what each release did and stored.
package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// releases lists every released commit, oldest first.
var releases = []string{"04f17cc"}

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

// A release is the directory of a released commit's sources and binary.
type release string

func (r release) binary() e2e.Option { return e2e.Binary(filepath.Join(string(r), "tailrace")) }

func forEachRelease(t *testing.T, test func(t *testing.T, old release)) {
	t.Parallel()
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			dir, err := testenv.BuildRelease(commit)
			if err != nil {
				t.Fatal(err)
			}
			test(t, release(dir))
		})
	}
}

func read(t *testing.T, sink e2e.Sink, query string) string {
	t.Helper()
	rows, err := sink.Query(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return rows.String()
}

// finish has today's binary catch up, and expects that it begins no table's copy.
func finish(t *testing.T, p *e2e.Pipeline) {
	t.Helper()
	if copies := p.CatchUp().Logged(e2e.TableCopying); len(copies) > 0 {
		t.Fatalf("%s: the upgrade copied tables again: %v", p.Sink.Kind(), copies)
	}
}
