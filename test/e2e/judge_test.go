package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/test/judge"
)

// The copies here are written by hand, so the judge is proved without the product.

const judgedSource = `
SET sql_mode = '', time_zone = '+02:00';
CREATE TABLE items (id INT PRIMARY KEY, big BIGINT UNSIGNED, price DECIMAL(8,2) ZEROFILL, f FLOAT, d DOUBLE,
	name VARCHAR(9) CHARSET latin1, raw BINARY(3), size ENUM('s','m'), doc JSON, day DATE, seen DATETIME(3),
	stamp TIMESTAMP NULL, span TIME(1), yr YEAR, bits BIT(64), _version INT(4) ZEROFILL INVISIBLE DEFAULT 7);
INSERT INTO items VALUES
	(1, 18446744073709551615, 1.5, 16777215, 0.1, 'é€', x'ff', 'm', '{"b":1.0,"a":null}', '9999-12-31',
		'1969-12-31 23:59:59.999', '2024-01-01 02:00:00', '-30:00:01.5', 2024, 18446744073709551615),
	(2, 0, 0, 0, 0, '', '', 's', 'null', '2019-00-00', '0000-00-00', 0, 0, 0, 0);
INSERT INTO items (id) VALUES (3);
CREATE TABLE knocks (door VARCHAR(9) NOT NULL, times INT NOT NULL);
INSERT INTO knocks VALUES ('front', 1), ('front', 1), ('back', 2);
CREATE VIEW not_copied AS SELECT * FROM knocks;`

// faithfulCopies make a right copy of judgedSource. {name} stands for a table.
var faithfulCopies = map[SinkKind][]string{
	ClickHouse: {
		`CREATE TABLE {items} (id Int32, big Nullable(UInt64), price Nullable(Decimal(8,2)), f Nullable(Float32),
			d Nullable(Float64), name Nullable(String), raw Nullable(String), size LowCardinality(Nullable(String)),
			doc Nullable(String), day Nullable(Date32), seen Nullable(DateTime64(3,'UTC')),
			stamp Nullable(DateTime64(0,'UTC')), span Nullable(String), yr Nullable(UInt16), bits Nullable(UInt64),
			_version Nullable(UInt32), __version UInt64, _is_deleted UInt8)
			ENGINE = ReplacingMergeTree(__version, _is_deleted) ORDER BY id`,
		`INSERT INTO {items} VALUES
			(1, 18446744073709551615, 1.5, 16777215, 0.1, 'é€', '\xff\0\0', 'm', '{"a": null, "b": 1.0}', '2299-12-31',
				fromUnixTimestamp64Milli(-1), '2024-01-01 00:00:00', '-30:00:01.5', 2024, 18446744073709551615, 7, 1, 0),
			(2, 0, 0, 0, 0, '', '\0\0\0', 's', 'null', '2019-01-01', fromUnixTimestamp64Milli(-62135596800000),
				'1970-01-01 00:00:00', '00:00:00.0', 0, 0, 7, 1, 0)`,
		`INSERT INTO {items} (id, _version, __version, _is_deleted) VALUES (3, 6, 1, 0), (4, 7, 1, 0)`,
		`INSERT INTO {items} (id, _version, __version, _is_deleted) VALUES (3, 7, 2, 0), (4, 7, 2, 1)`,
		`CREATE TABLE {knocks} (door String, times Int32, _version UInt64, _is_deleted UInt8, _row_hash UInt64,
			_row_id UInt64 DEFAULT rand64()) ENGINE = ReplacingMergeTree(_version, _is_deleted) ORDER BY (_row_hash, _row_id)`,
		`INSERT INTO {knocks} (door, times) VALUES ('front', 1), ('front', 1), ('back', 2)`,
		`CREATE TABLE {_tailrace_state} (n Int32) ENGINE = Memory`,
	},
	MySQL: {
		`CREATE TABLE {items} (id INT PRIMARY KEY, big BIGINT UNSIGNED, price DECIMAL(8,2) UNSIGNED, f FLOAT, d DOUBLE,
			name VARCHAR(9) CHARSET latin1, raw BINARY(3), size ENUM('s','m'), doc LONGTEXT, day DATE, seen DATETIME(3),
			stamp TIMESTAMP NULL, span TIME(1), yr YEAR, bits BIT(64), _version INT UNSIGNED)`,
		`SET sql_mode = '', time_zone = '+00:00'; INSERT INTO {items} VALUES
			(1, 18446744073709551615, 1.5, 16777215, 0.1, 'é€', x'ff', 'm', '{"a": null, "b": 1.0}', '9999-12-31',
				'1969-12-31 23:59:59.999', '2024-01-01 00:00:00', '-30:00:01.5', 2024, 18446744073709551615, 7),
			(2, 0, 0, 0, 0, '', '', 's', 'null', '2019-00-00', '0000-00-00', 0, 0, 0, 0, 7)`,
		`INSERT INTO {items} (id, _version) VALUES (3, 7)`,
		`CREATE TABLE {knocks} (door VARCHAR(9) NOT NULL, times INT NOT NULL)`,
		`INSERT INTO {knocks} VALUES ('front', 1), ('front', 1), ('back', 2)`,
		`CREATE TABLE {_tailrace_state} (n INT)`,
	},
	SQLite: {
		`CREATE TABLE {items} (id INTEGER PRIMARY KEY, big, price TEXT, f REAL, d REAL, name TEXT, raw BLOB, size TEXT,
			doc TEXT, day DATE, seen TEXT, stamp TEXT, span TEXT, yr INTEGER, bits, _version INTEGER)`,
		`INSERT INTO {items} VALUES
			(1, '18446744073709551615', '1.50', 16777215, 0.1, 'é€', x'ff0000', 'm', '{"a": null, "b": 1.0}', '9999-12-31',
				'1969-12-31 23:59:59.999', '2024-01-01 00:00:00', '-30:00:01.5', 2024, '18446744073709551615', 7),
			(2, 0, '0.00', 0, 0, '', x'000000', 's', 'null', '2019-00-00',
				'0000-00-00 00:00:00.000', '0000-00-00 00:00:00', '00:00:00.0', 0, 0, 7)`,
		`INSERT INTO {items} (id, _version) VALUES (3, 7)`,
		`CREATE TABLE {knocks} (door TEXT, times INTEGER)`,
		`INSERT INTO {knocks} VALUES ('front', 1), ('front', 1), ('back', 2)`,
		`CREATE TABLE {_tailrace_state} (n INTEGER)`,
	},
}

