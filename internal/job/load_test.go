package job

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const hostilePassword = `p@s:s/w?o#r%41 d"${X}`

var testEnv tree.Environment = func(name string) (string, bool) {
	text, ok := map[string]string{
		"PW": hostilePassword, "MYSQL_PASSWORD": hostilePassword, "TARGET_PASSWORD": "other-pw", "MASK_KEY": "pepper",
		"EMPTY": "", "TABLES": "a, b", "ADDR": "db:3307", "LOGIN": "u:p@ss",
		"URL": "mysql://u:p%40ss@db/shop\n", "INJECT": "x\nsink: {url: y}",
	}[name]
	return text, ok
}

// tryLoad loads a job over a file with this text, supplying URLs if the text has none.
// loadOne loads a job of one source and one sink.
func loadOne(in Input) (*Job, error) { return first(Load(in)) }

func load(text string, in Input, readText func(string) (string, error)) (*Job, error) {
	return first(loadAll(text, in, readText))
}

func first(jobs []*Job, err error) (*Job, error) {
	if err != nil {
		return nil, err
	}
	return jobs[0], nil
}

func tryLoad(t *testing.T, text string, in Input) (*Job, error) {
	t.Helper()
	in.LookupEnv = testEnv
	if text != "" {
		in.File = filepath.Join(t.TempDir(), "job.yaml")
		if err := os.WriteFile(in.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if in.From == "" && !strings.Contains(text, "mysql:") {
		in.From = "mysql://cdc@db/shop"
	}
	if in.To == "" && !strings.Contains(text, "clickhouse:") {
		in.To = "clickhouse://ch"
	}
	return loadOne(in)
}

func mustLoad(t *testing.T, text string, in Input) *Job {
	t.Helper()
	j, err := tryLoad(t, text, in)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func set(assignments ...string) Input { return Input{Set: assignments} }

func table(name string) change.TableName {
	db, table, _ := strings.Cut(name, ".")
	return change.TableName{Database: db, Table: table}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	j := mustLoad(t, "", Input{})
	equal(t, j.Name, "default")
	equal(t, j.Warnings, []string(nil))
	equal(t, j.Source, Source{
		Endpoint: Endpoint{Scheme: "mysql", Host: "db", Port: 3306, User: "cdc", Database: "shop"},
		Tables:   j.Source.Tables, Keys: map[change.TableName][]string{},
		Parallelism: 4, ChunkRows: 8096, ConnectTimeout: 30 * time.Second,
		ExactlyOnce: true, AdmitAtStart: true, PollInterval: time.Minute,
	})
	equal(t, j.Sink, Sink{
		Endpoint:      Endpoint{Scheme: "clickhouse", Host: "ch", Port: 9000, User: "default"},
		FlushInterval: 500 * time.Millisecond, BatchBytes: 16 << 20, Parallelism: 1, PartsPerSecond: 20, Timeout: 2 * time.Minute,
		Events: j.Sink.Events, Kafka: j.Sink.Kafka, RollBytes: 64 << 20,
	})
}

func TestOptionsFromFileAndSet(t *testing.T) {
	password := func(j *Job) any { return j.Source.Endpoint.Password.Reveal() }
	poll := func(j *Job) any { return j.Source.PollInterval }
	for _, c := range []struct {
		key, text string
		get       func(*Job) any
		want      any
	}{
		{"name", "2024", func(j *Job) any { return j.Name }, "2024"},
		{"source.username", "u", func(j *Job) any { return j.Source.Endpoint.User }, "u"},
		{"source.password", "0123", password, "0123"},
		{"source.password", "1e3", password, "1e3"},
		{"source.password", "0x1_F", password, "0x1_F"},
		{"source.password", "True", password, "True"},
		{"source.password", "null", password, "null"},
		{"source.password", "a=b,c", password, "a=b,c"},
		{"source.password", "${PW}", password, hostilePassword},
		{"source.password", "${INJECT}", password, "x\nsink: {url: y}"},
		{"source.password", "a$$b$${PW}${NONE:c:d}${EMPTY:e}", password, "a$$b${PW}c:d"},
		{"source.server-id", "5400-5408", func(j *Job) any { return j.Source.ServerID }, uint32(5400)},
		{"env.parallelism", "010", func(j *Job) any { return j.Source.Parallelism }, 10},
		{"source.snapshot.split.size", "5", func(j *Job) any { return j.Source.ChunkRows }, 5},
		{"source.connect.timeout.ms", "1500", func(j *Job) any { return j.Source.ConnectTimeout }, 1500 * time.Millisecond},
		{"source.stop.mode", "LATEST", func(j *Job) any { return j.Source.Stop.Mode }, StopLatest},
		{"source.exactly_once", "False", func(j *Job) any { return j.Source.ExactlyOnce }, false},
		{"source.snapshot.lock-keyless-tables", "yes", func(j *Job) any { return j.Source.LockKeyless }, true},
		{"source.spill.dir", "/var/tmp", func(j *Job) any { return j.Source.SpillDir }, "/var/tmp"},
		{"source.scan.newly-added-table.enabled", "false", func(j *Job) any { return j.Source.AdmitAtStart }, false},
		{keyFollowCreated, "true", func(j *Job) any { return j.Source.FollowCreated }, true},
		{"source.scan.binlog.newly-added-table.snapshot.interval", "90 s", poll, 90 * time.Second},
		{"source.scan.binlog.newly-added-table.snapshot.interval", "1m30s", poll, 90 * time.Second},
		{"source.scan.binlog.newly-added-table.snapshot.interval", "1.5m", poll, 90 * time.Second},
		{"source.on-table-error", "Park", func(j *Job) any { return j.Source.ParkOnError }, true},
		{"source.table-names", "${TABLES}", func(j *Job) any { return j.Source.Tables.Unmatched(nil) }, []string{"a", "b"}},
		{"source.tables", `[a, 'b', "!c"]`, func(j *Job) any { return j.Source.Tables.Unmatched(nil) }, []string{"a", "b"}},
		{keyDeclaredKeys, "[{table: log, primaryKeys: [day, seq]}]", func(j *Job) any { return j.Source.Keys },
			map[change.TableName][]string{table("shop.log"): {"day", "seq"}}},
		{"sink.data_save_mode", "drop_data", func(j *Job) any { return j.Sink.DropData }, true},
		{"sink.flush.interval", "250", func(j *Job) any { return j.Sink.FlushInterval }, 250 * time.Millisecond},
		{"sink.batch.bytes", "64 KiB", func(j *Job) any { return j.Sink.BatchBytes }, 65536},
	} {
		t.Run(c.key+"="+c.text, func(t *testing.T) {
			nested := ""
			for depth, part := range strings.Split(c.key, ".") {
				nested += "\n" + strings.Repeat("  ", depth) + part + ":"
			}
			equal(t, c.get(mustLoad(t, nested+" "+c.text, Input{})), c.want)
			equal(t, c.get(mustLoad(t, c.key+": "+c.text, Input{})), c.want)
			equal(t, c.get(mustLoad(t, "", set(c.key+"="+c.text))), c.want)
		})
	}
}

func TestLaterLayersWin(t *testing.T) {
	j := mustLoad(t, "name: file\nsource: {url: 'mysql://u:${UNSET}@old', table-pattern: '.*', parallelism: 2}", Input{
		From: "mysql://u@new/shop", Name: "flag", Tables: []string{"a,b", "c"}, FollowNewTables: true,
		Set: []string{"name=first", "name=last"},
	})
	equal(t, []any{j.Name, j.Source.Endpoint.Host, j.Source.Parallelism, j.Source.FollowCreated, j.Source.BackfillAppeared},
		[]any{"last", "new", 2, true, true})
	equal(t, j.Source.Tables.Unmatched(nil), []string{"a", "b", "c"})
}

func TestAnchorsAndMerges(t *testing.T) {
	j := mustLoad(t, "%YAML 1.2\n---\nsource: &login {username: u, password: !!str 007}\nsink:\n  <<: *login\n  username: w\n...\n", Input{})
	equal(t, []string{j.Sink.Endpoint.User, j.Sink.Endpoint.Password.Reveal()}, []string{"w", "007"})
}

func TestRefusals(t *testing.T) {
	const snapshot = "'scan.binlog.newly-added-table.snapshot.enabled' requires "
	following := func(assignment string) Input { return Input{FollowNewTables: true, Set: []string{assignment}} }
	aliasBomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		file string
		in   Input
		want string
	}{
		{file: "source:\n  paralelism: 2", want: "job.yaml:2: unknown key source.paralelism; the nearest known key is source.parallelism"},
		{file: "sorce:\n  parallelism: 2", want: "job.yaml:1: unknown key sorce; the nearest known key is source"},
		{file: "tables: [a]", want: "nearest known key is source.tables"},
		{file: "sink: {table-pattern: a}", want: "nearest known key is source.table-pattern"},
		{file: "source: {stoop: {mode: latest}}", want: "nearest known key is source.stop.mode"},
		{file: "source: {tls: true}", want: "such as source.tls.enabled"},
		{file: "source:\n  stop.mode: never\n  stop:\n    mode: latest", want: "job.yaml:4: source.stop.mode is given twice"},
		{file: "name: a\nname: b", want: "job.yaml:2: name is given twice"},
		{file: "source: {tables: [a], table-names: [b]}", want: "given twice"},
		{file: "source: {tables: [a], table_pattern: b}", want: "are both given"},
		{file: "source: {tables: []}", want: "the list is empty"},
		{file: "source:\n  tables:\n    - a\n    - shop.", want: `job.yaml:4: source.tables: "shop." has an empty part`},
		{file: "source:\n  tables:\n    - !shop.a", want: "job.yaml:3: YAML reads a leading !"},
		{file: "source:\n\tparallelism: 2", want: "job.yaml:2: not valid YAML: the line is indented with a tab"},
		{file: "name:\u00a0a\nsource: {}", want: "no-break space"},
		{file: "```yaml\nname: a\n```", want: "code fence"},
		{file: "source.password: a\tb", want: "holds a tab"},
		{file: "transform:\n  - metadata: {}", want: "job.yaml:2: transform: Metadata: metadata_fields is missing"},
		{file: "name: a\n---\nname: b", want: "second YAML document"},
		{file: "- a", want: "this is not a job"},
		{file: "name: caf\xe9", want: "job.yaml:1: this line is not text"},
		{file: strings.Repeat("#", tree.MaxFileBytes+1), want: "larger than 1 MiB"},
		{file: "a: " + strings.Repeat("[", 20000), want: "levels deep"},
		{file: strings.Repeat("- ", 20000), want: "levels deep"},
		{file: aliasBomb, want: "aliases expand"},
		{in: Input{File: "job.CONF"}, want: "cannot read the job file"},
		{in: Input{File: "absent.yaml"}, want: "absent.yaml: cannot read the job file"},
		{in: Input{Name: strings.Repeat("n", 65)}, want: "--name: name: the name is longer than 64"},
		{in: Input{Name: "a\x1bb"}, want: "control"},
		{in: Input{From: "mysql://u@db"}, want: "no tables are selected"},
		{in: Input{From: "mysql://u@db", Tables: []string{"a"}}, want: `"a" has no database`},
		{in: Input{From: "mysql://db/shop"}, want: "names no user"},
		{in: Input{From: "mysql://u:${NONE}@db/shop"}, want: "--from: source.url: environment variable NONE is not set"},
		{in: Input{To: "sqlite:x", Set: []string{"sink.username=u"}}, want: "remove sink.username"},
		{in: set("name=${NONE:-x}"), want: "shell syntax"},
		{in: set("source.parallelism=65"), want: "from 1 to 64"},
		{in: set("source.server-id=4294967296"), want: "not a server ID"},
		{in: set("source.startup.mode=mixed"), want: "write initial, snapshot"},
		{in: set("source.table-pattern=a)|(b"), want: "not a regular expression"},
		{in: set("source.scan.binlog.newly-added-table.snapshot.interval=60"), want: "has no unit"},
		{in: set("source.scan.binlog.newly-added-table.snapshot.interval=999ms"), want: "from 1s to 24h"},
		{in: set("sink.flush.interval=1.000"), want: "write a duration"},
		{in: set("sink.batch.bytes=2GiB"), want: "64KiB to 1GiB"},
		{in: set("sink.columns-as-text=born"), want: "write db.table.column"},
		{in: set("source.schema-changes.include=add"), want: "update.columns, create.table, rename.table, truncate.table or drop.table"},
		{in: set("source.schema-changes.drop-column.fill={a: 1, A: 2}"), want: "given twice"},
		{in: set("source.table-names-config=[{table: a}]"), want: "at least one column"},
		{in: set("source.table-names-config=[{table: a, primaryKeys: [x, X]}]"), want: "repeated"},
		{in: set("source.table-names-config=[{table: a, primaryKeys: x}, {table: shop.a, primaryKeys: y}]"), want: "given twice"},
		{in: following("source.exactly_once=false"), want: snapshot + "'exactly_once = true'."},
		{in: following(keyFollowCreated + "=false"), want: snapshot + "'scan.binlog.newly-added-table.enabled = true'."},
		{in: following("source.startup.mode=latest"), want: snapshot + "'startup.mode = initial'."},
		{in: following("source.schema-changes.enabled=false"), want: snapshot + "'schema-changes.enabled = true'."},
		{in: following("source.schema-changes.include=add.column"), want: snapshot + "'schema-changes.include' to list 'create.table'."},
		{in: following("source.schema-changes.exclude=create.table"), want: snapshot + "'schema-changes.exclude' not to list 'create.table'."},
	} {
		if _, err := tryLoad(t, c.file, c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	_, err := Load(Input{Name: "\t", Set: []string{"source.parallelism=0", "sink.nope=1"}})
	if err == nil || !strings.HasPrefix(err.Error(), "the job has 5 problems:\n") {
		t.Errorf("got %v", err)
	}
}

func TestEncodings(t *testing.T) {
	const text = "name: café\nsource:\n  password: |-\n    a\n    b\n"
	wide := func(order binary.AppendByteOrder, text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for _, file := range []string{
		text, crlf, "\ufeff" + text,
		wide(binary.LittleEndian, "\ufeff"+crlf), wide(binary.BigEndian, "\ufeff"+text), wide(binary.LittleEndian, text),
	} {
		j := mustLoad(t, file, Input{})
		equal(t, []string{j.Name, j.Source.Endpoint.Password.Reveal()}, []string{"café", "a\nb"})
	}
}

func TestExamples(t *testing.T) {
	paths, err := filepath.Glob("../../examples/*.*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples found: %v", err)
	}
	for _, path := range paths {
		to := map[string]string{"debezium-connector.json": "kafka://b"}[filepath.Base(path)] // a connector names no sink
		j, err := loadOne(Input{File: path, To: to, LookupEnv: testEnv, Variables: []string{"password=" + hostilePassword}})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, j.Warnings, []string(nil))
		equal(t, j.Source.Endpoint.Password.Reveal(), hostilePassword)
	}
}
