package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlerror"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// mysqlProbes try each privilege with a statement that must fail. The server
// checks privileges first, so either way nothing changes.
var mysqlProbes = []struct{ privilege, statement string }{
	{"SELECT", "SELECT 1 FROM %s"},
	{"INSERT", "INSERT INTO %s () VALUES ()"},
	{"UPDATE", "UPDATE %s SET c = 1"},
	{"DELETE", "DELETE FROM %s"},
	{"CREATE", "CREATE TABLE %s (twice INT, twice INT)"},
	{"ALTER", "ALTER TABLE %s COMMENT = ''"},
	{"DROP", "TRUNCATE TABLE %s"},
}

func (d *mysqlDialect) Check(ctx context.Context, copies []*change.Copy) (findings []change.Finding, err error) {
	state, err := d.query(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return nil, err
	}
	at := strings.LastIndexByte(state[0][0], '@')
	account := d.quoteText(state[0][0][:max(at, 0)]) + "@" + d.quoteText(state[0][0][at+1:])
	for _, database := range sink.Databases(d.database, copies) {
		var missing []string
		for _, probe := range mysqlProbes {
			err := d.exec(ctx, fmt.Sprintf(probe.statement, d.quoteTable(change.TableName{Database: database, Table: change.BookkeepingPrefix + "_absent"})))
			var server *mysql.MySQLError
			switch {
			case !errors.As(err, &server):
				return nil, err
			case server.Number == 1044 || server.Number == 1142:
				missing = append(missing, probe.privilege)
			case server.Number == mysqlerror.ReadOnly || server.Number == mysqlerror.ReadOnlyTransaction:
				return []change.Finding{{Fatal: true, Text: "the sink is read-only; point sink.url at the primary, or run: SET GLOBAL read_only = OFF, transaction_read_only = OFF"}}, nil
			}
		}
		if len(missing) > 0 {
			findings = append(findings, sink.LacksPrivileges(fmt.Sprintf("GRANT %s ON %s.* TO %s", strings.Join(missing, ", "), sink.Backquote(database), account)))
		}
	}
	for _, c := range copies {
		more, err := d.checkKeyPadding(ctx, c)
		if findings = append(findings, more...); err != nil {
			return nil, err
		}
	}
	return findings, nil
}

// checkKeyPadding looks at the keys whose trailing spaces count at the source.
func (d *mysqlDialect) checkKeyPadding(ctx context.Context, c *change.Copy) ([]change.Finding, error) {
	for _, at := range c.Layout.KeyPositions() {
		f := &c.Layout.Fields[at]
		if f.Type.Kind != change.Text || f.UserType != nil || pads(f.Type.Collation) {
			continue
		}
		if pads(d.collationOf(&f.Type, true)) {
			return []change.Finding{{Fatal: true, Text: fmt.Sprintf("in %s, the key's column %s needs a collation under which trailing spaces count, "+
				"and the sink has none; use MySQL 8.0.17 or MariaDB 10.2, or later", c.Name, f.Name)}}, nil
		}
		found, err := d.query(ctx, "SELECT COLLATION_NAME FROM information_schema.COLUMNS"+isTable+" AND COLUMN_NAME = ?", c.Name.Database, c.Name.Table, f.Name)
		if err != nil {
			return nil, err
		} else if len(found) > 0 && found[0][0] != "" && pads(found[0][0]) {
			return []change.Finding{{Recopy: c.Name, Text: fmt.Sprintf("%s takes two values of its key's column %s for one if they differ "+
				"only in trailing spaces, so it is copied again", c.Name, f.Name)}}, nil
		}
	}
	return nil, nil
}

// Check tests the file, and the nearest directory above it that exists, where its journal goes.
func (d *sqliteDialect) Check(context.Context, []*change.Copy) ([]change.Finding, error) {
	const writable = 2
	for path := d.path; ; path = filepath.Dir(path) {
		err := syscall.Access(path, writable)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return []change.Finding{{Fatal: true, Text: d.cannotOpen(fmt.Errorf("%s: %w", path, err)).Error()}}, nil
		case err == nil && path != d.path:
			return nil, nil
		}
	}
}
