package engine

import (
	"log/slog"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// An inbox serves the requests that the sink has for the job. Each is dismissed
// only once its effect is committed, so a crash merely repeats it.
type inbox struct {
	log       *slog.Logger
	catalog   *catalog.Catalog
	sequence  *change.Sequence
	feeds     *backfill.Feeds
	readers   *backfill.Readers
	changelog bool
	cascader  *cascader
	healer    *healer
	committer *committer

	// served holds the requests that await their commit.
	served []change.Request
	// repairing is the request whose keys were last given to a reader.
	repairing change.Request
	// repaired counts, by request, the keys that have been read again.
	repaired map[string]int
}

func hasID(requests []change.Request, id string) bool {
	return slices.ContainsFunc(requests, func(r change.Request) bool { return r.ID == id })
}

func (in *inbox) serve() error {
	for _, r := range in.committer.requests() {
		switch {
		case hasID(in.served, r.ID):
		case r.Keys == nil || in.changelog:
			in.resync(r)
		default:
			if err := in.startRepair(r); err != nil {
				return err
			}
		}
	}
	if len(in.served) == 0 {
		return nil
	}
	if err := in.committer.barrier(); err != nil {
		return err
	}
	crash.At(crash.RequestCommitted)
	served := in.served
	in.served = nil
	for _, r := range served {
		delete(in.repaired, r.ID)
	}
	return in.committer.dismiss(served)
}

func (in *inbox) resync(r change.Request) {
	for _, t := range in.catalog.Tables.All() {
		if r.All || slices.Contains(r.Tables, t.Name) {
			in.healer.resync(t)
		}
	}
	for _, name := range r.Tables {
		if in.catalog.Tables.Present(name) == nil {
			in.log.Warn("a resync was asked for a table that the job no longer follows", "table", name.String())
		}
	}
	in.served = append(in.served, r)
}

// startRepair has the next few of a request's keys read again.
func (in *inbox) startRepair(r change.Request) error {
	var t *catalog.Table
	if len(r.Tables) == 1 {
		t = in.catalog.Tables.Lookup(r.Tables[0])
	}
	if t == nil || t.State != catalog.Live || t.Copy.ID != r.CopyID {
		in.served = append(in.served, r) // the copy that it is about is gone, or about to be replaced
		return nil
	}
	switch f := in.feeds.Of(t); {
	case t.Layout.KeepsDeleted() || t.Layout.HidesKey():
		return in.compare(f, r)
	case !in.readers.CanReadKeys(f):
	case in.readers.ReadKeys(f, r.Keys[in.repaired[r.ID]:]):
		in.repairing = r
	default:
		in.resync(r)
	}
	return nil
}

// compare leaves a request's keys to the repairer, for a copy from which the source's key or a deleted row's values must be worked out.
func (in *inbox) compare(f *backfill.Feed, r change.Request) error {
	highest, err := in.committer.highestVersion(f.Copy)
	switch {
	case err != nil:
	case highest > in.sequence.Current() || !in.cascader.routes.canRepair(f) || len(f.Copy.Layout.Key) != len(f.Copy.Layout.Plain().Key):
		in.resync(r)
	default:
		in.cascader.add(f, rereadOf(f), r.Keys, in.cascader.causeNow(f.Table.Name))
		in.served = append(in.served, r)
	}
	return err
}

// repair emits the rows that were read for a request.
func (in *inbox) repair(f *backfill.Feed, read *backfill.KeyRead) error {
	r := in.repairing
	if in.repaired[r.ID] == 0 {
		highest, err := in.committer.highestVersion(f.Copy)
		if err != nil {
			return err
		}
		if highest > in.sequence.Current() { // someone else's row, which none of ours would outrank
			in.resync(r)
			return nil
		}
	}
	if in.cascader.loseRows(f.Table.Name) {
		if err := in.committer.commit(); err != nil {
			return err
		}
	}
	in.repaired[r.ID] += read.Emit()
	if in.repaired[r.ID] >= len(r.Keys) {
		in.served = append(in.served, r)
		in.log.Info("rows are repaired", "table", f.Table.Name.String(), "keys", len(r.Keys))
	}
	return nil
}
