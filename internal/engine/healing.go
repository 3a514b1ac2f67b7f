package engine

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// healing is how the job deals with changes that the log doesn't show.
type healing struct {
	// doubts are the source's reasons, as of its last audit, for which copies may be wrong.
	risks    []string
	recopies map[*backfill.Table]*recopy
	// unfit holds the copies that the sink has found unable to be exact, each with the reason.
	unfit map[change.TableName]string
}

// A recopy spaces out the new copies of a table that keeps being outdated.
type recopy struct {
	began time.Time
	pause time.Duration
	// last means that it began once the job had reached its end.
	last bool
}

const firstRecopyPause, maxRecopyPause = time.Second, 10 * time.Minute

// startRecopies admits the outdated tables whose turn has come. A job that is at its end gives each one more copy.
func (a *attempt) startRecopies() error {
	for _, t := range a.registry.OutdatedTables() {
		previous, next := a.recopies[t], &recopy{began: time.Now(), pause: firstRecopyPause, last: a.reachedStop()}
		if previous != nil {
			since := next.began.Sub(previous.began)
			if previous.last || !next.last && since < previous.pause {
				continue
			} else if since < 4*previous.pause {
				next.pause = min(2*previous.pause, maxRecopyPause)
			}
		}
		a.recopies[t] = next
		a.registry.Readmit(t, t.Outdated)
	}
	a.refreshFlows()
	return nil
}

func (a *attempt) replaceUnfit() {
	for _, t := range a.registry.All() {
		if t.Copy != nil && t.Shadow == nil && a.unfit[t.Copy.Name] != "" {
			a.registry.Readmit(t, a.unfit[t.Copy.Name])
		}
	}
}

// takeDoubts acts on an audit of the source.
func (a *attempt) takeDoubts(risks []change.Risk) {
	known := map[string]bool{}
	for _, reason := range a.risks {
		known[reason] = true
	}
	a.risks = nil
	for _, risk := range risks {
		if a.risks = append(a.risks, risk.Reason); !known[risk.Reason] {
			a.log.Warn(risk.Reason)
			a.markDirty()
		}
		if risk.Lasting {
			for _, t := range a.registry.All() {
				a.registry.Flag(t, risk.Reason)
			}
		}
	}
}

func (a *attempt) warnOfCascade(child, parent change.TableName) {
	if t := a.registry.Lookup(child); t != nil && t.Warning == "" {
		a.registry.Flag(t, "a change to "+parent.String()+" may have cascaded to it through a foreign key, which this server doesn't log; "+
			"run tailrace resync "+child.String())
	}
}
