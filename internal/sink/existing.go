package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// UserTables are the operations that only the user's own tables need.
type UserTables interface {
	// SetAside makes a table at to with the rows of c, in the place of any that is there.
	SetAside(ctx context.Context, c *change.Copy, to change.TableName) error
	// Run executes the user's SQL.
	Run(ctx context.Context, c *change.Copy, statement string) error
	// DeleteStale is called only for a table whose change.FitResult allowed it.
	DeleteStale(ctx context.Context, step *change.Step) error
}

func applyToUserTable(ctx context.Context, tables UserTables, step *change.Step) error {
	switch step.Action {
	case change.SetAside:
		return tables.SetAside(ctx, &step.Copy, step.Other.Name)
	case change.Run:
		if err := tables.Run(ctx, &step.Copy, step.SQL); err != nil {
			return fmt.Errorf("%w; correct sink.custom_sql", err)
		}
		return nil
	case change.DeleteStale:
		return tables.DeleteStale(ctx, step)
	default:
		return fmt.Errorf("the checkpoint holds a step of the unknown kind %q", step.Action)
	}
}

// A Column is a column of an existing table.
type Column struct {
	Name, Type         string
	Nullable, Computed bool
	// Required means that an insert must name it.
	Required bool
}

// AnyText is the type of a column that holds text of any length.
var AnyText = change.Type{Kind: change.Text}

// Match customizes a plain layout for a table's columns, by name. hold gives a field
// the type that stands for its column's, or says why there is none.
func Match(plain *change.Layout, columns []Column, zone change.Zone, hold func(f *change.Field, column int) string) change.FitResult {
	layout, used := plain.Customized(), make([]bool, len(columns))
	for i := range layout.Fields {
		f := &layout.Fields[i]
		at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == f.Name })
		if at < 0 {
			at = slices.IndexFunc(columns, func(c Column) bool { return change.SameColumnName(c.Name, f.Name) })
		}
		if at < 0 {
			return Mismatch("it has no column %s; add it, or leave it out with a Filter transform", f.Name)
		}
		c, from, inKey := columns[at], f.Type.Kind, layout.InKey(f.ID)
		used[at] = true
		f.Name, f.Nullable, f.Boolean = c.Name, c.Nullable && !inKey, false
		f.UserType = &change.UserType{Type: c.Type, Computed: c.Computed}
		if problem := hold(f, at); problem != "" {
			return Mismatch("its column %s %s %s; change the column's type", c.Name, c.Type, problem)
		}
		if (from == change.Timestamp) != (f.Type.Kind == change.Timestamp) {
			if f.UserType.Zone = zone; inKey && zone != (change.Zone{}) {
				return Mismatch("its key column %s %s would hold times of %s, which may repeat; give it the source's type", c.Name, c.Type, zone.Name)
			}
		}
		if f.Role == change.Retained && f.Fill == nil && !f.Nullable {
			return Mismatch("its column %s is gone at the source, and takes no NULL; let it", c.Name)
		}
	}
	for at, c := range columns {
		if c.Required && !used[at] {
			return Mismatch("its column %s is not at the source, and has no default; give it one", c.Name)
		}
	}
	return change.FitResult{Layout: layout}
}

// Mismatch is the FitResult of a table that can't serve.
func Mismatch(format string, arguments ...any) change.FitResult {
	return change.FitResult{Mismatch: fmt.Sprintf(format, arguments...)}
}

// CannotHold is what Match's hold says of a column that no value of a field converts to.
func CannotHold(f *change.Field) string { return "can't hold " + f.Type.Kind.String() + " values" }

// Written returns where the fields stand that an insert names.
func Written(layout *change.Layout) (positions []int) {
	for i, f := range layout.Fields {
		if f.UserType == nil || !f.UserType.Computed {
			positions = append(positions, i)
		}
	}
	return positions
}
