package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A healer deals with whatever may have made a copy wrong: it has the table copied again, flagged or parked.
type healer struct {
	log       *slog.Logger
	runtime   sched.Runtime
	catalog   *catalog.Catalog
	committer *committer

	// risks are the source's reasons, as of its last audit, for which copies may be wrong.
	risks      []string
	recopies   map[*catalog.Table]*recopy
	mismatches map[*catalog.Table]*mismatch
	agedAt     time.Time
}

// A recopy spaces out the new copies of a table that keeps being outdated.
type recopy struct {
	began time.Time
	pause time.Duration
	// last means that it began once the job had reached its end.
	last bool
}

// A mismatch is a schema under which a table failed to be read. It is forgotten once the table has been live for mismatchLasts.
type mismatch struct {
	schema  *change.Schema
	curedAt time.Time
}

const (
	firstRecopyPause, maxRecopyPause = time.Second, 10 * time.Minute
	mismatchLasts                    = 10 * time.Minute
)

func newHealer(p *pipeline.Pipeline, c *catalog.Catalog, committer *committer) *healer {
	return &healer{log: p.Logger, runtime: p.Runtime, catalog: c, committer: committer,
		recopies: map[*catalog.Table]*recopy{}, mismatches: map[*catalog.Table]*mismatch{}}
}

func (h *healer) currentRisks() []string { return h.risks }

// recopyOutdated admits the outdated tables whose turn has come. A job that is at its end gives each one more copy.
func (h *healer) recopyOutdated(atEnd bool) {
	tables := h.catalog.Tables
	for _, t := range tables.Outdated() {
		previous, next := h.recopies[t], &recopy{began: h.runtime.Now(), pause: firstRecopyPause, last: atEnd}
		if previous != nil {
			since := next.began.Sub(previous.began)
			if previous.last || !next.last && since < previous.pause {
				continue
			} else if since < 4*previous.pause {
				next.pause = min(2*previous.pause, maxRecopyPause)
			}
		}
		h.recopies[t] = next
		h.catalog.Readmit(t, t.Outdated)
	}
	if len(h.recopies) > 2*tables.Len() { // tables may come and go without end
		maps.DeleteFunc(h.recopies, func(t *catalog.Table, _ *recopy) bool { return !tables.Holds(t) })
	}
}

// ageMismatches notes the tables that a new copy has cured, and forgets those that have stayed so.
func (h *healer) ageMismatches() {
	if len(h.mismatches) == 0 || h.runtime.Now().Sub(h.agedAt) < time.Second {
		return
	}
	h.agedAt = h.runtime.Now()
	for t, m := range h.mismatches {
		switch {
		case !h.catalog.Tables.Holds(t) || !m.curedAt.IsZero() && h.agedAt.Sub(m.curedAt) >= mismatchLasts:
			delete(h.mismatches, t)
		case t.State == catalog.Live && m.curedAt.IsZero():
			m.curedAt = h.agedAt
		}
	}
}

// tableFailed has a table copied again if that cures the error, and otherwise parks it or stops the job.
func (h *healer) tableFailed(t *catalog.Table, err error) error {
	var recopy *change.RecopyError
	switch {
	case change.IsTransient(err) || !errors.As(err, &recopy):
		return h.catalog.Fail(t, err)
	case recopy.Verbatim != 0:
		if !h.catalog.StoreVerbatim(t, recopy.Verbatim, recopy.Reason) {
			return h.catalog.Fail(t, fmt.Errorf("%w, and that didn't help; leave the column out with a filter transform", err))
		}
		return nil
	case !recopy.SchemaDiffers:
		h.catalog.Readmit(t, err.Error())
		return nil
	default:
		return h.describeAgain(t, err)
	}
}

// readFailed deals with an error that no statement in the log explains. The
// table may have been changed with logging off, so its definition is read once more.
func (h *healer) readFailed(t *catalog.Table, err error) error {
	if recopy := new(*change.RecopyError); errors.As(err, recopy) && !(*recopy).SchemaDiffers {
		return h.tableFailed(t, err)
	}
	return h.describeAgain(t, err)
}

// describeAgain has a table's definition read again, unless that has already failed to help.
func (h *healer) describeAgain(t *catalog.Table, cause error) error {
	if last := h.mismatches[t]; last != nil && last.schema.SameColumns(t.Schema) {
		delete(h.mismatches, t)
		return h.catalog.Fail(t, fmt.Errorf("%w, and reading its definition again didn't help; leave it out of source.tables", cause))
	}
	h.mismatches[t] = &mismatch{schema: t.Schema}
	h.catalog.Distrust(t, cause.Error())
	return nil
}

// resync gives a table a fresh start.
func (h *healer) resync(t *catalog.Table) {
	h.catalog.Resync(t, "a resync was asked for")
	delete(h.mismatches, t)
}

// noteRisks acts on an audit of the source.
func (h *healer) noteRisks(risks []change.Risk) {
	known := h.risks
	h.risks = nil
	for _, risk := range risks {
		h.risks = append(h.risks, risk.Reason)
		if !slices.Contains(known, risk.Reason) {
			h.log.Warn(risk.Reason)
			h.committer.markDirty()
		}
		if risk.Lasting {
			for _, t := range h.catalog.Tables.All() {
				h.catalog.Flag(t, risk.Reason)
			}
		}
	}
}
