package catalog_test

import (
	"context"
	"fmt"
	"maps"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A stored is a table in the model sink.
type stored struct {
	stamp  sink.Stamp
	layout *change.Layout
	// content names the rows that it holds: those of one source table between two hidden changes.
	content int
}

// A modelSink is change.Rules and sink.Tables in memory.
type modelSink map[change.TableName]*stored

func (m modelSink) Target(name change.TableName) change.TableName { return name }
func (m modelSink) Fold(name change.TableName) change.TableName   { return name }
func (m modelSink) CanAlter(_, _ *change.Layout) bool             { return true }

func (m modelSink) ColumnName(name string) string              { return name }
func (m modelSink) Refusal(*change.Layout) error               { return nil }
func (m modelSink) LossyKey(*change.Layout, *change.Batch) int { return -1 }

func (m modelSink) inspect(name change.TableName) change.ExistingTable {
	if t := m[name]; t != nil {
		return change.ExistingTable{Exists: true, HasRows: t.content != 0, Stamp: t.stamp.CopyID}
	}
	return change.ExistingTable{}
}

func (m modelSink) stamps() map[change.TableName]change.CopyID {
	stamps := map[change.TableName]change.CopyID{}
	for name, t := range m {
		stamps[name] = t.stamp.CopyID
	}
	return stamps
}

func (m modelSink) Stamp(_ context.Context, name change.TableName) (sink.Stamp, bool, error) {
	if t := m[name]; t != nil {
		return t.stamp, true, nil
	}
	return sink.Stamp{}, false, nil
}

func (m modelSink) Create(_ context.Context, step *change.Step) error {
	m[step.Copy.Name] = &stored{stamp: sink.StampOf(step, 1), layout: step.Copy.Layout}
	return nil
}

func (m modelSink) Clone(ctx context.Context, step *change.Step) error {
	if !m[step.Other.Name].layout.SameTable(step.Copy.Layout) {
		return fmt.Errorf("%s is cloned from a table of another layout", step.Copy.Name)
	}
	return m.Create(ctx, step)
}

func (m modelSink) Restamp(_ context.Context, step *change.Step) error {
	return fmt.Errorf("%s is adopted, and the model has no user's tables", step.Copy.Name)
}

func (m modelSink) Alter(_ context.Context, step *change.Step, done int) error {
	t := m[step.Copy.Name]
	if done == 0 && !t.layout.SameTable(step.Other.Layout) {
		return fmt.Errorf("%s is altered from a layout that it doesn't have", step.Copy.Name)
	}
	t.stamp, t.layout = sink.StampOf(step, 1), step.Copy.Layout
	return nil
}

func (m modelSink) Truncate(_ context.Context, step *change.Step) error {
	m[step.Copy.Name].content = 0
	return nil
}

func (m modelSink) CarryOver(context.Context, *change.Step) error { return nil }

func (m modelSink) Move(_ context.Context, step *change.Step, _ bool) error {
	from, to := step.Other.Name, step.Copy.Name
	m[from], m[to] = m[to], m[from]
	maps.DeleteFunc(m, func(_ change.TableName, t *stored) bool { return t == nil })
	return nil
}

func (m modelSink) Drop(_ context.Context, name change.TableName) error {
	delete(m, name)
	return nil
}
