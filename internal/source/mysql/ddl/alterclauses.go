package ddl

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An alteration is all the clauses of one ALTER TABLE. They take effect
// together: old names refer to the table as it was, whatever their order.
type alteration struct {
	// columns holds the ADD, MODIFY and CHANGE clauses, in order.
	columns        []columnClause
	droppedColumns []columnDrop
	renamedColumns []renaming
	redefaulted    []defaultClause

	addedIndexes   []indexDefinition
	droppedIndexes []indexDrop
	renamedIndexes []renaming

	dropsForeignKey, dropsVersioning bool

	options   tableOptions
	convertTo charsetClause
	renameTo  change.TableName
	truncated bool
	recopy    string
	// exchanged, absorbed and splitOff name a table that trades rows with a
	// partition, turns into one, or is made from one.
	exchanged, absorbed, splitOff change.TableName
	// otherNameUnread means that a clause names a table, but we can't tell which.
	otherNameUnread bool
	// err is from the first clause that could not be read.
	err error
}

type columnClause struct {
	columnDefinition
	kind change.Clause
	// oldName is empty for an added column.
	oldName string
	// conditional marks MariaDB's IF EXISTS and IF NOT EXISTS.
	conditional bool
	first       bool
	after       string
}

type columnDrop struct {
	name     string
	ifExists bool
}

type indexDrop struct {
	name     string
	ifExists bool
	// constraint marks DROP CONSTRAINT, which drops no index but a unique one.
	constraint bool
}

type renaming struct {
	from, to string
	ifExists bool
}

// alteration reads on past a clause that it can't, since a later one may name
// another table.
func (p *parser) alteration() *alteration {
	alter := &alteration{}
	for !p.atEnd() {
		start := p.pos
		p.alterClause(alter)
		if p.err != nil {
			if alter.err == nil {
				alter.err = p.err
			}
			p.rewind(start)
			p.skipUntil(",")
		}
		p.accept(",")
	}
	if p.expandPeriods(alter.addedIndexes); alter.err == nil {
		alter.err = p.err
	}
	return alter
}

func (p *parser) alterClause(alter *alteration) {
	switch {
	case p.acceptPartitionClause(alter):
	case p.accept("ADD"):
		p.addClause(alter)
	case p.accept("DROP"):
		p.dropClause(alter)
	case p.atAny("MODIFY", "CHANGE"):
		p.redefineClause(alter)
	case p.accept("RENAME"):
		p.renameClause(alter)
	case p.accept("ALTER"):
		if !p.acceptAny("INDEX", "KEY", "CHECK", "CONSTRAINT") {
			p.accept("COLUMN")
			p.accept("IF", "EXISTS")
			if name := p.columnName(); p.accept("SET", "DEFAULT") {
				alter.redefaulted = append(alter.redefaulted, defaultClause{name, p.defaultValue()})
			} else if p.accept("DROP", "DEFAULT") {
				alter.redefaulted = append(alter.redefaulted, defaultClause{name: name})
			}
		}
		p.skipUntil(",")
	case p.accept("CONVERT", "TO"):
		alter.convertTo = charsetClause{}
		if !p.acceptCharset(&alter.convertTo) {
			p.unexpected("CHARACTER SET")
		}
		if p.at("COLLATE") {
			p.acceptCharset(&alter.convertTo)
		}
	case p.accept("DISCARD", "TABLESPACE"), p.accept("IMPORT", "TABLESPACE"):
		alter.recopy = "its tablespace was discarded or imported"
	case p.accept("ORDER", "BY"):
		p.skipUntil()
	case p.acceptAny("FORCE", "SECONDARY_LOAD", "SECONDARY_UNLOAD"),
		p.accept("DISABLE", "KEYS"), p.accept("ENABLE", "KEYS"),
		p.accept("WITH", "VALIDATION"), p.accept("WITHOUT", "VALIDATION"):
	case !p.acceptTableOption(&alter.options):
		p.unexpected("a clause")
	}
}

// acceptPartitionClause reads a clause on partitions. It is always the last.
func (p *parser) acceptPartitionClause(alter *alteration) bool {
	switch {
	case p.accept("TRUNCATE", "PARTITION", "ALL"):
		alter.truncated = true
	case p.accept("EXCHANGE", "PARTITION"):
		p.name()
		p.expect("WITH", "TABLE")
		alter.exchanged, alter.recopy = p.otherTable(alter), "EXCHANGE PARTITION swapped rows between two tables"
	case p.accept("CONVERT", "PARTITION"):
		p.name()
		p.expect("TO", "TABLE")
		alter.splitOff, alter.recopy = p.otherTable(alter), "a partition became a table"
	case p.accept("CONVERT", "TABLE"):
		alter.absorbed, alter.recopy = p.otherTable(alter), "a table became a partition"
	case p.accept("REORGANIZE", "PARTITION"):
		// The server deletes, without an error, rows that the new lists leave out.
		for !p.atEnd() {
			if p.next().is("VALUES") && p.at("IN") {
				alter.recopy = "REORGANIZE PARTITION deletes rows whose values are no longer listed"
			}
		}
	case p.atAny("DROP", "TRUNCATE", "DISCARD", "IMPORT", "REPAIR") && p.peekAt(1).is("PARTITION"):
		alter.recopy = p.peek().keyword() + " PARTITION changes rows without logging them"
	case p.atAny("ADD", "COALESCE", "REBUILD", "OPTIMIZE", "ANALYZE", "CHECK") && p.peekAt(1).is("PARTITION"),
		p.at("PARTITION", "BY"), p.at("REMOVE", "PARTITIONING"), p.at("UPGRADE", "PARTITIONING"):
	default:
		return false
	}
	p.skipUntil()
	return true
}

