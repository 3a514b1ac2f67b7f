package job

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/debezium"
	"github.com/tailrace-cdc/tailrace/internal/job/seatunnel"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A draft is a job being put together. Beside the job it holds the options that
// mean something only in combination with others.
type draft struct {
	job   Job
	given settings
	env   tree.Environment
	errs  tree.Problems
	// failed marks refused options, so that no rule adds a problem that only follows from them.
	failed map[string]bool

	source, sink, registry connection
	consumers              consumerDraft
	// connector is set if the job has a file of Debezium's.
	connector                     *debezium.Translator
	tables                        []tableEntry
	tablePattern, databasePattern *regexp.Regexp
	declaredKeys                  []declaredKey
	changesEnabled                bool
	databaseNames, schemaNames    *regexp.Regexp
	batch, truncates, schemas     bool
	target                        targetOptions
	// patternSize is how much of maxPatternSize is used, and choiceSize the same for the patterns that alternatives spells out.
	patternSize, choiceSize int
	// seatunnel means that the job has a SeaTunnel file, and so its defaults.
	seatunnel bool
}

func (d *draft) applyOptions() {
	for _, o := range options {
		v := d.given[o.key]
		if d.seatunnel {
			o.fallback = cmp.Or(seatunnel.Defaults[o.key], o.fallback)
		}
		if v == nil && o.fallback == "" {
			continue
		}
		if v == nil {
			v = tree.Scalar(o.fallback, tree.Place{})
		}
		err := o.apply(d, tree.Argument{Value: v, Env: d.env})
		d.failed[o.key] = err != nil
		if d.errs.Add(v.At, o.key, err); o.key == keySinkURL && d.connector != nil {
			d.fitConnector()
		}
	}
}

// at returns where an option was given.
func (d *draft) at(key string) tree.Place {
	if v := d.given[key]; v != nil {
		return v.At
	}
	return tree.Place{}
}

func (d *draft) warnf(format string, args ...any) {
	d.job.Warnings = append(d.job.Warnings, fmt.Sprintf(format, args...))
}

// finish applies the rules that span several options.
func (d *draft) finish() {
	source := &d.job.Source
	if d.job.Named = d.given[keyName] != nil; d.connector != nil {
		d.addConnectorSteps()
	}
	source.Endpoint = d.endpoint("source", "--from mysql://user:password@host:3306/database", &d.source)
	d.job.Sink.Endpoint = d.endpoint("sink", "--to clickhouse://user:password@host:9000/database", &d.sink)
	source.SchemaChanges.disabled = !d.changesEnabled
	d.checkSource()
	source.Tables = d.selector()
	source.Keys = d.keys()
	d.limitTableChanges()
	d.checkBounds()
	d.checkNewTables()
	d.checkSink()
	d.checkShard()
}

// limitTableChanges excludes the changes to whole tables that the job must ask for, and didn't.
func (d *draft) limitTableChanges() {
	changes := &d.job.Source.SchemaChanges
	for _, c := range []change.Clause{change.DropTable, change.RenameTable, change.TruncateTable} {
		switched := c == change.TruncateTable && d.given[keyTableOperations] != nil
		switch {
		case switched && d.truncates:
			if len(changes.include) > 0 {
				changes.include = append(changes.include, c)
			}
		case switched, d.seatunnel && !slices.Contains(changes.include, c):
			changes.exclude = append(changes.exclude, c)
		}
	}
}

// needDatabase refuses a table that leans on the URL's database, which is absent.
func (d *draft) needDatabase(key, what, cure string) {
	if d.given[keySourceURL] != nil && !d.failed[keySourceURL] {
		d.errs.Addf(d.at(key), "%s: %s, and source.url names no database; %s, or end the URL with /database", key, what, cure)
	}
}

