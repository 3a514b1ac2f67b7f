package e2e

import (
	"strings"
	"testing"
)

const annotated = `SET time_zone = '+02:00'; CREATE TABLE t (id INT PRIMARY KEY COMMENT 'it''s the key', n INT NOT NULL DEFAULT -7, price DECIMAL(6,2) DEFAULT 1.5,
	name VARCHAR(9) DEFAULT 'é\\''' COMMENT 'naïve \\ ?', kind ENUM('a','b') DEFAULT 'b', bits BIT(3) DEFAULT b'101', day DATE DEFAULT '2020-01-02',
	since TIMESTAMP NULL DEFAULT '2020-01-02 03:04:05', seen DATETIME(3) DEFAULT NOW(3) ON UPDATE NOW(3), sum INT DEFAULT (n + 1));
	INSERT INTO t (id) VALUES (1); INSERT INTO t (id, price, name, seen) VALUES (2, NULL, NULL, NULL)`

var reannotations = []string{
	"ALTER TABLE t ADD code VARCHAR(9) NOT NULL DEFAULT 'none' COMMENT 'added', ADD zero INT NOT NULL DEFAULT 0, ADD bare INT NOT NULL, ADD body TEXT NOT NULL",
	"ALTER TABLE t ADD made TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP",
	"ALTER TABLE t ALTER n SET DEFAULT 8, ALTER price DROP DEFAULT, MODIFY day DATE COMMENT 'a day', RENAME COLUMN name TO title",
	"UPDATE t SET n = 1, seen = seen; INSERT INTO t (id, price, bare, body) VALUES (3, NULL, 1, '')",
}

func TestDefaultsAndCommentsReachTheSinkAndChangeNoValue(t *testing.T) {
	t.Parallel()
	f := scenario{before: annotated}.prepare(t, GTIDOn, tableSinkKinds...)
	clickhouse, mysql, postgres := f.pipelines[0].Sink, f.pipelines[1].Sink, f.pipelines[3].Sink
	definition := func(database string) string {
		return "SELECT column_name, column_default, column_comment FROM information_schema.columns " +
			"WHERE table_schema = '" + database + "' AND table_name = 't' AND column_name NOT IN ('sum', 'since') ORDER BY ordinal_position"
	}
	for _, statement := range append([]string{"DO 0"}, reannotations...) {
		f.source.Script(statement)
		f.catchUp()
		f.requireEqual()
		requireReads(t, mysql, definition(databaseOfCopy(mysql)), f.source.Query(definition(f.source.Database)).String())
	}
	requireReads(t, mysql, "SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = '"+databaseOfCopy(mysql)+"' AND extra LIKE '%on update%'", "0")
	requireReads(t, mysql, "SELECT DISTINCT UNIX_TIMESTAMP(DEFAULT(since)) FROM "+mysql.Table("t"), "1577927045")
	requireReads(t, clickhouse, "SELECT name, comment FROM system.columns WHERE database = '"+databaseOfCopy(clickhouse)+"' AND table = 't' AND comment != ''",
		`id,it's the key;title,naïve \ ?;day,a day;code,added`)

	table := postgres.Table("t")
	postgres.Exec("INSERT INTO " + table + " (id, bare, body) VALUES (9, 0, '')")
	requireReads(t, postgres, "SELECT n, price, title, kind, bits, day, extract(epoch FROM since)::int, seen IS NULL, code, made IS NULL, col_description('"+
		table+"'::regclass, 4) FROM "+table+" WHERE id = 9", strings.Join([]string{"8", Null, `é\'`, "b", "5", Null, "1577927045", "false", "none", "false", `naïve \ ?`}, ","))
}

func TestAnExcludedColumnsDefaultAndCommentStayAtTheSource(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, card VARCHAR(20) DEFAULT '4111' COMMENT '4111')")
	p := NewPipeline(t, source, sink, Set("transform", "[{filter: {exclude_fields: [card]}}]"))
	log := p.CatchUp().Stderr()
	source.Exec("ALTER TABLE t MODIFY card VARCHAR(30) DEFAULT 'x4111x' COMMENT 'x4111x'")
	log += p.CatchUp().Stderr() + mustRead(t, sink, "SELECT value FROM "+sink.Table("_tailrace_checkpoint")).String()
	if strings.Contains(log, "x4111x") || strings.Contains(log, `"4111"`) {
		t.Errorf("they are in %s", log)
	}
}
