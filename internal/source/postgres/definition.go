package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A state is what a Schema's SourceData holds: enough of the catalog to tell, from a later one, what has happened to the table.
type state struct {
	OID oid `json:"oid"`
	// Columns stand as the schema's do. Last is the highest number that a column is known to have had.
	Columns []columnState `json:"columns"`
	Last    int           `json:"last"`
	// Key holds the numbers of the key's columns.
	Key []int `json:"key,omitempty"`
	// Leaves holds the table itself, or its partitions.
	Leaves map[oid]leafState `json:"leaves"`
	// Notes is a digest of the defaults, the comments and the replica identity.
	Notes string `json:"notes,omitempty"`
}

type columnState struct {
	Number   int   `json:"number"`
	Type     oid   `json:"type"`
	Modifier int32 `json:"modifier"`
	// Base is Type, or the type below it if it is a domain.
	Base oid `json:"base"`
	// ChangedBy is as in attribute, or 0 if that is not known.
	ChangedBy uint32 `json:"xmin"`
	// These are what ownTypes.spelling gives.
	Spelling  string `json:"spelling,omitempty"`
	LastLabel oid    `json:"last_label,omitempty"`
}

type leafState struct {
	File oid `json:"file"`
	// Published names the rows of the catalog that publish it. It changes if that has ever been undone.
	Published string `json:"published"`
}

func (s *state) encode() string {
	text, _ := json.Marshal(s) // it holds only numbers and text
	return string(text)
}

// stateOf gives the zero state for a schema that is not this source's.
func stateOf(schema *change.Schema) (s state) {
	_ = json.Unmarshal([]byte(schema.SourceData), &s)
	return s
}

func (s *state) position(number int) int {
	return slices.IndexFunc(s.Columns, func(c columnState) bool { return c.Number == number })
}

// A definition is a table as the job sees it. Its columns' IDs are their numbers.
type definition struct {
	schema *change.Schema
	state  state
}

// define works out that of a table which is no partition. Without a log, no replica identity matters.
func (cat *catalog) define(t *table, withoutLog bool) *definition {
	if t.definition != nil {
		return t.definition
	}
	schema := &change.Schema{Charset: change.LongText.Charset, Collation: change.LongText.Collation, LastColumnID: len(t.attributes)}
	s, notes := state{OID: t.oid, Last: len(t.attributes), Leaves: map[oid]leafState{}}, sha256.New()
	for i := range t.attributes {
		a := &t.attributes[i]
		if !a.streamed && (a.dropped || !withoutLog) {
			continue
		}
		column := change.Column{ID: i + 1, Name: a.name, Type: cat.types.typeOf(a.typ, a.modifier, a.typeName), Nullable: !a.notNull, Comment: &a.comment}
		if column.Default = defaultOf(&column, a.fallback); a.notNull && serialDefault.MatchString(a.fallback) && (column.Type.Kind == change.Int || column.Type.Native == "uuid") {
			column.Type.Shape = change.Serial
		}
		c := columnState{Number: i + 1, Type: a.typ, Modifier: a.modifier, ChangedBy: a.changedBy}
		c.Base, _, _ = cat.types.underlying(a.typ, a.modifier, "")
		c.Spelling, c.LastLabel = cat.types.spelling(a.typ, math.MaxUint32)
		schema.Columns, s.Columns = append(schema.Columns, column), append(s.Columns, c)
		fmt.Fprintf(notes, "%q%q", a.fallback, a.comment)
	}
	full := withoutLog || !slices.ContainsFunc(t.leaves, func(leaf *table) bool { return leaf.identity != fullIdentity })
	if key := t.key(full); key != nil && !slices.ContainsFunc(key.columns, func(number int) bool { return s.position(number) < 0 }) {
		s.Key, schema.Indexes = key.columns, []change.Index{{Name: key.name, Primary: true, Unique: true}}
		for _, number := range key.columns {
			schema.Indexes[0].Parts = append(schema.Indexes[0].Parts, change.IndexPart{ColumnID: number})
		}
	}
	if !full {
		schema.BeforeCure = "run: " + t.fullIdentityStatements(func(leaf *table) bool { return leaf.identity != fullIdentity })
	}
	for _, leaf := range t.leaves {
		s.Leaves[leaf.oid] = leafState{File: leaf.file, Published: cat.publishes(leaf)}
	}
	fmt.Fprint(notes, schema.BeforeCure)
	s.Notes = fmt.Sprintf("%.6x", notes.Sum(nil))
	schema.SourceData, t.definition = s.encode(), &definition{schema, s}
	return t.definition
}

