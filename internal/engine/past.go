package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// pastSchemas holds each table's definition as of the place at which a job that copies no history begins. Today's
// will do only for a table that no statement has changed since, because it must never decode yesterday's rows.
type pastSchemas struct {
	schemas map[change.TableName]*change.Schema
	// createdLater holds the tables that the log creates after that place.
	createdLater map[change.TableName]bool
	problems     []error
}

func readPastSchemas(ctx context.Context, p *pipeline.Pipeline, tables []change.TableName, start change.Bookmark) (_ *pastSchemas, err error) {
	past := &pastSchemas{schemas: map[change.TableName]*change.Schema{}, createdLater: map[change.TableName]bool{}}
	for _, name := range tables {
		if past.schemas[name], err = p.Source.Tables.Describe(ctx, name); errors.Is(err, change.ErrNoTable) {
			past.createdLater[name] = true
		} else if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
	}
	var gap *change.GapError
	if err = past.scanStatements(ctx, p, start); errors.As(err, &gap) {
		return nil, fmt.Errorf("startup.mode = %s doesn't lead to the start of a transaction in the source's %s (%s); correct the startup options",
			p.Job.Source.Start.Mode, p.Source.LogName, gap.Cause)
	}
	return past, errors.Join(append(past.problems, err)...)
}

// scanStatements reads the log from the start up to today.
func (past *pastSchemas) scanStatements(ctx context.Context, p *pipeline.Pipeline, start change.Bookmark) error {
	head, err := p.Log.Head(ctx)
	if err != nil {
		return err
	}
	stream, _, err := p.Log.Follow(ctx, p.LeaseName(), start)
	if err != nil {
		return err
	}
	defer stream.Close()
	for ctx.Err() == nil {
		switch e, err := stream.Next(); {
		case err != nil:
			return err
		case (e == nil || e.Kind == change.Boundary) && stream.Reached(head):
			return nil
		case e == nil:
			p.Runtime.Wait(ctx, sched.Forever, stream.Ready())
		case e.Kind == change.Statement:
			effects, err := stream.Interpret(ctx, past)
			if err != nil {
				return err
			}
			past.note(effects, stream.Position())
		}
	}
	return ctx.Err()
}

// note judges each table by the first statement that concerns it.
func (past *pastSchemas) note(effects change.Effects, after change.Position) {
	for _, c := range effects.Tables {
		for _, name := range []change.TableName{c.From, c.To} {
			today := past.schemas[name]
			switch {
			case today == nil:
				continue
			case c.From.IsZero() || c.To.IsZero():
				past.createdLater[name] = true
			case c.From == c.To && keepsColumns(today, &c):
				continue
			default:
				past.problems = append(past.problems, fmt.Errorf("table %s is changed by the statement after %s, so its definition at the start "+
					"is not known; start after that statement or before its CREATE TABLE, leave the table out, or use startup.mode = initial", name, after))
			}
			delete(past.schemas, name)
		}
	}
}

// keepsColumns reports whether a statement, applied to a table as it is today, leaves its columns alone. It then did so in its own time too.
func keepsColumns(today *change.Schema, c *change.SchemaChange) bool {
	return c.Schema != nil && len(c.Clauses) == 0 && c.Schema.LastColumnID == today.LastColumnID && c.Schema.SameColumns(today) &&
		slices.Equal(c.Schema.UniqueKey(), today.UniqueKey())
}

// Schema implements change.Schemas.
func (past *pastSchemas) Schema(name change.TableName) (*change.Schema, bool) {
	return past.schemas[name], past.schemas[name] != nil
}

// Tables implements change.Schemas.
func (past *pastSchemas) Tables(database string) (names []change.TableName) {
	for name := range past.schemas {
		if database == "" || name.Database == database {
			names = append(names, name)
		}
	}
	return names
}