// A plant is one fault in a copy, and all that the judge must say of it.
type plant struct {
	name string
	// statement serves every sink that has none of its own in only. If it is
	// empty, those sinks can't have this fault.
	statement string
	only      map[SinkKind]string
	options   judge.Options
	// want has the start of each difference.
	want []string
}

func wrongValue(name, id, column, value string) plant {
	change := column + " = " + value + " WHERE id = " + id
	return plant{
		name:      name,
		statement: "UPDATE {items} SET " + change,
		only:      map[SinkKind]string{ClickHouse: "ALTER TABLE {items} UPDATE " + change + " SETTINGS mutations_sync = 1"},
		want:      []string{`table items, row (id="` + id + `"), column ` + column + ": the copy has"},
	}
}

var plants = []plant{
	{name: "nothing", statement: "SELECT 1"},
	wrongValue("text in another case", "1", "name", "'É€'"),
	wrongValue("a trailing space", "2", "name", "' '"),
	wrongValue("NULL for the empty string", "2", "name", "NULL"),
	wrongValue("zero for NULL", "3", "big", "0"),
	wrongValue("the last bit of a FLOAT", "1", "f", "16777214"),
	wrongValue("the last bit of a DOUBLE", "1", "d", "0.10000000000000002"),
	wrongValue("a cent", "1", "price", "'1.51'"),
	wrongValue("JSON spelt differently", "1", "doc", `'{"a": null, "b": 1}'`),
	wrongValue("a millisecond", "1", "seen", "'1969-12-31 23:59:59.998'"),
	wrongValue("a time zone", "1", "stamp", "'2024-01-01 02:00:00'"),
	wrongValue("a date that is not the nearest", "2", "day", "'2018-12-31'"),
	wrongValue("an invisible column", "1", "_version", "8"),
	{
		name: "a number stored as text",
		only: map[SinkKind]string{SQLite: "UPDATE {items} SET big = '0' WHERE id = 2"},
		want: []string{`table items, row (id="2"), column big: the copy has the TEXT "0"`},
	},
	{
		name:      "a missing row",
		statement: "DELETE FROM {items} WHERE id = 2",
		want:      []string{`table items, row (id="2"): missing from the copy`},
	},
	{
		name:      "an extra duplicate",
		statement: "INSERT INTO {knocks} (door, times) VALUES ('front', 1)",
		want:      []string{`table knocks, row (door="front", times="1"): extra in the copy`},
	},
	{
		name:      "missing duplicates",
		statement: "DELETE FROM {knocks} WHERE door = 'front'",
		want:      []string{`table knocks, row (door="front", times="1"): missing from the copy 2 times`},
	},
	{
		name:      "a wrong column",
		statement: "ALTER TABLE {items} RENAME COLUMN span TO gap",
		want:      []string{"table items, column gap: only in the copy", "table items, column span: missing from the copy"},
	},
	{
		name:      "a column out of place",
		statement: "ALTER TABLE {items} DROP COLUMN yr; ALTER TABLE {items} ADD COLUMN yr YEAR",
		only:      map[SinkKind]string{ClickHouse: "ALTER TABLE {items} MODIFY COLUMN yr Nullable(UInt16) AFTER bits"},
		want:      []string{"table items, column yr: out of place"},
	},
	{
		name: "a wrong type",
		only: map[SinkKind]string{
			ClickHouse: "ALTER TABLE {items} MODIFY COLUMN f Nullable(Float64)",
			MySQL:      "SET sql_mode = ''; ALTER TABLE {items} MODIFY f DOUBLE",
		},
		want: []string{"table items, column f: a copy of float should be"},
	},
	{
		name:      "a wrong table",
		statement: "ALTER TABLE {knocks} RENAME TO {taps}",
		only:      map[SinkKind]string{ClickHouse: "RENAME TABLE {knocks} TO {taps}"},
		want:      []string{"table knocks: missing from the copy", "table taps: only in the copy"},
	},
	{
		name:    "the nearest date where the exact one is asked for",
		only:    map[SinkKind]string{ClickHouse: "SELECT 1"},
		options: judge.Options{ExactDates: true, Columns: map[string][]string{"items": {"id", "day"}}},
		want:    []string{`table items, row (id="1"), column day`, `table items, row (id="2"), column day`},
	},
	{
		name:      "faults outside what is compared",
		statement: "ALTER TABLE {items} DROP COLUMN span; DROP TABLE {knocks}",
		only:      map[SinkKind]string{ClickHouse: "ALTER TABLE {items} DROP COLUMN span"},
		options:   judge.Options{Tables: []string{"items"}, Columns: map[string][]string{"items": {"id", "name"}}},
	},
}

func TestJudgeFindsWhatIsPlanted(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(judgedSource)
	for _, kind := range SinkKinds {
		for _, p := range plants {
			statement, ok := p.only[kind]
			if !ok {
				statement = p.statement
			}
			if statement == "" {
				continue
			}
			t.Run(string(kind)+"/"+p.name, func(t *testing.T) {
				t.Parallel()
				sink := NewSink(t, kind)
				sink.Create()
				execAll(sink, faithfulCopies[kind]...)
				execAll(sink, statement)

				got, err := judge.Compare(t.Context(), source.Judge(), sink.Judge(), p.options)
				if err != nil {
					t.Fatal(err)
				}
				startsWith := func(d judge.Difference, start string) bool { return strings.HasPrefix(d.String(), start) }
				if !slices.EqualFunc(got, p.want, startsWith) {
					t.Errorf("want differences that start with %q, got: %v", p.want, got.Err())
				}
			})
		}
	}
}

func execAll(sink Sink, statements ...string) {
	for _, statement := range statements {
		for _, table := range []string{"items", "knocks", "taps", "_tailrace_state"} {
			statement = strings.ReplaceAll(statement, "{"+table+"}", sink.Table(table))
		}
		sink.Exec(statement)
	}
}
