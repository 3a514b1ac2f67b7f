package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// List implements change.SourceTables. A partition is a part of its root, and an extension's tables are its own.
func (s *Source) List(ctx context.Context) (names []change.TableName, err error) {
	rows, err := s.pool.query(ctx, "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE "+ofUsers+
		" AND NOT relispartition AND nspname != 'information_schema' AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))")
	for _, row := range rows {
		names = append(names, change.TableName{Database: row[0], Table: row[1]})
	}
	slices.SortFunc(names, change.TableName.Compare)
	return names, err
}

// Describe implements change.SourceTables. Once the job has opened its slot, it also publishes the table, so that the stream has all that a later read doesn't see.
func (s *Source) Describe(ctx context.Context, name change.TableName) (*change.Schema, error) {
	t, cat, err := s.readTable(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.unreadable(t); err != nil {
		return nil, err
	} else if s.config.WithoutLog {
		return cat.define(t, true).schema, nil
	}
	if err := s.refusal(cat, t); err != nil {
		return nil, errors.Join(err, s.withdraw(ctx, cat, (*table).failsIfPublished))
	}
	if !s.hasSlot.Load() {
		return cat.define(t, false).schema, nil
	}
	if additions := cat.additions(t); len(additions) > 0 {

		if err := s.alterPublication(ctx, "ADD TABLE "+spellTables(additions)); err != nil {
			return nil, err
		}
		return s.Describe(ctx, name)
	}
	s.mutex.Lock()
	s.described[t.oid] = name
	s.mutex.Unlock()
	return cat.define(t, false).schema, s.awaitWriters(ctx, t)
}

func (s *Source) unreadable(t *table) error {
	user := quote(s.config.User)
	switch {
	case !t.readable:
		return change.Fixed("the source's user can't read it; ", "GRANT USAGE ON SCHEMA "+quote(t.name.Database)+" TO "+user, "GRANT SELECT ON "+quoteTable(t.name)+" TO "+user)
	case t.hidesRows:
		return change.Fixed("a row policy may hide some of its rows from the source's user; ", "ALTER ROLE "+user+" BYPASSRLS")
	case !slices.ContainsFunc(t.attributes, func(a attribute) bool { return a.streamed }):
		return errors.New("it has no columns; leave it out of source.tables")
	default:
		return nil
	}
}

// ForeignKeys implements change.SourceTables. The WAL has all that they do.
func (s *Source) ForeignKeys(context.Context, change.TableName) ([]change.ForeignKey, error) {
	return nil, nil
}

// Estimate implements change.SourceTables.
func (s *Source) Estimate(ctx context.Context, name change.TableName) (int64, error) {
	row, err := s.pool.queryRow(ctx, `WITH RECURSIVE tree(oid) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid)
		SELECT sum(greatest(reltuples, pg_stat_get_live_tuples(oid)))::bigint FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r'`, quoteTable(name))
	if err != nil {
		return 0, err
	}
	return int64(number(row[0])), nil
}
