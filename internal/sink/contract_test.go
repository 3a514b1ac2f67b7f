package sink_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var contract = map[string]func(*trial){
	"checkpoint_round_trip":   checkpointRoundTrip,
	"checkpoint_is_atomic":    checkpointIsAtomic,
	"deposed_writer":          deposedWriterCannotCommit,
	"repeated_steps":          repeatedStepsAreHarmless,
	"raised_floor":            aRaisedFloorTurnsLateRowsAway,
	"tables_of_others":        stepsSpareTablesOfOthers,
	"traded_unique_values":    tradedUniqueValuesLoseNothing,
	"equal_rows":              equalRowsAreCounted,
	"lookups":                 lookupsFindCurrentRows,
	"odd_names":               oddNames,
	"requests_outlive_askers": requestsOutliveAskers,
	"erase":                   anErasedJobLeavesNothing,
}

func TestContract(t *testing.T) {

	for family, start := range families {
		t.Run(family, func(t *testing.T) {
			if !strings.HasPrefix(family, "model-") {
				testenv.SkipIfShort(t)
			}
			t.Parallel()
			newPlace := start(t)
			for name, clause := range contract {
				t.Run(name, func(t *testing.T) {
					trial := &trial{T: t, place: newPlace(t, name)}
					if entries := trial.claim(); len(entries) > 0 {
						t.Fatalf("a new job has the checkpoint %v", entries)
					}
					clause(trial)
				})
			}
		})
	}
}

func (t *trial) expectCheckpoint(job string, want change.Entries) {
	t.Helper()
	got, err := t.open(job).Load(t.Context())
	must(t.T, err)
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("the checkpoint of %s is %.40q, want %.40q", job, got, want)
	}
}

func checkpointRoundTrip(t *trial) {
	odd, large := []byte(`'"\?é😀`), bytes.Repeat([]byte("x"), 2<<20)
	must(t.T, t.sink.Commit(t.Context(), change.Entries{"head": []byte("1"), "odd": odd, "large": large, "gone": odd}))
	must(t.T, t.sink.Commit(t.Context(), change.Entries{"head": []byte("2"), "gone": nil}))
	want := change.Entries{"head": []byte("2"), "odd": odd, "large": large}
	t.expectCheckpoint("job", want)
	t.expectCheckpoint("JOB", nil)
	if !maps.EqualFunc(t.claim(), want, bytes.Equal) {
		t.Fatal("the next writer found another checkpoint")
	}
	t.expectCheckpoint("job", want)
}

func checkpointIsAtomic(t *trial) {
	reader, done := t.open("job"), make(chan error, 1)
	go func() {
		var err error
		for n := 1; n <= 20 && err == nil; n++ {
			value := bytes.Repeat([]byte("x"), n)
			err = t.sink.Commit(t.Context(), change.Entries{"a": value, "m": value, "z": value})
		}
		done <- err
	}()
	for len(done) == 0 {
		if e, err := reader.Load(t.Context()); err != nil || !bytes.Equal(e["a"], e["m"]) || !bytes.Equal(e["a"], e["z"]) {
			t.Errorf("a reader saw %q, %v", e, err)
		}
	}
	must(t.T, <-done)
}

func deposedWriterCannotCommit(t *trial) {
	c := t.copyOf("c", "t", "id")
	t.apply(change.Create, c, nil)
	t.write(c, "+1")
	old := t.sink
	want := t.claim()
	if err := old.Apply(t.Context(), &change.Step{ID: 99, Action: change.Drop, Copy: *c, Origin: &change.Origin{}}); err == nil && !t.sink.Changelog {
		t.Error("the deposed writer applied a step")
	}
	if err := old.Commit(t.Context(), change.Entries{"clock": []byte("late"), "new": []byte("late")}); !errors.Is(err, change.ErrDeposed) && !change.IsTransient(err) {
		t.Errorf("the deposed writer's commit gave %v", err)
	}
	t.expectCheckpoint("job", want)
	t.write(c, "+2")
	t.expect(c, "1", "2")
}

