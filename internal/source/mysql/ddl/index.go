package ddl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	primaryName         = "PRIMARY"
	expressionIndexName = "functional_index"
)

// An indexDefinition is an index as written. Its name may be left to the server.
type indexDefinition struct {
	name            string
	primary, unique bool
	// wholeValues marks FULLTEXT and SPATIAL, which ignore prefixes.
	wholeValues bool
	ifNotExists bool
	hashed      bool
	parts       []partDefinition
}

type partDefinition struct {
	// column is empty for an expression.
	column     string
	prefix     int
	descending bool
	// period means that column names one.
	period bool
}

// atConstraint reports whether an index or a constraint comes next, not a column.
func (p *parser) atConstraint() bool {
	return p.atAny("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") ||
		p.at("PERIOD", "FOR") || p.at("PERIOD", "IF") || p.at("VECTOR", "KEY") || p.at("VECTOR", "INDEX")
}

// constraint reads an index or a constraint, and returns the index if it is one.
func (p *parser) constraint() []indexDefinition {
	var index indexDefinition
	if p.accept("CONSTRAINT") {
		index.ifNotExists = p.accept("IF", "NOT", "EXISTS")
		if !p.atAny("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			index.name = p.name()
		}
	}
	if p.atAny("FOREIGN", "CHECK", "PERIOD") {
		switch kind := p.next(); {
		case kind.is("FOREIGN"):
			p.foreignKey()
		case kind.is("PERIOD"):
			p.period()
		}
		p.skipUntil(",", ")", "PARTITION", "REMOVE")
		return nil
	}
	start := p.pos
	p.indexKind(&index)
	p.acceptAny("KEY", "INDEX")
	index.ifNotExists = p.accept("IF", "NOT", "EXISTS") || index.ifNotExists
	if !p.atAny("(", "USING") {
		index.name = p.name()
	}
	p.skipUntil("(")
	index.parts = p.indexParts()
	p.skipUntil(",", ")", "PARTITION", "REMOVE")
	index.hashed = p.saysHash(start)
	return []indexDefinition{index}
}

// saysHash reports whether USING HASH is among the tokens that have been looked at, from one on, or comes next.
func (p *parser) saysHash(from int) bool {
	p.accept("USING", "HASH")
	for i := from; i+1 < p.pos; i++ {
		if p.tokens[i].is("USING") && p.tokens[i+1].is("HASH") {
			return true
		}
	}
	return false
}

func (p *parser) indexKind(index *indexDefinition) {
	index.primary = p.accept("PRIMARY")
	index.unique = index.primary || p.accept("UNIQUE")
	index.wholeValues = p.acceptAny("FULLTEXT", "SPATIAL", "VECTOR")
}

func (p *parser) indexParts() []partDefinition {
	var parts []partDefinition
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		var part partDefinition
		if p.at("(") {
			p.group()
		} else {
			part.column = p.name()
			part.prefix = int(p.sizeOr(0))
		}
		part.period = p.accept("WITHOUT", "OVERLAPS")
		part.descending = p.accept("DESC") && p.session.version() >= 80000 // older servers ignore it
		p.accept("ASC")
		parts = append(parts, part)
	}
	p.expect(")")
	return parts
}

func findIndex(indexes []change.Index, name string) int {
	return slices.IndexFunc(indexes, func(i change.Index) bool { return strings.EqualFold(i.Name, name) })
}

// addIndexes adds indexes to a schema whose columns are final.
func (s Session) addIndexes(schema *change.Schema, definitions []indexDefinition) error {
	for _, definition := range definitions {
		index, err := definition.resolve(schema)
		if err != nil {
			return err
		}
		if definition.ifNotExists && findIndex(schema.Indexes, definition.firstChoiceOfName()) >= 0 {
			continue
		}
		if index.Name == "" {
			index.Name = automaticIndexName(schema, definition, definitions)
		}
		if i := findIndex(schema.Indexes, index.Name); i >= 0 {
			if schema.Indexes[i].Unique {
				return fmt.Errorf("there is already a key %s", index.Name)
			}
			// An index made for a foreign key gives way to one that can serve it.
			schema.Indexes = slices.Delete(schema.Indexes, i, i+1)
		}
		schema.Indexes = append(schema.Indexes, index)
	}
	if i := findIndex(schema.Indexes, primaryName); i >= 0 {
		for _, part := range schema.Indexes[i].Parts {
			if position := schema.Position(part.ColumnID); position >= 0 {
				schema.Columns[position].Nullable = false
			}
		}
	}
	s.finishIndexes(schema)
	return nil
}