// identityIndex returns the index whose columns the log has of a row as it was, or nil.
func (t *table) identityIndex() *index {
	for i := range t.indexes {
		if index := &t.indexes[i]; !index.deferrable && (t.identity == indexIdentity && index.isIdentity || t.identity == defaultIdentity && index.primary) {
			return index
		}
	}
	return nil
}

// key returns the index that tells rows apart at every moment, or nil. Unless old rows are logged whole, that must be the replica identity.
func (t *table) key(full bool) (key *index) {
	if !full && !t.partitioned {
		return t.identityIndex()
	}
	for i := range t.indexes {
		index := &t.indexes[i]
		identifies := !index.deferrable && !slices.ContainsFunc(index.columns, func(number int) bool { return !t.attributes[number-1].notNull })
		if identifies && (index.primary || key == nil) {
			key = index
		}
	}
	return key
}

// logsKey reports whether a leaf's updates and deletes have the columns of its root's key, or for a root without one, all.
func (t *table) logsKey(key []int) bool {
	if t.identity == fullIdentity {
		return true
	}
	own := t.identityIndex()
	return own != nil && len(key) > 0 && !slices.ContainsFunc(key, func(number int) bool {
		return !slices.ContainsFunc(own.columns, func(other int) bool { return t.attributes[other-1].name == t.root.attributes[number-1].name })
	})
}

// failsIfPublished reports whether the server refuses updates and deletes of a root's rows while it is in a publication.
func (t *table) failsIfPublished() bool {
	return slices.ContainsFunc(t.leaves, func(leaf *table) bool {
		if leaf.identity == fullIdentity {
			return leaf.lacksGenerated
		}
		return leaf.identityIndex() == nil
	})
}

// fullIdentityStatements spells those for some of a table's leaves, which don't take the identity of their root.
func (t *table) fullIdentityStatements(wanted func(*table) bool) string {
	const most = 5
	var statements []string
	for _, leaf := range t.leaves {
		if wanted(leaf) {
			statements = append(statements, "ALTER TABLE "+quoteTable(leaf.name)+" REPLICA IDENTITY FULL")
		}
	}
	if len(statements) > most {
		statements[most-1] += " /* and so on for each partition */"
		statements = statements[:most]
	}
	return strings.Join(statements, "; ")
}

var (
	constantDefault = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?|true|false)|'((?:[^']|'')*)'::[\w" .]+(?:\[\])?)$`)
	serialDefault   = regexp.MustCompile(`^(nextval\(.*|[\w."]*uuid\w*\(\))$`)
	clockDefault    = regexp.MustCompile(`^(now\(\)|CURRENT_TIMESTAMP|LOCALTIMESTAMP)$`)
)

// defaultOf returns a column's default, given as the server prints it, if that is the clock or a constant.
func defaultOf(c *change.Column, expression string) *change.Default {
	match := constantDefault.FindStringSubmatch(expression)
	if match == nil || c.Type.Kind == change.Int && strings.Trim(match[1]+match[2], "-0123456789") != "" && !c.Type.Boolean || c.Type.Kind == change.Binary && match[2] == "" {
		return &change.Default{Now: c.Type.Kind == change.DateTime && clockDefault.MatchString(expression)}
	}
	literal, fits := literalOf(c, []byte(match[1]+strings.ReplaceAll(match[2], "''", "'")))
	return &change.Default{Constant: fits, Text: string(literal.Text)}
}
