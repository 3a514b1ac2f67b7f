package sqldb

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (d *postgresDialect) Check(ctx context.Context, copies []*change.Copy) (findings []change.Finding, err error) {
	state, err := d.query(ctx, "SELECT current_user, current_setting('transaction_read_only'), has_database_privilege(current_database(), 'CREATE')::text")
	if err != nil {
		return nil, err
	}
	user, readOnly, createsSchemas := doubleQuote(state[0][0]), state[0][1] == "on", state[0][2] == "true"
	if readOnly {
		return []change.Finding{{Fatal: true, Text: "the sink is read-only; point sink.url at the primary, or turn default_transaction_read_only off for its user"}}, nil
	}
	for _, schema := range sink.Databases(d.home, copies) {
		schema = postgresName(schema)
		usable, err := d.query(ctx, "SELECT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE'))::text FROM pg_namespace WHERE nspname = ?", schema)
		var cure string
		switch {
		case err != nil:
			return nil, err
		case len(usable) == 0 && strings.HasPrefix(schema, "pg_"):
			findings = append(findings, change.Finding{Fatal: true, Text: fmt.Sprintf("PostgreSQL keeps the schemas that start with pg_ for itself, "+
				"so no table can go into %s; name another in sink.table", schema)})
			continue
		case len(usable) == 0 && !createsSchemas:
			cure = "CREATE SCHEMA " + doubleQuote(schema) + " AUTHORIZATION " + user
		case len(usable) > 0 && usable[0][0] != "true":
			cure = "GRANT USAGE, CREATE ON SCHEMA " + doubleQuote(schema) + " TO " + user
		default:
			continue
		}
		findings = append(findings, sink.LacksPrivileges(cure))
	}
	for _, c := range copies {
		findings = append(findings, d.losses(c)...)
	}
	return findings, nil
}

// losses tells of a copy's names that must change, and of its dates that may.
func (d *postgresDialect) losses(c *change.Copy) (findings []change.Finding) {
	if fitted := d.Fold(c.Name); fitted != c.Name {
		findings = append(findings, change.Finding{Text: fmt.Sprintf("%s is called %s in the sink: %s", c.Name, fitted, postgresNameRule)})
	}
	var dates []string
	for _, f := range c.Layout.Fields {
		if fitted := postgresColumnName(f.Name); fitted != f.Name {
			findings = append(findings, change.Finding{Advice: true, Text: fmt.Sprintf("in %s, %s is called %s: %s", c.Name, f.Name, fitted, postgresNameRule)})
		}
		if (f.Type.Kind == change.Date || f.Type.Kind == change.DateTime) && !c.Layout.InKey(f.ID) {
			dates = append(dates, f.Name)
		}
	}
	if len(dates) > 0 {
		findings = append(findings, change.Finding{Advice: true, Text: fmt.Sprintf("in %s, %s can't hold zero or impossible dates: %s",
			c.Name, strings.Join(dates, ", "), postgresDateRule)})
	}
	return findings
}
