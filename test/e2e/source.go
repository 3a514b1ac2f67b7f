package e2e

import (
	"database/sql"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

// A GTIDMode chooses one of the two shared source servers.
type GTIDMode string

// The modes, spelt to serve as names of subtests.
const (
	GTIDOn  GTIDMode = "gtid"
	GTIDOff GTIDMode = "offset"
)

// GTIDModes lists both modes.
var GTIDModes = []GTIDMode{GTIDOn, GTIDOff}

// A Source is an empty database that lasts as long as one test.
type Source struct {
	// Either Server or Postgres is set.
	Server   *testenv.MySQL
	Postgres *testenv.Postgres
	Database string
	// DB is a pool of root connections to the database, or in PostgreSQL of its owner's.
	DB *sql.DB

	t testing.TB
}

// NewSource makes a database on a shared server.
func NewSource(t testing.TB, mode GTIDMode) *Source {
	t.Helper()
	if mode == GTIDOn {
		return NewSourceOn(t, sourceWithGTIDs(t))
	}
	return NewSourceOn(t, sourceWithoutGTIDs(t))
}

// NewSourceOn makes a database on the given server.
func NewSourceOn(t testing.TB, server *testenv.MySQL) *Source {
	t.Helper()
	database, admin := uniqueName(t), server.DB(t, "")
	mustExec(t, admin, "CREATE DATABASE "+database)
	t.Cleanup(func() { dropMySQLDatabase(admin, database) })
	return &Source{Server: server, Database: database, DB: server.DB(t, database), t: t}
}

// NewPostgresSource makes a database on a shared server.
func NewPostgresSource(t testing.TB) *Source {
	t.Helper()
	return NewPostgresSourceOn(t, sourcePostgres(t))
}

// NewPostgresSourceOn makes a database on the given server. Its owner bears its name, and may replicate.
func NewPostgresSourceOn(t testing.TB, server *testenv.Postgres) *Source {
	t.Helper()
	database, admin := uniqueName(t), server.DB(t)
	admin.SetMaxIdleConns(0)
	mustExec(t, admin, "CREATE ROLE "+database+" LOGIN REPLICATION")
	mustExec(t, admin, "CREATE DATABASE "+database+" OWNER "+database)
	db, err := server.OpenAs(database, database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { // this only saves space
		_ = db.Close()
		_, _ = admin.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = $1 AND NOT active", database)
	})
	return &Source{Postgres: server, Database: database, DB: db, t: t}
}

// URL is what --from takes. Its user has only the grants that tailrace asks for.
func (s *Source) URL() string {
	if s.Postgres != nil {
		return s.Postgres.URL(s.Database, s.Database)
	}
	return s.Server.CDCURL(s.Database)
}

// Judge says where the judge finds the source.
func (s *Source) Judge() judge.Source {
	if s.Postgres != nil {
		return judge.PostgresSource{Addr: s.Postgres.Addr, Database: s.Database}
	}
	return judge.MySQL{Addr: s.Server.Addr, User: "root", Database: s.Database}
}

// Qualified returns a table's name as logs and --tables spell it.
func (s *Source) Qualified(table string) string {
	if s.Postgres != nil {
		return "public." + table
	}
	return s.Database + "." + table
}

// Script runs SQL through one session of the server's own client.
func (s *Source) Script(script string) {
	s.t.Helper()
	if s.Postgres == nil {
		s.Server.Script(s.t, s.Database, script)
	} else if err := s.Postgres.RunScript(s.Database, s.Database, script); err != nil {
		s.t.Fatal(err)
	}
}

// Exec runs a statement on any pooled connection; use Script to SET variables.
func (s *Source) Exec(statement string, args ...any) {
	s.t.Helper()
	mustExec(s.t, s.DB, statement, args...)
}

// Query returns a query's rows as text.
func (s *Source) Query(query string, args ...any) Rows {
	s.t.Helper()
	return mustQuery(s.t, s.DB, query, args...)
}
