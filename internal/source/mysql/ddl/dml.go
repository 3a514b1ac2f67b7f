package ddl

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// dataStatement reports the tables that DML in statement format may write.
func (a *applier) dataStatement() {
	common := a.commonTableNames()
	verb := a.peek().keyword()
	var targets []change.TableName
	switch {
	case a.acceptAny("INSERT", "REPLACE"):
		a.skipAny("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
		targets = append(targets, a.tableName())
	case a.accept("UPDATE"):
		targets = a.updateTargets(common)
	case a.accept("DELETE"):
		targets = a.deleteTargets(common)
	case a.accept("LOAD", "INDEX"):
	case a.accept("LOAD"):
		a.skipUntil("INTO")
		a.expect("INTO", "TABLE")
		targets = append(targets, a.tableName())
	case a.atQuery(), a.atAny("DO", "CALL"):
		a.result.AnyTable = "a call of a stored routine was logged as a statement"
	default:
		a.unexpected("a known statement")
	}
	if a.namesUnreadable() {
		return
	}
	a.result.ChangesRows = len(targets) > 0 || a.result.AnyTable != ""
	for i, name := range targets {
		if slices.Index(targets, name) == i {
			a.reportRewrite(name, verb+" was logged as a statement, without its rows")
		}
	}
}

// commonTableNames reads a WITH clause and returns the names that it defines.
func (p *parser) commonTableNames() []string {
	if !p.accept("WITH") {
		return nil
	}
	p.accept("RECURSIVE")
	var names []string
	for more := true; more; more = p.accept(",") {
		names = append(names, p.session.foldName(p.name()))
		p.skipUntil("AS")
		p.expect("AS")
		p.group()
	}
	return names
}

// A tableReference is a real table among those that a statement joins.
type tableReference struct {
	name change.TableName
	// alias is the name that the rest of the statement uses for it.
	alias string
}

// afterTableWords may follow a table's name, and so are not its alias.
var afterTableWords = wordSet(`CROSS FOR FORCE IGNORE INNER JOIN LEFT LIMIT NATURAL ON ORDER RETURNING RIGHT SET
	STRAIGHT_JOIN USE USING WHERE`)

// tableReferences reads a list of joined tables, leaving out derived ones.
func (p *parser) tableReferences(common []string) []tableReference {
	var references []tableReference
	depth, expectTable := 0, true
	for !p.atEnd() && (depth > 0 || !p.atAny("SET", "WHERE", "ORDER", "LIMIT", "RETURNING")) {
		switch {
		case expectTable:
			depth += p.openJoins()
			if reference, ok := p.tableReference(common); ok {
				references = append(references, reference)
			}
			expectTable = false
		case p.accept("FOR", "JOIN"), p.accept("FOR", "ORDER"): // in an index hint
		case p.acceptAny(",", "JOIN", "STRAIGHT_JOIN"):
			expectTable = true
		case p.accept(")"):
			depth--
		default:
			p.skip()
		}
	}
	if expectTable {
		p.unexpected("a table")
	}
	return references
}

// openJoins enters and counts the parentheses that group joins, stopping at one
// that holds a query.
func (p *parser) openJoins() int {
	p.accept("{", "OJ")
	p.accept("LATERAL")
	count := 0
	for p.accept("(") {
		count++
	}
	if count > 0 && p.atQuery() {
		p.pos--
		count--
	}
	return count
}

func (p *parser) tableReference(common []string) (tableReference, bool) {
	if p.at("(") || p.accept("JSON_TABLE") && p.at("(") {
		p.group()
		return tableReference{}, false
	}
	qualified := p.peekAt(1).is(".")
	reference := tableReference{name: p.tableName()}
	reference.alias = reference.name.Table
	if p.accept("PARTITION") {
		p.group()
	}
	if p.accept("AS") || p.peek().isName() && !p.peek().in(afterTableWords) {
		reference.alias = p.name()
	}
	return reference, qualified || !slices.Contains(common, reference.name.Table)
}

// written returns the tables with these aliases. It returns all if any alias is
// unknown, as that of an unqualified column is.
func written(references []tableReference, aliases []string) []change.TableName {
	var all, chosen []change.TableName
	matched := map[string]bool{}
	for _, reference := range references {
		all = append(all, reference.name)
		for _, alias := range aliases {
			if strings.EqualFold(alias, reference.alias) {
				chosen, matched[alias] = append(chosen, reference.name), true
			}
		}
	}
	if slices.ContainsFunc(aliases, func(alias string) bool { return !matched[alias] }) {
		return all
	}
	return chosen
}

func (p *parser) updateTargets(common []string) []change.TableName {
	p.skipAny("LOW_PRIORITY", "IGNORE")
	references := p.tableReferences(common)
	p.expect("SET")
	if len(references) == 1 {
		return []change.TableName{references[0].name}
	}
	var aliases []string
	for more := true; more; more = p.accept(",") {
		alias, column := "", p.name()
		for p.accept(".") {
			alias, column = column, p.name()
		}
		aliases = append(aliases, alias)
		p.skipUntil(",", "WHERE", "ORDER", "LIMIT")
	}
	return written(references, aliases)
}

func (p *parser) deleteTargets(common []string) []change.TableName {
	p.skipAny("LOW_PRIORITY", "QUICK", "IGNORE")
	from := p.accept("FROM") || p.accept("HISTORY", "FROM")
	var names []change.TableName
	var aliases []string
	for more := true; more; more = p.accept(",") {
		name := p.tableName()
		p.accept(".", "*")
		names, aliases = append(names, name), append(aliases, name.Table)
	}
	switch {
	case !from:
		p.expect("FROM")
	case !p.accept("USING"):
		return names
	}
	return written(p.tableReferences(common), aliases)
}
