package job

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const (
	keySchemaNames = "source.schema-names"
	keySlot        = "source.slot.name"
	keyPublication = "source.publication.name"

	defaultSchema   = "public"
	maxPostgresName = 63
)

var postgresOptions = []option{{
	key: keySchemaNames, aliases: []string{"source.schema-name"},
	help:    "Narrows a PostgreSQL source to the schemas with these names or patterns.",
	binding: anyOfPatterns(func(d *draft) **regexp.Regexp { return &d.schemaNames }),
}, {
	key:     keySlot,
	help:    "PostgreSQL's replication slot; by default `tailrace_` and the job's name. A named source or sink adds its name, and a shard its number. See [PostgreSQL](postgresql.md).",
	binding: parsed("name", parseSlotName, func(d *draft) *string { return &d.job.Source.slot }),
}, {
	key:     keyPublication,
	help:    "PostgreSQL's publication, with the same default. The job makes it if there is none, and never changes one of yours.",
	binding: parsed("name", parsePublicationName, func(d *draft) *string { return &d.job.Source.publication }),
}}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

func parseSlotName(text string) (string, error) {
	if text == "" || len(text) > maxPostgresName || notInSlotName.MatchString(text) {
		return "", fmt.Errorf("%s is no name for a slot; write up to %d lower-case letters, digits and underscores", tree.Shown(text), maxPostgresName)
	}
	return text, nil
}

func parsePublicationName(text string) (string, error) {
	if text == "" || len(text) > maxPostgresName || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s is no name for a publication; write one of up to %d bytes", tree.Shown(text), maxPostgresName)
	}
	return text, nil
}

// parseLSN pads both halves, so that two compare as their texts do.
func parseLSN(text string) (string, error) {
	high, low, _ := strings.Cut(text, "/")
	h, badHigh := strconv.ParseUint(high, 16, 32)
	l, badLow := strconv.ParseUint(low, 16, 32)
	if badHigh != nil || badLow != nil {
		return "", fmt.Errorf("%s is not an LSN; write it as pg_current_wal_lsn() does, as in 16/B374D848", tree.Shown(text))
	}
	return fmt.Sprintf("%08X/%08X", h, l), nil
}

// Database is that of a PostgreSQL source, whose tables go by their schemas. It is empty for any other.
func (s *Source) Database() string {
	if s.Endpoint.Scheme != schemePostgres {
		return ""
	}
	return s.Endpoint.Database
}

// HasSlot reports whether the source keeps its log for the job.
func (s *Source) HasSlot() bool { return s.Database() != "" && s.Start.Mode != StartSnapshot }

// SlotName is that of the shard's replication slot. The source stores it, so it must never change.
func (j *Job) SlotName() string { return j.nameAtSource(cmp.Or(j.Source.slot, j.defaultSlot())) }

func (j *Job) defaultSlot() string {
	return joined("_", "tailrace", cmp.Or(j.firstJob, j.Name), j.Pipeline.Source)
}

// PublicationName is that of the shard's publication. Shards share one that the job names.
func (j *Job) PublicationName() string {
	return cmp.Or(j.Source.publication, j.nameAtSource(j.defaultSlot()))
}

// nameAtSource gives a name that a slot can't bear a hash of the whole, so that two stay apart.
func (j *Job) nameAtSource(name string) string {
	if name = joined("_", name, j.FirstName); j.Shard.Count > 0 {
		name += fmt.Sprint("_shard_", j.Shard.Index)
	}
	if _, err := parseSlotName(name); err == nil {
		return name
	}
	legal, hash := notInSlotName.ReplaceAllString(strings.ToLower(name), "_"), fmt.Sprintf("_%.4x", sha256.Sum256([]byte(name)))
	return legal[:min(len(legal), maxPostgresName-len(hash))] + hash
}

func (d *draft) readsPostgres() bool { return d.source.url.Scheme == schemePostgres }

