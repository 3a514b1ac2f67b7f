package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Target puts a table into the given database, or if that is empty into one named as at the source.
func Target(database string, source change.TableName) change.TableName {
	if database != "" {
		source.Database = database
	}
	return source
}

// Home is the database for a sink's bookkeeping.
func Home(database string) string {
	if database == "" {
		return change.BookkeepingPrefix
	}
	return database
}

// The names of the bookkeeping tables.
const (
	CheckpointTable = change.BookkeepingPrefix + "_checkpoint"
	RequestTable    = change.BookkeepingPrefix + "_requests"
)

// MissingRow is the error for a keyless copy that lacks a row which the source has deleted.
func MissingRow() error {
	return &change.RecopyError{Reason: "its copy lacks a row that the source has changed or deleted"}
}

// NotTheView is the error for something else at the name of the view over a merged table's sources.
func NotTheView(name change.TableName) error {
	return fmt.Errorf("the sink already has a table or view %s, where the view over the sources' tables belongs; drop or rename it", name)
}

// CopyError makes a permanent failure to write a copy that copy's alone.
func CopyError(c *change.Copy, err error) error {
	if err == nil || change.IsTransient(err) || errors.Is(err, change.ErrDeposed) {
		return err
	}
	return &change.CopyError{CopyID: c.ID, Err: fmt.Errorf("write to %s: %w", c.Name, err)}
}

// LacksPrivileges is the finding that a statement cures.
func LacksPrivileges(statement string) change.Finding {
	return change.Problem(change.Fixed("the sink's user lacks privileges; ", statement))
}

// JobsIn returns the jobs whose checkpoints are in a database, or for "" all.
func JobsIn(database string, jobs []change.OtherJob) []change.OtherJob {
	return slices.DeleteFunc(jobs, func(j change.OtherJob) bool { return database != "" && j.Place != database })
}

// A Store is what Erasure needs of a change.StateStore.
type Store interface {
	Load(ctx context.Context) (change.Entries, error)
	Requests(ctx context.Context) ([]change.Request, error)
	Dismiss(ctx context.Context, requests []change.Request) error
}

// Erasure dismisses a job's requests, and returns the entries whose commit removes its checkpoint.
func Erasure(ctx context.Context, store Store) (change.Entries, error) {
	entries, err := store.Load(ctx)
	if err != nil {
		return nil, err
	}
	for name := range entries {
		entries[name] = nil
	}
	requests, err := store.Requests(ctx)
	if err == nil && len(requests) > 0 {
		err = store.Dismiss(ctx, requests)
	}
	return entries, err
}
