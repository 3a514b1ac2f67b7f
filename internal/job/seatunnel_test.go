package job

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A conf is a SeaTunnel job whose sections are each on one line: env, source, transform, sink.
type conf struct{ env, source, transform, sink, after string }

func (c conf) String() string {
	if !strings.Contains(c.sink, " { ") {
		c.sink = `Jdbc { url = "jdbc:mysql://copy/out", user = w, ` + c.sink + ` }`
	}
	return fmt.Sprintf("env { job.mode = STREAMING, %s }\n"+
		`source { MySQL-CDC { base-url = "jdbc:mysql://db/shop", username = u, table-names = ["shop.a"], %s } }`+
		"\ntransform { %s }\nsink { %s }\n%s", c.env, c.source, c.transform, c.sink, c.after)
}

func loadConf(data string, in Input) (*Job, error) {
	in.File, in.LookupEnv = "job.conf", testEnv
	text, err := decodeText([]byte(data), in.File)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"login.conf": `password = "included"`, "loop.conf": `include "loop.conf"`}
	return load(text, in, func(path string) (string, error) {
		if text, ok := files[path]; ok {
			return text, nil
		}
		return "", errors.New("no such file")
	})
}

func mustLoadConf(t *testing.T, c any, variables ...string) *Job {
	t.Helper()
	j, err := loadConf(fmt.Sprint(c), Input{Variables: variables})
	if err != nil {
		t.Fatalf("%v\n%v", c, err)
	}
	return j
}

func TestSeaTunnelDefaults(t *testing.T) {
	j := mustLoadConf(t, conf{})
	s := j.Source
	equal(t, []any{s.Parallelism, s.ExactlyOnce, s.NarrowBooleans, s.Stop.Mode, j.Sink.DataSaveMode, j.Warnings},
		[]any{1, false, true, StopNever, AppendData, []string(nil)})

	batch := strings.Replace(conf{}.String(), "job.mode = STREAMING,", "", 1)
	j = mustLoadConf(t, batch)
	equal(t, []any{j.Source.Stop.Mode, len(j.Warnings)}, []any{StopLatest, 1})
	j = mustLoadConf(t, conf{env: "job.mode = batch", source: "startup.mode = snapshot-only"})
	equal(t, []any{j.Source.Start.Mode, j.Source.Stop.Mode}, []any{StartSnapshot, StopNever})

	for source, want := range map[string]string{
		"":                              "",
		"schema-changes.enabled = true": "add.column",
		"debezium { include.schema.changes = true }":                              "add.column",
		"schema-changes.enabled = false, debezium.include.schema.changes = true":  "",
		"table-operations.enabled = true":                                         "truncate.table",
		"schema-changes { enabled = true, include = [drop.table, rename.table] }": "drop.table rename.table",
	} {
		var allowed []string
		for _, c := range []change.Clause{change.AddColumn, change.DropTable, change.RenameTable, change.TruncateTable} {
			if mustLoadConf(t, conf{source: source}).Source.SchemaChanges.Allows(c) {
				allowed = append(allowed, string(c))
			}
		}
		equal(t, source+": "+strings.Join(allowed, " "), source+": "+want)
	}
}

func TestHOCONValues(t *testing.T) {
	for written, want := range map[string]string{
		`password = 0123`:                        "0123",
		`"password": "a#b//c,\"\\\u00e9 "`:       `a#b//c,"\é `,
		`password = """a\b"c""""`:                `a\b"c"`,
		"password = a b  c # note\n":             "a b  c",
		"password = a/b // note\n":               "a/b",
		`password = ${PW}`:                       hostilePassword,
		`password = "<"${given}">"`:              "<a,b=${PW}>",
		`password = "${given}"`:                  "a,b=${PW}",
		`password = ${ADDR}`:                     "db:3307",
		`password = "${ADDR}"`:                   "from-i",
		`password = "${no:d:e}${no:}${blank:f}"`: "d:ef",
		`password = "$${no}${"`:                  "$${no}${",
		`password = a, password = ${?no}`:        "a",
		`password = a, password = b`:             "b",
		`password = a, password = null`:          "",
		`password = ${shared->a.b}`:              "nested",
		`include required(file("login.conf"))`:   "included",
	} {
		c := conf{source: written}
		if strings.Contains(written, "shared") {
			c.after = "shared { a.b = nested }"
		}
		j := mustLoadConf(t, c, `given="a,b=${PW}",blank=`, "ADDR=from-i")
		equal(t, written+" is "+j.Source.Endpoint.Password.Reveal(), written+" is "+want)
	}
}

