// Package ddl follows table definitions through the statements in a MySQL or
// MariaDB binary log. It reads columns, keys and names, and skips the rest.
//
// Invariant: what it reports is what the server did. Wherever that is in doubt
// it gives no schema, or no initial value, and so has the table copied again.
// The server has already accepted each statement, so none is checked for
// validity beyond what it takes to notice that we misread it.
package ddl

import (
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Result is the net effect of one statement.
type Result struct {
	Tables []change.SchemaChange
	// Databases holds the default collations that the statement sets. An empty
	// one means that the database is dropped, or that its default is unknown.
	Databases map[string]string
	// AnyTable, unless empty, says why any table's rows may have changed
	// without row events.
	AnyTable string
	// ChangesRows means that the statement stands for the rows that it wrote, which are not logged.
	ChangesRows bool
}

// Apply works out what a logged statement did. It never fails and never changes
// its inputs. databases maps a database to its default collation, where known.
func Apply(statement string, s Session, catalog change.Schemas, databases map[string]string) Result {
	a := applier{parser: newParser(statement, s), catalog: catalog, databases: databases}
	a.statement()
	return a.result
}

// ParseCreateTable reads the output of SHOW CREATE TABLE. Column IDs are 1..n.
// That output can misspell ENUM and SET labels: see [HasDoubtfulLabels].
func ParseCreateTable(statement string, s Session) (*change.Schema, error) {
	// The server prints backslash escapes and nullability whatever its settings.
	s.SQLMode &^= modeNoBackslashEscapes
	s.ImplicitTimestampDefaults = false
	s.ClientCharset = "utf8mb4"
	p := newParser(statement, s)
	p.expect("CREATE", "TABLE")
	p.accept("IF", "NOT", "EXISTS")
	name := p.tableName()
	if p.err != nil {
		return nil, fmt.Errorf("not a table definition: %w", p.err)
	}
	table := p.tableDefinition()
	if table.fromQuery || !table.like.IsZero() {
		p.fail(errors.New("it doesn't list its columns"))
	}
	if p.err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, p.err)
	}
	fallback := s.ServerCollation
	if fallback == "" {
		fallback = s.defaultCollation("utf8mb4")
	}
	schema, err := table.schema(resolver{Session: s, printedByServer: true}, fallback)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	return schema, nil
}

// MergedTables returns the members of a MERGE table, given the output of SHOW CREATE TABLE.
func MergedTables(statement string, s Session) []change.TableName {
	p := newParser(statement, s)
	p.expect("CREATE", "TABLE")
	p.tableName()
	return p.tableDefinition().options.members
}

// An applier reads one statement and collects its effects.
type applier struct {
	*parser
	catalog   change.Schemas
	databases map[string]string
	result    Result
}

// harmlessVerbs start statements that change neither rows nor tables.
var harmlessVerbs = wordSet(`ANALYZE BEGIN CACHE CHECK CHECKSUM COMMIT FLUSH GRANT INSTALL LOCK OPTIMIZE
	PURGE RELEASE RESET REVOKE ROLLBACK SAVEPOINT SET SHOW START UNINSTALL UNLOCK USE XA`)

func (a *applier) statement() {
	a.skipStatementPrefix()
	switch {
	case a.accept("CREATE"):
		a.create()
	case a.accept("ALTER"):
		a.alter()
	case a.accept("DROP"):
		a.drop()
	case a.accept("RENAME"):
		a.rename()
	case a.accept("TRUNCATE"):
		a.truncate()
	case a.accept("REPAIR"):
		a.repair()
	case a.peek().in(harmlessVerbs), a.atEnd() && a.err == nil:
	default:
		a.dataStatement()
	}
}

// skipStatementPrefix passes the wrappers with which MariaDB runs a statement.
func (a *applier) skipStatementPrefix() {
	for a.accept("SET", "STATEMENT") {
		a.skipUntil("FOR")
		a.expect("FOR")
	}
	if a.session.MariaDB && a.accept("ANALYZE") {
		if a.accept("FORMAT", "=") {
			a.next()
		}
		if !a.atAny("INSERT", "REPLACE", "UPDATE", "DELETE") {
			a.rewind(0)
		}
	}
}

func (a *applier) report(c change.SchemaChange) { a.result.Tables = append(a.result.Tables, c) }

// schema returns a table's definition before the statement, or nil.
func (a *applier) schema(name change.TableName) *change.Schema {
	if schema, followed := a.catalog.Schema(name); followed {
		return schema
	}
	return nil
}

// reportRewrite reports a table that keeps its definition but not its rows.
func (a *applier) reportRewrite(name change.TableName, reason string) {
	a.report(change.SchemaChange{From: name, To: name, Schema: a.schema(name), Recopy: reason})
}

// namesUnreadable reports whether reading has failed, and if so puts every
// table in doubt. Callers ask once they should have all the names.
func (a *applier) namesUnreadable() bool {
	if a.err != nil {
		a.result.AnyTable = "can't tell which tables a statement changed: " + a.err.Error()
	}
	return a.err != nil
}

func cannotFollow(statement string, err error) string {
	return fmt.Sprintf("can't follow %s: %v", statement, err)
}
