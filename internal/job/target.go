package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/seatunnel"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const (
	databasePlaceholder = "${database_name}"
	tablePlaceholder    = "${table_name}"
)

// A template is a name in which only the two placeholders above are left.
type template string

func (t template) fill(source change.TableName) string {
	return strings.NewReplacer(databasePlaceholder, source.Database, tablePlaceholder, source.Table).Replace(string(t))
}

// withSchema keeps the tables of different schemas apart.
func (t template) withSchema() template {
	return template(strings.ReplaceAll(string(cmp.Or(t, tablePlaceholder)), tablePlaceholder, databasePlaceholder+"_"+tablePlaceholder))
}

func (t template) isFixed() bool { return !strings.Contains(string(t), "${") }

// Target returns where a table lands, given its name after the transforms.
// Database is "" where the job names none beyond the URL's: the table then goes
// into Endpoint.Database or, if that is empty too, into one named as at the source.
// For PostgreSQL, Database is the schema, and "" means the source database's name.
func (s Sink) Target(source change.TableName) change.TableName {
	target := change.TableName{Database: s.database.fill(source), Table: cmp.Or(s.table, tablePlaceholder).fill(source)}
	if s.foldsSchemas && source.Database != defaultSchema && source.Member == "" {
		target.Table = s.table.withSchema().fill(source)
	}
	if s.Endpoint.Scheme != schemePostgres && target.Database == s.Endpoint.Database {
		target.Database = ""
	}
	return target
}

// keepingPlaceholders keeps the environment from filling in a placeholder.
func keepingPlaceholders(a tree.Argument) tree.Argument {
	return tree.Argument{Value: a.Value, Env: func(name string) (string, bool) {
		if slices.Contains(seatunnel.Placeholders, name) {
			return "${" + name + "}", true
		}
		return a.Env(name)
	}}
}

func withPlaceholders(b binding) binding {
	apply := b.apply
	b.apply = func(d *draft, a tree.Argument) error { return apply(d, keepingPlaceholders(a)) }
	return b
}

func named(target func(*draft) *template) binding {
	return withPlaceholders(binding{takes: "name", apply: func(d *draft, a tree.Argument) error {
		return parsed("", d.parseTemplate, target).apply(d, a)
	}})
}

// parseTemplate comes after source.url. A MySQL table has no schema, and a PostgreSQL table has that where the other has its database.
func (d *draft) parseTemplate(text string) (template, error) {
	database, schema, full := databasePlaceholder, "", databasePlaceholder
	if d.readsPostgres() {
		database, schema, full = d.source.url.Database, databasePlaceholder, d.source.url.Database+"."+databasePlaceholder
	}
	t := template(strings.NewReplacer(databasePlaceholder, database, "${schema_name}", schema, "${schema_full_name}", full,
		"${table_full_name}", full+"."+tablePlaceholder).Replace(text))
	if !template(t.fill(change.TableName{})).isFixed() {
		return "", errors.New("a ${...} has no value; pass it with -i, or use ${database_name} or ${table_name}")
	}
	return t, nil
}

// targetOptions are the parts from which a Sink's templates are made.
type targetOptions struct {
	database, schema, table, prefix, suffix template
	fieldCase                               int
	query                                   *insertQuery
}

func (d *draft) resolveTarget() {
	sink, o := &d.job.Sink, d.target
	scheme := sink.Endpoint.Scheme
	if !template(sink.Endpoint.Database + sink.Endpoint.Path).isFixed() {
		d.errs.Addf(d.at(keySinkURL), "%s: a ${...} has no value; pass it with -i, or put a placeholder in %s", keySinkURL, keySinkDatabase)
	}
	qualifier, table := template(""), cmp.Or(o.table, tablePlaceholder)
	if before, after, dotted := strings.Cut(string(table), "."); dotted && !isClickHouse(scheme) {
		qualifier, table = template(before), template(after)
	}
	if table == "" {
		d.errs.Addf(d.at(keySinkTable), "%s: no name follows the dot; write table or schema.table", keySinkTable)
	}
	if table = o.prefix + table + o.suffix; o.query != nil {
		qualifier, table = template(o.query.table.Database), template(o.query.table.Table)
		if scheme != schemePostgres {
			o.database = cmp.Or(qualifier, template(sink.Endpoint.Database), o.database)
		}
	}
	if table != tablePlaceholder {
		sink.table = table
	}
	if o.schema != "" && scheme != schemePostgres {
		d.warnf("%s: sink.schema is ignored, since only PostgreSQL has schemas", d.at(keySinkSchema))
	}
	switch scheme {
	case schemePostgres:
		d.resolveSchema(qualifier)
	case schemeSQLite:
		if qualifier != "" && qualifier != "main" {
			d.errs.Addf(cmp.Or(d.at(keyQuery), d.at(keySinkTable)), "a SQLite file has no databases; write the table's name without a dot")
		}
	default:
		if qualifier != "" && o.database != "" && qualifier != o.database {
			d.errs.Addf(d.at(keySinkTable), "%s and %s name different databases; write the table's name without a dot", keySinkTable, keySinkDatabase)
		}
		sink.database = cmp.Or(o.database, qualifier)
		if sink.Endpoint.Database == "" && sink.database.isFixed() && !isChangelog(scheme) {
			sink.Endpoint.Database = cmp.Or(string(sink.database), d.job.Source.Database())
		}
	}
	// A name that the job spells out is taken as it is.
	sink.foldsSchemas = d.readsPostgres() && scheme != schemePostgres && !isChangelog(scheme) && o.table == "" && o.query == nil && sink.database.isFixed()
}

