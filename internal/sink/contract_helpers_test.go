package sink_test

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaoptions"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/clickhouse"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
	"github.com/tailrace-cdc/tailrace/internal/sink/files"
	"github.com/tailrace-cdc/tailrace/internal/sink/kafka"
	"github.com/tailrace-cdc/tailrace/internal/sink/sqldb"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
	"github.com/tailrace-cdc/tailrace/test/sim"
)

// A place is an empty database, as a sink and as a user reach it.
type place struct {
	connect func(job string) (*change.Sink, error)
	// query returns rows as comma-separated text.
	query func(query string) []string
	// from spells a table for reading its current rows.
	from func(name change.TableName) string
	// column spells a column's name, in a sink that keeps no order of columns.
	column func(name string) string
	// createUnique is the user's own table t, with a unique v. It is empty where there are no such indexes.
	createUnique string
	// rows is set, in the place of all but connect, for a sink that takes no queries.
	rows func(c *change.Copy) []string
}

// families start a server each, and return the maker of its places.
var families = map[string]func(*testing.T) func(t *testing.T, database string) place{
	"clickhouse":      clickhouseFamily(false),
	"clickhouse-http": clickhouseFamily(true),
	"mysql": func(t *testing.T) func(*testing.T, string) place {
		server := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--skip-log-bin"}})
		return func(t *testing.T, database string) place {
			return place{
				connect: func(job string) (*change.Sink, error) {
					return sqldb.OpenMySQL(t.Context(), sqldb.MySQLConfig{Addr: server.Addr, User: "root", Database: database, Job: job, Timeout: time.Minute})
				},
				query:        querying(t, server.DB(t, "")),
				from:         func(name change.TableName) string { return database + "." + backquoted(name.Table) },
				createUnique: "CREATE TABLE " + database + ".t (id INT PRIMARY KEY, v INT NOT NULL UNIQUE)",
			}
		}
	},
	"postgres": func(t *testing.T) func(*testing.T, string) place {
		server := testenv.StartPostgres(t)
		address := netip.MustParseAddrPort(server.Addr)
		return func(t *testing.T, schema string) place {
			db := server.DB(t)
			_, err := db.Exec("CREATE SCHEMA " + schema)
			must(t, err)
			return place{
				connect: func(job string) (*change.Sink, error) {
					return sqldb.OpenPostgres(t.Context(), sqldb.PostgresConfig{Host: address.Addr().String(), Port: int(address.Port()), User: "postgres",
						Database: "postgres", Schema: schema, Job: job, Timeout: time.Minute, Adjust: func(change.TableName, string, string, int) {}})
				},
				query:        querying(t, db),
				from:         func(name change.TableName) string { return schema + "." + postgresQuoted(name.Table) },
				column:       postgresQuoted,
				createUnique: "CREATE TABLE " + schema + ".t (id INT PRIMARY KEY, v INT NOT NULL UNIQUE)",
			}
		}
	},
	"model-transactional": modelFamily(func() model { return sim.NewWarehouse(false) }),
	"model-versioned":     modelFamily(func() model { return sim.NewWarehouse(true) }),
	"model-changelog":     modelFamily(func() model { return sim.NewBroker(true) }),
	"kafka": func(t *testing.T) func(*testing.T, string) place {
		broker := testenv.StartKafka(t, testenv.KafkaOptions{})
		return func(t *testing.T, prefix string) place {
			return changelogPlace(t, prefix, judge.Kafka{Addr: broker.Addr, Prefix: prefix}, func(job string) (changelog.Transport, error) {
				return kafka.Open(t.Context(), kafka.Config{Brokers: []string{broker.Addr}, Job: prefix + job, Timeout: time.Minute,
					Options: kafkaoptions.Options{Compression: "lz4", Partition: -1, TransactionTimeout: time.Minute}})
			})
		}
	},
	"files": func(*testing.T) func(*testing.T, string) place {
		return func(t *testing.T, prefix string) place {
			dir := t.TempDir()
			return changelogPlace(t, prefix, judge.Files{Dir: filepath.Join(dir, "job")}, func(job string) (changelog.Transport, error) {
				return files.OpenDirectory(filepath.Join(dir, strings.ReplaceAll(job, "JOB", "upper")), job, 1<<20)
			})
		}
	},
	"sqlite": func(*testing.T) func(*testing.T, string) place {
		return func(t *testing.T, database string) place {
			path := filepath.Join(t.TempDir(), database)
			db, err := sql.Open("sqlite", path)
			must(t, err)
			t.Cleanup(func() { _ = db.Close() })
			return place{
				connect:      func(job string) (*change.Sink, error) { return sqldb.OpenSQLite(t.Context(), path, job, nil) },
				query:        querying(t, db),
				from:         func(name change.TableName) string { return backquoted(name.Table) },
				createUnique: "CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER NOT NULL UNIQUE)",
			}
		}
	},
}

