// Package sink holds what the table sinks share: the stamps that make their
// schema changes safe to repeat.
//
// Invariant: each statement that changes a table also stamps it with the step
// that it belongs to. Neither IF EXISTS nor a table's columns can tell whether
// "DROP c, ADD c" or a swap has run, but the stamp can.
package sink

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Stamp is a table's comment. It names the copy and the last statement applied to it.
type Stamp struct {
	CopyID change.CopyID
	Step   uint64
	// Done counts the statements of that step that have run.
	Done int
	// Comment is the user's own, which follows.
	Comment string
}

const stampFormat = "tailrace copy %s step %d.%d"

const commentSeparator = "; "

func (s Stamp) String() string {
	return strings.TrimSuffix(fmt.Sprintf(stampFormat, s.CopyID, s.Step, s.Done)+commentSeparator+s.Comment, commentSeparator)
}

// WithoutStamp returns the user's part of a table's comment.
func WithoutStamp(comment string) string {
	if !ParseStamp(comment).CopyID.IsZero() {
		_, comment, _ = strings.Cut(comment, commentSeparator)
	}
	return comment
}

// ParseStamp reads a comment. One that is no stamp gives the zero Stamp.
func ParseStamp(comment string) (s Stamp) {
	var id string
	if _, err := fmt.Sscanf(comment, stampFormat, &id, &s.Step, &s.Done); err != nil {
		return Stamp{}
	}
	s.CopyID = change.ParseCopyID(id)
	return s
}

// StampOf is the stamp after so many statements of a step.
func StampOf(step *change.Step, done int) Stamp {
	stamp := Stamp{CopyID: step.Copy.ID, Step: step.ID, Done: done}
	if layout := step.Copy.Layout; layout != nil && layout.Custom != nil {
		stamp.Comment = layout.Custom.Comment
	}
	return stamp
}

// Tables are the operations that steps are made of.
type Tables interface {
	// Stamp reads a table's stamp.
	Stamp(ctx context.Context, name change.TableName) (stamp Stamp, exists bool, err error)
	// Create makes step.Copy, and its database, with StampOf(step, 1).
	Create(ctx context.Context, step *change.Step) error
	// Clone makes an empty, stamped step.Copy with step.Other's definition, the user's additions included.
	Clone(ctx context.Context, step *change.Step) error
	// Restamp stamps the table that already is at step.Copy, and gives it the step's floor if it has one.
	Restamp(ctx context.Context, step *change.Step) error
	// Alter runs the statements of an Alter step but for the first done.
	Alter(ctx context.Context, step *change.Step, done int) error
	// Truncate and CarryOver need no stamp, as repeating them does no harm.
	Truncate(ctx context.Context, step *change.Step) error
	CarryOver(ctx context.Context, step *change.Step) error
	// Move renames step.Other to step.Copy, into a new database too, or swaps the two. In a swap, what
	// the user has added under step.Copy's name stays there, as far as the arriving table allows.
	Move(ctx context.Context, step *change.Step, swap bool) error
	Drop(ctx context.Context, name change.TableName) error
}

// Apply carries out whatever is left of a step. It never touches a table that is not the step's.
func Apply(ctx context.Context, tables Tables, user UserTables, step *change.Step) error {
	name := step.Copy.Name
	stamp, exists, err := tables.Stamp(ctx, name)
	if err != nil {
		return err
	}
	ours := exists && stamp.CopyID == step.Copy.ID
	switch {
	case step.Action == change.Create && ours, step.Action == change.Move && ours:
		return nil
	case step.Action == change.Create:
		return create(ctx, tables, step, stamp, exists)
	case step.Action == change.Move:
		return move(ctx, tables, step, exists)
	case step.Action == change.Drop && exists && (ours || name.IsBookkeeping()):
		return tables.Drop(ctx, name)
	case step.Action == change.Drop:
		return nil
	case !ours:
		return &change.LostCopyError{Name: name}
	case step.Action == change.RaiseFloor:
		return tables.Restamp(ctx, step)
	case step.Action == change.Alter && stamp.Step == step.ID:
		return tables.Alter(ctx, step, stamp.Done)
	case step.Action == change.Alter:
		return tables.Alter(ctx, step, 0)
	case step.Action == change.Truncate:
		return tables.Truncate(ctx, step)
	case step.Action == change.CarryOver:
		return tables.CarryOver(ctx, step)
	default:
		return applyToUserTable(ctx, user, step)
	}
}

func create(ctx context.Context, tables Tables, step *change.Step, stamp Stamp, exists bool) error {
	switch name := step.Copy.Name; {
	case exists && name.IsBookkeeping(): // half made
		if err := tables.Drop(ctx, name); err != nil {
			return err
		}
	case !exists && step.Copy.Adopted():
		return fmt.Errorf("%s has just been dropped in the sink; start the job again", name)
	case exists && !stamp.CopyID.IsZero() && (!step.Copy.Adopted() || stamp.CopyID != step.Other.ID):
		return fmt.Errorf("another job has just created %s in the sink; give one of the two another database in sink.url", name)
	case exists:
		return tables.Restamp(ctx, step)
	}
	if step.Other != nil {
		model, _, err := tables.Stamp(ctx, step.Other.Name)
		if err != nil {
			return err
		}
		if model.CopyID == step.Other.ID {
			return tables.Clone(ctx, step)
		}
	}
	return tables.Create(ctx, step)
}

func move(ctx context.Context, tables Tables, step *change.Step, occupied bool) error {
	stamp, exists, err := tables.Stamp(ctx, step.Other.Name)
	switch {
	case err != nil:
		return err
	case !exists && step.Other.Name.IsBookkeeping() && step.Copy.Layout == nil:
		return nil // an old copy to set aside, which the user had dropped
	case stamp.CopyID != step.Copy.ID:
		return &change.LostCopyError{Name: step.Other.Name}
	default:
		return tables.Move(ctx, step, occupied)
	}
}

// PlacesShadow reports whether a Move step puts a table's new copy where its old one is.
func PlacesShadow(step *change.Step) bool { return step.Other.Name.IsBookkeeping() }

// LoseIndex takes the outcome of giving a step's table one of the user's indexes. Only an error that may pass holds the step up.
func LoseIndex(log *slog.Logger, step *change.Step, index string, err error) error {
	if err == nil || change.IsTransient(err) {
		return err
	}
	if log != nil {
		log.Warn("an index of yours can't be made on the table that takes this name, so it goes without", "copy", step.Copy.Name.String(), "index", index, "error", err)
	}
	return nil
}
