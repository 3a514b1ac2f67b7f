package clickhouse

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (t tables) Alter(ctx context.Context, step *change.Step, done int) error {
	before, after := shapeOf(step.Other.Layout), shapeOf(step.Copy.Layout)
	for _, f := range after.Fields {
		if before.Field(f.ID) == nil && f.Initial != nil && !f.Initial.Null {
			if value, _ := f.Type.Parse(nil, f.Initial.Text); !t.pool.calendar.holds(&f.Type, value) {
				t.config.Adjust(step.Copy.Name, f.Name, dateRule, 1)
			}
		}
	}
	if needsRebuild(before, after) {
		if done > 0 {
			return t.Drop(ctx, successorOf(&step.Copy))
		}
		return t.replace(ctx, step, t.rebuildStatements(step, before, after)...)
	}
	// One ALTER can't use a name that it frees, so there are several.
	stages := slices.Concat(sink.Stages(dropClauses(before, after)), renameStages(before, after),
		sink.Stages(t.columnClauses(before, after)), sink.Stages(raiseFloor(step)))
	for ; done < len(stages); done++ {
		if done > 0 {
			crash.At(crash.StepHalfApplied)
		}
		if err := t.awaitMutations(ctx, step.Copy.Name); err != nil {
			return err
		}
		if err := t.exec(ctx, t.cluster.alterTable(step.Copy.Name, sink.StampOf(step, done+1), stages[done]...)); err != nil {
			return err
		}
	}
	if after.engine == replacing {
		return nil
	}
	return t.awaitMutations(ctx, step.Copy.Name) // no stage for the floor has waited for the others
}

