//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

// A stage is a source and a broker, on which both tools run the same connector files.
type stage struct {
	t        *testing.T
	source   *e2e.Source
	broker   *testenv.Kafka
	debezium *testenv.Debezium
}

func forEachSource(t *testing.T, test func(s *stage, kind string)) {
	debezium, err := testenv.CompileDebezium(t.TempDir())
	must(t, err)
	broker := testenv.StartKafka(t, testenv.KafkaOptions{})
	t.Run("mysql", func(t *testing.T) { test(&stage{t, e2e.NewSource(t, e2e.GTIDOn), broker, debezium}, "mysql") })
	t.Run("postgres", func(t *testing.T) { test(&stage{t, e2e.NewPostgresSource(t), broker, debezium}, "postgres") })
}

// A connector is one file's runs.
type connector struct {
	*stage
	pair
	command *exec.Cmd
	path    string
}

// connector is given lines of properties.
func (s *stage) connector(name, lines string) *connector {
	c := &connector{stage: s, pair: pair{prefix: s.source.Database + "_" + strings.ReplaceAll(name, "-", "_"), file: filepath.Join(s.t.TempDir(), "records")}}
	c.prefix = c.prefix[max(0, len(c.prefix)-55):]
	properties := map[string]string{"topic.creation.default.partitions": "1"}
	for line := range strings.Lines(lines) {
		if key, value, has := strings.Cut(strings.TrimSpace(line), " = "); has {
			properties[key] = value
		}
	}
	var err error
	if s.source.Postgres != nil {
		c.command, err = s.debezium.PostgresCommand(c.prefix, s.source.Postgres, s.source.Database, c.file, true, properties)
	} else {
		c.command, err = s.debezium.Command(c.prefix, s.source.Server, s.source.Database, c.file, true, properties)
	}
	must(s.t, err)
	stored, err := os.ReadFile(c.command.Args[len(c.command.Args)-3])
	must(s.t, err)
	for line := range strings.Lines(string(stored)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[key] = strings.ReplaceAll(value, `\\`, `\`)
	}
	text, err := json.Marshal(map[string]any{"name": c.prefix, "config": properties})
	c.path = filepath.Join(s.t.TempDir(), "connector.json")
	must(s.t, err)
	must(s.t, os.WriteFile(c.path, text, 0o600))
	return c
}

// catchUp runs tailrace beside Debezium, and so under another id or slot.
func (c *connector) catchUp(options ...e2e.Option) {
	if c.source.Postgres != nil {
		options = append(options, e2e.Set("source.slot.name", "ours_"+c.prefix), e2e.Set("source.publication.name", "ours_"+c.prefix))
	} else {
		options = append(options, e2e.Set("source.server-id", "0"))
	}
	c.run("run", 0, append(options, e2e.StopAtLatest())...)
}

func (c *connector) run(subcommand string, code int, options ...e2e.Option) {
	e2e.StartJob(c.t, append([]e2e.Option{e2e.Args(subcommand, c.path, "--to", "kafka://"+c.broker.Addr)}, options...)...).WaitExit(code)
}

// records lists ours as Debezium's program would.
func (c *connector) records() (records []record) {
	for _, prefix := range []string{c.prefix, "__debezium-heartbeat." + c.prefix} {
		topics, err := judge.Kafka{Addr: c.broker.Addr, Prefix: prefix}.Records(c.t.Context())
		must(c.t, err)
		for topic, partitions := range topics {
			for _, r := range slices.Concat(partitions...) {
				headers := map[string]json.RawMessage{}
				for _, h := range r.Headers {
					headers[h.Key] = h.Value
				}
				records = append(records, record{Topic: topic, Key: orNull(r.Key), Value: orNull(r.Value), Headers: headers})
			}
		}
	}
	return records
}

// runBoth runs a script's two parts under some connectors, and returns Debezium's records for each.
func (s *stage) runBoth(script string, connectors map[string]*connector, snapshotEnd, end string) map[string][]record {
	before, during, _ := strings.Cut(script, "-- == during\n")
	s.source.Script(before)
	var commands []*exec.Cmd
	for _, c := range connectors {
		commands = append(commands, c.command)
	}
	process, theirs := start(s.t, commands...), map[string][]record{}
	for _, c := range connectors {
		c.theirs = process
		c.catchUp()
		c.await(s.t, snapshotEnd)
	}
	s.source.Script(during)
	for name, c := range connectors {
		c.catchUp()
		theirs[name] = c.await(s.t, end)
	}
	process.Kill()
	return theirs
}

var (
	unionBranch = regexp.MustCompile(`\.(string|long|int|bytes|double|float|boolean|array|[\w.]+\.Value|event\.block|io\.debezium\.[\w.]*[A-Z]\w+)(\.|$)`)
	ofTheMoment = regexp.MustCompile(`(^|_|\.)(ts_[mun]s|version|snapshot|sequence)$|^(source\.|__)(pos|lsn|txId)$`)
)

// differences compares the records of each topic in order, but for those of schema changes, and any heartbeats after the first.
func (c *connector) differences(ours, theirs []record) []string {
	found, left := map[string]bool{}, map[string][]record{}
	for _, r := range ours {
		left[r.Topic] = append(left[r.Topic], r)
	}
	beats := 0
	for _, their := range c.withoutEmptyTransactions(theirs) {
		table := their.Topic[strings.LastIndex(their.Topic, ".")+1:]
		if strings.HasPrefix(their.Topic, "__") {
			table, beats = "heartbeat", beats+1
		}
		switch {
		case their.Topic == c.prefix || table == "heartbeat" && beats > 1 || string(their.Key) == "null" && string(their.Value) == "null":
		case len(left[their.Topic]) == 0:
			found[table+": ours lack a record"] = true
		default:
			for _, difference := range c.differ(left[their.Topic][0], their) {
				found[table+": "+difference] = true
			}
			left[their.Topic] = left[their.Topic][1:]
		}
	}
	for topic, rest := range left {
		if len(rest) > 0 && topic != c.prefix && !strings.HasPrefix(topic, "__") {
			found[topic[strings.LastIndex(topic, ".")+1:]+": ours have more records"] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (c *connector) withoutEmptyTransactions(records []record) []record {
	empty := map[string]bool{}
	id := func(r record) string { return strings.TrimRight(fields(c.t, r.Value)["id"], `0123456789"`) }
	for _, r := range records {
		if bytes.Contains(r.Value, []byte(`"event_count":0`)) {
			empty[id(r)] = true
		}
	}
	return slices.DeleteFunc(records, func(r record) bool { return strings.HasSuffix(r.Topic, ".transaction") && empty[id(r)] })
}

func (c *connector) differ(our, their record) (found []string) {
	// An id of PostgreSQL's ends in a place in the WAL, which differs from one event of a transaction to the next.
	place := regexp.MustCompile(`("id":"\d+):\d+"`)
	if ours, theirs := place.ReplaceAll(our.Key, []byte("$1")), place.ReplaceAll(their.Key, []byte("$1")); !bytes.Equal(ours, theirs) {
		found = append(found, fmt.Sprintf("the key is %s, not %s", our.Key, their.Key))
	}
	for name, value := range their.Headers {
		if want := strings.Trim(fields(c.t, value)["payload"], `"`); !strings.HasPrefix(name, "__debezium") && string(our.Headers[name]) != want {
			found = append(found, fmt.Sprintf("the header %s is %s, not %s", name, our.Headers[name], want))
		}
	}
	flat := func(r record) map[string]string {
		all := map[string]string{}
		for path, value := range fields(c.t, place.ReplaceAll(r.Value, []byte(`$1"`))) {
			if !strings.HasPrefix(path, "schema.") {
				path = unionBranch.ReplaceAllString(unionBranch.ReplaceAllString(path, "$2"), "$2")
			}
			all[path] = strings.ReplaceAll(value, strings.Repeat("x", 2500), "LARGE")
		}
		return all
	}
	ours, theirs := flat(our), flat(their)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(theirs))) {
		if a, b := ours[path], theirs[path]; a != b && !mayDiffer(path, a, b, theirs) && (a == "" || b == "" || strings.HasPrefix(path, "schema.") || !ofTheMoment.MatchString(path)) {
			found = append(found, fmt.Sprintf("%s is %s, not %s", images.Replace(path), a, b))
		}
	}
	return found
}

