package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Check implements change.Log. Describe tells what is wrong with any one table.
func (s *Source) Check(ctx context.Context, tables []change.TableName) (findings []change.Finding, err error) {
	add := func(f change.Finding, format string, arguments ...any) {
		f.Text = fmt.Sprintf(format, arguments...)
		findings = append(findings, f)
	}
	fatal, advice := change.Finding{Fatal: true}, change.Finding{Advice: true}
	row, err := s.pool.queryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE'), current_setting('max_slot_wal_keep_size'),
		(SELECT count(*) >= current_setting('max_replication_slots')::int AND count(*) FILTER (WHERE slot_name = $1) = 0 FROM pg_replication_slots),
		(SELECT rolname FROM pg_roles WHERE rolname = current_user AND NOT (rolreplication OR rolsuper OR to_regrole('rds_replication') IS NOT NULL))`, s.config.Slot)
	var cat *catalog
	if err == nil {
		err = s.inSnapshot(ctx, func(ctx context.Context, c conn, _ visibility, _ lsn) (err error) {
			cat, err = s.readCatalog(ctx, c, change.TableName{})
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	if s.server.walLevel != "logical" {
		const setting = "ALTER SYSTEM SET wal_level = logical"
		add(change.Finding{Fatal: true, Statements: []string{setting + " /* and then restart the server */"}},
			"the source has wal_level = %s; run %s, and restart it", s.server.walLevel, setting)
		if row[3] != "" { // with the right level, the server itself says so
			add(change.Finding{Fatal: true, Statements: []string{"ALTER ROLE " + quote(row[3]) + " REPLICATION"}}, "the source's user lacks the attribute REPLICATION")
		}
	}
	if row[2] == "t" {
		add(fatal, "%v", errNoSlotLeft)
	}
	if row[1] == "-1" {
		add(advice, "the source keeps its WAL for the job's slot without limit, so a job that stays stopped can fill its disk; "+
			"set max_slot_wal_keep_size, and run tailrace remove for a job that you give up")
	}
	byName := map[change.TableName]*table{}
	for _, t := range cat.tables {
		byName[t.name] = t
	}
	// A table without an identity may be published only after the statement that gives it one.
	var publishable, withoutIdentity []*table
	mayPublish := row[0] == "t" && !s.server.isStandby
	for _, name := range tables {
		if t := byName[name]; t != nil {
			if key := cat.define(t, false).state.Key; !t.failsIfPublished() && !slices.ContainsFunc(t.leaves, func(leaf *table) bool { return leaf.unlogged || !leaf.logsKey(key) }) {
				publishable, mayPublish = append(publishable, cat.additions(t)...), mayPublish && t.owned
			} else if !t.partitioned && !t.unlogged && !t.lacksGenerated && !t.logsKey(key) {
				withoutIdentity = append(withoutIdentity, t)
			}
			if left := t.unstreamed(); left != "" {
				add(change.Finding{}, "table %s has generated columns that the WAL lacks, so its copy goes without %s; "+
					"PostgreSQL 18 sends those that are stored, under publish_generated_columns = stored", name, left)
			}
		}
	}
	if cat.publication.version == "" && !mayPublish && len(publishable) > 0 {
		for _, t := range withoutIdentity {
			fatal.Statements = append(fatal.Statements, t.fullIdentityStatements(func(*table) bool { return true }))
		}
		fatal.Statements = append(fatal.Statements, "CREATE PUBLICATION "+quote(s.config.Publication)+" FOR TABLE "+spellTables(slices.Concat(publishable, withoutIdentity)))
		add(fatal, "the source has no publication %s, and the job's user can't make one without CREATE on the database and owning the tables; %s",
			s.config.Publication, s.publicationCure(spellTables(publishable)))
	}
	return findings, nil
}

func (t *table) unstreamed() string {
	var names []string
	for _, a := range t.attributes {
		if !a.dropped && !a.streamed {
			names = append(names, a.name)
		}
	}
	return strings.Join(names, ", ")
}

// Audit implements change.Log. The stream's own looks at the catalog find all that could keep a change from it.
func (s *Source) Audit(context.Context) ([]change.Risk, error) { return nil, nil }
