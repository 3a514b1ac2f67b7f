package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// cascades holds, by parent table, the foreign keys through which a server
// before 9.6 changes rows without logging them. They are today's, and only feed warnings.
type cascades map[change.TableName][]foreignKey

// A foreignKey is one column of a key with CASCADE or SET NULL.
type foreignKey struct {
	child              change.TableName
	onDelete, onUpdate bool
	// column is where the referenced column stands in the parent, or -1 if the user can't see it.
	column int
}

func (s *Source) cascades(conn *wire.Conn) (cascades, error) {
	if !s.server.mariaDB && s.server.version >= 90600 {
		return nil, nil
	}
	list, err := s.databaseList(conn)
	if err != nil {
		return nil, err
	}
	keys, err := conn.Query("SELECT r.CONSTRAINT_SCHEMA, r.TABLE_NAME, k.REFERENCED_TABLE_SCHEMA, k.REFERENCED_TABLE_NAME, " +
		"r.DELETE_RULE IN ('CASCADE', 'SET NULL'), r.UPDATE_RULE IN ('CASCADE', 'SET NULL'), " +
		"(SELECT c.ORDINAL_POSITION FROM information_schema.COLUMNS c WHERE c.TABLE_SCHEMA = k.REFERENCED_TABLE_SCHEMA " +
		"AND c.TABLE_NAME = k.REFERENCED_TABLE_NAME AND c.COLUMN_NAME = k.REFERENCED_COLUMN_NAME LIMIT 1) " +
		"FROM information_schema.REFERENTIAL_CONSTRAINTS r JOIN information_schema.KEY_COLUMN_USAGE k " +
		"ON k.CONSTRAINT_SCHEMA = r.CONSTRAINT_SCHEMA AND k.CONSTRAINT_NAME = r.CONSTRAINT_NAME AND k.TABLE_NAME = r.TABLE_NAME " +
		"WHERE r.CONSTRAINT_SCHEMA IN (" + list + ") AND k.REFERENCED_TABLE_NAME IS NOT NULL " +
		"AND (r.DELETE_RULE IN ('CASCADE', 'SET NULL') OR r.UPDATE_RULE IN ('CASCADE', 'SET NULL'))")
	found := cascades{}
	for _, key := range keys {
		ordinal, _ := strconv.Atoi(key[6]) // NULL gives 0
		parent := s.parts.Canonical(change.TableName{Database: key[2], Table: key[3]})
		found[parent] = append(found[parent], foreignKey{child: s.parts.Canonical(change.TableName{Database: key[0], Table: key[1]}),
			onDelete: key[4] == "1", onUpdate: key[5] == "1", column: ordinal - 1})
	}
	return found, err
}

func (c cascades) findings(tables []change.TableName) (findings []change.Finding) {
	for parent, keys := range c {
		for _, key := range keys {
			if slices.Contains(tables, key.child) {
				findings = append(findings, change.Finding{Text: fmt.Sprintf("table %s has a foreign key to %s with CASCADE or SET NULL, and this server "+
					"doesn't log the rows that it changes; run tailrace resync %[1]s after such changes, or upgrade to MySQL 9.6", key.child, parent)})
			}
		}
	}
	slices.SortFunc(findings, func(a, b change.Finding) int { return strings.Compare(a.Text, b.Text) })
	return slices.Compact(findings)
}

// reachedBy returns the tables that a parent's rows event may change through its keys, and theirs in turn.
func (c cascades) reachedBy(keys []foreignKey, m *rows.TableMap, e *rows.Event) []change.TableName {
	if e.Op == change.Insert {
		return nil
	}
	return c.descendants(slices.DeleteFunc(slices.Clone(keys), func(key foreignKey) bool {
		fires := e.Op == change.Delete && key.onDelete || e.Op == change.Update && key.onUpdate && m.MayChange(e, key.column)
		return !fires
	}))
}

// descendants returns the children of these keys, and theirs in turn.
func (c cascades) descendants(keys []foreignKey) (reached []change.TableName) {
	reach := func(child change.TableName) {
		if !slices.Contains(reached, child) {
			reached = append(reached, child)
		}
	}
	for _, key := range keys {
		reach(key.child)
	}
	for i := 0; i < len(reached); i++ {
		for _, key := range c[reached[i]] {
			reach(key.child)
		}
	}
	return reached
}