func (d *draft) resolveSchema(qualifier template) {
	sink, o := &d.job.Sink, d.target
	sink.Endpoint.Database = cmp.Or(sink.Endpoint.Database, string(o.database))
	switch {
	case !o.database.isFixed() || o.database != "" && string(o.database) != sink.Endpoint.Database:
		d.errs.Addf(d.at(keySinkDatabase), "%s: a job writes to the one PostgreSQL database of its URL; name that one, and part the tables with sink.schema", keySinkDatabase)
	case sink.Endpoint.Database == "":
		d.errs.Addf(d.at(keySinkURL), "%s names no PostgreSQL database; end it with /database", keySinkURL)
	case qualifier != "" && o.schema != "" && qualifier != o.schema:
		d.errs.Addf(d.at(keySinkSchema), "%s and the table's name give different schemas; remove one", keySinkSchema)
	}
	current, _, _ := strings.Cut(d.sink.url.schema, ",")
	if sink.database = cmp.Or(qualifier, o.schema, template(current)); sink.database == "" && d.seatunnel {
		sink.database = "public"
	}
}

// An insertQuery is a Jdbc query that only names a target.
type insertQuery struct {
	table   change.TableName
	columns []string
}

const sqlName = "(?:[\\pL\\pN_$]+|`[^`\",.]+`|\"[^`\",.]+\")"

var plainInsert = regexp.MustCompile(`(?is)^insert\s+into\s+(?:(` + sqlName + `)\.)?(` + sqlName + `)` +
	`(?:\s*\(\s*(` + sqlName + `(?:\s*,\s*` + sqlName + `)*)\s*\)\s*|\s+)values\s*\((\s*\?(?:\s*,\s*\?)*)\s*\)\s*;?$`)

func parseInsert(text string) (*insertQuery, error) {
	m := plainInsert.FindStringSubmatch(text)
	if m == nil || m[3] != "" && strings.Count(m[3], ",") != strings.Count(m[4], ",") {
		return nil, errors.New("only INSERT INTO table (columns) VALUES (?, ...) is supported; remove the query, name the table, and reshape rows with a transform")
	}
	unquote := func(name string) string { return strings.Trim(strings.TrimSpace(name), "`\"") }
	q := &insertQuery{table: change.TableName{Database: unquote(m[1]), Table: unquote(m[2])}}
	var k declaredKey
	for _, column := range tree.SplitList(m[3]) {
		if err := k.addColumn(unquote(column)); err != nil {
			return nil, err
		}
	}
	q.columns = k.columns
	return q, nil
}

var fieldCases = []string{"ORIGINAL", "UPPERCASE", "LOWERCASE"}

// addSinkTransforms expresses as last transforms what a sink's options do to columns.
func (d *draft) addSinkTransforms() {
	add := func(key string, t change.Transform) {
		t.Origin, t.Applies = d.at(key).String(), func(change.TableName) bool { return true }
		d.job.Transforms = append(d.job.Transforms, t)
	}
	if q := d.target.query; q != nil {
		d.warnf("%s: sink.query only names the target: columns are matched by name, and updates and deletes are applied", d.at(keyQuery))
		var kept []change.Mapping
		for _, column := range q.columns {
			kept = append(kept, change.Mapping{From: column, To: column})
		}
		if kept != nil {
			add(keyQuery, change.Transform{FieldMapper: kept})
		}
	}
	if d.target.fieldCase != 0 {
		add(keyFieldCase, change.Transform{FieldRename: &change.Renaming{Case: strings.TrimSuffix(fieldCases[d.target.fieldCase], "CASE")}})
	}
}

func (d *draft) setPrimaryKey(a tree.Argument) error {
	var k declaredKey
	err := a.Each(k.addColumn)
	switch {
	case err != nil || slices.Equal(k.columns, []string{"${primary_key}"}):
		return err
	case strings.Contains(strings.Join(k.columns, ","), "${"):
		return fmt.Errorf("of the placeholders only ${primary_key}, alone, is supported; name the columns, here or in %s", keyDeclaredKeys)
	}
	d.job.Sink.PrimaryKey = k.columns
	return nil
}
