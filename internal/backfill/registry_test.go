package backfill_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A sourceTable's content is 0 while it is empty.
type sourceTable struct {
	schema  *change.Schema
	content int
}

// A world is a source, a registry and a sink, driven as the engine drives them.
type world struct {
	*rand.Rand
	t        *testing.T
	rules    backfill.Rules
	excluded change.Clause
	source   map[change.TableName]*sourceTable
	sink     modelSink
	registry *backfill.Registry
	// saved and progress are the checkpoint's entries, by table ID.
	saved, progress map[uint64][]byte
	contents        int
	history         []string
}

// The job selects all of these but the last.
var names = []change.TableName{{Table: "a"}, {Table: "b"}, {Table: "c"}, {Table: "d"}, {Table: "unselected"}}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, source: map[change.TableName]*sourceTable{}, sink: modelSink{},
		saved: map[uint64][]byte{}, progress: map[uint64][]byte{}}
	w.excluded = []change.Clause{"", "", change.DropColumn, change.DropTable, change.TruncateTable}[w.IntN(5)]
	allows := func(c change.Clause) bool { return c != w.excluded }
	w.rules = backfill.Rules{Selects: func(name change.TableName) bool { return name != names[4] }, Allows: allows,
		FollowCreated: w.IntN(2) == 0, Park: true, Sink: w.sink, Log: slog.New(slog.DiscardHandler),
		LayoutRules: &transform.LayoutRules{Allows: allows, Fill: func(change.TableName, string) (string, bool) { return "", false },
			AsText: func(change.TableName, string) bool { return false }, DeclaredKey: func(change.TableName) []string { return nil }}}
	w.note("seed %d excludes %q", seed, w.excluded)
	w.registry = backfill.New(w.rules, backfill.Ledger{Instance: "job"}, nil)
	for _, name := range names[:2] {
		w.source[name] = &sourceTable{w.newSchema(), w.newContent()}
		w.registry.List(name)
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

// statement changes the source, and tells the registry as the DDL parser would.
func (w *world) statement() {
	name := names[w.IntN(len(names))]
	table := w.source[name]
	c := change.SchemaChange{From: name, To: name}
	c.Schema, _ = w.registry.Schema(name)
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
	w.must(w.registry.Apply(change.Effects{Tables: []change.SchemaChange{c}}))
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
			c.Schema, _ = w.registry.Schema(c.From)
			effects.Tables = append(effects.Tables, c)
			w.note("rename (%d) %s to %s", len(effects.Tables), c.From, c.To)
		}
	}
	w.must(w.registry.Apply(effects))
}

// advance takes one table a stage further. It may leave a backfill whole but unfinished, and then reports that.
func (w *world) advance(t *backfill.Table) (unfinished bool) {
	w.note("advance %s from %s", t.Name, t.State)
	if t.State == backfill.Pending {
		w.must(w.registry.Admit(t, w.source[t.Name].schema))
		return false
	}
	w.require(t.Layout.Keyless() || t.Progress.Free() != nil, "%s has nothing left to read, and would never finish", t.Name)
	w.registry.Copied(t, t.Progress.Free(), 1)
	w.sink[t.Destination().Name].content = w.source[t.Name].content
	if unfinished = w.IntN(5) == 0; !unfinished {
		w.registry.Finish(t)
	}
	return unfinished
}

// commit stores only what the registry says has changed.
func (w *world) commit() {
	tables, progress := w.registry.TakeUnsaved()
	for _, t := range tables {
		if delete(w.saved, t.ID); w.registry.Holds(t) {
			w.saved[t.ID] = w.encode(t)
		}
	}
	for _, t := range progress {
		w.progress[t.ID] = w.encode(t.Progress)
	}
	w.require(len(w.saved) == w.registry.Len(), "the checkpoint has %d tables, and the registry %d", len(w.saved), w.registry.Len())
	for _, t := range w.registry.All() {
		w.require(string(w.saved[t.ID]) == string(w.encode(t)), "a change to %s was not saved", t.Name)
	}
}

func (w *world) encode(value any) []byte {
	encoded, err := json.Marshal(value)
	w.must(err)
	return encoded
}

// barrier applies each step twice, as after a crash.
func (w *world) barrier() {
	w.commit()
	for _, step := range w.registry.Steps {
		for range 2 {
			w.must(sink.Apply(w.t.Context(), w.sink, &step.Step))
		}
	}
	w.registry.Steps = nil
}

