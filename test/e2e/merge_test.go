package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// lifeOfTenants is what may happen to members, one at a time.
var lifeOfTenants = []string{
	"UPDATE $a.orders SET total = 12 WHERE id = 1; DELETE FROM $b.orders WHERE id = 1; UPDATE $b.orders SET id = 2 WHERE id = 3",
	"ALTER TABLE $a.orders ADD tax INT NOT NULL DEFAULT 7; INSERT INTO $b.orders VALUES (5, 55, 'b')",
	"ALTER TABLE $b.orders ADD tax INT NOT NULL DEFAULT 8; UPDATE $a.orders SET tax = 1 WHERE id = 2",
	"ALTER TABLE $a.orders MODIFY total BIGINT NOT NULL; UPDATE $a.orders SET total = 5000000000 WHERE id = 1",
	"ALTER TABLE $a.orders RENAME COLUMN note TO memo; UPDATE $b.orders SET note = 'still' WHERE id = 5",
	"ALTER TABLE $b.orders DROP tax; UPDATE $b.orders SET total = 1 WHERE id = 5",
	"TRUNCATE $a.orders; INSERT INTO $a.orders VALUES (2, 2, 'again', 2)",
	"CREATE TABLE $c.fresh (id INT PRIMARY KEY, total SMALLINT, extra INT); INSERT INTO $c.fresh VALUES (1, 1, 1), (2, 2, 2); RENAME TABLE $c.fresh TO $c.orders",
	"ALTER TABLE $b.orders RENAME COLUMN note TO memo; RENAME TABLE $b.orders TO $b.orders2; INSERT INTO $b.orders2 VALUES (9, 9, 'moved')",
	"CREATE TABLE $a.next LIKE $a.orders; INSERT INTO $a.next VALUES (7, 7, 'cut', 7); RENAME TABLE $a.orders TO $a.old, $a.next TO $a.orders",
	"DROP TABLE $c.orders; CREATE TABLE $c.orders1 LIKE $b.orders2; INSERT INTO $c.orders1 VALUES (1, 1, 'new')",
}

func TestAMergedTableFollowsEachMember(t *testing.T) {
	t.Parallel()
	forEachKind(t, everySinkKind, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		job := m.start("run")
		m.waitEqual(job)
		for _, script := range lifeOfTenants {
			t.Log(script)
			m.script(script)
			m.waitEqual(job)
		}
		job.Stop()
		if m.verified(); sink.Kind() == ClickHouse || sink.Kind() == MySQL {
			if got := columnsOfCopy(t, sink, "orders"); got != "id,total,tax,memo" {
				t.Errorf("the columns that no member has any more should be gone: %s", got)
			}
			if left := append(tablesOfCopy(t, sink, "_tailrace_member"), tablesOfCopy(t, sink, "_tailrace_shadow")...); left != nil {
				t.Errorf("the sink still has %v", left)
			}
		}
	})
}

func TestAMergedTableSurvivesKillsInItsSteps(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, MySQL, PostgreSQL, Files}, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.start("run", CrashAt("step-applied:2")).WaitCrash()
		m.catchUp()
		points := []string{"step-half-applied", "step-half-applied:2", "step-half-applied:3", "step-applied", "rows-written", "went-live"}
		for _, script := range lifeOfTenants[1:] {
			t.Log(script)
			m.script(script)
			for _, point := range points {
				if job := m.start("run", CrashAt(point), StopAtLatest()); !job.Crashed() {
					job.WaitExit(0)
					break
				}
			}
			m.catchUp()
			m.waitEqual()
		}
		m.verified()
	})
}

func TestCommandsWorkOnOneMemberOrOnAll(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.exits("check", 0, m.spell("$a.orders"))
		m.catchUp()
		if listed := m.exits(m.spell("status --only $b.orders"), 0, m.spell("$b.orders")).Stdout(); strings.Contains(listed, m.spell("$a.orders")) {
			t.Errorf("status lists the other member:\n%s", listed)
		}
		tamper(sink, "orders", "total = 0", "id = 1")
		m.exits("verify --only saas.orders", 3, m.spell("$a.orders"), m.spell("$b.orders"))
		m.exits(m.spell("resync $a.orders"), 0)
		m.catchUp()
		m.exits(m.spell("verify --only $a.orders"), 0)
		m.exits(m.spell("verify --only $b.orders"), 3, "id=1")

		job := m.start("run")
		job.WaitLog(Following)
		m.start("verify", Args("--repair")).Wait()
		m.waitEqual(job)
		tamper(sink, "orders", "", "id > 1")
		m.exits("resync saas.orders", 0)
		m.waitEqual(job)
	})
}

