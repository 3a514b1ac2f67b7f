package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// BenchmarkTenTimesTheTables reports the job's CPU time for 5,000 tables of one row, as a multiple of that for 500.
func BenchmarkTenTimesTheTables(b *testing.B) {
	server := testenv.StartMySQL(b, testenv.MySQLOptions{GTID: true, Args: []string{"--innodb-file-per-table=0"}})
	cpu := func(tables int) float64 {
		source := NewSourceOn(b, server)
		var script strings.Builder
		for i := range tables {
			fmt.Fprintf(&script, "CREATE TABLE t%d (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO t%[1]d VALUES (1, 'a');", i)
		}
		source.Script(script.String())
		return NewPipeline(b, source, NewSink(b, PostgreSQL), Plain()).CatchUp().process.CPU().Seconds()
	}
	for b.Loop() {
		few, many := cpu(500), cpu(5000)
		b.ReportMetric(many/few, "times-the-CPU")
		b.ReportMetric(many, "CPU-s")
	}
}
