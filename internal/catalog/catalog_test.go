package catalog_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A sourceTable's content is 0 while it is empty.
type sourceTable struct {
	schema  *change.Schema
	content int
}

// A world is a source, a catalog and a sink, driven as the engine drives them.
type world struct {
	*rand.Rand
	t        testing.TB
	rules    catalog.Options
	excluded change.Clause
	source   map[change.TableName]*sourceTable
	sink     modelSink
	catalog  *catalog.Catalog
	sequence *change.Sequence
	saved    change.Entries
	contents int
	history  []string
}

// The job selects all of these but the last.
var names = []change.TableName{{Table: "a"}, {Table: "b"}, {Table: "c"}, {Table: "d"}, {Table: "unselected"}}

func newWorld(t testing.TB, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, source: map[change.TableName]*sourceTable{}, sink: modelSink{},
		saved: change.Entries{}, sequence: change.NewSequence(0)}
	w.excluded = []change.Clause{"", "", change.DropColumn, change.DropTable, change.TruncateTable}[w.IntN(5)]
	allows := func(c change.Clause) bool { return c != w.excluded }
	w.rules = catalog.Options{Selects: func(name change.TableName) bool { return name != names[4] }, Allows: allows,
		FollowCreated: w.IntN(2) == 0, Park: true, Sink: w.sink, Log: slog.New(slog.DiscardHandler),
		LeavesToOthers: func(change.TableName) bool { return false }, CannotChunk: func(*change.Table) bool { return false },
		OptionsChanged: func(change.TableName, *change.Copy) bool { return false },
		Layouts: &transform.LayoutRules{Allows: allows, Fill: func(change.TableName, string) (string, bool) { return "", false },
			AsText: func(change.TableName, string) bool { return false }, DeclaredKey: func(change.TableName) []string { return nil }}}
	w.note("seed %d excludes %q", seed, w.excluded)
	w.catalog = catalog.New(w.rules, w.sequence, catalog.Ledger{Instance: change.Instance{Token: "job"}}, nil)
	for _, name := range names[:2] {
		w.source[name] = &sourceTable{w.newSchema(), w.newContent()}
		w.catalog.List(name, false)
	}
	return w
}

func (w *world) note(format string, arguments ...any) {
	w.history = append(w.history, fmt.Sprintf(format, arguments...))
}

func (w *world) require(holds bool, format string, arguments ...any) {
	if !holds {
		w.t.Fatalf("%s\n%s", strings.Join(w.history, "\n"), fmt.Sprintf(format, arguments...))
	}
}

func (w *world) must(err error) { w.require(err == nil, "%v", err) }

// decide answers the catalog's questions.
func (w *world) decide() {
	for {
		q, err := w.catalog.Decide()
		if w.must(err); q == nil {
			return
		}
		q.Answer = catalog.Answer{Existing: w.sink.inspect(q.Name), Layout: q.Layout}
	}
}

func (w *world) newContent() int {
	w.contents++
	return w.contents
}

func withColumn(schema *change.Schema) *change.Schema {
	schema = schema.Clone()
	schema.LastColumnID++
	schema.Columns = append(schema.Columns, change.Column{ID: schema.LastColumnID, Name: fmt.Sprint("c", schema.LastColumnID), Type: change.Type{Kind: change.Int, Size: 4}})
	return schema
}

func (w *world) newSchema() *change.Schema {
	schema := withColumn(withColumn(&change.Schema{}))
	if w.IntN(4) > 0 {
		schema.Indexes = []change.Index{{Primary: true, Unique: true, Parts: []change.IndexPart{{ColumnID: 1}}}}
	}
	return schema
}

// statement changes the source, and tells the catalog as the DDL parser would.
func (w *world) statement() {
	name := names[w.IntN(len(names))]
	table := w.source[name]
	c := change.SchemaChange{From: name, To: name}
	c.Schema, _ = w.catalog.Tables.Schema(name)
	edit := func(edit func(*change.Schema) *change.Schema) {
		if table.schema = edit(table.schema); c.Schema != nil {
			c.Schema = edit(c.Schema)
		}
	}
	switch choice := w.IntN(8); {
	case table == nil:
		w.source[name] = &sourceTable{schema: w.newSchema()}
		c = change.SchemaChange{To: name, Schema: w.source[name].schema}
	case choice == 0:
		delete(w.source, name)
		c = change.SchemaChange{From: name}
	case choice == 1:
		table.content, c.Truncated = 0, true
	case choice == 2:
		table.content, c.Recopy = w.newContent(), "rows changed unseen"
	case choice == 3:
		added := change.Column{Name: fmt.Sprint("n", w.newContent()), Type: change.Type{Kind: change.Int, Size: 4}, Nullable: true}
		edit(func(s *change.Schema) *change.Schema {
			s = withColumn(s)
			added.ID = s.LastColumnID
			s.Columns[len(s.Columns)-1], c.Initial = added, map[int]change.Literal{added.ID: {Null: true}}
			return s
		})
	case choice == 4 && len(table.schema.Columns) > 1:
		edit(func(s *change.Schema) *change.Schema {
			s = s.Clone()
			s.Columns = slices.Delete(s.Columns, 1, 2)
			return s
		})
	default:
		w.rename()
		return
	}
	w.note("%+v", c)
	w.catalog.Apply(change.Effects{Tables: []change.SchemaChange{c}})
	w.decide()
}

