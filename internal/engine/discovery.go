package engine

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// discovery finds the tables that the binlog doesn't introduce, by listing the
// source's. A list is of today, so it counts only once the stream has got
// there, and not for names that DDL has touched meanwhile.
type discovery struct {
	// look is the listing under way, if any.
	look *look
	// wanted asks for another at once; surveying makes it take in all that it finds.
	wanted, surveying bool
	lookedAt          time.Time
	startList         []change.TableName
	// suspects are selected names that the stream has shown and the registry
	// lacks. noticed also holds those that have been dealt with.
	suspects []change.TableName
	noticed  map[change.TableName]bool
}

type look struct {
	touched  map[change.TableName]bool
	suspects []change.TableName
	// routine means that only the clock asked for it.
	routine bool
}

const maxNoticed = 100_000

// survey makes the start's list of tables the first look.
func (a *attempt) survey(tables []change.TableName, high change.Position, again bool) {
	a.noticed = map[change.TableName]bool{}
	a.surveying = !a.discovered || again || !a.past.surveyed && a.admitsAtStart()
	a.startList = tables
	a.running++
	a.arrived(&task{high: high, settle: a.openLook(false, &tables)})
}

func (a *attempt) openLook(routine bool, tables *[]change.TableName) (settle func(error) error) {
	a.look = &look{touched: map[change.TableName]bool{}, suspects: a.suspects, routine: routine}
	a.wanted, a.suspects, a.lookedAt = false, nil, time.Now()
	return func(err error) error {
		if err == nil {
			a.closeLook(*tables)
		}
		return err
	}
}

func (a *attempt) startDiscovery() {
	if a.look != nil || !a.wanted && time.Since(a.lookedAt) < a.job.Source.PollInterval {
		return
	}
	var tables []change.TableName
	var doubts []change.Risk
	a.start(&task{settle: a.openLook(!a.wanted, &tables), arrive: func() { a.takeDoubts(doubts) }, read: func(ctx context.Context) (err error) {
		if tables, err = a.source.Tables(ctx); err == nil {
			doubts, err = a.source.Audit(ctx)
		}
		return err
	}})
}

// discovering reports whether tables may yet be found that are already known to be there.
func (a *attempt) discovering() bool { return a.wanted || a.look != nil && !a.look.routine }

func (a *attempt) closeLook(tables []change.TableName) {
	look, listed := a.look, map[change.TableName]bool{}
	a.look = nil
	unsure := false
	for _, name := range tables {
		listed[name] = true
		t := a.registry.Lookup(name)
		switch known := t != nil && t.State != backfill.Absent; {
		case known && a.surveying:
			a.registry.List(name)
		case known:
		case look.touched[name]:
			unsure = true
		case a.surveying && a.discovered:
			a.registry.ListLate(name)
		case a.surveying:
			a.registry.List(name)
		case a.job.Source.BackfillAppeared || t != nil:
			a.registry.Want(name, "it has appeared at the source")
		case !a.noticed[name]:
			look.suspects = append(look.suspects, name)
		}
	}
	if unsure {
		a.wanted, a.suspects = true, append(a.suspects, look.suspects...)
		return
	}
	a.surveying, a.discovered, a.past.surveyed = false, true, true
	for _, name := range look.suspects {
		if _, followed := a.registry.Schema(name); !followed {
			a.logNotTaken(name, listed[name])
		}
	}
}

func (a *attempt) logNotTaken(name change.TableName, visible bool) {
	a.noticed[name] = true
	cure := "restart the job, or pass --follow-new-tables"
	switch {
	case !visible:
		cure = "none if it is gone again; otherwise grant the source's user SELECT on it"
	case !a.job.Source.AdmitAtStart:
		cure = "set source.scan.newly-added-table.enabled = true and restart the job"
	}
	a.log.Warn("table matches the job but is not copied", "table", name.String(), "cure", cure)
}

// warnOfUnsurveyed names the tables that a job would have taken in, had its stop not come first.
func (a *attempt) warnOfUnsurveyed() {
	for _, name := range a.startList {
		if _, followed := a.registry.Schema(name); a.surveying && !followed {
			a.log.Warn("table matches the job but is not copied", "table", name.String(),
				"cure", "its backfill would pass the job's stop; run with stop.mode = latest")
		}
	}
}

// notice has the source looked at for a selected table that the stream has shown and the registry lacks.
func (a *attempt) notice(name change.TableName) {
	if a.noticed[name] {
		return
	}
	if len(a.noticed) >= maxNoticed {
		clear(a.noticed)
	}
	a.noticed[name], a.suspects, a.wanted = true, append(a.suspects, name), true
}

func (a *attempt) noteStatement(effects change.Effects) {
	for _, c := range effects.Tables {
		if c.From == c.To {
			continue
		}
		delete(a.noticed, c.From)
		delete(a.noticed, c.To)
		if a.look != nil {
			a.look.touched[c.From], a.look.touched[c.To] = true, true
		}
	}
	for _, name := range a.registry.TakeStrangers() {
		a.notice(name)
	}
}
