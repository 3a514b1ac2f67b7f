package ddl

import (
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A columnDefinition is a column as CREATE TABLE or ALTER TABLE writes it.
type columnDefinition struct {
	name string
	dataType
	// notNull is set and cleared by attributes in turn, some only implying it.
	notNull               bool
	saidNull, saidNotNull bool
	autoIncrement         bool
	generated             string
	defaultValue          literal
	primary, unique       bool
	versioned             bool
	comment               string
}

func (p *parser) columnDefinition() columnDefinition {
	c := columnDefinition{name: p.columnName()}
	if p.err != nil {
		return c
	}
	c.dataType = p.dataType()
	if c.serial {
		c.makeSerial()
	}
	for !p.atEnd() && !p.atAny(",", ")", "FIRST", "AFTER", "PARTITION", "REMOVE") {
		if !p.acceptValueAttribute(&c) && !p.acceptTypeAttribute(&c.dataType) && !p.acceptInertAttribute() {
			p.unexpected("an attribute")
		}
	}
	if p.err != nil {
		p.err = columnError(c.name, p.err)
	}
	return c
}

func columnError(name string, err error) error { return fmt.Errorf("column %s: %w", name, err) }

func (c *columnDefinition) makeSerial() { c.notNull, c.autoIncrement, c.unique = true, true, true }

// acceptValueAttribute reads an attribute that bears on what a column holds.
func (p *parser) acceptValueAttribute(c *columnDefinition) bool {
	switch {
	case p.accept("NOT", "NULL"):
		c.notNull, c.saidNotNull = true, true
	case p.accept("NULL"):
		c.notNull, c.saidNull = false, true
	case p.accept("DEFAULT"):
		c.defaultValue = p.defaultValue()
	case p.accept("AUTO_INCREMENT"):
		c.notNull, c.autoIncrement = true, true
	case p.accept("SERIAL", "DEFAULT", "VALUE"):
		c.makeSerial()
	case p.accept("PRIMARY", "KEY"), p.accept("KEY"):
		c.notNull, c.primary = true, true
	case p.accept("UNIQUE"):
		p.accept("KEY")
		c.unique = true
	case p.accept("GENERATED", "ALWAYS", "AS"), p.accept("AS"):
		if p.accept("ROW") {
			c.generated = "row " + strings.ToLower(p.name())
			c.notNull, c.saidNotNull = true, true
		} else {
			c.generated = canonicalExpression(p.group(), p.session)
		}
	case p.accept("WITH", "SYSTEM", "VERSIONING"):
		c.versioned = true
	case p.accept("COMMENT"):
		p.accept("=")
		c.comment = strings.ToValidUTF8(p.next().text, "?")
	case p.accept("REFERENCES"):
		if p.session.MariaDB || p.session.version() >= 90000 {
			p.reference([]string{c.name})
		} else { // older servers read it, and make no key of it
			p.reference(nil)
		}
	default:
		return false
	}
	return true
}

// acceptInertAttribute passes an attribute that doesn't show in a schema.
func (p *parser) acceptInertAttribute() bool {
	switch {
	case p.acceptAny("VIRTUAL", "STORED", "PERSISTENT", "VISIBLE", "INVISIBLE", "ENFORCED"),
		p.accept("NOT", "ENFORCED"), p.accept("NOT", "SECONDARY"), p.accept("WITHOUT", "SYSTEM", "VERSIONING"):
	case p.accept("ON", "UPDATE"):
		p.defaultValue()
	case p.accept("COMPRESSED"): // the table map tells
		if p.accept("=") {
			p.next()
		}
	case p.acceptAny("COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.accept("=")
		p.next()
	case p.accept("CONSTRAINT"):
		if !p.at("CHECK") {
			p.name()
		}
	case p.accept("CHECK"):
		p.group()

	case p.peek().isName() && p.peekAt(1).is("="): // one that a MariaDB engine defines
		p.pos += 2
		p.next()
	default:
		return false
	}
	return true
}

// indexes returns the keys that the column's attributes declare.
func (c *columnDefinition) indexes() []indexDefinition {
	var indexes []indexDefinition
	parts := []partDefinition{{column: c.name}}
	if c.primary {
		indexes = append(indexes, indexDefinition{primary: true, unique: true, parts: parts})
	}
	if c.unique {
		indexes = append(indexes, indexDefinition{unique: true, parts: parts})
	}
	return indexes
}

// column completes a definition. The caller gives it its ID.
func (r resolver) column(c *columnDefinition) (change.Column, error) {
	t, err := r.resolve(c.dataType)
	if err != nil {
		return change.Column{}, columnError(c.name, err)
	}
	notNull := c.notNull || r.MariaDB && c.autoIncrement
	if r.printedByServer && c.autoIncrement && !c.serial && !c.primary {
		notNull = c.saidNotNull // a nullable one is printed without NULL
	}
	if t.Kind == change.Timestamp && r.ImplicitTimestampDefaults && !c.saidNull {
		notNull = notNull || c.generated == "" || !r.MariaDB
	}
	if c.generated == RowEnd && t.Kind == change.Timestamp {
		t.Shape = RowEnd
	}
	column := change.Column{Name: c.name, Type: t, Nullable: !notNull, AutoIncrement: c.autoIncrement, Generated: c.generated, Comment: new(c.comment)}
	column.Default = r.defaultOf(&column, c.defaultValue)
	return column, nil
}
