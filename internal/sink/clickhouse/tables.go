package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Apply implements change.SinkTables.
func (s *Sink) Apply(ctx context.Context, step *change.Step) error {
	if err := s.stillWriter(ctx); err != nil {
		return err
	}
	if step.Action == change.Show {
		return s.show(ctx, step.View)
	}
	err := sink.Apply(ctx, tables{s}, tables{s}, step)
	if err == nil && s.cluster != "" {
		_, _, err = s.agreedStamp(ctx, step.Copy.Name)
	}
	return err
}

// tables implements sink.Tables and sink.UserTables.
type tables struct{ *Sink }

// run executes statements in turn.
func (t tables) run(ctx context.Context, statements ...string) error {
	for i, statement := range statements {
		if i > 0 {
			crash.At(crash.StepHalfApplied)
		}
		if err := t.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// createDatabase asks first, since creating needs a grant even where the database exists.
func (s *Sink) createDatabase(ctx context.Context, name string) error {
	found, err := s.query(ctx, 1, "SELECT name FROM system.databases WHERE name = "+quoteText(name))
	if err != nil || len(found) > 0 && s.cluster == "" { // another replica may lack it
		return err
	}
	return s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quoteName(name)+s.cluster.on())
}

func (t tables) Stamp(ctx context.Context, name change.TableName) (sink.Stamp, bool, error) {
	if t.cluster != "" {
		return t.agreedStamp(ctx, name)
	}
	rows, err := t.query(ctx, 1, "SELECT comment FROM system.tables WHERE "+isTable("name", name))
	if len(rows) == 0 {
		return sink.Stamp{}, false, err
	}
	return sink.ParseStamp(rows[0][0]), true, err
}

func (t tables) Create(ctx context.Context, step *change.Step) error {
	if err := t.createDatabase(ctx, step.Copy.Name.Database); err != nil {
		return err
	}
	return t.exec(ctx, t.cluster.createTable(step.Copy.Name)+" "+shapeOf(step.Copy.Layout).definition(t.cluster, step.Floor, sink.StampOf(step, 1).String()))
}

func (t tables) Clone(ctx context.Context, step *change.Step) error {
	return t.run(ctx, t.cloneStatements(step, step.Copy.Name, step.Other.Name)...)
}

func (t tables) cloneStatements(step *change.Step, name, model change.TableName) []string {
	return []string{t.cluster.createTable(name) + " AS " + quoteTable(model), t.cluster.alterTable(name, sink.StampOf(step, 1), raiseFloor(step)...)}
}

func (t tables) Restamp(ctx context.Context, step *change.Step) error {
	return t.exec(ctx, t.cluster.alterTable(step.Copy.Name, sink.StampOf(step, 1), raiseFloor(step)...))
}

func raiseFloor(step *change.Step) []string {
	if shapeOf(step.Copy.Layout).engine != replacing { // it has no versions, or cancels rows under their old ones
		return nil
	}
	return []string{"DROP CONSTRAINT IF EXISTS " + floorConstraint, "ADD " + shapeOf(step.Copy.Layout).floor(step.Floor)}
}

// successorOf names the table that is built to take a copy's place.
func successorOf(c *change.Copy) change.TableName {
	return change.TableName{Database: c.Name.Database, Table: change.BookkeepingPrefix + "_next_" + c.ID.String()}
}

// replace builds a successor and swaps it in.
func (t tables) replace(ctx context.Context, step *change.Step, build ...string) error {
	successor := successorOf(&step.Copy)
	err := t.run(ctx, append([]string{t.cluster.dropTable(successor)}, build...)...)
	if err == nil {
		err = t.carryIndexes(ctx, step, successor)
	}
	if err != nil {
		return err
	}
	crash.At(crash.StepHalfApplied)
	return t.run(ctx, t.cluster.exchange(successor, step.Copy.Name), t.cluster.dropTable(successor))
}

// Truncate swaps in an empty table, because a dead writer's insert could land after a TRUNCATE.
func (t tables) Truncate(ctx context.Context, step *change.Step) error {
	if step.Copy.Adopted() { // it keeps its identity, so the floor alone turns that insert away
		return t.run(ctx, t.cluster.alterTable(step.Copy.Name, sink.StampOf(step, 1), raiseFloor(step)...), "TRUNCATE TABLE "+quoteTable(step.Copy.Name)+t.cluster.on())
	}
	return t.replace(ctx, step, t.cloneStatements(step, successorOf(&step.Copy), step.Copy.Name)...)
}

// CarryOver writes the matching rows again at the step's floor, which outranks all of the backfill.
func (t tables) CarryOver(ctx context.Context, step *change.Step) error {
	next, old := shapeOf(step.Copy.Layout), shapeOf(step.Other.Layout)
	var names, values, matches []string
	carried := &change.Layout{Fields: next.CarriedFrom(old.Layout)}
	for _, f := range next.Fields {
		value := "fresh." + quoteName(f.Name)
		if carried.Field(f.ID) != nil {
			value = "old." + quoteName(old.Field(f.ID).Name)
		}
		names, values = append(names, f.Name), append(values, value)
	}
	for _, part := range old.Key {
		matches = append(matches, "fresh."+quoteName(next.Field(part.FieldID).Name)+" = old."+quoteName(old.Field(part.FieldID).Name))
	}
	return t.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s, %d, 0 FROM %[1]s AS fresh FINAL JOIN %[5]s AS old FINAL ON %s "+
		"SETTINGS join_algorithm = 'full_sorting_merge'", quoteTable(step.Copy.Name), quoteNames(append(names, next.version, next.deleted)),
		strings.Join(values, ", "), step.Floor, quoteTable(step.Other.Name), strings.Join(matches, " AND ")))
}

// carryIndexes gives a table that is about to take a step's name the user's skipping indexes of the one that has it.
func (t tables) carryIndexes(ctx context.Context, step *change.Step, heir change.TableName) error {
	const indexesOf = " FROM system.data_skipping_indices WHERE "
	indexes, err := t.query(ctx, 2, "SELECT name, concat('(', expr, ') TYPE ', type_full, ' GRANULARITY ', toString(granularity))"+indexesOf+
		isTable("table", step.Copy.Name)+" AND name NOT IN (SELECT name"+indexesOf+isTable("table", heir)+")")
	if !change.IsTransient(err) { // a user who may not list them has none that the job could make
		err = nil
	}
	for _, index := range indexes {
		if alter := "ALTER TABLE " + quoteTable(heir) + t.cluster.on(); err == nil {
			err = sink.LoseIndex(t.config.Log, step, index[0],
				t.run(ctx, alter+" ADD INDEX "+quoteName(index[0])+" "+index[1], alter+" MATERIALIZE INDEX "+quoteName(index[0])))
		}
	}
	return err
}

func (t tables) Move(ctx context.Context, step *change.Step, swap bool) error {
	from, to := step.Other.Name, step.Copy.Name
	if swap {
		if err := t.carryIndexes(ctx, step, from); err != nil {
			return err
		}
		return t.exec(ctx, t.cluster.exchange(from, to))
	}
	if err := t.createDatabase(ctx, to.Database); err != nil {
		return err
	}
	return t.exec(ctx, "RENAME TABLE "+quoteTable(from)+" TO "+quoteTable(to)+t.cluster.on())
}

func (t tables) Drop(ctx context.Context, name change.TableName) error {
	return t.exec(ctx, t.cluster.dropTable(name))
}
