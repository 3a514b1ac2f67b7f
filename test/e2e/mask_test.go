package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const maskKey = "pepper-and-salt"

func hashed(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// Each value that must not leave has "private" in it, or is 987654321 or near it.
const customerTables = `CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(40), phone VARCHAR(20), notes TEXT, born DATE, card VARCHAR(20));
	CREATE TABLE logins (email VARCHAR(40) PRIMARY KEY, visits INT);
	INSERT INTO customers VALUES (1, 'private@a', 'private-1234', 'private', '1990-01-01', 'private'), (2, NULL, NULL, NULL, NULL, NULL);
	INSERT INTO logins VALUES ('private@a', 1), ('private@b', 2);`

func maskingJob(t *testing.T, source *Source, sink Sink) *jobFile {
	f := newJobFile(t, sink, fmt.Sprintf(`
source: {url: %q, columns.exclude: [customers.card]}
transform:
  - mask:
      columns: {"*.email": hash, customers.phone: last4, customers.notes: redact, customers.born: nullify}
      key: ${MASK_KEY}
`, source.URL()))
	f.options = append(f.options, Env("MASK_KEY="+maskKey), Args("--verbose"))
	return f
}

func requireNothingPrivate(t *testing.T, sink Sink, jobs ...*Job) {
	t.Helper()
	text := contentsOf(t, sink)
	for _, job := range jobs {
		text += job.Stderr() + job.Stdout()
	}
	for _, secret := range []string{"private", base64.StdEncoding.EncodeToString([]byte("privat")), "98765432", maskKey} {
		if at := strings.Index(text, secret); at >= 0 {
			t.Fatalf("%s has left: %s", secret, text[max(0, at-300):min(len(text), at+300)])
		}
	}
}

func TestMasksHideValuesAlikeInEveryTableAndSink(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(customerTables)
		f, a := maskingJob(t, source, sink), hashed(maskKey, "private@a")
		f.catchUp()
		requireRows(t, sink, "customers", "id, email, phone, notes, born", "1,"+a+`,****1234,****,\N;2,\N,\N,\N,\N`)
		source.Script("UPDATE logins SET email = 'private@c' WHERE visits = 2; UPDATE logins SET visits = 3 WHERE visits = 1; UPDATE customers SET phone = '123' WHERE id = 2")
		f.catchUp()
		requireRows(t, sink, "logins", "visits, email", "2,"+hashed(maskKey, "private@c")+";3,"+a)
		requireRows(t, sink, "customers", "id, phone", "1,****1234;2,****")
		f.exits("verify", 0)

		job := f.start("run")
		job.WaitLog(Following)
		tamper(sink, "logins", "visits = 9", "visits = 3")
		tamper(sink, "logins", "", "visits = 2")
		tamper(sink, "customers", "email = 'x'", "id = 1")
		if said := f.exits("verify", 3, a).Stdout(); strings.Contains(said, "private") {
			t.Errorf("verify shows a value:\n%s", said)
		}
		f.start("verify", Args("--repair")).Wait()
		awaitRows(t, job, sink, "logins", "visits", "2;3")
		awaitRows(t, job, sink, "customers", "id, email", "1,"+a+`;2,\N`)
	})
}

func TestAMaskFollowsRenamesAndCutOvers(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{SQLite, Files, Kafka}, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(customerTables)
		f := maskingJob(t, source, sink)
		f.options = append(f.options, FollowNewTables())
		jobs := []*Job{f.catchUp()}
		for _, script := range []string{
			"ALTER TABLE customers RENAME COLUMN email TO mail, RENAME COLUMN card TO pan, ALTER phone SET DEFAULT 'private-0000'; UPDATE customers SET mail = 'private@n', pan = 'private'",
			"ALTER TABLE customers ADD email VARCHAR(20) NOT NULL DEFAULT 'private@default'; DELETE FROM logins WHERE visits = 2",
			`CREATE TABLE _customers_new LIKE customers; INSERT INTO _customers_new SELECT * FROM customers;
				RENAME TABLE customers TO _customers_old, _customers_new TO customers; DROP TABLE _customers_old; UPDATE customers SET id = id + 2`,
			"RENAME TABLE customers TO clients; UPDATE clients SET notes = 'private too'",
		} {
			source.Script(script)
			jobs = append(jobs, f.catchUp())
			requireNothingPrivate(t, sink, jobs...)
		}
		want := hashed(maskKey, "private@n") + "," + hashed(maskKey, "private@default")
		if sink.Kind() == SQLite {
			requireRows(t, sink, "clients", "mail, email", want+";"+want)
			f.exits("verify", 0)
		} else if !strings.Contains(contentsOf(t, sink), hashed(maskKey, "private@n")) {
			t.Error("the changelog lacks the hash")
		}
	})
}

