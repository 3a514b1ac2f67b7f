package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A tableDefinition is what follows the name in CREATE TABLE.
type tableDefinition struct {
	columns []columnDefinition
	indexes []indexDefinition
	options tableOptions
	// like is the table whose definition is taken instead.
	like change.TableName
	// fromQuery means that a query supplies rows, and perhaps more columns.
	fromQuery bool
	// rowsFollow marks CREATE … SELECT as the server rewrites it for row events.
	rowsFollow bool
}

func (p *parser) tableDefinition() tableDefinition {
	var t tableDefinition
	switch {
	case p.accept("LIKE"):
		t.like = p.tableName()
	case p.accept("(", "LIKE"):
		t.like = p.tableName()
		p.expect(")")
	case !p.atQuery() && p.accept("("):
		p.tableElements(&t)
	}
	for !p.atEnd() {
		switch {
		case p.atQuery(), p.atAny("AS", "IGNORE", "REPLACE"):
			t.fromQuery = true
			return t
		case p.accept("START", "TRANSACTION"):
			t.rowsFollow = true
		case p.accept("PARTITION", "BY"):
			p.skipPartitioning()
		case !p.accept(",") && !p.acceptTableOption(&t.options):
			p.unexpected("a table option")
		}
	}
	return t
}

// tableElements reads columns and constraints through the closing parenthesis.
func (p *parser) tableElements(t *tableDefinition) {
	for more := true; more; more = p.accept(",") {
		if p.atConstraint() {
			t.indexes = append(t.indexes, p.constraint()...)
			continue
		}
		column := p.columnDefinition()
		t.columns = append(t.columns, column)
		t.indexes = append(t.indexes, column.indexes()...)
		t.options.versioned = t.options.versioned || column.versioned
	}
	p.expect(")")
	p.expandPeriods(t.indexes)
	for i := range t.columns {
		c := &t.columns[i]
		c.notNull = c.notNull || slices.ContainsFunc(p.periods, func(period period) bool { return containsName([]string{period.start, period.end}, c.name) })
	}
}

// schema builds the table, given its database's default collation if known.
func (t *tableDefinition) schema(r resolver, databaseCollation string) (*change.Schema, error) {
	if len(t.columns) == 0 {
		return nil, errors.New("it has no columns")
	}
	var err error
	if r.tableCollation, err = r.collation(t.options.charsetClause, databaseCollation); err != nil {
		return nil, err
	}
	schema := &change.Schema{Charset: charsetOf(r.tableCollation), Collation: r.tableCollation, Versioned: t.options.versioned}
	for i := range t.columns {
		column, err := r.column(&t.columns[i])
		if err != nil {
			return nil, err
		}
		schema.LastColumnID++
		column.ID = schema.LastColumnID
		schema.Columns = append(schema.Columns, column)
	}
	if err := checkColumnNames(schema); err != nil {
		return nil, err
	}
	if err := r.addIndexes(schema, t.indexes); err != nil {
		return nil, err
	}
	if r.printedByServer && t.options.engine != "" && !StoresRows(t.options.engine) {
		schema.Storage = t.options.engine
	}
	if schema.Storage == "MRG_MYISAM" { // its keys are unique only within each member
		schema.Indexes = nil
	}
	return schema, nil
}

func checkColumnNames(schema *change.Schema) error {
	for i, column := range schema.Columns {
		if schema.Find(column.Name) != i {
			return fmt.Errorf("there are two columns named %s", column.Name)
		}
	}
	return nil
}

func (a *applier) create() {
	replace := a.accept("OR", "REPLACE")
	a.acceptAny("ONLINE", "OFFLINE")
	switch {
	case a.accept("TABLE"):
		a.createTable(replace)
	case a.acceptAny("DATABASE", "SCHEMA"):
		a.createDatabase(replace)
	case a.atAny("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR"):
		if !a.at("SPATIAL", "REFERENCE") {
			a.createIndex(replace)
		}
	default:
		a.otherObject()
	}
}

// otherObject accepts a statement on a temporary table, view, routine, user
// or the like, without reading any further.
func (a *applier) otherObject() {
	if a.peek().kind != wordToken {
		a.unexpected("a kind of object")
		a.namesUnreadable()
	}
}

func (a *applier) createTable(replace bool) {
	ifNotExists := a.accept("IF", "NOT", "EXISTS")
	name := a.tableName()
	if a.namesUnreadable() {
		return
	}
	if ifNotExists {
		// The server logs this whether or not the table exists.
		if _, followed := a.catalog.Schema(name); !followed {
			like := a.tableDefinition().like
			a.report(change.SchemaChange{To: name, Like: like, ForeignKeys: a.foreignKeysOf(name), Recopy: "CREATE TABLE IF NOT EXISTS may have met an existing table"})
		}
		return
	}
	if replace {
		a.report(change.SchemaChange{From: name})
	}
	table := a.tableDefinition()
	schema, err := a.createdSchema(name, &table)
	a.result.ChangesRows = table.fromQuery
	c := change.SchemaChange{To: name, Like: table.like, Schema: schema, ForeignKeys: a.foreignKeysOf(name), Recopy: table.options.recopy}
	if err != nil {
		c.Recopy = cannotFollow("CREATE TABLE", err)
	}
	a.report(c)
}

func (a *applier) createdSchema(name change.TableName, table *tableDefinition) (*change.Schema, error) {
	switch {
	case a.err != nil:
		return nil, a.err
	case table.fromQuery:
		return nil, errors.New("its rows come from a query that was logged as a statement")
	case !table.like.IsZero():
		if model := a.schema(table.like); model != nil && model.Storage == "" {
			return model.Clone(), nil
		}
		return nil, fmt.Errorf("the definition of %s is unknown", table.like)
	}
	schema, err := table.schema(resolver{Session: a.session}, a.databases[name.Database])
	if err != nil {
		return nil, err
	}
	// The server logs its own rendering of these in place of the client's text.
	if table.rowsFollow || schema.Columns[0].Name == "my_row_id" {
		if i := slices.IndexFunc(schema.Columns, a.mayBeMisprinted); i >= 0 {
			return nil, columnError(schema.Columns[i].Name, errors.New("the server may have misspelt it in the log"))
		}
	}
	return schema, nil
}

// mayBeMisprinted allows for the server rendering a column in utf8mb3 and with
// backslash escapes, whatever the session's settings.
func (a *applier) mayBeMisprinted(c change.Column) bool {
	labels := strings.Join(c.Type.Labels, "")
	return HasDoubtfulLabels(&c.Type) ||
		a.session.hasMode(modeNoBackslashEscapes) && strings.Contains(labels, `\`) ||
		!isUTF8(a.session.clientCharset()) && !isASCII(c.Name+labels)
}

func (a *applier) createIndex(replace bool) {
	var index indexDefinition
	a.indexKind(&index)
	a.expect("INDEX")
	index.ifNotExists = a.accept("IF", "NOT", "EXISTS")
	index.name = a.name()
	a.skipUntil("ON")
	a.expect("ON")
	name := a.tableName()
	if a.namesUnreadable() {
		return
	}
	index.parts = a.indexParts()
	index.hashed = a.saysHash(0)
	alter := alteration{addedIndexes: []indexDefinition{index}}
	a.expandPeriods(alter.addedIndexes)
	alter.err = a.err
	if replace {
		alter.droppedIndexes = []indexDrop{{name: index.name, ifExists: true}}
	}
	a.reportAlteration(name, &alter)
}
