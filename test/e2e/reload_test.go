package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

const (
	reloaded    = "the job is reloaded"
	notReloaded = "the job is not reloaded, and goes on as it was"
)

func TestAHangupReloadsTheJobFile(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	createFilled(source, "a", "b")
	user := fmt.Sprint("reloaded", namesMade.Add(1))
	source.Script(fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'first-secret'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", user))
	text := fmt.Sprintf("name: %s\nsource: {url: 'mysql://%s:first-secret@%s/%s', table-names: [a]}\nsink: {url: %q}\n", uniqueName(t), user, source.Server.Addr, source.Database, sink.URL())
	path := writeFile(t, "job.yaml", text)
	job := StartJob(t, Args("run", path), listenAnywhere())
	job.WaitLog(AllLive)
	site := siteOf(job)
	hangUp := func(text, message string) {
		t.Helper()
		before := len(job.Logged(message))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		job.Signal(syscall.SIGHUP)
		job.WaitLogCount(before+1, message)
	}

	for i, bad := range [][3]string{{"]}", "}", "job.yaml"}, {"table-names", "tabel-names", "tabel-names"}, {"first-secret", "wrong-secret", "Access denied"},
		{"name: ", "name: other", "tailrace rename"}, {"[a]", "[a, missing]", "missing"}} {
		hangUp(strings.Replace(text, bad[0], bad[1], 1), notReloaded)
		if said := job.Logged(notReloaded)[i]["error"]; !strings.Contains(said, bad[2]) {
			t.Errorf("with %s the job says %q", bad[1], said)
		}
	}
	source.Exec("UPDATE a SET v = 1")
	awaitRows(t, job, sink, "a", "sum(v)", "2")
	if len(job.Logged(Following)) > 1 {
		t.Error("a bad file interrupted the job")
	}

	// The new table can't be read yet, and the old one flows meanwhile.
	release := lockTables(t, source, "b")
	text = strings.Replace(text, "[a]", "[a, b]", 1)
	hangUp(text, reloaded)
	source.Exec("UPDATE a SET v = 2")
	awaitRows(t, job, sink, "a", "sum(v)", "4")
	release()
	job.WaitLog(TableLive, "table", source.Qualified("b"))

	source.Exec("ALTER USER " + user + " IDENTIFIED BY 'second-secret'")
	hangUp(strings.Replace(text, "first-secret", "second-secret", 1), reloaded)
	job.WaitLogCount(3, Following)
	for _, session := range source.Query("SELECT id FROM information_schema.processlist WHERE user = ?", user) {
		_, _ = source.DB.Exec("KILL " + session[0]) // it may have ended
	}
	source.Exec("UPDATE b SET v = 3")
	awaitRows(t, job, sink, "b", "sum(v)", "6")
	site.await("/readyz", 200)
	if job.Stop(); len(job.Logged(TableCopying)) != 2 || strings.Contains(job.Stderr(), "-secret") {
		t.Errorf("the job has copied a table twice, or logged a password:\n%s", job.Stderr())
	}
}

func TestAHangupTakesANewSinkAndANewPassword(t *testing.T) {
	t.Parallel()
	source, first, second := NewSource(t, GTIDOn), NewSink(t, SQLite), NewSink(t, SQLite)
	createFilled(source, "a")
	user := fmt.Sprint("reloaded", namesMade.Add(1))
	source.Script(fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'first-secret'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", user))
	text := fmt.Sprintf("name: %s\nsource: {url: 'mysql://%s:first-secret@%s/%s'}\nsinks:\n  one: {url: %q}\n", uniqueName(t), user, source.Server.Addr, source.Database, first.URL())
	path := writeFile(t, "job.yaml", text)
	job := StartJob(t, Args("run", path))
	job.WaitLog(AllLive)
	source.Exec("ALTER USER " + user + " IDENTIFIED BY 'second-secret'")
	if err := os.WriteFile(path, fmt.Appendf(nil, "%s  two: {url: %q}\n", strings.Replace(text, "first-", "second-", 1), second.URL()), 0o600); err != nil {
		t.Fatal(err)
	}
	job.Signal(syscall.SIGHUP)
	job.WaitLog(reloaded)
	source.Exec("UPDATE a SET v = 1")
	awaitRows(t, job, first, "a", "sum(v)", "2")
	awaitRows(t, job, second, "a", "sum(v)", "2")
}
