package job

import (
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const someGTIDs = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:7"

// words makes a --set of each word.
func words(assignments string) Input { return set(strings.Fields(assignments)...) }

func TestStartAndStop(t *testing.T) {
	instant := time.Date(2023, 11, 14, 22, 13, 20, 0, time.UTC)
	for assignments, want := range map[string][]any{
		keyStartupMode + "=EARLIEST source.stop.mode=latest":            {Start{Mode: StartEarliest}, Stop{Mode: StopLatest}},
		keyStartupMode + "=specific " + keyStartGTIDs + "=" + someGTIDs: {Start{Mode: StartSpecific, GTIDs: someGTIDs}, Stop{}},
		keyStartupMode + "=specific " + keyStartFile + "=b.01 " + keyStartOffset + "=0 " + keySkipEvents + "=2 " + keySkipRows + "=3 " +
			keyStopMode + "=specific " + keyStopFile + "=b.02 " + keyStopOffset + "=9": {
			Start{Mode: StartSpecific, File: "b.01", Offset: 4, SkipEvents: 2, SkipRows: 3}, Stop{Mode: StopSpecific, File: "b.02", Offset: 9}},
		keyStartupMode + "=timestamp " + keyStartTime + "=1700000000000 " + keyStopMode + "=timestamp " + keyStopTime + "=2023-11-15T00:13:20+02:00": {
			Start{Mode: StartTimestamp, Time: instant}, Stop{Mode: StopTimestamp, Time: instant}},
	} {
		s := mustLoad(t, "", words(assignments)).Source
		equal(t, []any{s.Start, s.Stop}, want)
	}
}

func TestZones(t *testing.T) {
	for text, minutes := range map[string]int{"Asia/Shanghai": 480, "UTC+8": 480, "GMT-03:30": -210, "+0545": 345, "Z": 0, "Etc/GMT+8": -480} {
		_, offset := time.Unix(1700000000, 0).In(mustLoad(t, "", set("source.server-time-zone="+text)).Source.Zone).Zone()
		equal(t, offset, minutes*60)
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct{ to, assignments, database, want string }{
		{"mysql://u@db/x", "", "x", ".a"},
		{"mysql://u@db/x", "sink.database=x sink.table=t", "x", ".t"},
		{"mysql://u@db/x", "sink.database=y sink.tablePrefix=p_ sink.tableSuffix=_s", "x", "y.p_a_s"},
		{"mysql://u@db", "sink.database=${database_name}_copy sink.table=${schema_name}.${table_name}", "", "shop_copy.a"},
		{"mysql://u@db/x", "sink.table=${table_full_name}", "x", "shop.a"},
		{"clickhouse://ch", "sink.database=y sink.table=${table_full_name}", "y", ".shop.a"},
		{"postgres://u@pg/x", "sink.database=x", "x", ".a"},
		{"postgres://u@pg/x", "sink.schema=x", "x", "x.a"},
		{"postgres://u@pg", "sink.database=x sink.table=s.t", "x", "s.t"},
		{"sqlite:f", "sink.database=main sink.table=${database_name}_${table_name}", "", ".shop_a"},
	} {
		in := words(c.assignments)
		in.To = c.to
		sink := mustLoad(t, "", in).Sink
		equal(t, []any{c, sink.Endpoint.Database, sink.Target(table("shop.a"))}, []any{c, c.database, table(c.want)})
	}
	j := mustLoad(t, "", Input{To: "mysql://u@db/x", Set: []string{"sink.query=INSERT INTO y.`t t`(id, `b`)\nVALUES (?, ?);"}})
	equal(t, []any{j.Sink.Target(table("shop.a")), j.Transforms[0].FieldMapper},
		[]any{table("y.t t"), []change.Mapping{{From: "id", To: "id"}, {From: "b", To: "b"}}})
}

func TestSinkOptions(t *testing.T) {
	sink := mustLoad(t, `sink:
  primary_keys: ${primary_key}
  schema_save_mode: recreate_schema
  data_save_mode: CUSTOM_PROCESSING
  custom_sql: TRUNCATE ${table_name}
  binary-encoding: HEX
  tables:
    - {table: "*", order-by: [id], column-types: {a: String, b: UInt8}}
    - {table: shop.a*, partition-by: toYYYYMM(day), column-types: {A: "Decimal(9, 2)"}}
`, Input{}).Sink
	statement, err := sink.CustomSQLFor(table("shop.a"))
	equal(t, err, nil)
	equal(t, []any{sink.PrimaryKey, sink.SchemaSaveMode, sink.DropData, statement, sink.BinaryEncoding},
		[]any{[]string(nil), RecreateSchema, true, "TRUNCATE a", "hex"})
	equal(t, sink.Table(table("shop.ab")), TableOptions{[]string{"id"}, "toYYYYMM(day)", map[string]string{"A": "Decimal(9, 2)", "b": "UInt8"}})
	equal(t, sink.Table(table("crm.ab")), TableOptions{[]string{"id"}, "", map[string]string{"a": "String", "b": "UInt8"}})
}

func TestTransforms(t *testing.T) {
	const list = `[{metadata: {Gtid: g, binlog_file: f}}, {FILTER: {fields: [b, a]}}, {field_mapper: {b: c}},
  {FilterRowKind: {exclude_kinds: [delete, UPDATE_BEFORE]}}, {row_kind_extractor: {}}, {sql: select * from t},
  {field_rename: {replacements_with_regex: [{replace_from: a.b, replace_to: c}], specific: [{field_name: x, target_name: y}]}},
  {table_rename: {table_match_regex: 'shop\..*', prefix: p, table_transform: [{table_path: shop.b, convert_case: upper}]}}]`
	for _, j := range []*Job{mustLoad(t, "transform: "+list, Input{}), mustLoad(t, "", set("transform="+list))} {
		s := j.Transforms
		equal(t, s[0].Metadata, []change.Mapping{{From: "Gtid", To: "g"}, {From: "BinlogFile", To: "f"}})
		equal(t, s[1].Filter, &change.ColumnFilter{Include: []string{"b", "a"}})
		equal(t, s[2].FieldMapper, []change.Mapping{{From: "b", To: "c"}})
		equal(t, s[3].FilterRowKind, []change.RowKind{change.KindInsert, change.KindUpdateAfter})
		equal(t, []any{s[4].RowKindExtractor, s[5].SQL}, []any{&change.RowKindColumn{Name: "row_kind"}, "select * from t"})
		equal(t, []any{s[6].FieldRename.Replacements[0].From.String(), s[6].FieldRename.Specific}, []any{`^a\.b$`, []change.Mapping{{From: "x", To: "y"}}})
		equal(t, []any{s[7].TableRename, s[8].TableRename}, []any{&change.Renaming{Prefix: "p"}, &change.Renaming{Case: "UPPER"}})
		for name, want := range map[string][]bool{"shop.a": {true, false}, "shop.b": {false, true}, "myshop.a": {false, false}} {
			equal(t, []bool{s[7].Applies(table(name)), s[8].Applies(table(name))}, want)
		}
	}
}

func TestShapingRefusals(t *testing.T) {
	const snapshot, combined = keyStartupMode + "=snapshot ", "'startup.mode = snapshot' can't be combined with "
	for _, c := range []struct {
		in   Input
		want string
	}{
		{words(snapshot + "source.stop.mode=latest"), combined + "'stop.mode = latest'"},
		{words(snapshot + keyStartOffset + "=4"), combined + "'startup.specific-offset.pos'"},
		{words(snapshot + keyStartTime + "=0"), combined + "'startup.timestamp'"},
		{words(keyStartupMode + "=specific " + keyStartFile + "=b.1"), "requires 'startup.specific-offset.pos'"},
		{words(keyStartGTIDs + "=" + someGTIDs), "requires 'startup.mode = specific'"},
		{words(keyStartGTIDs + "=abc"), "not a GTID set"},
		{words(keyStopMode + "=timestamp"), "requires 'stop.timestamp'"},
		{words(keyStopMode + "=timestamp " + keyStopTime + "=1700000000"), "write 13 digits"},
		{words(keyStartupMode + "=timestamp " + keyStartTime + "=1700000000000 " + keyStopMode + "=timestamp " + keyStopTime + "=0"), "is before"},
		{words("source.server-time-zone=Local"), "not a time zone"},
		{words("sink.data_save_mode=CUSTOM_PROCESSING"), "requires 'sink.custom_sql'"},
		{words("sink.state=f"), "only for stdout: and the console"},
		{words("sink.url=sqlite:f sink.cluster=c"), "only for ClickHouse"},
		{words("sink.url=postgres://u@pg/x sink.database=y"), "one PostgreSQL database"},
		{words("sink.url=mysql://u@db sink.database=y sink.table=z.t"), "different databases"},
		{set("sink.tables=[{table: a, orderby: b}]"), "unknown key orderby"},
		{set("transform=[{filter: {include_fields: a, exclude_fields: b}}]"), "give either"},
		{set("transform=[{field_mapper: {a: c, b: C}}]"), "two columns would be named"},
		{set("transform=[{table_rename: {replacements_with_regex: [{replace_from: '('}]}}]"), "not a regular expression"},
	} {
		if _, err := tryLoad(t, "", c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}
