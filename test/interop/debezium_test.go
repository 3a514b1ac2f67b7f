//go:build interop

// Package interop compares tailrace's records with those of Debezium itself.
package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A record is as Debezium's program lists it.
type record struct {
	Topic      string
	Partition  int
	Key, Value json.RawMessage
	Headers    map[string]json.RawMessage
}

// A pair is the two tools under the same settings.
type pair struct {
	prefix, file string
	theirs       *testenv.Process
	log          judge.Kafka
	ours         *e2e.Pipeline
}

var settings = map[string]map[string]string{
	"defaults": {},
	"bare": {"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false", "tombstones.on.delete": "false",
		"decimal.handling.mode": "string", "bigint.unsigned.handling.mode": "precise"},
	"double": {"decimal.handling.mode": "double"},
}

func TestRecordsEqualThoseOfDebeziumsMySQLConnector(t *testing.T) {
	compareWithDebezium(t, e2e.NewSource(t, e2e.GTIDOn), "testdata/mysql.sql", mysqlDifferences)
}

func TestRecordsEqualThoseOfDebeziumsPostgresConnector(t *testing.T) {
	compareWithDebezium(t, e2e.NewPostgresSource(t), "testdata/postgres.sql", postgresDifferences)
}

func compareWithDebezium(t *testing.T, source *e2e.Source, file string, differences func(setting string) []string) {
	script, err := os.ReadFile(file)
	must(t, err)
	before, during, _ := strings.Cut(string(script), "-- == during\n")
	debezium, err := testenv.CompileDebezium(t.TempDir())
	must(t, err)
	broker := testenv.StartKafka(t, testenv.KafkaOptions{})
	source.Script(before)

	pairs, commands := map[string]*pair{}, []*exec.Cmd{}
	for name, properties := range settings {
		sink := e2e.NewKafkaSinkOn(t, broker)
		p := &pair{log: sink.Log.(judge.Kafka), file: filepath.Join(t.TempDir(), "records")}
		options := []e2e.Option{e2e.Set("sink.schemas.enable", "true")}
		for key, value := range properties {
			options = append(options, e2e.Set("sink."+key, value))
		}
		p.prefix, p.ours, pairs[name] = p.log.Prefix, e2e.NewPipeline(t, source, sink, options...), p
		properties = maps.Clone(properties)
		properties["skipped.operations"] = "none"
		var cmd *exec.Cmd
		if source.Postgres != nil {
			cmd, err = debezium.PostgresCommand(p.prefix, source.Postgres, source.Database, p.file, true, properties)
		} else {
			cmd, err = debezium.Command(p.prefix, source.Server, source.Database, p.file, true, properties)
		}
		must(t, err)
		commands = append(commands, cmd)
	}
	theirs := start(t, commands...)
	for _, p := range pairs {
		p.theirs = theirs
		p.ours.CatchUp()
		p.await(t, `"snapshot":"last"`)
	}
	source.Script(during)
	for name, p := range pairs {
		p.ours.CatchUp()
		theirs := p.await(t, `"b":"last"`)
		t.Run(name, func(t *testing.T) {
			var found []string
			e2e.Eventually(t, "as many records as Debezium's", func() (err error) {
				found, err = p.compare(t, theirs)
				return err
			})
			want := differences(name)
			if slices.Sort(want); !slices.Equal(found, want) {
				t.Errorf("the differences are\n%s\nwant\n%s", strings.Join(found, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

// await returns Debezium's records once one holds a text.
func (p *pair) await(t *testing.T, text string) (records []record) {
	var all []byte
	e2e.Eventually(t, "Debezium to write "+text, func() (err error) {
		if !p.theirs.Running() {
			t.Fatalf("Debezium ended with %v", p.theirs.Wait())
		}
		if all, err = os.ReadFile(p.file); err == nil && (!bytes.Contains(all, []byte(text)) || !bytes.HasSuffix(all, []byte("\n"))) {
			err = errors.New("it has not")
		}
		return err
	})
	return parseRecords(t, all)
}

func start(t *testing.T, commands ...*exec.Cmd) *testenv.Process {
	var log bytes.Buffer
	cmd := testenv.Together(commands...)
	cmd.Stderr = &log
	process, err := testenv.StartProcess(cmd)
	must(t, err)
	t.Cleanup(func() {
		if ended := !process.Running(); ended && t.Failed() {
			t.Logf("Debezium's log ends with:\n%s", log.Bytes()[max(0, log.Len()-3000):])
		}
		process.Kill()
	})
	return process
}

func parseRecords(t *testing.T, all []byte) (records []record) {
	for line := range bytes.Lines(all) {
		records = append(records, record{})
		must(t, json.Unmarshal(line, &records[len(records)-1]))
	}
	return records
}

// compare matches the records of each partition in order, and lists how they differ.
func (p *pair) compare(t *testing.T, theirs []record) ([]string, error) {
	topics, err := p.log.Records(t.Context())
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, their := range theirs {
		table := their.Topic[strings.LastIndex(their.Topic, ".")+1:]
		if their.Topic == p.prefix {
			if their.Partition, table = 0, "schema changes"; !bytes.Contains(their.Value, []byte(`"ddl":"ALTER`)) {
				continue
			}
			topics[p.prefix][0] = topics[p.prefix][0][len(topics[p.prefix][0])-1:]
		}
		if string(their.Key) == "null" && string(their.Value) == "null" {
			found[table+": a tombstone without a key"] = true
			continue
		}
		partitions := topics[their.Topic]
		if len(partitions) <= their.Partition || len(partitions[their.Partition]) == 0 {
			return nil, fmt.Errorf("ours lack, in partition %d of %s, %s", their.Partition, their.Topic, their.Key)
		}
		our := partitions[their.Partition][0]
		partitions[their.Partition] = partitions[their.Partition][1:]
		if !bytes.Equal(orNull(our.Key), their.Key) {
			t.Errorf("the key in %s is %s, and Debezium's %s", table, our.Key, their.Key)
		}
		ourFields, theirFields := fields(t, orNull(our.Value)), fields(t, their.Value)
		for _, path := range slices.Concat(slices.Collect(maps.Keys(ourFields)), slices.Collect(maps.Keys(theirFields))) {
			if ours, theirs := ourFields[path], theirFields[path]; ours != theirs && !mayDiffer(path, ours, theirs, theirFields) {
				found[fmt.Sprintf("%s: %s is %s, not %s", table, images.Replace(path), strings.ReplaceAll(ours, strings.Repeat("x", 2500), "LARGE"), theirs)] = true
			}
		}
	}
	if p.ours.Source.Postgres != nil && len(topics[p.prefix]) > 0 {
		found["schema changes: a topic of them"] = true
		delete(topics, p.prefix)
	}
	for topic, partitions := range topics {
		for _, r := range slices.Concat(partitions...) {
			e, err := judge.ParseEvent(r.Value)
			must(t, err)
			found[fmt.Sprintf("%s: a further %s in partition %d", topic[strings.LastIndex(topic, ".")+1:], e.Op, r.Partition)] = true
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// images lists a difference once, whichever image has it.
var images = strings.NewReplacer("before.", "row.", "after.", "row.")

func orNull(text []byte) []byte {
	if text == nil {
		return []byte("null")
	}
	return text
}

// fields flattens a value. Whole numbers stay exact, and those with a fraction or an exponent get one spelling.
func fields(t *testing.T, text []byte) map[string]string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	must(t, decoder.Decode(&value))
	flat := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, member := range v {
				walk(strings.TrimPrefix(path+key+".", "payload."), member)
			}
		case []any:
			for i, item := range v {
				name := strconv.Itoa(i)
				if field, is := item.(map[string]any); is && (field["field"] != nil || strings.HasSuffix(path, "fields.")) {
					name = cmp.Or(field["field"], field["name"]).(string)
					flat[path+name+".position"] = strconv.Itoa(i)
				}
				if collection, is := item.(map[string]any); is && collection["data_collection"] != nil { // which come in any order
					name = collection["data_collection"].(string)
				}
				walk(path+name+".", item)
			}
		case json.Number:
			flat[strings.TrimSuffix(path, ".")] = v.String()
			if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
				flat[strings.TrimSuffix(path, ".")] = fmt.Sprint("float ", f)
			}
		default:
			spelt, _ := json.Marshal(v)
			flat[strings.TrimSuffix(path, ".")] = string(spelt)
		}
	}
	walk("", value)
	return flat
}