func TestKeylessMembersKeepEqualRowsApart(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, SQLite, Files}, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, `CREATE TABLE $a.orders (total INT); CREATE TABLE $b.orders (total INT);
			INSERT INTO $a.orders VALUES (1), (1), (2); INSERT INTO $b.orders VALUES (1), (2)`)
		m.verified()
		m.script("DELETE FROM $b.orders WHERE total = 1; ALTER TABLE $a.orders ADD tax INT DEFAULT 3; DELETE FROM $a.orders WHERE total = 1 LIMIT 1; UPDATE $b.orders SET total = 4")
		m.verified()
		m.script("TRUNCATE $b.orders; INSERT INTO $b.orders VALUES (5)")
		m.verified()
	})
}

func TestAMemberThatDoesNotFitIsAnErrorOfItsOwn(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.catchUp()
		m.script("CREATE TABLE $c.orders (id INT PRIMARY KEY, total DATE); INSERT INTO $c.orders VALUES (1, NULL); UPDATE $a.orders SET total = 0")
		m.exits("check", 2, m.spell("$c.orders"), "total is date", "is int")
		m.exits("run", 2, m.spell("$c.orders"), "total is date", "is int")

		m.options = append(m.options, Set("source.on-table-error", "park"))
		job := m.start("run")
		job.WaitLog(TableParked, "table", m.spell("$c.orders"))
		awaitRows(t, job, sink, "orders", "total", "0;0;11;33")
		m.script("ALTER TABLE $c.orders MODIFY total INT")
		m.exits(m.spell("resync $c.orders"), 0)
		m.waitEqual(job)

		m.script("ALTER TABLE $b.orders DROP PRIMARY KEY, ADD PRIMARY KEY (total); UPDATE $a.orders SET total = id")
		job.WaitLog(TableParked, "table", m.spell("$b.orders"))
		if m.waitEqual(job); !strings.Contains(job.Stderr(), "the key (total)") {
			t.Error("the error doesn't name the key")
		}
	})
}

func TestShardsTakeWholeMergedTables(t *testing.T) {
	t.Parallel()
	m := newTenants(t, NewSink(t, MySQL), twoTenants+"CREATE TABLE $c.orders LIKE $a.orders; INSERT INTO $c.orders VALUES (1, 1, 'c')")
	var copied []int
	for _, shard := range []string{"0/2", "1/2"} {
		copied = append(copied, len(m.catchUp(Args("--shard", shard)).Logged(TableCopying)))
	}
	if m.waitEqual(); copied[0]*copied[1] != 0 {
		t.Errorf("the shards copied %v members", copied)
	}
}

func TestTablesOfSeveralServersAreMerged(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		eu, us := NewSource(t, GTIDOn), NewPostgresSource(t)
		eu.Script("CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1, 10), (2, 20)")
		us.Script("CREATE TABLE orders (id INT PRIMARY KEY, total BIGINT); INSERT INTO orders VALUES (1, 5000000000)")
		f := newJobFile(t, sink, fmt.Sprintf(`
sources: {eu: {url: %q}, us: {url: %q}}
transform: [{table_merge: {table_match_regex: '.*\.orders', database: saas, table: orders}}]
`, eu.URL(), us.URL()))
		job := f.start("run")
		awaitRows(t, job, sink, "orders", "total, id, _source", fmt.Sprintf("10,1,eu.%s;20,2,eu.%[1]s;5000000000,1,us.public.orders", eu.Qualified("orders")))

		us.Script("ALTER TABLE orders ADD tax INT DEFAULT 7; INSERT INTO orders VALUES (2, 30, 8)")
		eu.Script("UPDATE orders SET total = 11 WHERE id = 1; DELETE FROM orders WHERE id = 2")
		awaitRows(t, job, sink, "orders", "total, tax", `11,\N;30,8;5000000000,7`)
		eu.Script("ALTER TABLE orders ADD tax INT DEFAULT 1, MODIFY total BIGINT")
		us.Script("TRUNCATE orders; ALTER TABLE orders DROP tax; INSERT INTO orders VALUES (1, 40)")
		awaitRows(t, job, sink, "orders", "total, tax", `11,1;40,\N`)
		f.exits("verify", 0)
		f.exits("resync saas.orders --source us", 0)
		job.WaitLogCount(2, TableLive, "table", "public.orders")
		awaitRows(t, job, sink, "orders", "total, tax", `11,1;40,\N`)
		us.Script("DROP TABLE orders")
		awaitRows(t, job, sink, "orders", "total, tax", "11,1")
	})
}
