package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/ddl"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// List implements change.SourceTables.
func (s *Source) List(ctx context.Context) (names []change.TableName, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		list, err := s.databaseList(conn)
		if err != nil {
			return err
		}
		rows, err := conn.Query("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES " +
			"WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') AND TABLE_SCHEMA IN (" + list + ")")
		for _, row := range rows {
			names = append(names, s.parts.Canonical(change.TableName{Database: row[0], Table: row[1]}))
		}
		return err
	})
	slices.SortFunc(names, change.TableName.Compare)
	return names, err
}

// databases returns the default collation of each database that the job may have tables in.
func (s *Source) databases(conn *wire.Conn) (map[string]string, error) {
	rows, err := conn.Query("SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA")
	collations := map[string]string{}
	for _, row := range rows {
		if name := s.parts.Canonical(change.TableName{Database: row[0]}).Database; s.selection.MayMatchDatabase(name) {
			collations[name] = row[1]
		}
	}
	return collations, err
}

// databaseList spells those databases for an IN.
func (s *Source) databaseList(conn *wire.Conn) (string, error) {
	databases, err := s.databases(conn)
	var list []string
	for database := range databases {
		list = append(list, wire.QuoteText(database))
	}
	return cmp.Or(strings.Join(list, ", "), "''"), err
}

// Describe implements change.SourceTables. SHOW CREATE TABLE waits for DDL that is
// logged but not yet visible, which information_schema does not.
func (s *Source) Describe(ctx context.Context, name change.TableName) (schema *change.Schema, err error) {
	var refusal error
	err = s.with(ctx, func(conn *wire.Conn) error {
		// DDL may come between the statements that describe a table.
		const tries = 5
		for range tries {
			if schema, refusal = s.describe(conn, name); !wire.HasCode(refusal, mysql.ER_BAD_FIELD_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR) {
				break
			}
			refusal = change.Transient(refusal)
		}
		if change.IsTransient(refusal) {
			return refusal
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return schema, cmp.Or(refusal, s.checkLogged(name))
}

func (s *Source) describe(conn *wire.Conn, name change.TableName) (*change.Schema, error) {
	if s.server.variables["show_gipk_in_create_table_and_information_schema"] != "" {
		if err := conn.Exec("SET SESSION show_gipk_in_create_table_and_information_schema = ON"); err != nil {
			return nil, err
		}
	}
	definition, err := showCreateTable(conn, name)
	if err != nil {
		return nil, err
	}
	schema, err := ddl.ParseCreateTable(definition, s.session())
	if err != nil {
		return nil, fmt.Errorf("%w; leave the table out of source.tables", err)
	}
	err = conn.Exec("SELECT " + rows.SelectList(schema) + " FROM " + wire.QuoteTable(name) + " LIMIT 0")
	if wire.HasCode(err, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR) {
		return nil, selectDenied(conn, name)
	}
	for i := 0; err == nil && i < len(schema.Columns); i++ {
		err = readHiddenLabels(conn, name, &schema.Columns[i])
	}
	return schema, err
}

func showCreateTable(conn *wire.Conn, name change.TableName) (string, error) {
	row, err := conn.QueryRow("SHOW CREATE TABLE " + wire.QuoteTable(name))
	switch {
	case wire.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR) || err == nil && len(row) > 2:
		return "", change.ErrNoTable
	case wire.HasCode(err, mysql.ER_TABLEACCESS_DENIED_ERROR):
		if kind, err := tableFact(conn, name, "TABLE_TYPE"); err != nil || kind == "VIEW" { // showing a view needs a grant of its own
			return "", cmp.Or(err, change.ErrNoTable)
		}
		return "", selectDenied(conn, name)
	case err != nil:
		return "", err
	default:
		return row[1], nil
	}
}

// ForeignKeys implements change.SourceTables.
func (s *Source) ForeignKeys(ctx context.Context, name change.TableName) (keys []change.ForeignKey, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		definition, err := showCreateTable(conn, name)
		if err == nil {
			keys, err = ddl.ParseForeignKeys(definition, name, s.session())
		}
		return err
	})
	return keys, err
}

func selectDenied(conn *wire.Conn, name change.TableName) error {
	return grantError(conn, "read "+name.String(), "SELECT ON "+wire.QuoteTable(name))
}

// tableFact reads one column of information_schema.TABLES. It gives "" for a table that the user can't see.
func tableFact(conn *wire.Conn, name change.TableName, column string) (string, error) {
	rows, err := conn.Query("SELECT " + column + " FROM information_schema.TABLES WHERE TABLE_SCHEMA = " +
		wire.QuoteText(name.Database) + " AND TABLE_NAME = " + wire.QuoteText(name.Table))
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// Estimate implements change.SourceTables.
func (s *Source) Estimate(ctx context.Context, name change.TableName) (count int64, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		text, err := tableFact(conn, name, "TABLE_ROWS")
		count, _ = strconv.ParseInt(text, 10, 64) // unknown is as good as none
		return err
	})
	return count, err
}

func (s *Source) session() ddl.Session {
	return ddl.Session{ServerVersion: s.server.version, MariaDB: s.server.mariaDB,
		LowerCaseNames: s.server.foldsNames, ClientCharset: "utf8mb4"}
}

// readHiddenLabels mends labels with characters beyond the Basic Multilingual
// Plane, which the server's dictionary shows as '?'. Only a row that holds such
// a label reveals it; the others are marked, and have the table read again when they turn up.
func readHiddenLabels(conn *wire.Conn, table change.TableName, c *change.Column) error {
	t := &c.Type
	doubtful := ddl.HasDoubtfulLabels(t)
	for i, label := range t.Labels {
		if !doubtful || !strings.Contains(label, "?") {
			continue
		}
		column := wire.QuoteName(c.Name)
		holds := fmt.Sprintf("%s = %d", column, i+1)
		if t.Kind == change.Set {
			holds = fmt.Sprintf("%s & %d", column, uint64(1)<<i)
		}
		found, err := conn.Query(fmt.Sprintf("SELECT CONVERT(%s USING utf8mb4), CAST(%[1]s AS UNSIGNED) FROM %s WHERE %s LIMIT 1",
			column, wire.QuoteTable(table), holds))
		switch {
		case err != nil:
			return err
		case len(found) == 0:
			t.UnreadLabels = append(t.UnreadLabels, i)
		case t.Kind == change.Enum:
			t.Labels[i] = found[0][0]
		default:
			members, err := strconv.ParseUint(found[0][1], 10, 64)
			if err != nil {
				return err
			}
			labels := strings.Split(found[0][0], ",")
			later := bits.OnesCount64(members >> i >> 1)
			t.Labels[i] = labels[max(0, len(labels)-1-later)]
		}
	}
	return nil
}
