package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A view is one of the user's, with the statements that drop it and make it again.
type view struct {
	name, drop string
	create     []string
	grants     []string
}

// viewsOn returns the views that read these columns of a table, and those that read them in turn, each after all that it reads.
func (d *postgresDialect) viewsOn(ctx context.Context, table string, columns []string) (views []view, err error) {
	const readsIt = "pg_depend p JOIN pg_rewrite r ON r.oid = p.objid AND p.classid = 'pg_rewrite'::regclass AND p.refclassid = 'pg_class'::regclass"
	rows, err := d.query(ctx, "WITH RECURSIVE reader (oid, depth) AS (SELECT r.ev_class, 1 FROM "+readsIt+
		" JOIN pg_attribute a ON a.attrelid = p.refobjid AND a.attnum = p.refobjsubid WHERE a.attrelid = ?::regclass AND a.attname = ANY (?::text[]) "+
		"UNION SELECT r.ev_class, depth + 1 FROM "+readsIt+" JOIN reader ON p.refobjid = reader.oid AND r.ev_class <> reader.oid WHERE depth < 100) "+
		"SELECT c.oid::regclass::text, CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END, "+
		"' WITH (' || array_to_string(c.reloptions, ', ') || ')', rtrim(pg_get_viewdef(c.oid), ';'), "+
		"CASE WHEN NOT c.relispopulated THEN ' WITH NO DATA' END, c.relowner::regrole::text FROM pg_class c "+
		"JOIN (SELECT oid, max(depth) AS depth FROM reader GROUP BY oid) deepest USING (oid) WHERE c.relkind IN ('v', 'm') ORDER BY depth", table, columns)
	for _, row := range rows {
		name, kind := row[0], row[1]
		v := view{name: name, drop: "DROP " + kind + " " + name, create: []string{"CREATE " + kind + " " + name + row[2] + " AS " + row[3] + row[4]}}
		additions, err := d.query(ctx, "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = $1::regclass "+
			"UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = $1::regclass "+
			"UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = $1::regclass AND rulename <> '_RETURN' "+
			"UNION ALL SELECT format('COMMENT ON %s %s%s IS %L', CASE objsubid WHEN 0 THEN $2::text ELSE 'COLUMN' END, objoid::regclass, '.' || quote_ident(attname), description) "+
			"FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid WHERE classoid = 'pg_class'::regclass AND objoid = $1::regclass", name, kind)
		if err == nil {
			v.grants, err = d.grantsOf(ctx, name)
		}
		if err != nil {
			return nil, err
		}
		v.create = slices.Concat(v.create, slices.Concat(additions...), []string{"ALTER " + kind + " " + name + " OWNER TO " + row[5]})
		views = append(views, v)
	}
	return views, err
}

// retype runs a statement that changes the types of some columns, which PostgreSQL allows only while no view reads them.
func (d *postgresDialect) retype(ctx context.Context, table string, columns []string, statement string) error {
	return d.withoutViews(ctx, table, columns, func() error { return d.exec(ctx, statement) })
}

// withoutViews runs statements while the views that read some columns are gone, and makes those again.
func (d *postgresDialect) withoutViews(ctx context.Context, table string, columns []string, statements func() error) error {
	views, err := d.viewsOn(ctx, table, columns)
	failed := func(v view, err error) error {
		return fmt.Errorf("the view %s reads %s, and so must be made again for the new type: %w; make the sink's user a member of the role "+
			"that owns the view, or drop the view and create it again once the table is live", v.name, strings.Join(columns, ", "), err)
	}
	for _, v := range slices.Backward(views) {
		if err := d.exec(ctx, v.drop); err != nil {
			return failed(v, err)
		}
	}
	if err == nil {
		err = statements()
	}
	for _, v := range views {
		if err != nil {
			return err
		} else if err := d.run(ctx, v.create...); err != nil {
			return failed(v, err)
		}
		err = d.setGrants(ctx, v.name, v.grants)
	}
	return err
}

const postgresGrantee = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"

// grantsOf returns what a table's owner has granted, as statements that are valid for whichever table has its name.
func (d *postgresDialect) grantsOf(ctx context.Context, table string) ([]string, error) {
	rows, err := d.query(ctx, "SELECT format('GRANT %s%s ON %s TO %s%s', privilege_type, ' (' || quote_ident(attname) || ')', oid::regclass, "+postgresGrantee+
		", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM pg_class c, LATERAL (SELECT NULL::name, c.relacl "+
		"UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) lists (attname, acl), aclexplode(acl) "+
		"WHERE c.oid = ?::regclass AND grantee <> c.relowner", table)
	return slices.Concat(rows...), err
}

// setGrants takes away what default privileges have given a table, and runs these grants.
func (d *postgresDialect) setGrants(ctx context.Context, table string, grants []string) error {
	revocations, err := d.query(ctx, "SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', oid::regclass, "+postgresGrantee+
		") FROM pg_class, aclexplode(relacl) WHERE oid = ?::regclass AND grantee <> relowner", table)
	if statements := append(slices.Concat(revocations...), grants...); err == nil && len(statements) > 0 {
		return d.run(ctx, statements...)
	}
	return err
}