// rename moves tables among three names: a rename, a swap, a rotation or a cut-over.
func (w *world) rename() {
	var effects change.Effects
	before, some, to := maps.Clone(w.source), w.Perm(len(names))[:3], w.Perm(3)
	for _, i := range some {
		delete(w.source, names[i])
	}
	for n, i := range some {
		c := change.SchemaChange{From: names[i], To: names[some[to[n]]]}
		if before[c.From] == nil {
			continue
		}
		if w.source[c.To] = before[c.From]; c.From != c.To {
			c.Schema, _ = w.catalog.Tables.Schema(c.From)
			effects.Tables = append(effects.Tables, c)
			w.note("rename (%d) %s to %s", len(effects.Tables), c.From, c.To)
		}
	}
	w.catalog.Apply(effects)
	w.decide()
}

// advance takes one table a stage further. It may leave a backfill whole but unfinished, and then reports that.
func (w *world) advance(t *catalog.Table) (unfinished bool) {
	w.note("advance %s from %s", t.Name, t.State)
	if t.State == catalog.Pending {
		w.catalog.Admit(t, w.source[t.Name].schema, 0)
		w.decide()
		return false
	}
	w.require(t.Layout.Keyless() || t.Progress.Free() != nil, "%s has nothing left to read, and would never finish", t.Name)
	t.Progress.Remove(t.Progress.Free())
	w.catalog.Tables.NoteProgress(t)
	w.sink[t.Destination().Name].content = w.source[t.Name].content
	if unfinished = w.IntN(5) == 0; !unfinished {
		w.catalog.Finish(t)
	}
	return unfinished
}

// commit stores only what the catalog says has changed.
func (w *world) commit() {
	changed, _, err := checkpoint.Encode(&checkpoint.Head{Position: change.Bookmark("0"), Ledger: w.catalog.Ledger()}, checkpoint.State{Tables: w.catalog.Tables})
	w.must(err)
	maps.Copy(w.saved, changed)
	maps.DeleteFunc(w.saved, func(_ string, entry []byte) bool { return entry == nil })
	stored := w.load()
	for _, t := range w.catalog.Tables.All() {
		w.require(describe(stored.Lookup(t.Name)) == describe(t), "a change to %s was not saved", t.Name)
	}
}

func (w *world) load() *checkpoint.Checkpoint {
	stored, err := checkpoint.Decode(w.saved)
	w.must(err)
	return stored
}

// describe spells all that lasts of a table.
func describe(t *catalog.Table) string {
	table := *t
	table.Progress.Left = append([]*catalog.Span(nil), t.Progress.Left...)
	text, _ := json.Marshal(table)
	return string(text)
}

// barrier applies each step twice, as after a crash.
func (w *world) barrier() {
	w.commit()
	for _, step := range w.catalog.Steps.Pending() {
		for range 2 {
			w.must(sink.Apply(w.t.Context(), w.sink, nil, &step.Step))
		}
		w.catalog.Steps.Done()
	}
	w.commit()
}

func (w *world) restart() {
	w.note("restart")
	stored := w.load()
	w.catalog = catalog.New(w.rules, w.sequence, stored.Ledger, stored.Tables)
	w.catalog.Resume(w.sink.stamps())
	w.barrier()
}

func (w *world) checkInvariants() {
	owned := map[change.TableName]bool{}
	for _, t := range w.catalog.Tables.All() {
		for _, c := range []*change.Copy{t.Copy, t.Shadow} {
			if c != nil {
				w.require(!owned[c.Name], "two copies are at %s", c.Name)
				w.require(w.sink[c.Name] != nil && w.sink[c.Name].stamp.CopyID == c.ID, "the copy of %s is not at %s", t.Name, c.Name)
				w.require(w.sink[c.Name].layout.SameTable(c.Layout), "%s has another layout than the catalog says", c.Name)
				owned[c.Name] = true
			}
		}
		source := w.source[t.Name]
		w.require(t.State == catalog.Absent || source != nil, "%s is %s, and not at the source", t.Name, t.State)
		w.require(t.State != catalog.Parked || t.Reason == "by the test", "%s is parked: %s", t.Name, t.Reason)
		w.require(t.Copy == nil || t.Copy.Name == t.Name, "the copy of %s is misnamed", t.Name)
		w.require(slices.Contains(w.catalog.Tables.Unsettled(), t) == (t.State == catalog.Pending || t.State == catalog.Backfilling), "%s is overlooked", t.Name)
		if t.Followed() {
			w.require(t.Schema.SameColumns(source.schema) && t.Destination().Layout.SameTable(t.Layout), "%s is followed under a wrong schema", t.Name)
		}
		if t.State == catalog.Live {
			w.require(t.Shadow == nil, "%s is live with a shadow", t.Name)
			w.require(w.sink[t.Name].content == source.content || w.excluded == change.TruncateTable && source.content == 0, "%s is live with wrong rows", t.Name)
		}
	}
	for name := range w.sink {
		w.require(owned[name] || strings.Contains(name.Table, "_kept_") && w.excluded != "", "%s is left behind in the sink", name)
	}
	for _, name := range names[:2] {
		_, followed := w.catalog.Tables.Schema(name)
		w.require(followed == (w.source[name] != nil), "the listed name %s: followed is %t", name, followed)
	}
}