func repeatedStepsAreHarmless(t *trial) {
	first := t.copyOf("first", "t", "id", "x", "y", "c")
	t.apply(change.Create, first, nil)
	t.write(first, "r1,10,20,30", "r2,11,21,31")

	// DROP c, ADD c, and a swap of x and y.
	altered := t.copyOf("first", "t", "id", "y", "x", "c")
	altered.Layout.Fields[3] = change.Field{ID: 5, ColumnID: 5, Name: "c", Type: integer, Initial: &change.Literal{Text: []byte("4")}}
	t.apply(change.Alter, altered, first)
	t.expect(altered, "1,10,20,4", "2,11,21,4")

	if t.sink.Changelog {
		restartedStreamsAreEmpty(t, altered)
		return
	}
	shadow := &change.Copy{ID: change.ParseCopyID("second"), Name: t.copyOf("", "_tailrace_shadow").Name, Layout: altered.Layout.Clone()}
	shadow.Layout.Fields[1].Role, shadow.Layout.Fields[1].ColumnID = change.Retained, 0
	t.apply(change.Create, shadow, altered)
	t.write(shadow, "r2,0,22,5", "r3,0,23,6")
	t.apply(change.CarryOver, shadow, altered)
	placed, displaced := &change.Copy{ID: change.ParseCopyID("second"), Name: first.Name, Layout: shadow.Layout}, &change.Copy{ID: change.ParseCopyID("first"), Name: shadow.Name, Layout: altered.Layout}
	t.apply(change.Move, placed, shadow)
	t.expect(placed, "2,11,22,5", "3,0,23,6")
	t.expect(displaced, "1,10,20,4", "2,11,21,4")

	t.apply(change.Drop, displaced, nil)
	t.apply(change.Truncate, placed, nil)
	t.write(placed, "+7,7,7,7")
	t.expect(placed, "7,7,7,7")
	stamps, err := t.sink.Stamps(t.Context(), []string{first.Name.Database})
	must(t.T, err)
	if _, left := stamps[shadow.Name]; left || stamps[first.Name].String() != "second" {
		t.Errorf("the stamps are %v", stamps)
	}
}

func restartedStreamsAreEmpty(t *trial, old *change.Copy) {
	fresh := &change.Copy{ID: change.ParseCopyID("second"), Name: old.Name, Layout: old.Layout}
	t.apply(change.Create, fresh, old)
	t.write(fresh, "r2,0,22,5")
	t.expect(fresh, "2,0,22,5")
	t.apply(change.Truncate, fresh, nil)
	t.write(fresh, "+2,7,7,7")
	t.expect(fresh, "2,7,7,7")
	if stamps, err := t.sink.Stamps(t.Context(), []string{old.Name.Database}); err != nil || stamps[old.Name].String() != "second" {
		t.Errorf("the stamps are %v, %v", stamps, err)
	}
}

func aRaisedFloorTurnsLateRowsAway(t *trial) {
	c := t.copyOf("c", "t", "id")
	t.apply(change.Create, c, nil)
	t.write(c, "+1")
	written, dead := t.clock, t.sink
	late := t.batch(c, "+2")
	if !t.sink.LateWrites {
		must(t.T, dead.Write(t.Context(), late))
		dead.Close()
		t.claim()
		t.expect(c, "1")
		return
	}
	t.claim()
	t.apply(change.RaiseFloor, c, nil)
	if err := dead.Write(t.Context(), late); err == nil {
		t.Error("a row below the floor was taken")
	}
	if highest, err := t.sink.HighestVersion(t.Context(), c); err != nil || highest != written {
		t.Errorf("the highest version is %d, %v, want %d", highest, err, written)
	}
	t.write(c, "+3")
	t.expect(c, "1", "3")
}

func stepsSpareTablesOfOthers(t *trial) {
	theirs, ours := t.copyOf("theirs", "t", "id"), t.copyOf("ours", "t", "id")
	t.apply(change.Create, theirs, nil)
	t.write(theirs, "+1")
	t.apply(change.Drop, ours, nil)
	for _, action := range []change.Action{change.Create, change.Truncate, change.Alter} {
		if action == change.Create && t.sink.Changelog {
			continue // it starts the job's own stream anew
		}
		if err := t.sink.Apply(t.Context(), &change.Step{ID: 99, Action: action, Copy: *ours, Other: ours}); err == nil {
			t.Errorf("%s went through on another job's table", action)
		}
	}
	t.expect(theirs, "1")
}

func tradedUniqueValuesLoseNothing(t *trial) {
	c := t.copyOf("c", "t", "id", "v")
	if t.createUnique != "" {
		t.query(t.createUnique)
		if o, err := t.sink.Inspect(t.Context(), c.Name, c.Layout); err != nil || o != (change.ExistingTable{Exists: true}) {
			t.Fatalf("the user's table is %+v, %v", o, err)
		}
	}
	t.apply(change.Create, c, nil)
	t.write(c, "r1,10", "r2,20", "r3,30")
	t.write(c, "<1,10", "~1,0", "<2,20", "~2,10", "<1,0", "~1,20", "-3,30", "+4,30", "+3,40")
	t.expect(c, "1,20", "2,10", "3,40", "4,30")
	if t.createUnique != "" {
		if err := t.sink.Write(t.Context(), t.batch(c, "+5,10")); !errors.As(err, new(*change.CopyError)) {
			t.Errorf("a row with another's unique value gave %v", err)
		}
	}
}

