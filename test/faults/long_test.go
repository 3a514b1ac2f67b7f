//go:build long

package faults

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/test/e2e"
)

func TestLongIdleTablesCostACommitNothing(t *testing.T) {
	for _, kind := range []e2e.SinkKind{e2e.ClickHouse, e2e.MySQL, e2e.SQLite} {
		t.Run(string(kind), func(t *testing.T) { compareCommitCosts(t, kind, 2000) })
	}
}
