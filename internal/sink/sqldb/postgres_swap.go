package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// swap has two tables trade names. What the user has added stays with the name. Grants and indexes can
// be made again. Views and the like hold on to the table itself, so there the two trade rows instead.
func (d *postgresDialect) swap(ctx context.Context, step *change.Step) error {
	if err := d.dropLookupIndexes(ctx, step.Copy.Name); err != nil {
		return err
	}
	from, to := d.quoteTable(step.Other.Name), d.quoteTable(step.Copy.Name)
	attached, err := d.query(ctx, "SELECT 1 FROM pg_class c WHERE oid IN (?::regclass, ?::regclass) AND (relrowsecurity OR relhasrules "+
		"OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) "+
		"OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL) "+
		"OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND classid IN "+
		"('pg_rewrite'::regclass, 'pg_proc'::regclass, 'pg_policy'::regclass, 'pg_publication_rel'::regclass)))", from, to)
	if err != nil {
		return err
	} else if len(attached) > 0 {
		return d.tradeRows(ctx, step)
	}
	grants := map[string][]string{}
	for _, table := range []string{from, to} {
		if grants[table], err = d.grantsOf(ctx, table); err != nil {
			return err
		}
	}
	if sink.PlacesShadow(step) { // the old copy may be set aside, for the same readers
		delete(grants, from)
	}
	aside := change.TableName{Database: step.Copy.Name.Database, Table: spareTable + "_aside"}
	err = d.run(ctx, slices.Concat(d.moving(step.Copy.Name, aside), d.moving(step.Other.Name, step.Copy.Name), d.moving(aside, step.Other.Name))...)
	for table, statements := range grants {
		if err == nil {
			err = d.setGrants(ctx, table, statements)
		}
	}
	if err != nil {
		return err
	}
	return d.carryIndexes(ctx, step)
}

// tradeRows has two tables trade their columns, rows and stamps.
func (d *postgresDialect) tradeRows(ctx context.Context, step *change.Step) error {
	from, to := d.quoteTable(step.Other.Name), d.quoteTable(step.Copy.Name)
	spare := d.quoteTable(change.TableName{Database: step.Copy.Name.Database, Table: spareTable})
	restamp, err := d.query(ctx, "SELECT format('COMMENT ON TABLE %s IS %L', a, obj_description(b, 'pg_class')) "+
		"FROM (VALUES ($1::regclass, $2::regclass), ($2::regclass, $1::regclass)) pairs (a, b)", from, to)
	refills := [][2]string{{to, from}}
	if !step.Discards && err == nil {
		refills, err = [][2]string{{spare, to}, {to, from}, {from, spare}}, d.exec(ctx, "CREATE TABLE "+spare+" ()")
	}
	for i := 0; i < len(refills) && err == nil; i++ {
		err = d.refill(ctx, refills[i][0], refills[i][1], fmt.Sprintf("%s_key_%s_%d_%d", change.BookkeepingPrefix, step.Copy.ID, step.ID, i))
	}
	if err != nil {
		return err
	}
	return d.run(ctx, append(slices.Concat(restamp...), "DROP TABLE IF EXISTS "+spare)...)
}

// A postgresTable is a table's definition, as far as the job makes it.
type postgresTable struct {
	// columns holds each one's name, type and "true" for NOT NULL. Generated ones are the user's, and left out.
	columns      [][]string
	keyName, key string
}

func (d *postgresDialect) describe(ctx context.Context, table string) (t postgresTable, err error) {
	t.columns, err = d.query(ctx, "SELECT attname, format_type(atttypid, atttypmod), attnotnull::text FROM pg_attribute "+
		"WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum", table)
	key, failure := d.query(ctx, "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = ?::regclass AND contype = 'p'", table)
	if len(key) > 0 {
		t.keyName, t.key = key[0][0], key[0][1]
	}
	return t, errors.Join(err, failure)
}

func (t *postgresTable) column(name string) []string {
	if at := slices.IndexFunc(t.columns, func(c []string) bool { return c[0] == name }); at >= 0 {
		return t.columns[at]
	}
	return nil
}

// refill gives a table the columns, key and rows of a model. Unless its definition changes, readers keep the old rows meanwhile.
func (d *postgresDialect) refill(ctx context.Context, table, model, keyName string) error {
	have, err := d.describe(ctx, table)
	if err != nil {
		return err
	}
	want, err := d.describe(ctx, model)
	if err != nil {
		return err
	}
	clauses, retyped := have.alterationsFor(&want, keyName)
	if len(clauses) == 0 {
		err = d.exec(ctx, "DELETE FROM "+table)
	} else if err = d.exec(ctx, "TRUNCATE "+table); err == nil {
		err = d.retype(ctx, table, retyped, "ALTER TABLE "+table+" "+strings.Join(clauses, ", "))
	}
	if err != nil {
		return err
	}
	names := list(want.columns, ", ", func(c []string) string { return doubleQuote(c[0]) })
	return d.exec(ctx, "INSERT INTO "+table+" ("+names+") OVERRIDING SYSTEM VALUE SELECT "+names+" FROM "+model)
}

// alterationsFor returns the clauses that give an empty table another's definition, and the columns whose types they change.
func (t *postgresTable) alterationsFor(want *postgresTable, keyName string) (clauses, retyped []string) {
	if t.key != want.key && t.key != "" {
		clauses = append(clauses, "DROP CONSTRAINT "+doubleQuote(t.keyName))
	}
	for _, c := range t.columns {
		if want.column(c[0]) == nil {
			clauses = append(clauses, "DROP COLUMN "+doubleQuote(c[0]))
		}
	}
	for _, c := range want.columns {
		name, old := doubleQuote(c[0]), t.column(c[0])
		if old == nil {
			clauses = append(clauses, "ADD COLUMN "+name+" "+c[1]+map[string]string{"true": " NOT NULL"}[c[2]])
			continue
		}
		if old[1] != c[1] {
			clauses, retyped = append(clauses, "ALTER COLUMN "+name+" DROP DEFAULT", "ALTER COLUMN "+name+" TYPE "+c[1]+" USING NULL"), append(retyped, c[0])
		}
		if old[2] != c[2] {
			clauses = append(clauses, "ALTER COLUMN "+name+map[string]string{"true": " SET", "false": " DROP"}[c[2]]+" NOT NULL")
		}
	}
	if t.key != want.key && want.key != "" {
		clauses = append(clauses, "ADD CONSTRAINT "+doubleQuote(postgresName(keyName))+" "+want.key)
	}
	return clauses, retyped
}