func equalRowsAreCounted(t *trial) {
	c := t.copyOf("c", "t", "a", "b")
	c.Layout.Key = nil
	t.apply(change.Create, c, nil)
	t.write(c, "r1,1", "r1,1", "r1,1", "r2,2")

	// The writer dies with these written, and the next batches them otherwise.
	before := t.clock
	must(t.T, t.sink.Write(t.Context(), t.batch(c, "-1,1", "+2,2", "-2,2", "+3,3", "-1,1")))
	t.sink.Close()
	t.claim()
	t.clock = before
	t.write(c, "-1,1", "+2,2")
	t.write(c, "-2,2", "+3,3", "-1,1", "+3,3")
	t.expect(c, "1,1", "2,2", "3,3", "3,3")

	if err := t.sink.Write(t.Context(), t.batch(c, "-9,9")); !t.sink.Changelog && !errors.As(err, new(*change.RecopyError)) {
		t.Errorf("deleting a row that isn't there gave %v", err)
	}
}

func lookupsFindCurrentRows(t *trial) {
	reader, c := t.sink.Reader, t.copyOf("c", "t", "id", "parent")
	if reader == nil {
		if !t.sink.Changelog {
			t.Error("a sink that holds tables can't read them back")
		}
		return
	}
	t.apply(change.Create, c, nil)
	t.write(c, "r1,7", "r2,7", "r3,7", "r4,8", "r5,9")
	t.write(c, "-1,7", "~2,6", "~4,7")
	for range 2 {
		must(t.T, reader.Index(t.Context(), c, []int{1}))
	}
	var found []string
	lookup := change.Lookup{Match: change.Match{Positions: []int{1}, Values: []change.RowKey{{[]byte("7")}, {[]byte("8")}, {nil}, {[]byte("x")}}}, Fields: []int{0}}
	must(t.T, reader.Scan(t.Context(), c, lookup, func(row [][]byte) error {
		found = append(found, string(row[0]))
		return nil
	}))
	highest, err := reader.Highest(t.Context(), c, 0)
	if slices.Sort(found); fmt.Sprint(found) != "[3 4]" || string(highest) != "5" || err != nil {
		t.Errorf("the lookup found %v, and the highest key is %s; %v", found, highest, err)
	}
}

func oddNames(t *trial) {
	names := []string{"select", "a`b\"c'd", `back\slash`, "what?", "50%s", "a.b", "日本 語", "_version", "{x:y}", strings.Repeat("n", 64)}
	for i, name := range names {
		c := t.copyOf("c", name, name, "v")
		t.apply(change.Create, c, nil)
		t.write(c, "r1,1", "r2,2")

		renamed := t.copyOf("c", name, name, names[(i+1)%len(names)])
		renamed.Layout.Fields[1].Nullable = true
		renamed.Layout.Fields = append([]change.Field{{ID: 3, ColumnID: 3, Name: "first", Type: integer, Initial: &change.Literal{Text: []byte("7")}}}, renamed.Layout.Fields...)
		t.apply(change.Alter, renamed, c)
		t.write(renamed, "-7,1,1", "<7,2,2", "~8,2,3")
		if t.expect(renamed, "8,2,3"); t.sink.Changelog { // where a copy never moves
			t.apply(change.Drop, renamed, nil)
			t.expect(renamed)
			continue
		}
		moved := &change.Copy{ID: change.ParseCopyID("c"), Name: t.copyOf("", "moved").Name, Layout: renamed.Layout}
		t.apply(change.Move, moved, renamed)
		t.expect(moved, "8,2,3")
		t.apply(change.Drop, moved, nil)
	}
}

func requestsOutliveAskers(t *trial) {
	asked := []change.Request{{ID: "a", All: true}, {ID: "b", Tables: []change.TableName{{Database: "d", Table: "it's"}}}}
	asker := t.open("job")
	for _, r := range asked {
		must(t.T, asker.Ask(t.Context(), r))
	}
	must(t.T, t.open("other").Ask(t.Context(), change.Request{ID: "c"}))
	asker.Close()
	for ; len(asked) > 0; asked = asked[1:] {
		if got, err := t.sink.Requests(t.Context()); err != nil || !reflect.DeepEqual(got, asked) {
			t.Fatalf("the requests are %v, %v, want %v", got, err, asked)
		}
		must(t.T, t.sink.Dismiss(t.Context(), asked[:1]))
	}
}

func anErasedJobLeavesNothing(t *trial) {
	must(t.T, t.sink.Commit(t.Context(), change.Entries{"head": []byte("1"), "more": []byte("2")}))
	must(t.T, t.sink.Ask(t.Context(), change.Request{ID: "a", All: true}))
	must(t.T, t.sink.Erase(t.Context()))
	t.expectCheckpoint("job", nil)
	if requests, err := t.open("job").Requests(t.Context()); err != nil || len(requests) > 0 {
		t.Errorf("the requests are %v, %v", requests, err)
	}
}
