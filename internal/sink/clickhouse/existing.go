package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// The families of engine that the user's table may have, replicated or not.
const (
	replacing  = "ReplacingMergeTree"
	collapsing = "CollapsingMergeTree"
	versioned  = "VersionedCollapsingMergeTree"
	appending  = "MergeTree"
)

const (
	// takeoverVersion is above any that a connector derives from a clock before 2045, so one that is restarted can't outrank us.
	takeoverVersion = 1 << 62
	// maxForeignVersion leaves the sequence room below streamIDs.
	maxForeignVersion = takeoverVersion + takeoverVersion/2
)

// An existing is a table as the server describes it.
type existing struct {
	family                       string
	arguments                    []string
	comment, engine, sorting, tz string
	// columns holds name, type, whether it is in the sorting key and in the partition key, and its kind of default.
	columns [][]string
}

var (
	engineCall = regexp.MustCompile(`^(?:Replicated|Shared)?(\w+)(?:\(((?:` + "`[^`]*`" + `|'[^']*'|[^)])*)\))?`)
	// A term is a quoted text, a name, or a single other character.
	term = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`" + `|"[^"]*"|[\pL\pN_$]+|\S`)
)

func unquote(name string) string {
	if len(name) < 2 || name[0] != '`' && name[0] != '"' {
		return name
	}
	return strings.NewReplacer("\\`", "`", `\\`, `\`).Replace(name[1 : len(name)-1])
}

// bareNames returns the items of a list that are nothing but a name.
func bareNames(list string) (names []string) {
	terms, depth := term.FindAllString(","+list+",", -1), 0
	for i, t := range terms {
		switch {
		case t == "(":
			depth++
		case t == ")":
			depth--
		case depth == 0 && t != "," && t[0] != '\'' && terms[i-1] == "," && terms[i+1] == ",":
			names = append(names, unquote(t))
		}
	}
	return names
}

func (s *Sink) describe(ctx context.Context, name change.TableName) (*existing, error) {
	tables, err := s.query(ctx, 4, "SELECT comment, if(engine_full = '', engine, engine_full), sorting_key, timezone() FROM system.tables WHERE "+isTable("name", name))
	if err != nil || len(tables) == 0 {
		return nil, cmp.Or[error](err, &change.LostCopyError{Name: name})
	}
	e := &existing{comment: tables[0][0], engine: tables[0][1], sorting: tables[0][2], tz: tables[0][3]}
	if call := engineCall.FindStringSubmatch(e.engine); call != nil {
		e.family, e.arguments = call[1], bareNames(call[2])
	}
	e.columns, err = s.query(ctx, 5, "SELECT name, type, toString(is_in_sorting_key), toString(is_in_partition_key), default_kind "+
		"FROM system.columns WHERE "+isTable("table", name))
	return e, err
}

func (e *existing) typeOf(name string) string {
	if at := slices.IndexFunc(e.columns, func(c []string) bool { return c[0] == name }); at >= 0 {
		return e.columns[at][1]
	}
	return ""
}

// Fit implements change.Adopter.
func (s *Sink) Fit(ctx context.Context, name change.TableName, plain *change.Layout, options change.FitOptions) (change.FitResult, error) {
	e, err := s.describe(ctx, name)
	if err != nil {
		return change.FitResult{}, err
	}
	if s.cluster != "" && !strings.HasPrefix(e.engine, "Replicated") {
		return sink.Mismatch("it is not replicated, as sink.cluster needs; rebuild it"), nil
	}
	if stamp := sink.ParseStamp(e.comment).CopyID; !stamp.IsZero() && !stamp.Adopted { // a job made it
		options.Encoding = cmp.Or(options.Encoding, "raw")
	}
	fit := e.fit(plain, options)
	if fit.Layout == nil || e.family != replacing {
		return fit, nil
	}
	fit.CanDeleteStale = !plain.Keyless()
	switch fit.Outrank, err = s.HighestVersion(ctx, &change.Copy{Name: name, Layout: fit.Layout}); {
	case fit.Outrank > maxForeignVersion:
		return sink.Mismatch("it holds the version %d, which no later row could outrank; rebuild it", fit.Outrank), err
	case options.Foreign:
		fit.Outrank = max(fit.Outrank, takeoverVersion)
	}
	return fit, err
}

// CancelsRows implements change.Adopter.
func (s *Sink) CancelsRows(layout *change.Layout) bool {
	data := sinkData(layout)
	return data[signKey] != "" && data[engineKey] != replacing
}

func (e *existing) fit(plain *change.Layout, options change.FitOptions) change.FitResult {
	columns := make([]sink.Column, len(e.columns))
	for i, c := range e.columns {
		columns[i] = sink.Column{Name: c[0], Computed: c[4] == "MATERIALIZED" || c[4] == "ALIAS"}
		columns[i].Type, columns[i].Nullable = withoutNullable(c[1])
	}
	fit := sink.Match(plain, columns, options.Zone, func(f *change.Field, _ int) string { return hold(f, e.tz) })
	layout := fit.Layout
	if layout == nil {
		return fit
	}
	data := sinkData(layout)
	data[engineKey], layout.Custom.Comment = e.family, sink.WithoutStamp(e.comment)
	if options.Encoding != "raw" {
		data[encodingKey] = options.Encoding
	}
	if at := slices.IndexFunc(layout.Fields, func(f change.Field) bool { return holdsBytes(&f) }); at >= 0 && options.Foreign && options.Encoding == "" {
		return sink.Mismatch("nothing tells how its column %s spells bytes; set sink.binary-encoding to raw, hex (Altinity's default) or base64", layout.Fields[at].Name)
	}
	if problem := cmp.Or(e.readEngine(layout, options), e.readKeys(layout)); problem != "" {
		return change.FitResult{Mismatch: problem}
	}
	if e.family != replacing {
		fit.Warning = "the target's engine is " + e.family + ", so a replay after a crash can double its rows"
	}
	return fit
}

// readEngine finds the columns that the engine goes by, or says why it can't hold the layout.
func (e *existing) readEngine(layout *change.Layout, options change.FitOptions) (problem string) {
	data, arguments := sinkData(layout), append(slices.Clone(e.arguments), "", "")
	spare := func(kind, name string) string {
		if e.typeOf(name) != kind || layout.Find(name) >= 0 {
			return ""
		}
		return name
	}
	const cure = "; give it the engine ReplacingMergeTree(_version, _is_deleted), with those columns as UInt64 and UInt8"
	switch {
	case e.typeOf("_valid_to") != "" && layout.Find("_valid_to") < 0:
		return "it keeps history by _valid_to, as Altinity's history mode does, which this job would not keep up; rebuild it"
	case e.family == appending && layout.AppendOnly:
		return ""
	case e.family != replacing && e.family != collapsing && e.family != versioned:
		return "its engine " + e.family + " can't take updates and deletes" + cure + ", or write every change to a MergeTree with RowKindExtractor"
	case e.sorting == "":
		return "it is ordered by tuple(), so merges leave one of its rows; rebuild it"
	case layout.Keyless() && (options.Foreign || shapeOf(layout.Plain()).mismatch(e.engine, e.columns) != ""):
		return "its engine would merge rows, as they have no key; declare one in table-names-config"
	case e.family == replacing:
		data[versionKey], data[deletedKey] = spare("UInt64", arguments[0]), spare("UInt8", arguments[1])
		if arguments[1] == "" { // before ClickHouse 23.2, readers filtered deleted rows themselves
			data[signKey] = spare("Int8", "_sign")
		}
		if data[versionKey] == "" || data[deletedKey]+data[signKey] == "" {
			return "its engine lacks a version or a delete column of its own, so it can't take updates and deletes" + cure
		}
	case options.ExactlyOnce:
		return "its engine " + e.family + " adds rows up, so a replay after a crash can double them; set source.exactly_once = false to accept that"
	default:
		data[signKey], data[versionKey] = spare("Int8", arguments[0]), spare("UInt64", arguments[1])
		if data[signKey] == "" || e.family == versioned && data[versionKey] == "" && layout.Find(arguments[1]) < 0 {
			return "its engine needs a sign column that is not the source's, and any version column must be the source's or a UInt64; correct them"
		}
	}
	return ""
}

// readKeys adds to the key the fields that decide where a row lies, so that a change to one deletes the old row.
func (e *existing) readKeys(layout *change.Layout) (problem string) {
	if layout.Keyless() {
		return ""
	}
	// Newer servers keep the parentheses around a key of one column.
	sorting := bareNames(e.sorting)
	if inner, ok := strings.CutPrefix(e.sorting, "("); ok && len(sorting) == 0 {
		sorting = bareNames(strings.TrimSuffix(inner, ")"))
	}
	for _, at := range layout.KeyPositions() {
		if name := layout.Fields[at].Name; !slices.Contains(sorting, name) {
			return "its sorting key lacks the key's column " + name + ", so different rows would merge; rebuild it"
		}
	}
	for _, c := range e.columns {
		if c[2] != "1" && c[3] != "1" || e.family == versioned && c[0] == sinkData(layout)[versionKey] {
			continue
		}
		at := slices.IndexFunc(layout.Fields, func(f change.Field) bool { return f.Name == c[0] })
		if at < 0 || !extendKey(layout, &layout.Fields[at]) {
			return "it is sorted or partitioned by " + c[0] + ", which is no column of the source, so a row's versions would not meet; rebuild it"
		}
	}
	return ""
}

// extendKey reports whether a field's value is in every change to a row, and if so makes it part of the key.
func extendKey(layout *change.Layout, f *change.Field) bool {
	if f.Nullable = false; layout.AppendOnly {
		return true
	}
	if !layout.Keyless() && !layout.InKey(f.ID) {
		layout.Key = append(layout.Key, change.KeyPart{FieldID: f.ID})
	}
	return f.Role == change.Copied
}

// ApplyOptions implements change.Customizer.
func (s *Sink) ApplyOptions(ctx context.Context, plain *change.Layout, options change.TableOptions) (*change.Layout, error) {
	layout := plain.Customized()
	for name, text := range options.Types {
		at := layout.Find(name)
		if at < 0 {
			return nil, fmt.Errorf("column-types in sink.tables names %s, and it has no such column; correct the entry", name)
		}
		spelt, err := s.query(ctx, 2, "SELECT toTypeName(defaultValueOfTypeName("+quoteText(text)+")), timezone()")
		if err != nil {
			return nil, fmt.Errorf("column-types in sink.tables gives %s the type %s: %w; correct the entry", name, text, err)
		}
		f := &layout.Fields[at]
		declared, nullable := withoutNullable(spelt[0][0])
		f.UserType, f.Boolean, f.Nullable = &change.UserType{Type: declared, Declared: true}, false, nullable && !layout.InKey(f.ID)
		if problem := hold(f, spelt[0][1]); problem != "" {
			return nil, fmt.Errorf("column-types in sink.tables gives %s the type %s, which %s; choose another", name, text, problem)
		}
		f.UserType.Mirrors = false // the option holds whatever becomes of the source's column
	}
	placing := slices.Clone(options.OrderBy)
	terms := append(term.FindAllString(options.PartitionBy, -1), "")
	for i, t := range terms[:len(terms)-1] {
		if terms[i+1] != "(" && layout.Find(unquote(t)) >= 0 {
			placing = append(placing, unquote(t))
		}
	}
	for i, name := range placing {
		at := layout.Find(name)
		if at < 0 || !extendKey(layout, &layout.Fields[at]) {
			return nil, fmt.Errorf("sink.tables sorts or partitions it by %s, which is no column of the source; correct the entry", name)
		}
		if id := layout.Fields[at].ID; i < len(options.OrderBy) && !slices.Contains(layout.Custom.SortFields, id) {
			layout.Custom.SortFields = append(layout.Custom.SortFields, id)
		}
	}
	sinkData(layout)[partitionKey] = options.PartitionBy
	return layout, nil
}

func (t tables) SetAside(ctx context.Context, c *change.Copy, to change.TableName) error {
	return t.run(ctx, t.cluster.dropTable(to), "CREATE TABLE "+quoteTable(to)+" ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM "+shapeOf(c.Layout).live(c.Name))
}

func (t tables) Run(ctx context.Context, _ *change.Copy, statement string) error {
	return t.exec(ctx, statement)
}

// DeleteStale puts a tombstone on each row that is older than the backfill.
func (t tables) DeleteStale(ctx context.Context, step *change.Step) error {
	s := shapeOf(step.Copy.Layout)
	names := quoteNames(s.written())
	marker, gone := s.deleted, 1
	if s.sign != "" {
		marker, gone = s.sign, -1
	}
	return t.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s, %s) SELECT %[2]s, %[4]d, %[5]d FROM %[6]s AND %[7]s < %[8]d",
		quoteTable(step.Copy.Name), names, quoteNames([]string{s.version, marker}), step.Floor, gone, s.live(step.Copy.Name), quoteName(s.version), step.Below))
}
