package ddl

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ParseForeignKeys returns those of a table that change its rows, given the output of SHOW CREATE TABLE.
func ParseForeignKeys(statement string, table change.TableName, s Session) ([]change.ForeignKey, error) {
	s.SQLMode &^= modeNoBackslashEscapes
	p := newParser(statement, s)
	p.skipUntil("(")
	p.expect("(")
	// A parent may have columns that we can't read, and still have its keys known.
	for more := true; more; more = p.accept(",") {
		if p.atAny("CONSTRAINT", "FOREIGN") {
			p.constraint()
		}
		p.skipUntil(",", ")")
	}
	if p.expect(")"); p.err != nil {
		return nil, fmt.Errorf("read the foreign keys of %s: %w", table, p.err)
	}
	return p.foreignKeysOf(table), nil
}

// foreignKey reads what follows FOREIGN.
func (p *parser) foreignKey() {
	p.skipUntil("(")
	columns := p.nameList()
	p.expect("REFERENCES")
	p.reference(columns)
}

// reference reads what follows REFERENCES. It notes the key if that has columns and changes rows.
func (p *parser) reference(columns []string) {
	key := change.ForeignKey{Columns: columns, Parent: p.tableNameIn("")}
	if p.at("(") {
		key.Referenced = p.nameList()
	}
	if p.accept("MATCH") {
		p.next()
	}
	for p.at("ON") && !p.at("ON", "UPDATE", "CURRENT_TIMESTAMP") {
		p.next()
		action := &key.OnUpdate
		if p.next().is("DELETE") {
			action = &key.OnDelete
		}
		switch {
		case p.accept("CASCADE"):
			*action = change.Cascade
		case p.accept("SET", "NULL"):
			*action = change.SetNull
		default:
			p.acceptAny("SET", "NO")
			p.next()
		}
	}
	if p.err == nil && columns != nil && (key.OnDelete != change.Restrict || key.OnUpdate != change.Restrict) {
		p.foreignKeys = append(p.foreignKeys, key)
	}
}

func (p *parser) nameList() (names []string) {
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		names = append(names, p.name())
	}
	p.expect(")")
	return names
}

// foreignKeysOf returns the keys that have been read, as a table's. A parent is in that table's database unless it names another.
func (p *parser) foreignKeysOf(child change.TableName) []change.ForeignKey {
	keys := slices.Clone(p.foreignKeys)
	for i := range keys {
		if keys[i].Child = child; keys[i].Parent.Database == "" {
			keys[i].Parent.Database = child.Database
		}
	}
	return keys
}