// otherTable returns the zero name where it can't read one.
func (p *parser) otherTable(alter *alteration) change.TableName {
	if name := p.tableName(); p.err == nil {
		return name
	}
	alter.otherNameUnread = true
	return change.TableName{}
}

func (p *parser) addClause(alter *alteration) {
	switch {
	case p.accept("SYSTEM", "VERSIONING"):
		alter.options.versioned = true
		return
	case p.atConstraint():
		alter.addedIndexes = append(alter.addedIndexes, p.constraint()...)
		return
	}
	p.accept("COLUMN")
	clause := columnClause{kind: change.AddColumn, conditional: p.accept("IF", "NOT", "EXISTS")}
	if !p.accept("(") {
		p.columnClause(alter, clause)
		return
	}
	for more := true; more; more = p.accept(",") {
		if p.atConstraint() {
			alter.addedIndexes = append(alter.addedIndexes, p.constraint()...)
		} else {
			p.columnClause(alter, clause)
		}
	}
	p.expect(")")
}

func (p *parser) redefineClause(alter *alteration) {
	clause := columnClause{kind: change.ModifyColumn}
	if p.next().is("CHANGE") {
		clause.kind = change.ChangeColumn
	}
	p.accept("COLUMN")
	clause.conditional = p.accept("IF", "EXISTS")
	if clause.kind == change.ChangeColumn {
		clause.oldName = p.columnName()
	}
	p.columnClause(alter, clause)
}

// columnClause completes a clause with a definition and a position.
func (p *parser) columnClause(alter *alteration, clause columnClause) {
	clause.columnDefinition = p.columnDefinition()
	if clause.kind == change.ModifyColumn {
		clause.oldName = clause.name
	}
	if clause.first = p.accept("FIRST"); !clause.first && p.accept("AFTER") {
		clause.after = p.name()
	}
	indexes := clause.indexes()
	if clause.conditional && len(indexes) > 0 {
		p.fail(columnError(clause.name, errors.New("can't tell whether its conditional key was added")))
	}
	alter.columns = append(alter.columns, clause)
	alter.addedIndexes = append(alter.addedIndexes, indexes...)
}

func (p *parser) dropClause(alter *alteration) {
	switch {
	case p.accept("PRIMARY", "KEY"):
		alter.droppedIndexes = append(alter.droppedIndexes, indexDrop{name: primaryName})
	case p.atAny("INDEX", "KEY", "CONSTRAINT"):
		drop := indexDrop{constraint: p.next().is("CONSTRAINT")}
		drop.ifExists = p.accept("IF", "EXISTS")
		drop.name = p.name()
		alter.droppedIndexes, alter.dropsForeignKey = append(alter.droppedIndexes, drop), alter.dropsForeignKey || drop.constraint
	case p.atAny("FOREIGN", "CHECK"), p.at("PERIOD", "FOR"), p.at("PERIOD", "IF"):
		alter.dropsForeignKey = alter.dropsForeignKey || p.at("FOREIGN")
		p.skipUntil(",")
	case p.accept("SYSTEM", "VERSIONING"):
		alter.dropsVersioning = true
	default:
		p.accept("COLUMN")
		drop := columnDrop{ifExists: p.accept("IF", "EXISTS")}
		drop.name = p.columnName()
		p.acceptAny("RESTRICT", "CASCADE")
		alter.droppedColumns = append(alter.droppedColumns, drop)
	}
}

func (p *parser) renameClause(alter *alteration) {
	switch {
	case p.accept("COLUMN"):
		alter.renamedColumns = append(alter.renamedColumns, p.renaming())
	case p.acceptAny("INDEX", "KEY"):
		alter.renamedIndexes = append(alter.renamedIndexes, p.renaming())
	default:
		p.acceptAny("TO", "AS", "=")
		alter.renameTo = p.otherTable(alter)
	}
}

func (p *parser) renaming() renaming {
	r := renaming{ifExists: p.accept("IF", "EXISTS")}
	r.from = p.name()
	p.expect("TO")
	r.to = p.name()
	return r
}
