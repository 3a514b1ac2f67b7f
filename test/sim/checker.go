package sim

import (
	"fmt"
	"hash"
	"maps"
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A modelSink is a Warehouse or a Broker.
type modelSink interface {
	open(p *process, job string) *change.Sink
	state() *store
	// read returns a table's columns and rows. A versioned sink leaves out the versions above upTo.
	read(name change.TableName, upTo uint64) (columns []string, rows []row, err error)
	names() []change.TableName
	landLate(count int) (landed int)
}

// The job may exclude the column secret, whose values alone are this large.
const (
	secretColumn = "secret"
	firstSecret  = 1 << 40
)

// A checker holds a run to the invariants. The model sink tells it of what it is sent.
type checker struct {
	db       *Database
	sink     modelSink
	settings *Settings
	trace    func(format string, arguments ...any)
	// digest covers every commit, so that two runs can be compared.
	digest hash.Hash64

	// saved is the last checkpoint, and at its transaction.
	saved *checkpoint.Checkpoint
	at    *transaction
	// server is the one that it follows, and formerSequence is where it left the one before.
	server         int
	formerSequence uint64
	copies         copyLedger
	commits        int
	// expectsParking is set by a test that gives a cause for it.
	expectsParking bool
	failure        error
}

func (c *checker) fail(format string, arguments ...any) {
	if c.failure == nil {
		c.failure = fmt.Errorf(format, arguments...)
	}
}

// written checks that what is excluded never leaves.
func (c *checker) written(records []record) {
	for _, r := range records {
		if c.settings.ExcludesSecret && slices.ContainsFunc(r.values, func(value int64) bool { return value >= firstSecret }) {
			c.fail("the excluded column has reached the sink, in %v", r.values)
		}
	}
}

func (c *checker) claimed() {
	for _, t := range c.saved.Tables {
		if t.ReadsWhole() {
			c.copies.excuse(t.Name)
		}
	}
}

func (c *checker) served(requests []change.Request) {
	for _, r := range requests {
		if r.All {
			c.copies.excuseAll()
		} else if r.Keys == nil {
			c.copies.excuse(r.Tables[0])
		}
	}
}

// measured excuses a copy that is ahead of the last checkpoint that followed a former server.
func (c *checker) measured(id change.CopyID, highest uint64) {
	committed := c.saved.Sequence
	if len(c.saved.Ledger.Steps) > 0 { // the floors are rising
		committed = c.formerSequence
	}
	for _, t := range c.saved.Tables {
		if t.Followed() && (t.Destination().ID == id || c.settings.Merges) && highest > committed && c.db.server > 0 {
			c.copies.excuse(t.Name)
		}
	}
}

// committed checks a checkpoint against the sink as it is at that moment.
func (c *checker) committed(entries, changed change.Entries) {
	if changed[checkpoint.HeadEntry] == nil {
		return
	}
	c.commits++
	_, _ = c.digest.Write(changed[checkpoint.HeadEntry]) // a hash takes everything
	saved, err := c.decode(entries, changed)
	if err != nil {
		c.fail("%w", err)
		return
	}
	server, at := c.db.resolve(saved.Position)
	c.trace("commit at %s, sequence %d, with %d steps", position(at.number), saved.Sequence, len(saved.Ledger.Steps))
	if saved.Sequence < c.saved.Sequence || server == c.server && c.at != nil && at.number < c.at.number {
		c.fail("the checkpoint has gone back, from %s to %s", c.saved.Position, saved.Position)
	}
	if server != c.server {
		c.formerSequence = c.saved.Sequence

	}
	c.saved, c.server, c.at = saved, server, at
	if err := c.copies.note(saved, at); err != nil {
		c.fail("%w", err)
	}
	if len(saved.Ledger.Steps) == 0 {
		c.compareAll(saved.Sequence)
	}
}

// decode reads the tables again only if a commit has changed them.
func (c *checker) decode(entries, changed change.Entries) (*checkpoint.Checkpoint, error) {
	if len(changed) > 1 {
		entries = maps.Clone(entries)
		if _, _, err := checkpoint.TakeMerged(entries); err != nil {
			return nil, err
		}
		return checkpoint.Decode(entries)
	}
	head, err := checkpoint.DecodeHead(entries[checkpoint.HeadEntry])
	return &checkpoint.Checkpoint{Head: head, Tables: c.saved.Tables, Cascades: c.saved.Cascades}, err
}

// compareAll checks that nothing is skipped or repeated, and that healthy means right: what the
// checkpoint calls copied equals the source as of the checkpoint's position.
func (c *checker) compareAll(upTo uint64) {
	awaiting := c.awaitingRepairs()
	for _, t := range c.saved.Tables {
		source := c.at.tables[t.Name]
		switch {
		case t.State == catalog.Parked && !c.expectsParking || t.Warning != "":
			c.fail("table %s is %s, with no cause: %s%s", t.Name, t.State, t.Reason, t.Warning)
		case !t.Followed() || t.ReadsWhole() || t.Outdated != "" || awaiting[t.Name]:
		case t.Tentative && source == nil && c.isCreatedNext(t.Name):
		case source == nil:
			c.fail("table %s is %s, and not at the source", t.Name, t.State)
		default:
			c.compare(t, source, upTo)
		}
	}
}

// awaitingRepairs returns the tables that have pending repairs or await a survey, and those below them.
func (c *checker) awaitingRepairs() map[change.TableName]bool {
	awaiting := map[change.TableName]bool{}
	for _, r := range c.saved.Repairs {
		awaiting[r.Table.Name] = true
	}
	for range c.saved.Nodes {
		for _, n := range c.saved.Nodes {
			if n.Unsure || slices.ContainsFunc(n.Keys, func(key change.ForeignKey) bool { return awaiting[key.Parent] }) {
				awaiting[n.Name] = true
			}
		}
	}
	return awaiting
}

// isCreatedNext reports whether a table may have been created for the rows of a CREATE ... SELECT, ahead of its transaction's end.
func (c *checker) isCreatedNext(name change.TableName) bool {
	return slices.ContainsFunc(c.db.all, func(t *transaction) bool { return t.previous == c.at && len(t.events) > 1 && t.tables[name] != nil })
}

func (c *checker) compare(t *catalog.Table, source *table, upTo uint64) {
	isLeft := func(r row) bool {
		return slices.ContainsFunc(t.Progress.Left, func(span *catalog.Span) bool { return inRange(span.Range, r[0]) })
	}
	wantColumns, want := source.columns, slices.DeleteFunc(slices.Clone(source.rows), isLeft)
	if at := slices.Index(wantColumns, secretColumn); c.settings.ExcludesSecret {
		wantColumns = slices.Delete(slices.Clone(wantColumns), at, at+1)
		for i := range want {
			want[i] = slices.Delete(slices.Clone(want[i]), at, at+1)
		}
		slices.SortFunc(want, slices.Compare)
	}
	columns, got, err := c.readCopy(t.Destination(), upTo)
	switch got = slices.DeleteFunc(got, isLeft); {
	case err != nil:
		c.fail("the copy of %s can't be read: %w", t.Name, err)
	case !slices.Equal(columns, wantColumns) || !slices.EqualFunc(got, want, slices.Equal):
		c.fail("the copy of %s, which is %s, differs at %s:\n  copy   %v %v\n  source %v %v", t.Name, t.State, position(c.at.number), columns, got, wantColumns, want)
	}
}

// endedByItself checks that a job under stop.mode = latest has copied all that the source had at its start.
func (c *checker) endedByItself(head *transaction) {
	unsettled := slices.ContainsFunc(c.saved.Tables, func(t *catalog.Table) bool { return t.State.Unsettled() })
	if !c.settings.StopsAtLatest || unsettled || c.db.holds(head) && c.db.holds(c.at) && c.at.number < head.number {
		c.fail("the job has ended by itself at %s, and started at %s; a backfill is left: %t", position(c.at.number), position(head.number), unsettled)
	}
}

// caughtUp reports whether the checkpoint says that the job has nothing left to do.
func (c *checker) caughtUp(selects func(change.TableName) bool) bool {
	if c.at != c.db.last() || c.server != c.db.server || len(c.saved.Ledger.Steps)+len(c.awaitingRepairs()) > 0 || len(c.sink.state().job(jobName).requests) > 0 {
		return false
	}
	for name := range c.at.tables {
		if t := c.saved.Lookup(name); selects(name) && (t == nil || t.State != catalog.Live || t.Outdated != "") {
			return false
		}
	}
	return !slices.ContainsFunc(c.saved.Tables, func(t *catalog.Table) bool { return t.State.Unsettled() })
}

// finish checks the end of a run, with every version that has landed.
func (c *checker) finish() {
	c.compareAll(math.MaxUint64)
	known := map[change.TableName]bool{}
	for _, t := range c.saved.Tables {
		if t.Copy != nil {
			known[t.Copy.Name] = true
		}
	}
	for _, name := range c.sink.names() {
		if c.settings.Merges && !name.IsBookkeeping() {
			c.strayMember(name, known)
		} else if !known[name] {
			c.fail("%s is left behind in the sink, beside %v", name, slices.SortedFunc(maps.Keys(known), change.TableName.Compare))
		}
	}
}
