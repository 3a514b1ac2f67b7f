package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// DeleteMember implements change.Merger.
func (s *Sink) DeleteMember(ctx context.Context, c *change.Copy, member string, _ uint64) error {
	if err := s.ensureOpen(ctx); err != nil {
		return err
	}
	condition, arguments := s.keyEquals(&c.Layout.Fields[0], []byte(member))
	return s.session.exec(ctx, "DELETE FROM "+s.quoteTable(c.Name)+" WHERE "+condition, arguments...)
}

// Discard implements change.Merger.
func (s *Sink) Discard(ctx context.Context) error {
	if !s.open {
		return nil
	}
	return s.end(ctx, "ROLLBACK")
}

// views are what a dialect adds so that the tables of several sources can be read as one.
type views interface {
	// definitionOf returns a view's query, or "" for a table.
	definitionOf(ctx context.Context, name change.TableName) ([][]string, error)
	// selectAs selects a part's field, or for nil NULL, as a view's.
	selectAs(f *change.Field, view *change.Layout, as *change.Field) string
	// remake runs statements that drop a view and make it again.
	remake(ctx context.Context, v *change.View, statements func() error) error
}

// applyUnderView runs a step's statements while the view is out of their way. Where readers would see that, it waits for its Show.
func (s *Sink) applyUnderView(ctx context.Context, step *change.Step) error {
	v := step.View
	if step.Action != change.Show && !s.transactionalDDL() {
		return sink.Apply(ctx, s, s, step)
	}
	return s.remake(ctx, v, func() error {
		found, err := s.definitionOf(ctx, v.Name)
		if err == nil && len(found) > 0 && !strings.Contains(found[0][0], change.PartSeparator) {
			return sink.NotTheView(v.Name)
		}
		create := "CREATE OR REPLACE VIEW "
		if err == nil && (s.transactionalDDL() || len(v.Parts) == 0) {
			create, err = "CREATE VIEW ", s.session.exec(ctx, "DROP VIEW IF EXISTS "+s.quoteTable(v.Name))
		}
		if err == nil && step.Action != change.Show {
			err = sink.Apply(ctx, s, s, step)
		}
		if err != nil || len(v.Parts) == 0 {
			return err
		}
		return s.session.exec(ctx, create+s.quoteTable(v.Name)+" AS "+list(v.Parts, " UNION ALL ", func(part change.Copy) string {
			return "SELECT " + list(v.Layout.Fields, ", ", func(as change.Field) string {
				var f *change.Field
				if at := part.Layout.Find(as.Name); at >= 0 {
					f = &part.Layout.Fields[at]
				}
				return s.selectAs(f, v.Layout, &as) + " AS " + s.quoteColumn(as.Name)
			}) + " FROM " + s.quoteTable(part.Name)
		}))
	})
}

func (d *mysqlDialect) definitionOf(ctx context.Context, name change.TableName) ([][]string, error) {
	// A user who may not read a view's definition may still have made it.
	return d.query(ctx, "SELECT IF(TABLE_TYPE = 'VIEW', IF(VIEW_DEFINITION = '', ?, VIEW_DEFINITION), '') FROM information_schema.TABLES "+
		"LEFT JOIN information_schema.VIEWS USING (TABLE_SCHEMA, TABLE_NAME)"+isTable, change.PartSeparator, name.Database, name.Table)
}

func (d *mysqlDialect) selectAs(f *change.Field, _ *change.Layout, as *change.Field) string {
	switch {
	case f == nil:
		return "NULL"
	case f.Type.IsText() && f.Type.Collation != as.Type.Collation: // two collations can't be mixed
		return "CONVERT(" + sink.Backquote(f.Name) + " USING utf8mb4) COLLATE utf8mb4_bin"
	default:
		return sink.Backquote(f.Name)
	}
}

func (d *mysqlDialect) remake(_ context.Context, _ *change.View, statements func() error) error {
	return statements()
}

func (d *sqliteDialect) definitionOf(ctx context.Context, name change.TableName) ([][]string, error) {
	return d.query(ctx, "SELECT iif(type = 'view', sql, '') FROM sqlite_schema WHERE name = ? COLLATE NOCASE", name.Table)
}

func (d *sqliteDialect) selectAs(f *change.Field, _ *change.Layout, _ *change.Field) string {
	if f == nil {
		return "NULL"
	}
	return doubleQuote(f.Name)
}

func (d *sqliteDialect) remake(_ context.Context, _ *change.View, statements func() error) error {
	return statements()
}

func (d *postgresDialect) definitionOf(ctx context.Context, name change.TableName) ([][]string, error) {
	name = d.Fold(name)
	return d.query(ctx, "SELECT CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END FROM "+postgresTables+isPostgresTable, name.Database, name.Table)
}

func (d *postgresDialect) selectAs(f *change.Field, view *change.Layout, as *change.Field) string {
	value := "NULL"
	if f != nil {
		value = postgresColumn(f.Name) + map[bool]string{true: "::int"}[f.Boolean && !as.Boolean]
	}
	return value + "::" + postgresType(view, as)
}

// remake keeps the view's grants, and the user's views that read it.
func (d *postgresDialect) remake(ctx context.Context, v *change.View, statements func() error) error {
	name := d.quoteTable(v.Name)
	if err := d.exec(ctx, "SELECT pg_advisory_xact_lock(?)", advisoryKey(name)); err != nil {
		return err
	}
	columns, err := d.query(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?)", name)
	if err != nil {
		return err
	} else if len(columns) == 0 || len(v.Parts) == 0 {
		return statements()
	}
	grants, err := d.grantsOf(ctx, name)
	if err == nil {
		err = d.withoutViews(ctx, name, slices.Concat(columns...), statements)
	}
	if err != nil {
		return err
	}
	return d.setGrants(ctx, name, grants)
}