func (d *draft) selector() *Selector {
	s := &Selector{tablePattern: d.tablePattern, databasePattern: cmp.Or(d.databasePattern, d.databaseNames), databaseNames: d.databaseNames}
	switch {
	case d.given[keyTables] != nil && d.given[keyTablePattern] != nil:
		d.errs.Addf(d.at(keyTablePattern), "%s and %s (%s) are both given; keep one", keyTablePattern, keyTables, d.at(keyTables))
	case d.seatunnel && d.given[keyTables] == nil && d.given[keyTablePattern] == nil:
		// Otherwise a misspelt key, which only warns, would select the whole database.
		d.errs.Addf(d.at(keySourceURL), "the source has neither table-names nor table-pattern; give one")
	case d.given[keyTables] != nil && !d.failed[keyTables] && len(d.tables) == 0:
		d.errs.Addf(d.at(keyTables), "%s: the list is empty; name some tables, or leave it out to copy all of the URL's database", keyTables)
	}
	database := d.job.Source.Endpoint.Database
	if d.readsPostgres() {
		return d.postgresSelector(s)
	}
	for _, e := range d.tables {
		if e.database == nil {
			if database == "" {
				d.needDatabase(keyTables, tree.Shown(e.text)+" has no database", "write db.table")
			}
			e.database = literalGlob(database)
		}
		if e.excludes {
			s.exclude = append(s.exclude, e)
		} else {
			s.include = append(s.include, e)
		}
	}
	if len(s.include) == 0 && s.tablePattern == nil && s.databasePattern == nil {
		if database == "" && !d.failed[keyTables] && !d.failed[keyTablePattern] && !d.failed[keyDatabasePattern] {
			d.needDatabase(keyTables, "no tables are selected", "list them with --tables or source.tables")
		}
		s.include = []tableEntry{{text: database + ".*", database: literalGlob(database), table: glob{anyRun}}}
	}
	return s
}

func (d *draft) keys() map[change.TableName][]string {
	keys := map[change.TableName][]string{}
	selector := d.job.Source.Tables.FoldCase()
	for _, k := range d.declaredKeys {
		if d.readsPostgres() {
			k.table = d.postgresTable(k.table)
		} else if k.table.Database == "" {
			if k.table.Database = d.job.Source.Endpoint.Database; k.table.Database == "" {
				d.needDatabase(keyDeclaredKeys, tree.Shown(k.table.Table)+" has no database", "write db.table")
			}
		}
		if keys[k.table] != nil {
			d.errs.Addf(k.at, "%s: %s is given twice; remove one", keyDeclaredKeys, tree.Shown(k.table.String()))
		}
		keys[k.table] = k.columns
		if !selector.Match(k.table) {
			d.warnf("%s declares a key for %s, which the job doesn't select; check the name", keyDeclaredKeys, k.table)
		}
	}
	return keys
}

// checkNewTables refuses what would keep an appearing table from being backfilled exactly.
func (d *draft) checkNewTables() {
	source := &d.job.Source
	changes := source.SchemaChanges
	if !source.BackfillAppeared {
		if source.FollowCreated && !changes.Allows(change.CreateTable) {
			d.warnf("%s is on, but the schema-changes options suppress create.table; allow it, or new tables won't be followed", keyFollowCreated)
		}
		return
	}
	requires := func(broken bool, key, condition string) {
		if broken {
			d.errs.Addf(d.at(keyBackfillAppeared), "'%s' requires '%s%s.",
				strings.TrimPrefix(keyBackfillAppeared, "source."), strings.TrimPrefix(key, "source."), condition)
		}
	}
	requires(!source.ExactlyOnce && !d.failed[keyExactlyOnce], keyExactlyOnce, " = true'")
	requires(!source.FollowCreated && !d.failed[keyFollowCreated], keyFollowCreated, " = true'")
	requires(source.Start.Mode != StartInitial, keyStartupMode, " = initial'")
	requires(changes.disabled && !d.failed[keyChangesEnabled], keyChangesEnabled, " = true'")
	requires(!changes.includes(change.CreateTable), keyChangesInclude, "' to list 'create.table'")
	requires(slices.Contains(changes.exclude, change.CreateTable), keyChangesExclude, "' not to list 'create.table'")
}