// A model is a sink of the simulation, whose results count only if it keeps the contract that real sinks do.
type model interface {
	Open(job string) *change.Sink
	Rows(name change.TableName) ([][]int64, error)
}

func modelFamily(newModel func() model) func(*testing.T) func(*testing.T, string) place {
	return func(*testing.T) func(*testing.T, string) place {
		return func(t *testing.T, _ string) place {
			m := newModel()
			return place{connect: func(job string) (*change.Sink, error) { return m.Open(job), nil }, rows: func(c *change.Copy) (lines []string) {
				rows, err := m.Rows(c.Name)
				must(t, err)
				for _, row := range rows {
					lines = append(lines, strings.ReplaceAll(strings.Trim(fmt.Sprint(row), "[]"), " ", ","))
				}
				return lines
			}}
		}
	}
}

func changelogPlace(t *testing.T, prefix string, log judge.Log, open func(job string) (changelog.Transport, error)) place {
	_, keyed := log.(judge.Kafka)
	replay := func(c *change.Copy) (lines []string) {
		rows, err := judge.Changelog{Log: log}.Rows(t.Context(), c.Name.Table)
		must(t, err)
		for _, row := range rows {
			var values []string
			for _, f := range c.Layout.Fields {
				values = append(values, string(row[f.Name]))
			}
			lines = append(lines, strings.Join(values, ","))
		}
		return lines
	}
	return place{rows: replay, connect: func(job string) (*change.Sink, error) {
		transport, err := open(job)
		if err != nil {
			return nil, err
		}
		options := events.Options{Format: "debezium", Server: prefix, Keyed: keyed, SchemaChanges: true, Tombstones: true}
		return changelog.New(transport, changelog.Config{Topic: func(change.TableName) string { return "" }, Format: events.New(options), Events: options}), nil
	}}
}

