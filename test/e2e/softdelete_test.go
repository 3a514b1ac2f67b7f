package e2e

import (
	"fmt"
	"testing"
)

const isDeleted = "CASE WHEN _deleted_at IS NULL THEN 'live' ELSE 'gone' END"

func softDeletingJob(t *testing.T, source *Source, sink Sink) *jobFile {
	return newJobFile(t, sink, fmt.Sprintf("source.url: %q\ntransform: [{soft_delete: {}}]", source.URL()))
}

func TestSoftDeleteKeepsADeletedRowUntilItIsInsertedAgain(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(peopleTable)
		f := softDeletingJob(t, source, sink)
		holds := func(want string) {
			t.Helper()
			f.catchUp()
			requireRows(t, sink, "people", "id, name, "+isDeleted, want)
			f.exits("verify", 0)
		}
		holds("1,ann,live;2,bob,live;3,cy,live")
		source.Script("DELETE FROM people WHERE id < 3; INSERT INTO people VALUES (1, 'anew', 0, 0); UPDATE people SET id = 4 WHERE id = 3")
		f.start("run", CrashAt("rows-written")).WaitCrash()
		holds("1,anew,live;2,bob,gone;3,cy,gone;4,cy,live")
		requireRows(t, sink, "people", "COUNT(CASE WHEN _deleted_at > '2020-01-01 00:00:00' THEN 1 END)", "2")
		when, err := sink.Query("SELECT _deleted_at FROM " + sink.Final("people") + " WHERE id = 2")
		if err != nil {
			t.Fatal(err)
		}

		f.exits("resync people", 0)
		f.start("run", CrashAt("step-applied:2")).WaitCrash()
		holds("1,anew,live;2,bob,gone;3,cy,gone;4,cy,live")
		source.Script("ALTER TABLE people ADD town INT NOT NULL DEFAULT 7, MODIFY ssn VARCHAR(9); INSERT INTO people VALUES (3, 'back', '', 0, 1)")
		holds("1,anew,live;2,bob,gone;3,back,live;4,cy,live")
		requireRows(t, sink, "people", "MAX(CASE WHEN id = 2 THEN _deleted_at END)", when.String())

		source.Script("TRUNCATE people; INSERT INTO people VALUES (4, 'only', '', 0, 1)")
		holds("1,anew,gone;2,bob,gone;3,back,gone;4,only,live")
	})
}

func TestSoftDeleteKeepsTheValuesOfWhatACascadeOrARepairDeletes(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(`CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents VALUES (1), (2);
			CREATE TABLE children (id INT PRIMARY KEY, parent INT, name TEXT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
			INSERT INTO children VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 2, 'c')`)
		f := softDeletingJob(t, source, sink)
		job := f.start("run")
		job.WaitLog(AllLive)
		source.Script("DELETE FROM parents WHERE id = 1; SET sql_log_bin = 0; DELETE FROM children WHERE id = 2")
		awaitRows(t, job, sink, "children", "name, parent, "+isDeleted, "a,1,gone;b,2,live;c,2,live")
		f.exits("verify", 3, "id=2")
		f.start("verify", Args("--repair")).Wait()
		awaitRows(t, job, sink, "children", "name, parent, "+isDeleted, "a,1,gone;b,2,gone;c,2,live")
		f.exits("verify", 0)
	})
}

func TestDeletedRowsStayInTheirTableThroughCutOvers(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(peopleTable)
		f := softDeletingJob(t, source, sink)
		job := f.start("run", FollowNewTables())
		job.WaitLog(AllLive)
		for i, want := range []string{"ann,gone;bob,live;cy,live", "ann,gone;bob,gone;cy,live", "ann,gone;bob,gone;cy,gone"} {
			source.Script(fmt.Sprintf("DELETE FROM people WHERE id = %d; CREATE TABLE _people_gho LIKE people; ALTER TABLE _people_gho ADD c%[1]d INT;"+
				"INSERT INTO _people_gho (id, name) SELECT id, name FROM people", i+1))
			awaitRows(t, job, sink, "_people_gho", fmt.Sprintf("COUNT(c%d)", i+1), "0")
			source.Script("RENAME TABLE people TO _people_del, _people_gho TO people; DROP TABLE _people_del")
			awaitRows(t, job, sink, "people", fmt.Sprintf("COUNT(c%d)", i+1), "0")
			awaitRows(t, job, sink, "people", "name, "+isDeleted, want)
		}
	})
}

func TestSoftDeleteOfMergedMembers(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.replace("table: orders}}", "table: orders}}, {soft_delete: {}}")
		m.catchUp()
		m.script("DELETE FROM $a.orders WHERE id = 1; ALTER TABLE $a.orders ADD tax INT DEFAULT 1; TRUNCATE $b.orders")
		m.catchUp()
		m.exits("resync saas.orders", 0)
		m.catchUp()
		requireRows(t, sink, "orders", "total, "+isDeleted, "10,gone;11,gone;20,live;33,gone")
		m.exits("verify", 0)
	})
}

func TestSoftDeleteSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	source, sink := NewPostgresSource(t), NewSink(t, SQLite)
	source.Script(peopleTable)
	f := softDeletingJob(t, source, sink)
	f.exits("check", 2, "REPLICA IDENTITY FULL")
	source.Script("ALTER TABLE people REPLICA IDENTITY FULL")
	f.catchUp()
	source.Script("DELETE FROM people WHERE id = 2")
	f.catchUp()
	requireRows(t, sink, "people", "name, "+isDeleted, "ann,live;bob,gone;cy,live")
	softDeletingJob(t, source, NewSink(t, Files)).exits("run", 2, "soft_delete is for sinks that hold tables")
}