func (d indexDefinition) resolve(schema *change.Schema) (change.Index, error) {
	index := change.Index{Name: d.name, Primary: d.primary, Unique: d.unique, Hashed: d.hashed}
	if d.primary {
		index.Name = primaryName
	}
	for _, written := range d.parts {
		part := change.IndexPart{Descending: written.descending}
		if written.column != "" {
			position := schema.Find(written.column)
			if position < 0 {
				return index, fmt.Errorf("an index names the unknown column %s", written.column)
			}
			part.ColumnID = schema.Columns[position].ID
			if !d.wholeValues {
				part.Prefix = effectivePrefix(written.prefix, schema.Columns[position].Type)
			}
		}
		index.Parts = append(index.Parts, part)
	}
	return index, nil
}

func takesPrefix(t change.Type) bool { return t.IsCollated() || t.Kind == change.Binary }

// effectivePrefix is 0 for a prefix that covers the whole of a column. The
// server may shorten an index that isn't unique further, to fit its engine.
func effectivePrefix(prefix int, t change.Type) int {
	if !takesPrefix(t) || !t.Large && int64(prefix) >= t.Size {
		return 0
	}
	return prefix
}

func (d indexDefinition) hasExpression() bool {
	return slices.ContainsFunc(d.parts, func(p partDefinition) bool { return p.column == "" })
}

func (d indexDefinition) firstChoiceOfName() string {
	switch {
	case d.primary:
		return primaryName
	case d.name != "":
		return d.name
	case d.hasExpression():
		return expressionIndexName
	default:
		return d.parts[0].column
	}
}

// automaticIndexName names an index as the server does: after its first column,
// with a number if that name is taken.
func automaticIndexName(schema *change.Schema, d indexDefinition, siblings []indexDefinition) string {
	const longestStem = 60
	stem := expressionIndexName
	if !d.hasExpression() {
		stem = schema.Columns[schema.Find(d.parts[0].column)].Name
	}
	taken := func(name string) bool {
		// Only indexes on expressions avoid the names of those that follow.
		return strings.EqualFold(name, primaryName) || findIndex(schema.Indexes, name) >= 0 ||
			d.hasExpression() && slices.ContainsFunc(siblings, func(s indexDefinition) bool {
				return strings.EqualFold(s.name, name)
			})
	}
	name := stem
	for n := 2; taken(name); n++ {
		name = strings.ToValidUTF8(stem[:min(len(stem), longestStem)], "") + "_" + strconv.Itoa(n)
	}
	return name
}

// mayBeMisnamed returns a unique key that the server may know by this name
// though we don't. Indexes that foreign keys imply come and go unseen, and
// shift the numbers in automatic names. It matters only where such a key may
// be what identifies rows.
func mayBeMisnamed(schema *change.Schema, name string) (key string, found bool) {
	if findIndex(schema.Indexes, primaryName) >= 0 {
		return "", false
	}
	known := findIndex(schema.Indexes, name)
	for _, index := range schema.Indexes {
		if !index.Unique || strings.EqualFold(index.Name, name) || !strings.EqualFold(nameStem(index.Name), nameStem(name)) {
			continue
		}
		if known < 0 || !schema.Indexes[known].Unique && startsWith(index.Parts, schema.Indexes[known].Parts) {
			return index.Name, true
		}
	}
	return "", false
}

func startsWith(parts, leading []change.IndexPart) bool {
	return len(parts) >= len(leading) && slices.Equal(parts[:len(leading)], leading)
}

// nameStem removes the number from an automatic name.
func nameStem(name string) string {
	if stem, numbered := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "_"); numbered {
		return stem
	}
	return name
}