// awaitMutations waits for the work of an ALTER whose writer died.
func (t tables) awaitMutations(ctx context.Context, name change.TableName) error {
	for {
		running, err := t.query(ctx, 1, "SELECT latest_fail_reason FROM system.mutations WHERE NOT is_done AND "+isTable("table", name))
		switch {
		case err != nil || len(running) == 0:
			return err
		case running[0][0] != "":
			return fmt.Errorf("a mutation of %s is failing: %s", name, running[0][0])
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// needsRebuild reports whether ALTER can't make a change: it can't touch the
// sorting key or the engine's columns, nor pad a TIME's text.
func needsRebuild(before, after shape) bool {
	return !slices.Equal(before.added(), after.added()) || disturbsDottedNames(before, after) || slices.ContainsFunc(after.Fields, func(f change.Field) bool {
		old := before.Field(f.ID)
		return old != nil && (after.InKey(f.ID) && (old.Name != f.Name || typeOf(old) != typeOf(&f)) || textSuffix(old, &f) != "")
	})
}

// altersInPlace reports whether ALTER can make a change to a customized table, whose definition a rebuild would lose.
func altersInPlace(before, after shape) bool {
	return after.Custom != nil && !needsRebuild(before, after) && !slices.ContainsFunc(after.Fields, func(f change.Field) bool {
		return before.Field(f.ID) == nil && f.Initial != nil && !f.Initial.Null && holdsBytes(&f) && after.encoding != ""
	})
}

// disturbsDottedNames reports whether a column is dropped or renamed among names
// such as a.b, which ALTER takes for parts of a nested column a.
func disturbsDottedNames(before, after shape) bool {
	dotted := func(f change.Field) bool { return strings.Contains(f.Name, ".") }
	return slices.ContainsFunc(slices.Concat(before.Fields, after.Fields), dotted) &&
		len(dropClauses(before, after))+len(renameStages(before, after)) > 0
}

func textSuffix(before, after *change.Field) string {
	if after.Type.Kind != change.Time {
		return ""
	}
	return before.Type.TextSuffix(&after.Type)
}

// rebuildStatements copy the table within ClickHouse, versions and tombstones included.
func (t tables) rebuildStatements(step *change.Step, before, after shape) []string {
	var values []string
	for i := range after.Fields {
		f := &after.Fields[i]
		switch old := before.Field(f.ID); {
		case old == nil:
			values = append(values, "CAST("+t.pool.calendar.literal(f)+", "+quoteText(typeOf(f))+")")
		case textSuffix(old, f) != "":
			values = append(values, "concat("+quoteName(old.Name)+", "+quoteText(textSuffix(old, f))+")")
		default:
			values = append(values, quoteName(old.Name))
		}
	}
	for _, c := range before.added() {
		values = append(values, quoteName(c.name))
	}
	successor := successorOf(&step.Copy)
	return []string{
		t.cluster.createTable(successor) + " " + after.definition(t.cluster, 0, ""),
		"INSERT INTO " + quoteTable(successor) + " SELECT " + strings.Join(values, ", ") + " FROM " + quoteTable(step.Copy.Name),
		t.cluster.alterTable(successor, sink.StampOf(step, 1), raiseFloor(step)...),
	}
}

func dropClauses(before, after shape) (clauses []string) {
	for _, f := range before.Fields {
		if after.Field(f.ID) == nil {
			clauses = append(clauses, "DROP COLUMN "+quoteName(f.Name))
		}
	}
	return clauses
}

func renameStages(before, after shape) (stages [][]string) {
	for _, renames := range sink.Renames(before.Layout, after.Layout) {
		var clauses []string
		for _, r := range renames {
			clauses = append(clauses, "RENAME COLUMN "+quoteName(r.From)+" TO "+quoteName(r.To))
		}
		stages = append(stages, clauses)
	}
	return stages
}

// columnClauses add, retype and move columns. A new column's DEFAULT is what old
// rows hold, for good: every insert names all columns, so it is never changed.
func (t tables) columnClauses(before, after shape) (clauses []string) {
	reordered := sink.Reordered(before.Layout, after.Layout)
	place := " FIRST"
	for i := range after.Fields {
		f := &after.Fields[i]
		definition := " COLUMN " + quoteName(f.Name) + " " + typeOf(f)
		switch old := before.Field(f.ID); {
		case old == nil && f.Initial.Null:
			clauses = append(clauses, "ADD"+definition+commentOn(f)+place)
		case old == nil:
			clauses = append(clauses, "ADD"+definition+" DEFAULT "+t.pool.calendar.literal(f)+commentOn(f)+place)
		case reordered && sinkData(after.Layout)[engineKey] == "":
			clauses = append(clauses, "MODIFY"+definition+place)
		case typeOf(old) != typeOf(f):
			clauses = append(clauses, "MODIFY"+definition)
		}
		if old := before.Field(f.ID); old != nil && old.Comment != f.Comment && sinkData(after.Layout)[engineKey] == "" {
			clauses = append(clauses, "COMMENT COLUMN "+quoteName(f.Name)+" "+quoteText(f.Comment))
		}
		place = " AFTER " + quoteName(f.Name)
	}
	return clauses
}

// literal spells an added field's Initial.
func (k calendar) literal(f *change.Field) string {
	t := &f.Type
	value, _ := t.Parse(nil, f.Initial.Text) // it was printed from this type
	switch {
	case t.Kind == change.Embedding:
		var numbers []string
		for number := range slices.Chunk(value, 4) {
			numbers = append(numbers, floatLiteral(float64(math.Float32frombits(uint32(change.Uint(number))))))
		}
		return "[" + strings.Join(numbers, ", ") + "]"
	case f.Initial.Null:
		return "NULL"
	case t.Kind == change.Float || t.Kind == change.Double:
		return floatLiteral(t.Float(value))
	case t.Kind == change.Date:
		days, _ := date32(change.Uint(value))
		return quoteText(time.Unix(days*86400, 0).UTC().Format(time.DateOnly))
	case t.Kind == change.DateTime || t.Kind == change.Timestamp:
		micros := change.Signed(value)
		if t.Kind == change.DateTime {
			micros, _ = k.dateTime64(uint64(micros))
		}
		return fmt.Sprintf("fromUnixTimestamp64Micro(toInt64(%d), 'UTC')", micros)
	default:
		return quoteText(string(f.Initial.Text))
	}
}

func floatLiteral(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) }