func (w *world) restart() {
	w.note("restart")
	var tables []*backfill.Table
	for _, id := range slices.Sorted(maps.Keys(w.saved)) {
		t := &backfill.Table{}
		if w.must(json.Unmarshal(w.saved[id], t)); t.State == backfill.Backfilling {
			w.must(json.Unmarshal(w.progress[id], &t.Progress))
		}
		tables = append(tables, t)
	}
	w.registry = backfill.New(w.rules, w.registry.Ledger, tables)
	w.registry.Resume(w.sink.stamps())
	w.barrier()
}

func (w *world) checkInvariants() {
	owned := map[change.TableName]bool{}
	for _, t := range w.registry.All() {
		for _, c := range []*change.Copy{t.Copy, t.Shadow} {
			if c != nil {
				w.require(!owned[c.Name], "two copies are at %s", c.Name)
				w.require(w.sink[c.Name] != nil && w.sink[c.Name].stamp.CopyID == c.ID, "the copy of %s is not at %s", t.Name, c.Name)
				w.require(w.sink[c.Name].layout.SameTable(c.Layout), "%s has another layout than the registry says", c.Name)
				owned[c.Name] = true
			}
		}
		source := w.source[t.Name]
		w.require(t.State == backfill.Absent || source != nil, "%s is %s, and not at the source", t.Name, t.State)
		w.require(t.State != backfill.Parked || t.Reason == "by the test", "%s is parked: %s", t.Name, t.Reason)
		w.require(t.Copy == nil || t.Copy.Name == t.Name, "the copy of %s is misnamed", t.Name)
		w.require(slices.Contains(w.registry.Unsettled(), t) == (t.State == backfill.Pending || t.State == backfill.Backfilling), "%s is overlooked", t.Name)
		if t.Followed() {
			w.require(t.Schema.SameColumns(source.schema) && t.Destination().Layout.SameTable(t.Layout), "%s is followed under a wrong schema", t.Name)
		}
		if t.State == backfill.Live {
			w.require(t.Shadow == nil, "%s is live with a shadow", t.Name)
			w.require(w.sink[t.Name].content == source.content || w.excluded == change.TruncateTable && source.content == 0, "%s is live with wrong rows", t.Name)
		}
	}
	for name := range w.sink {
		w.require(owned[name] || strings.Contains(name.Table, "_kept_") && w.excluded != "", "%s is left behind in the sink", name)
	}
	for _, name := range names[:2] {
		_, followed := w.registry.Schema(name)
		w.require(followed == (w.source[name] != nil), "the listed name %s: followed is %t", name, followed)
	}
}

func (w *world) turn() {
	all, unsettled := w.registry.All(), w.registry.Unsettled()
	restart := w.IntN(15) == 0
	switch t, choice := all[w.IntN(len(all))], w.IntN(20); {
	case choice < 10 && len(unsettled) > 0:
		restart = w.advance(unsettled[w.IntN(len(unsettled))]) || restart
	case choice == 10:
		w.note("resync %s", t.Name)
		w.registry.Resync(t, "asked")
	case choice == 11 && t.Followed():
		w.note("park %s", t.Name)
		w.registry.Park(t, "by the test")
	case choice == 12:
		for _, name := range names[:4] {
			if w.source[name] != nil {
				w.note("discover %s", name)
				w.registry.Want(name, "seen")
			}
		}
	default:
		w.statement()
	}
	if w.barrier(); restart {
		w.restart()
	}
}

func TestRegistryInvariants(t *testing.T) {
	for seed := range uint64(300) {
		w := newWorld(t, seed)
		for range 80 {
			hadCopy := map[change.TableName]bool{}
			for name := range w.source {
				_, followed := w.registry.Schema(name)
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
	table := w.registry.Lookup(names[0])
	w.advance(table)
	w.registry.Finish(table)
	w.barrier()
	w.registry.Sequence = 100 // the version of a chunk emitted now
	w.must(w.registry.Apply(change.Effects{Tables: []change.SchemaChange{{From: names[0], To: names[0], Schema: table.Schema, Truncated: true}}}))
	if steps := w.registry.Steps; len(steps) != 1 || steps[0].Floor != 101 {
		t.Errorf("the steps are %+v, want a truncation with the floor 101", steps)
	}
}