func TestSeaTunnelEncodings(t *testing.T) {
	text := strings.ReplaceAll(conf{source: "password = \"\"\"é\n#\"\"\""}.String(), "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for _, file := range []string{text, "\ufeff" + text, string(wide)} {
		equal(t, mustLoadConf(t, file).Source.Endpoint.Password.Reveal(), "é\n#")
	}
}

func TestSeaTunnelKeys(t *testing.T) {
	j := mustLoadConf(t, conf{
		env:    "job.name = n, execution.parallelism = 3, read_limit.rows_per_second=400, read_limit { bytes_per_second = 7 }",
		source: `url = "jdbc:mysql://new/shop", server-id = 5652-5657, table-names = ${list}, database-names = [shop], table-names-config = [{table = shop.a, primaryKeys = [id]}]`,
		sink:   `Clickhouse { host = "ch:8443", database = x, primary_key = "a, b", clickhouse.config { ssl = true } }`,
	}, "list=[shop.a,crm.b]")
	s := j.Source
	equal(t, []any{j.Name, s.Parallelism, s.RowsPerSecond, s.BytesPerSecond, s.Endpoint.Host, s.ServerID, s.Keys[table("shop.a")]},
		[]any{"n", 3, 400, 7, "new", uint32(5652), []string{"id"}})
	equal(t, []bool{s.Tables.Match(table("shop.a")), s.Tables.Match(table("crm.b"))}, []bool{true, false})
	equal(t, []any{j.Sink.Endpoint.String(), j.Sink.PrimaryKey, j.Warnings}, []any{"clickhouse+https://default@ch:8443/x", []string{"a", "b"}, []string(nil)})

	equal(t, mustLoadConf(t, conf{env: "parallelism = 2", source: "parallelism = 5"}).Source.Parallelism, 5)
	equal(t, mustLoadConf(t, conf{sink: "Console { log.print.data = false }"}).Sink.Quiet, true)
	equal(t, mustLoadConf(t, conf{sink: "properties {useSSL = true}"}).Sink.Endpoint.TLS.InsecureSkipVerify, true)
	equal(t, mustLoadConf(t, conf{sink: `url = "jdbc:postgresql://pg/x"`}).Sink.Target(table("shop.a")), table("public.a"))

	j, err := loadConf(conf{}.String(), set("source.stop.mode=latest", "source.exactly_once=true"))
	if err != nil || j.Source.Stop.Mode != StopLatest || !j.Source.ExactlyOnce {
		t.Errorf("--set is not laid over the file: %v", err)
	}
}

func TestSeaTunnelChains(t *testing.T) {
	j := mustLoadConf(t, conf{
		source:    `result_table_name = a, debezium { column.include.list = "shop.a.id,shop.a.x" }`,
		transform: `sql { plugin_input = b, plugin_output = c, query = second }, Sql { source_table_name = [a], plugin_output = b, query = first }`,
		sink:      "plugin_input = c, field_ide = UPPERCASE",
	})
	steps := j.Transforms
	equal(t, []any{len(steps), steps[0].Filter.Include, steps[1].SQL, steps[2].SQL, steps[2].Origin, steps[3].FieldRename.Case},
		[]any{4, []string{"id", "x"}, "first", "second", "job.conf:3", "UPPER"})
}

func TestSeaTunnelWarnsOnce(t *testing.T) {
	for c, want := range map[conf]string{
		{env: "checkpoint.interval = 5000"}:                                     "job.conf:1: env.checkpoint.interval only tunes",
		{source: "table-name-config = [{table = a}]"}:                           "nearest known key is source.table-names-config",
		{source: "catalog { factory = MySQL }"}:                                 "job.conf:2: source.catalog.factory only tunes",
		{source: "debezium { heartbeat.action.query = x }"}:                     "is not run",
		{source: "startup.timestamp = 1700000000000"}:                           "ignored without 'startup.mode = timestamp'",
		{source: `password = "${PW}"`}:                                          "doesn't read the environment",
		{source: `url = "jdbc:mysql://db?serverTimezone=UTC"`}:                  "serverTimezone is ignored",
		{source: `url = "jdbc:mysql://db?sslMode=REQUIRED"`}:                    "no check of the certificate",
		{transform: "Sql { query = q, colour = red }"}:                          "job.conf:3: unknown key colour is ignored",
		{transform: "Sql { query = q, plugin_input = other }"}:                  "reads the one before it",
		{sink: "is_exactly_once = true"}:                                        "job.conf:4: sink.is_exactly_once only tunes",
		{sink: `query = "insert into t(a) values(?)"`}:                          "only names the target",
		{sink: "Clickhouse { host = ch, database = x }"}:                        "no primary_key",
		{source: "table-names-config = [{table = a, snapshotSplitColumn = b}]"}: "snapshotSplitColumn is ignored",
	} {
		if got := mustLoadConf(t, c).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got  %q\nwant %s", got, want)
		}
	}
}

