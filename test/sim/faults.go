package sim

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// purge removes the log up to what the job has acknowledged, which must leave it whole, or now and then all of it.
func (w *world) purge(r *rand.Rand) {
	db := w.db
	upTo := db.acknowledged
	if r.IntN(4) == 0 {
		upTo, w.mayHaveGap = db.last(), true
	}
	if db.holds(upTo) {
		db.purged = max(db.purged, upTo.oldestNeeded())
		w.trace("purge up to %s", position(db.purged))
	}
}

// failOver may lose the last transactions, which the sink may have by then. Or it waits for one
// of the next commits, and loses exactly what that doesn't cover, which the job can't tell from no loss.
func (w *world) failOver(r *rand.Rand) {
	if r.IntN(3) == 0 {
		w.failoverAtCommit = w.checker.commits + 1 + r.IntN(6)
	} else {
		w.promote(pick(r, 0, 0, 0, 1, 5))
	}
}

func (w *world) promote(lost int) {
	w.db.failOver(lost)
	w.result.Failovers++
	w.trace("failover, to a server at %s", position(w.db.last().number))
}

// crash kills the job now, or at one of its next changes to the sink. It may then stay down for a few actions.
func (w *world) crash(r *rand.Rand) {
	w.downFor = pick(r, 0, 0, 0, 2, 6)
	if fuse := r.IntN(16) - 3; fuse > 0 && len(w.processes) > 0 && w.newest().fuse == 0 {
		w.newest().fuse = fuse
	} else {
		w.killAll()
	}
}

func (w *world) newest() *process { return w.processes[len(w.processes)-1] }

// freeze stops a process without ending it, so that it loses its lease and another takes over. Or it wakes one that was frozen.
func (w *world) freeze(*rand.Rand) {
	if w.thaw() || len(w.processes) != 1 {
		return
	}
	p := w.newest()
	w.trace("process %d is frozen", p.number)
	p.frozen = true
	for _, holder := range slices.Collect(maps.Values(w.db.leases)) {
		holder.loseLease()
	}
	w.start()
}

func (w *world) thaw() (woke bool) {
	for _, p := range w.processes {
		if p.frozen {
			w.trace("process %d wakes", p.number)
			p.frozen, woke = false, true
		}
	}
	return woke
}

func (w *world) stop(*rand.Rand) {
	if len(w.processes) > 0 {
		w.trace("process %d is asked to stop", w.newest().number)
		w.newest().stopped = true
		w.newest().stop()
	}
}

// breakConnection loses one of the next requests or replies, at either end.
func (w *world) breakConnection(r *rand.Rand) {
	if len(w.processes) > 0 {
		w.newest().breakIn = 1 + r.IntN(30)
	}
}

func (w *world) land(*rand.Rand) {
	if w.sink.landLate(1) > 0 {
		w.trace("a dead writer's insert lands")
		w.result.LateInserts++
	}
}