func clickhouseFamily(overHTTP bool) func(*testing.T) func(*testing.T, string) place {
	return func(t *testing.T) func(*testing.T, string) place {
		server := testenv.StartClickHouse(t)
		addr := map[bool]string{false: server.Addr, true: server.HTTPAddr}[overHTTP]
		return func(t *testing.T, database string) place {
			return place{
				connect: func(job string) (*change.Sink, error) {
					return clickhouse.Open(t.Context(), clickhouse.Config{Addr: addr, HTTP: overHTTP, User: "default", Database: database, Job: job, Timeout: time.Minute})
				},
				query: func(query string) []string {
					return strings.Fields(strings.ReplaceAll(server.Query(t, query), "\t", ","))
				},
				from: func(name change.TableName) string {
					return database + "." + backquoted(strings.ReplaceAll(name.Table, `\`, `\\`)) + " FINAL"
				},
			}
		}
	}
}

func backquoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// postgresQuoted shortens a long name as documented, if it is ASCII.
func postgresQuoted(name string) string {
	if len(name) > 63 {
		name = fmt.Sprintf("%.50s_%.6x", name, sha256.Sum256([]byte(name)))
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func querying(t *testing.T, db *sql.DB) func(string) []string {
	return func(query string) (lines []string) {
		rows, err := db.Query(query)
		must(t, err)
		defer rows.Close()
		names, err := rows.Columns()
		must(t, err)
		values, targets := make([]string, len(names)), make([]any, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		for rows.Next() {
			must(t, rows.Scan(targets...))
			lines = append(lines, strings.Join(values, ","))
		}
		must(t, rows.Err())
		return lines
	}
}

// A trial is one clause of the contract, tried in one place.
type trial struct {
	*testing.T
	place
	// sink is the job's writer.
	sink  *change.Sink
	clock uint64
}

func (t *trial) open(job string) *change.Sink {
	s, err := t.connect(job)
	must(t.T, err)
	t.Cleanup(s.Close)
	return s
}

// claim makes a new writer the job's, and returns the checkpoint that it found.
func (t *trial) claim() change.Entries {
	t.sink = t.open("job")
	entries, err := t.sink.Claim(t.Context())
	must(t.T, err)
	return entries
}

var integer = change.Type{Kind: change.Int, Size: 4}

// copyOf describes a table of integers, whose first is the key.
func (t *trial) copyOf(id, table string, columns ...string) *change.Copy {
	layout := &change.Layout{Key: []change.KeyPart{{FieldID: 1}}, LastFieldID: len(columns)}
	for i, name := range columns {
		layout.Fields = append(layout.Fields, change.Field{ID: i + 1, ColumnID: i + 1, Name: name, Type: integer})
	}
	return &change.Copy{ID: change.ParseCopyID(id), Name: t.sink.Target(change.TableName{Database: "source", Table: table}), Layout: layout}
}

// apply carries out a step, and then again as after a crash.
func (t *trial) apply(action change.Action, subject, other *change.Copy) {
	t.Helper()
	t.clock++
	step := &change.Step{ID: t.clock, Action: action, Copy: *subject, Other: other, Floor: t.clock, Origin: &change.Origin{}}
	must(t.T, t.sink.Apply(t.Context(), step))
	if t.sink.Changelog { // which keeps a step for the next commit, so that only a real crash repeats it
		t.sink.Close()
		t.claim()
	}
	must(t.T, t.sink.Apply(t.Context(), step))
	must(t.T, t.sink.Commit(t.Context(), nil))
}

// batch makes a write of rows such as "+1,2", whose first character is r, +, ~ or -.
// A row with < is the one before an update, and is only for a changelog.
func (t *trial) batch(c *change.Copy, rows ...string) []change.Write {
	b := &change.Batch{}
	rows = slices.DeleteFunc(rows, func(row string) bool { return row[0] == '<' && !t.sink.Changelog })
	for _, f := range c.Layout.Fields {
		b.Columns = append(b.Columns, change.NewVector(&f.Type, f.Nullable))
	}
	for _, row := range rows {
		for i, text := range strings.Split(row[1:], ",") {
			value, _ := c.Layout.Fields[i].Type.Parse(nil, []byte(text))
			b.Columns[i].Append(value)
		}
		t.clock++
		b.EndRow(map[byte]change.Op{'r': change.Read, '+': change.Insert, '~': change.Update, '-': change.Delete, '<': change.Before}[row[0]], t.clock)
	}
	if t.sink.Changelog {
		origins := change.Vector{}
		for range rows {
			origins.Append((&change.Origin{}).AppendPacked(nil, 0))
		}
		b.Columns = append(b.Columns, origins)
	}
	return []change.Write{{Copy: c, Batch: b}}
}

func (t *trial) write(c *change.Copy, rows ...string) {
	t.Helper()
	must(t.T, t.sink.Write(t.Context(), t.batch(c, rows...)))
	must(t.T, t.sink.Commit(t.Context(), change.Entries{"clock": fmt.Append(nil, t.clock)}))
}

// expect compares a copy's rows with want, in any order.
func (t *trial) expect(c *change.Copy, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(t.rowsOf(c))); !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", c.Name, got, want)
	}
}

func (t *trial) rowsOf(c *change.Copy) (got []string) {
	if t.rows != nil {
		return t.rows(c)
	}
	columns := []string{"*"}
	if t.column != nil {
		columns = nil
		for _, f := range c.Layout.Fields {
			columns = append(columns, t.column(f.Name))
		}
	}
	for _, row := range t.query("SELECT " + strings.Join(columns, ", ") + " FROM " + t.from(c.Name)) {
		got = append(got, strings.Join(strings.Split(row, ",")[:len(c.Layout.Fields)], ","))
	}
	return got
}