func TestSeaTunnelRefusals(t *testing.T) {
	growth := func(form string) string {
		text := "a0 = xxxxxxxx\n"
		for i := range 25 {
			text += fmt.Sprintf("a%d = "+form+"\n", i+1, i)
		}
		return text
	}
	for c, want := range map[conf]string{
		{source: "password = hunter@2"}:                               "job.conf:2: an unexpected character",
		{source: "password = “hunter”"}:                               "job.conf:2: a value belongs here",
		{source: `password = "hunter\2"`}:                             "unknown escape",
		{after: `a = "hunter`}:                                        "job.conf:5: a quote on this line is never closed",
		{after: "a {\nb = 1"}:                                         "job.conf:5: what opens on this line is never closed",
		{after: "a = " + strings.Repeat("[", 1e5)}:                    "levels deep",
		{after: strings.Repeat("a->", 1e3) + "a = 1"}:                 "levels deep",
		{after: "a = [" + strings.Repeat("1,", 1e5)}:                  "more than 50000",
		{after: growth("${a%[2]d}${a%[2]d}")}:                         "too large",
		{after: growth("[${a%[2]d}, ${a%[2]d}]")}:                     "too large",
		{after: "a = ${b}\nb = ${a}"}:                                 "has no value",
		{after: `include "loop.conf"`}:                                "includes itself",
		{after: `include "absent.conf"`}:                              "no such file",
		{after: `include url("x")`}:                                   "only local files",
		{source: "table-names = null"}:                                "neither table-names nor table-pattern",
		{after: "sink {}"}:                                            "job.conf:5: sink is given twice",
		{after: "transforms { Filter {} }"}:                           "job.conf:5: unknown key transforms",
		{env: "shade.identifier = base64"}:                            "job.conf:1: env.shade.identifier",
		{env: "job.mode = BATCH", source: "stop.mode = never"}:        "can't be combined",
		{source: "password = ${no}"}:                                  "job.conf:2: ${no} has no value",
		{source: "format = COMPATIBLE_DEBEZIUM_JSON"}:                 "job.conf:2: source.format would change the data",
		{source: "schema-changes.behavior = strict"}:                  "would change the data",
		{source: "debezium { column.mask.with.3.chars = a }"}:         "is not supported",
		{source: `debezium { column.include.list = "shop.b.id" }`}:    "every table",
		{transform: "LLM {}"}:                                         `job.conf:3: transform: "LLM" is not supported`,
		{transform: "Metadata { metadata_fields { Partition = p } }"}: "not a metadata key",
		{source: "plugin_output = a", transform: "Sql { query = q }", sink: "plugin_input = a"}: "never reach the sink",
		{sink: "Pulsar { topic = t }"}: `job.conf:4: the sink "Pulsar" is not supported`,

		{sink: "table = ${table_name}"}:                         "put the value in quotes",
		{sink: `table = "${typo}"`}:                             "job.conf:4: sink.table: a ${...} has no value",
		{sink: `url = "jdbc:mysql://copy/${database_name}"`}:    "sink.database",
		{sink: `primary_keys = ["${unique_key}"]`}:              "only ${primary_key}",
		{sink: `query = "insert into t (a) values (upper(?))"`}: "only INSERT INTO",
	} {
		if _, err := loadConf(c.String(), Input{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
	for variable, want := range map[string]string{"a=b,hunter": "write key=value", "table_name=a": "sink placeholder"} {
		if _, err := Load(Input{Variables: []string{variable}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func FuzzSeaTunnelFile(f *testing.F) {
	for _, path := range []string{"seatunnel-jdbc.conf", "seatunnel-clickhouse.json"} {
		data, err := os.ReadFile("../../examples/" + path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Add(conf{source: `include "login.conf", a = ${b->c} [1] ${?d}`, transform: `Sql { query = """x""" }`, after: "b { c = [] }"}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if lower := strings.ToLower(text); strings.Contains(lower, "-file") || strings.Contains(lower, "cert") {
			return // the fuzzer must not pick files to open
		}
		if j, err := loadConf(text, Input{}); (j == nil) == (err == nil) {
			t.Fatalf("got %v and %v", j, err)
		}
	})
}