func (w *world) turn() {
	all, unsettled := w.catalog.Tables.All(), w.catalog.Tables.Unsettled()
	restart := w.IntN(15) == 0
	switch t, choice := all[w.IntN(len(all))], w.IntN(20); {
	case choice < 10 && len(unsettled) > 0:
		restart = w.advance(unsettled[w.IntN(len(unsettled))]) || restart
	case choice == 10:
		w.note("resync %s", t.Name)
		w.catalog.Resync(t, "asked")
	case choice == 11 && t.Followed():
		w.note("park %s", t.Name)
		w.catalog.Park(t, "by the test")
	case choice == 12:
		for _, name := range names[:4] {
			if w.source[name] != nil {
				w.note("discover %s", name)
				w.catalog.Want(name, "seen")
			}
		}
	default:
		w.statement()
	}
	if w.barrier(); restart {
		w.restart()
	}
}

func TestCatalogInvariants(t *testing.T) {
	for seed := range uint64(150) {
		w := newWorld(t, seed)
		for range 80 {
			hadCopy := map[change.TableName]bool{}
			for name := range w.source {
				_, followed := w.catalog.Tables.Schema(name)
				hadCopy[name] = followed && w.sink[name] != nil
			}
			w.turn()
			w.checkInvariants()
			for name := range w.source {
				w.require(!hadCopy[name] || w.sink[name] != nil, "readers of %s have lost their table", name)
			}
		}
	}
}

func TestAStatementsFloorIsAboveTheLastChunk(t *testing.T) {
	w := newWorld(t, 0)
	w.excluded = ""
	table := w.catalog.Tables.Lookup(names[0])
	w.advance(table)
	w.catalog.Finish(table)
	w.barrier()
	w.sequence.RaiseAbove(99) // the version of a chunk emitted now
	w.catalog.Apply(change.Effects{Tables: []change.SchemaChange{{From: names[0], To: names[0], Schema: table.Schema, Truncated: true}}})
	w.decide()
	if steps := w.catalog.Steps.Pending(); len(steps) != 1 || steps[0].Floor != 101 {
		t.Errorf("the steps are %+v, want a truncation with the floor 101", steps)
	}
}

func TestARenameAsksOnlyOfNamesThatAreNotTheJobs(t *testing.T) {
	w := newWorld(t, 0)
	w.excluded = ""
	for _, name := range names[:2] {
		table := w.catalog.Tables.Lookup(name)
		w.advance(table)
		w.catalog.Finish(table)
	}
	w.barrier()
	for _, c := range []struct {
		changes [][2]change.TableName
		want    string
	}{
		{[][2]change.TableName{{names[0], names[1]}, {names[1], names[0]}}, "[]"},
		{[][2]change.TableName{{names[0], names[2]}, {names[1], names[0]}}, "[c]"},
		{[][2]change.TableName{{names[0], {}}}, "[]"},
	} {
		var effects change.Effects
		for _, pair := range c.changes {
			schema, _ := w.catalog.Tables.Schema(pair[0])
			effects.Tables = append(effects.Tables, change.SchemaChange{From: pair[0], To: pair[1], Schema: schema})
		}
		w.catalog.Apply(effects)
		var asked []change.TableName
		for q, err := w.catalog.Decide(); q != nil || err != nil; q, err = w.catalog.Decide() {
			w.must(err)
			asked = append(asked, q.Name)
		}
		if w.barrier(); fmt.Sprint(asked) != c.want {
			t.Errorf("%v asked of %v, want %s", c.changes, asked, c.want)
		}
	}
}

// Its two rows are within about ten times of each other if a statement's cost is linear in its tables.
func BenchmarkRenameOfManyTables(b *testing.B) {
	for _, count := range []int{200, 2000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			w := newWorld(b, 0)
			w.excluded = ""
			schema := w.newSchema()
			var there, back change.Effects
			for i := range count {
				from, to := change.TableName{Table: fmt.Sprint("from", i)}, change.TableName{Table: fmt.Sprint("to", i)}
				w.catalog.Assume(from, schema)
				w.decide()
				there.Tables = append(there.Tables, change.SchemaChange{From: from, To: to, Schema: schema})
				back.Tables = append(back.Tables, change.SchemaChange{From: to, To: from, Schema: schema})
			}
			for b.Loop() {
				for _, effects := range []change.Effects{there, back} {
					for range w.catalog.Steps.Pending() {
						w.catalog.Steps.Done()
					}
					w.catalog.Apply(effects)
					w.decide()
				}
			}
		})
	}
}