const unwrap = `transforms = u
	transforms.u.type = io.debezium.transforms.ExtractNewRecordState
	transforms.u.delete.tombstone.handling.mode = `

var connectorFiles = map[string]string{
	"metadata": `provide.transaction.metadata = true
		heartbeat.interval.ms = 1000
		time.precision.mode = connect
		binary.handling.mode = hex`,
	"keys": `message.key.columns = .*\.ORDERS:cust.*
		time.precision.mode = isostring
		binary.handling.mode = base64
		table.exclude.list = .*\.scratch
		transforms = r,s
		transforms.r.type = io.debezium.transforms.ByLogicalTableRouter
		transforms.r.topic.regex = (.*)\.part_\d
		transforms.r.topic.replacement = $1.parts
		transforms.s.type = org.apache.kafka.connect.transforms.RegexRouter
		transforms.s.regex = (\w+)\.\w+\.orders
		transforms.s.replacement = $1.sales`,
	"masks": `column.exclude.list = .*\.card
		column.mask.with.3.chars = .*\.phone
		column.truncate.to.6.chars = .*\.note
		column.mask.hash.SHA-256.with.salt.pepper = .*\.email
		column.mask.hash.v2.MD5.with.salt.pepper = .*\.token
		table.include.list = .*\.orders,.*\.part_2
		time.precision.mode = microseconds
		binary.handling.mode = base64-url-safe`,
	"tombstone": unwrap + `tombstone
		time.precision.mode = nanoseconds
		column.include.list = .*\.(id|b|at|clock|day)`,
	"drop":    unwrap + "drop",
	"one":     unwrap + "delete-to-tombstone",
	"rewrite": unwrap + "rewrite\ntransforms.u.add.fields = op,table,source.ts_ms,ts_ms,db:base\ntransforms.u.add.headers = op,source.table",
	"both":    unwrap + "rewrite-with-tombstone\ntransforms.u.add.fields = op\ntransforms.u.add.fields.prefix = cdc_",
}

func TestAConnectorFileGivesDebeziumsRecords(t *testing.T) {
	forEachSource(t, func(s *stage, kind string) {
		text, err := os.ReadFile("testdata/consumers.sql")
		must(s.t, err)
		script := string(text)
		if kind == "postgres" {
			script = strings.NewReplacer("DATETIME", "TIMESTAMP", "BLOB);", "BYTEA); ALTER TABLE orders REPLICA IDENTITY FULL;",
				"CREATE TABLE scratch", "ALTER TABLE part_1 REPLICA IDENTITY FULL; ALTER TABLE part_2 REPLICA IDENTITY FULL; CREATE TABLE scratch").Replace(script)
		}
		connectors := map[string]*connector{}
		for name, lines := range connectorFiles {
			connectors[name] = s.connector(name, lines)
		}
		for name, theirs := range s.runBoth(script, connectors, `"b":"first"`, `"b":"last"`) {
			c := connectors[name]
			// Debezium may have yet to end the last transaction.
			if found := slices.DeleteFunc(c.differences(c.records(), theirs), func(text string) bool { return text == "transaction: ours have more records" }); len(found) > 0 {
				s.t.Errorf("under %s:\n%s", name, strings.Join(found, "\n"))
			}
		}
	})
}
