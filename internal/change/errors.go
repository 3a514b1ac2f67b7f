package change

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

var (
	// ErrNoTable says that no base table has the name.
	ErrNoTable = errors.New("no such table")
	// ErrLocked says that a table can't be read for now, as another session of the source holds or awaits a lock on it.
	ErrLocked = errors.New("a table is locked at the source")
	// ErrNoReader says that whoever read the sink's output has gone, which ends a job as a signal does.
	ErrNoReader = errors.New("the output has no reader")
	// ErrTaken says that a sink has refused a row because another holds one of its unique values.
	ErrTaken = errors.New("a unique value is taken; drop the unique index that the source doesn't have, or delete the row that this job didn't write")
	// ErrDeposed says that a later writer has claimed the job.
	ErrDeposed = errors.New("another process has taken over this job in the sink, so this one stops; " +
		"run each job once, or give every process the same sink URL so that the others wait as standbys")
)

// A RecopyError says that the log doesn't tell enough about a table's rows, and
// that only copying it again can make it exact.
type RecopyError struct {
	Reason string
	// SchemaDiffers means that the rows were logged under another definition than the tracked one.
	SchemaDiffers bool
	// Verbatim, unless 0, is the ID of a column that the new copy must hold as Type.AsVerbatim.
	Verbatim int
}

// Unfit is the error for a value of a Native type that only the source's own text can hold.
func Unfit(columnID int, column, value string) error {
	return &RecopyError{Verbatim: columnID, Reason: "its column " + column + " holds " + value + ", so it is now copied as text"}
}

func (e *RecopyError) Error() string { return e.Reason }

// ErrLacksGenerated says that logged rows have all their values but those of generated columns.
var ErrLacksGenerated = &RecopyError{Reason: "the source leaves generated columns out of the updates and deletes that it logs; " +
	"to avoid new copies, leave those columns out with a filter transform"}

// A CopyError is a sink's refusal of one copy's rows. The other copies could go on.
type CopyError struct {
	CopyID CopyID
	Err    error
}

func (e *CopyError) Error() string { return e.Err.Error() }
func (e *CopyError) Unwrap() error { return e.Err }

// A GapError says that the log can't be followed from the checkpoint. Only
// copying every table again can recover.
type GapError struct {
	Cause string
	// Foreign means that the checkpoint is of another source altogether.
	Foreign bool
}

func (e *GapError) Error() string {
	text := "cannot resume: " + e.Cause + "; the checkpoint is unchanged; "
	if e.Foreign {
		text += "if this is another job, give it a --name of its own; otherwise "
	}
	return text + "point the job at a server that can continue from it, or run tailrace resync --all"
}

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks an error that may pass by itself, so that trying again makes sense.
func Transient(err error) error { return transientError{err} }

type busyError struct{ error }

func (e busyError) Unwrap() error { return e.error }

// Busy is Transient for a server's own answer, which also shows that its address is right.
func Busy(err error) error { return Transient(busyError{err}) }

// IsBusy reports whether err was marked Busy.
func IsBusy(err error) bool { return errors.As(err, new(busyError)) }

// IsTransient reports whether err was marked Transient or comes from a broken connection.
func IsTransient(err error) bool {
	var network *net.OpError
	return errors.As(err, new(transientError)) || errors.As(err, &network) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

// A LostCopyError says that a step's table is not in the sink, so the step did nothing and never will.
type LostCopyError struct{ Name TableName }

func (e *LostCopyError) Error() string {
	return e.Name.String() + " in the sink is missing or no longer bears this job's comment, so its table must be copied again"
}

// CertificateCure is that for a certificate which one end of a job, "source" or "sink", has been refused for.
func CertificateCure(end string) string {
	return fmt.Sprintf("give the server's authority in %s.tls.ca-file, or the name on its certificate in %[1]s.tls.server-name; "+
		"if that bears no host name, set %[1]s.tls.verify-hostname = false", end)
}