// The Metadata keys that only one kind of source has.
var binlogMetadata, walMetadata = []string{"BinlogFile", "BinlogPos", "BinlogRow", "Gtid"}, []string{"Lsn", "TxId"}

// checkSource refuses the options that are for the other kind of source.
func (d *draft) checkSource() {
	if d.source.url.Scheme == "" || d.failed[keySourceURL] {
		return
	}
	d.onlyFor(d.readsPostgres(), "a PostgreSQL source", append(keysOf(postgresOptions), keyStartLSN, keyStopLSN)...)
	d.onlyFor(!d.readsPostgres(), "a MySQL source", keyStartFile, keyStartOffset, keyStartGTIDs, keySkipEvents, keySkipRows, keyStopFile, keyStopOffset)
	foreign, own := walMetadata, binlogMetadata
	if d.readsPostgres() {
		foreign, own = own, foreign
	}
	for _, t := range d.job.Transforms {
		for _, m := range t.Metadata {
			if slices.Contains(foreign, m.From) {
				d.errs.Addf(d.at(keyTransform), "%s: this source has no metadata %s; write %s", t.Origin, m.From, tree.OneOf(own))
			}
		}
	}
	if !d.readsPostgres() {
		return
	}
	database := d.source.url.Database
	if database == "" {
		d.errs.Addf(d.at(keySourceURL), "%s names no PostgreSQL database; end it with /database", keySourceURL)
		return
	}
	for _, key := range []string{keyDatabaseNames, keyDatabasePattern} {
		if pattern := map[string]*regexp.Regexp{keyDatabaseNames: d.databaseNames, keyDatabasePattern: d.databasePattern}[key]; pattern != nil && !pattern.MatchString(database) {
			d.errs.Addf(d.at(key), "%s: a job reads the one PostgreSQL database of its URL, %s; name that one, and choose schemas with %s", key, tree.Shown(database), keySchemaNames)
		}
	}
}

// postgresSelector reads an entry as table, schema.table or database.schema.table. By default it takes every schema.
func (d *draft) postgresSelector(s *Selector) *Selector {
	s.database, s.databasePattern, s.databaseNames = d.source.url.Database, d.schemaNames, nil
	for _, e := range d.tables {
		name := strings.TrimSpace(strings.TrimPrefix(e.text, "!"))
		parts, _ := parseName(name, 3) // it has been read as two
		if parts[0] != nil && !parts[0].match(s.database, false) && s.database != "" {
			d.errs.Addf(d.at(keyTables), "%s: %s is not in the URL's database, %s; write schema.table, with back-quotes around a name that has a dot",
				keyTables, tree.Shown(e.text), tree.Shown(s.database))
		}
		if e.database, e.table = parts[1], parts[2]; e.database == nil {
			e.database = literalGlob(defaultSchema)
		}
		if e.excludes {
			s.exclude = append(s.exclude, e)
		} else {
			s.include = append(s.include, e)
		}
	}
	if len(s.include) == 0 && s.tablePattern == nil && s.databasePattern == nil {
		s.include = []tableEntry{{text: "*.*", database: glob{anyRun}, table: glob{anyRun}}}
	}
	return s
}

// postgresTable corrects a name that was read as MySQL's.
func (d *draft) postgresTable(name change.TableName) change.TableName {
	if schema, table, dotted := strings.Cut(name.Table, "."); dotted && name.Database == d.source.url.Database {
		return change.TableName{Database: schema, Table: table}
	}
	return change.TableName{Database: cmp.Or(name.Database, defaultSchema), Table: name.Table}
}

// matchesQualified also tries a PostgreSQL table's name with its database, which is empty for any other table.
func matchesQualified(matches func(string) bool, database, name string) bool {
	return matches(name) || database != "" && matches(database+"."+name)
}

func (d *draft) orQualified(matches func(string) bool) func(string) bool {
	source := &d.job.Source // it is set later
	return func(name string) bool { return matchesQualified(matches, source.Database(), name) }
}