func TestAnotherMaskKeyCopiesItsTablesAgain(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	source.Script(customerTables + "CREATE TABLE other (id INT PRIMARY KEY)")
	f := maskingJob(t, source, sink)
	f.catchUp()
	if copied := f.catchUp().Logged(TableCopying); copied != nil {
		t.Errorf("the same key copied %v", copied)
	}
	if copied := f.catchUp(Env("MASK_KEY=another")).Logged(TableCopying); len(copied) != 2 {
		t.Errorf("another key copied %v, want the two tables that it is for", copied)
	}
	requireRows(t, sink, "logins", "visits, email", "1,"+hashed("another", "private@a")+";2,"+hashed("another", "private@b"))
}

func TestAHashedKeyStaysOutOfTheCheckpointAndIsRepairedAfterACascade(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	source.Script(`CREATE TABLE people (ssn BIGINT PRIMARY KEY);
		CREATE TABLE visits (id INT PRIMARY KEY, ssn BIGINT, FOREIGN KEY (ssn) REFERENCES people (ssn) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO people SELECT 9876543200 + i FROM ` + countTo(9) + `; INSERT INTO visits SELECT ssn % 10, ssn FROM people; ANALYZE TABLE people`)
	f := newJobFile(t, sink, fmt.Sprintf("source: {url: %q, snapshot.split.size: 2}\ntransform: [{mask: {columns: {'*.ssn': hash}, key: %s}}]", source.URL(), maskKey))
	crashed := f.start("run", CrashAt("chunk-committed:2"), Set("source.read_limit.rows_per_second", "2"))
	crashed.WaitCrash()
	requireNothingPrivate(t, sink, crashed, f.exits("status", 0))
	f.catchUp()
	source.Script("DELETE FROM people WHERE ssn > 9876543202; UPDATE people SET ssn = 9876543209 WHERE ssn = 9876543201")
	requireNothingPrivate(t, sink, f.catchUp(), f.exits("verify", 0))
	requireRows(t, sink, "visits", "id, ssn", "1,"+hashed(maskKey, "9876543209")+";2,"+hashed(maskKey, "9876543202"))
}

func TestCheckShowsWhatIsHiddenAndRefusesAnAmbiguousKey(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(customerTables)
	f := maskingJob(t, source, NewSink(t, SQLite))
	f.replace("[customers.card]", "[customers.card, '*.iban']")
	f.exits("check", 0, "customers leaves out card", "customers masks born (nullify), email (hash), notes (redact), phone (last4)", "*.iban matches no column")
	f.replace(`"*.email": hash`, `"*.email": last4`)
	f.exits("run", 2, "email is part of its key", "use hash for it")
	f.replace(`"*.email": last4`, `"*.email": hash`)
	f.catchUp()
}

func TestANewSinkDoesNotGetWhatTheOthersHideByAnEarlierName(t *testing.T) {
	t.Parallel()
	source, first, second := NewSource(t, GTIDOn), NewSink(t, SQLite), NewSink(t, SQLite)
	source.Script(customerTables)
	f := maskingJob(t, source, nil)
	f.text += fmt.Sprintf("sinks:\n  one: {url: %q}\n", first.URL())
	f.catchUp()
	source.Script("ALTER TABLE customers RENAME COLUMN email TO mail")
	f.text += fmt.Sprintf("  two: {url: %q}\n", second.URL())
	f.exits("run --sink two", 2, "hidden column email is gone", "let the sink one catch up")
	f.catchUp(Args("--sink", "one"))
	f.exits("check", 2, "hides its column mail by an earlier name")
	f.exits("run --sink two", 2, "customers.mail to the mask")
	f.replace(`"*.email": hash`, `"*.email": hash, customers.mail: hash`)
	requireNothingPrivate(t, second, f.catchUp())
}

func TestMasksWorkOnPostgres(t *testing.T) {
	t.Parallel()
	source, sink := NewPostgresSource(t), NewSink(t, SQLite)
	source.Script(customerTables)
	f := maskingJob(t, source, sink)
	first := f.catchUp()
	source.Script("ALTER TABLE customers RENAME email TO mail; UPDATE customers SET id = 3 WHERE id = 1; DELETE FROM logins WHERE visits = 1")
	requireNothingPrivate(t, sink, first, f.catchUp(), f.exits("verify", 0))
	requireRows(t, sink, "customers", "id, mail", `2,\N;3,`+hashed(maskKey, "private@a"))
	requireRows(t, sink, "logins", "email", hashed(maskKey, "private@b"))
}
