package checkpoint

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

var record = flag.String("record", "", "write today's entries to this `file`; never over those of a released format")

// notStored lists the fields that a checkpoint leaves out, or that depend on others.
var notStored = []string{"Span.Busy", "Span.Narrow", "Origin.VersionsPerRow", "Origin.Began", "Column.Role", "Column.Default", "Column.Comment", "Field.Role", "Copy.Unstamped", "Step.View"}

// fill gives every exported field a value that is not its zero.
func fill(v reflect.Value, depth int) {
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Unix(1e9, 0).UTC()
	case *change.Bookmark:
		*value = change.Bookmark(`{"any":1}`)
	case *change.Action:
		*value = change.Move
	case *change.ReferentialAction:
		*value = change.SetNull
	case *change.TextReason:
		*value = change.TextForKey
	case *catalog.State:
		*value = catalog.Backfilling
	case **change.Customization:
		if depth == 0 {
			*value = &change.Customization{}
			fill(v.Elem(), 1)
		}
	default:
		fillKind(v, depth)
	}
}

func fillKind(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		v.SetUint(7)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), depth)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, depth)
		fill(value, depth)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !slices.Contains(notStored, v.Type().Name()+"."+field.Name) {
				fill(value, depth)
			}
		}
	default:
		panic("no value for a " + v.Type().String())
	}
}

type sameNames struct{ change.Rules }

func (sameNames) Fold(name change.TableName) change.TableName { return name }

// encodeAll stores each table of a checkpoint.
func encodeAll(t testing.TB, c *Checkpoint) change.Entries {
	tables := catalog.New(catalog.Options{Sink: sameNames{}, Log: slog.New(slog.DiscardHandler)}, change.NewSequence(0), c.Ledger, c.Tables).Tables
	for _, table := range c.Tables {
		tables.NoteProgress(table)
	}
	state := State{tables, cascade.NewGraph(func(change.TableName) bool { return true }, c.Nodes), cascade.NewRepairs(nil)}
	for _, n := range c.Nodes {
		state.Graph.Review(n.Name)
	}
	for _, r := range c.Repairs {
		state.Repairs.Add(r.Table, cascade.Group{}, r.Since, nil)
		*state.Repairs.All()[0] = *r
	}
	entries, _, err := Encode(&c.Head, state)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func filled() *Checkpoint {
	c := &Checkpoint{}
	fill(reflect.ValueOf(c).Elem(), 0)

	c.Repairs[0].Table, c.Repairs[0].Packed = c.Tables[0], []byte{2, 'x'}
	return c
}

// A field that is added to a live struct fails this test until it is stored, or listed as not stored.
func TestEveryFieldSurvivesItsEncoding(t *testing.T) {
	got, err := Decode(encodeAll(t, filled()))
	if want := filled(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v, %v; want %+v with %+v", got.Head, got.Tables[0], err, want.Head, want.Tables[0])
	}
}

// The file has every key of format 1. A key that is no longer read, or is spelt otherwise, would not come back.
func TestEntriesOfFormat1AreStoredAsTheyWere(t *testing.T) {
	if *record != "" {
		bodies := map[string]json.RawMessage{}
		for name, entry := range encodeAll(t, filled()) {
			bodies[name] = entry
		}
		text, _ := json.Marshal(bodies)
		if err := os.WriteFile(*record, append(text, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	entries := format1(t)
	c, err := Decode(entries)
	if err != nil {
		t.Fatal(err)
	}
	if again := encodeAll(t, c); !maps.EqualFunc(again, entries, bytes.Equal) {
		t.Errorf("the entries\n%s\nare now stored as\n%s", entries, again)
	}
}

func format1(t testing.TB) change.Entries {
	text, err := os.ReadFile("testdata/format-1.json")
	var bodies map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(text, &bodies)
	}
	if err != nil {
		t.Fatal(err)
	}
	entries := change.Entries{}
	for name, body := range bodies {
		entries[name] = body
	}
	return entries
}

func TestTheWordsAreThoseOfFormat1(t *testing.T) {
	const want = `map[absent:absent backfilling:backfilling live:live parked:parked pending:pending] ` +
		`[alter carry create drop keep deleted place raise floor run custom_sql for set aside sweep truncate] ` +
		`[binary bit date datetime decimal double enum float geometry int json set text time timestamp vector year] map[key:key option:option]`
	if got := fmt.Sprint(stateWords, slices.Sorted(maps.Values(actionWords)), slices.Sorted(maps.Values(kindWords)), textReasonWords); got != want {
		t.Errorf("the words are now %s", got)
	}
	for action, word := range map[change.Action]string{change.CarryOver: "carry", change.Move: "place", change.DeleteStale: "sweep"} {
		if actionWords[action] != word {
			t.Errorf("%q is stored as %q, want %q", action, actionWords[action], word)
		}
	}
}

func TestARoleIsReadFromItsColumnID(t *testing.T) {
	for id, want := range map[int]change.Role{3: change.Copied, 1<<20 + 3: change.Repeated, -1: change.Metadata, -1<<20 - 1: change.Metadata, 0: change.Retained} {
		if got := (storedField{ColumnID: id}).decode().Role; got != want {
			t.Errorf("the column %d has the role %d, want %d", id, got, want)
		}
	}
}

// FuzzDecode seals each body, so that it gets past the checksum.
func FuzzDecode(f *testing.F) {
	var bodies [][]byte
	for _, name := range []string{HeadEntry, "table/7", "progress/7"} {
		var e envelope
		if err := json.Unmarshal(format1(f)[name], &e); err != nil {
			f.Fatal(err)
		}
		bodies = append(bodies, e.Body)
	}
	f.Add(bodies[0], bodies[1], bodies[2])
	f.Fuzz(func(t *testing.T, head, table, progress []byte) {
		entries := change.Entries{}
		for name, body := range map[string][]byte{HeadEntry: head, "table/7": table, "progress/7": progress} {
			entries[name], _ = seal(json.RawMessage(body))
		}
		if c, err := Decode(entries); err == nil && len(c.Tables) != 1 {
			t.Errorf("one table's entries gave %d tables", len(c.Tables))
		}
	})
}
