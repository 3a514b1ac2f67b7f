package transform

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var (
	tinyint = change.Type{Kind: change.Int, Size: 1}
	bigint  = change.Type{Kind: change.Int, Size: 8}
)

func shaperWithout(excluded ...change.Clause) *LayoutRules {
	return &LayoutRules{
		Allows:      func(c change.Clause) bool { return !slices.Contains(excluded, c) },
		Fill:        func(_ change.TableName, column string) (string, bool) { return "300", column == "filled" },
		AsText:      func(change.TableName, string) bool { return false },
		DeclaredKey: func(change.TableName) []string { return nil },
	}
}

// schemaOf reads columns such as "1id 2a", each an ID and a name. Column 1 is the key.
func schemaOf(columns string) *change.Schema {
	schema := &change.Schema{Indexes: []change.Index{{Primary: true, Unique: true, Parts: []change.IndexPart{{ColumnID: 1}}}}}
	for _, c := range strings.Fields(columns) {
		schema.Columns = append(schema.Columns, change.Column{ID: int(c[0] - '0'), Name: c[1:], Type: tinyint})
	}
	return schema
}

// spell writes a layout as schemaOf reads it, with 0 for a retained field.
func spell(layout *change.Layout) string {
	var fields []string
	for _, f := range layout.Fields {
		fields = append(fields, string(rune('0'+f.ColumnID))+f.Name)
	}
	return strings.Join(fields, " ")
}

func follow(t *testing.T, s *LayoutRules, before *change.Schema, c *change.SchemaChange) (*change.Layout, string, error) {
	layout, err := s.Fit(change.TableName{}, before, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s.Follow(layout, before, c)
}

func TestFollowFiltersEachClause(t *testing.T) {
	// ADD n AFTER id, DROP a, ADD a, MODIFY b FIRST, RENAME COLUMN c TO d
	c := &change.SchemaChange{Schema: schemaOf("3b 1id 5n 4d 6a"), Clauses: map[int]change.Clause{3: change.ModifyColumn, 4: change.ChangeColumn},
		Initial: map[int]change.Literal{5: {Text: []byte("0")}, 6: {Text: []byte("0")}}}
	for excluded, want := range map[change.Clause]string{
		"":                  "3b 1id 5n 4d 6a",
		change.AddColumn:    "3b 1id 4d",
		change.DropColumn:   "3b 1id 0a_dropped 5n 4d 6a",
		change.ModifyColumn: "1id 5n 3b 4d 6a",
		change.ChangeColumn: "3b 1id 5n 4c 6a",
	} {
		layout, recopy, err := follow(t, shaperWithout(excluded), schemaOf("1id 2a 3b 4c"), c)
		if err != nil || recopy != "" || spell(layout) != want {
			t.Errorf("without %q: got %s, %q, %v, want %s", excluded, spell(layout), recopy, err, want)
		}
	}
}

func TestFollowMirrorsAnyMoves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		columns, clauses := strings.Fields("1a 2b 3c 4d 5e 6f"), map[int]change.Clause{}
		before := schemaOf(strings.Join(columns, " "))
		for range 1 + random.IntN(4) {
			from := random.IntN(len(columns))
			moved := columns[from]
			columns = slices.Insert(slices.Delete(columns, from, from+1), random.IntN(6), moved)
			clauses[int(moved[0]-'0')] = change.ModifyColumn
		}
		want := strings.Join(columns, " ")
		if layout, _, err := follow(t, shaperWithout(), before, &change.SchemaChange{Schema: schemaOf(want), Clauses: clauses}); err != nil || spell(layout) != want {
			t.Fatalf("got %s, %v, want %s", spell(layout), err, want)
		}
	}
}

func TestFollowSaysWhatItCannotDo(t *testing.T) {
	for want, edit := range map[string]func(*change.Schema){
		"may have changed its values": func(s *change.Schema) { s.Columns[1].Type.Unsigned = true },
		"the log doesn't show":        func(s *change.Schema) { s.Columns[1].ID = 9 },
		"its key changed":             func(s *change.Schema) { s.Indexes = nil },
		"which is no int value":       func(s *change.Schema) { s.Columns = s.Columns[:2] },
	} {
		before := schemaOf("1id 2a 3filled")
		after := before.Clone()
		edit(after)
		_, problem, err := follow(t, shaperWithout(change.DropColumn), before, &change.SchemaChange{Schema: after})
		if err != nil {
			problem = err.Error()
		}
		if !strings.Contains(problem, want) {
			t.Errorf("got %q, want %q", problem, want)
		}
	}
}

func TestProjectNeverCoerces(t *testing.T) {
	float, double := change.Type{Kind: change.Float}, change.Type{Kind: change.Double}
	decimal := change.Type{Kind: change.Decimal, Size: 5, Scale: 2}
	const refused = "refused"
	for _, test := range []struct {
		from, to    change.Type
		value, want string
	}{
		{bigint, tinyint, "-128", ""},
		{bigint, tinyint, "128", refused},
		{bigint, tinyint, "NULL", refused},
		{decimal, tinyint, "7.00", "7"},
		{decimal, tinyint, "7.01", refused},
		{bigint, float, "16777217", refused},
		{double, float, "0.5", ""},
		{double, float, "0.123456789012", refused},
		{change.Type{Kind: change.DateTime}, change.Type{Kind: change.Date}, "2020-01-01 00:00:01", refused},
		{change.Type{Kind: change.Binary}, textType, "\xff", refused},
		{decimal, textType, "1.50", ""},
	} {
		schema := &change.Schema{Columns: []change.Column{{ID: 1, Type: test.from, Nullable: true}}}
		batch := change.NewBatch(schema)
		if value, ok := test.from.Parse(nil, []byte(test.value)); ok {
			batch.Columns[0].Append(value)
		} else {
			batch.Columns[0].AppendNull()
		}
		batch.EndRow(change.Insert, 1)
		got := refused
		if out, err := Project(schema, &change.Layout{Fields: []change.Field{{ID: 1, ColumnID: 1, Type: test.to}}}, batch); err == nil {
			got = string(test.to.AppendText(nil, out.Columns[0].Value(0)))
		}
		if want := cmp.Or(test.want, test.value); got != want {
			t.Errorf("%s %q as %s: got %q, want %q", test.from.Kind, test.value, test.to.Kind, got, want)
		}
	}
}
