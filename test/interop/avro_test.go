//go:build interop

package interop

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

func inAvro(registry *testenv.Registry) (lines string) {
	for _, part := range []string{"key", "value"} {
		lines += part + ".converter = io.confluent.connect.avro.AvroConverter\n" + part + ".converter.schema.registry.url = " + registry.URL + "\n"
	}
	return lines + "schema.name.adjustment.mode = avro\nfield.name.adjustment.mode = avro\nbigint.unsigned.handling.mode = precise\nskipped.operations = none\n"
}

func (c *connector) readInJava(registry *testenv.Registry, prefix string, latest bool) []record {
	cmd := c.debezium.ReadAvro(c.broker, registry, prefix, latest)
	cmd.Stderr = c.t.Output()
	lines, err := cmd.Output()
	must(c.t, err)
	return parseRecords(c.t, lines)
}

var differingColumn = regexp.MustCompile(`(?s)^([^:]+): (?:(?:schema.fields.row.type.1.fields|row)\.(\w+))?.*`)

func TestAvro(t *testing.T) {
	registry := testenv.StartRegistry(t)
	forEachSource(t, func(s *stage, kind string) {
		script, err := os.ReadFile("testdata/" + kind + ".sql")
		must(s.t, err)
		c := s.connector("avro", inAvro(registry))
		odd := `CREATE TABLE "2-fast" (id INT PRIMARY KEY, "1st" INT, "né" INT); INSERT INTO "2-fast" VALUES (1, 2, 3);`
		if kind == "mysql" {
			odd = strings.ReplaceAll(odd, `"`, "`")
		}
		theirs := s.runBoth(odd+string(script), map[string]*connector{"": c}, `"snapshot":{"string":"last"}`, `"b":{"string":"last"}`)[""]
		found := c.differences(c.readInJava(registry, c.prefix, false), theirs)
		var columns []string
		for _, difference := range found {
			columns = append(columns, differingColumn.ReplaceAllString(difference, "$1.$2"))
		}
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(columns))), " "); got != avroDifferences[kind] {
			s.t.Errorf("these differ: %s\nwant: %s\n%s", got, avroDifferences[kind], strings.Join(found, "\n"))
		}
		if c.run("verify", 0, e2e.Set("source.parallelism", "1")); kind == "mysql" {
			evolves(&stage{s.t, e2e.NewSource(s.t, e2e.GTIDOn), s.broker, s.debezium}, registry)
		}
	})
}

// evolves follows schema changes under a registry that wants each version to read the last one's records.
func evolves(s *stage, registry *testenv.Registry) {
	t, c := s.t, s.connector("evolving", inAvro(registry))
	topic := c.prefix + "." + s.source.Qualified("t")
	setCompatibility := func(level sr.CompatibilityLevel) {
		must(t, registry.Client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: level}, topic+"-value")[0].Err)
	}
	s.source.Script("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, old TEXT); INSERT INTO t VALUES (1, 1, 'a')")
	c.catchUp()
	setCompatibility(sr.CompatBackward)
	s.source.Script(`ALTER TABLE t ADD tax DECIMAL(5,2) NOT NULL DEFAULT 2, ADD note TEXT; INSERT INTO t VALUES (2, 2, 'b', 3, 'x');
		ALTER TABLE t DROP old, MODIFY n BIGINT NOT NULL; INSERT INTO t VALUES (3, 5000000000, 4, NULL)`)
	c.catchUp()
	var read []string
	for _, r := range c.readInJava(registry, topic, true) {
		row := fields(t, r.Value)
		prefix := "after." + topic + ".Value."
		read = append(read, row[prefix+"n"]+" "+row[prefix+"tax"]+" "+row[prefix+"note.string"])
	}
	if got, want := strings.Join(read, ";"), `1 "\u0000È" ;2 "\u0001," "x";5000000000 "\u0001`+"\u0090"+`" `; got != want {
		t.Errorf("the last version reads %q, want %q", got, want)
	}

	s.source.Script("ALTER TABLE t RENAME COLUMN n TO m; INSERT INTO t VALUES (4, 4, 4, NULL)")
	job := e2e.StartJob(t, e2e.Args("run", c.path, "--to", "kafka://"+c.broker.Addr))
	if job.WaitExit(1); !strings.Contains(job.Stderr(), "table "+s.source.Qualified("t")) || !strings.Contains(job.Stderr(), topic+"-value, and it is refused") {
		t.Errorf("the error is %s", job.Stderr())
	}
	setCompatibility(sr.CompatNone)
	c.catchUp()
	if c.run("verify", 0); len(c.readInJava(registry, topic, false)) != 4 {
		t.Error("rows were lost, or sent again")
	}
}
