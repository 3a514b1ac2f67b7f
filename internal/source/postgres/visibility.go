package postgres

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An xid is a transaction's number, with the epoch that the stream leaves out.
type xid uint64

// A visibility is a snapshot as pg_current_snapshot gives it.
type visibility struct {
	// It sees no transaction from end on, nor those that were running, which are in order.
	end     xid
	running []xid
}

func parseVisibility(text string) (v visibility) {
	_, text, _ = strings.Cut(text, ":")
	end, running, _ := strings.Cut(text, ":")
	v.end = xid(number(end))
	for id := range strings.FieldsFuncSeq(running, func(r rune) bool { return r == ',' }) {
		v.running = append(v.running, xid(number(id)))
	}
	return v
}

// widen gives a transaction of about that time its epoch.
func (v *visibility) widen(short uint32) xid { return v.end + xid(int32(short-uint32(v.end))) }

func (v *visibility) sees(id xid) bool { return v.seesAll([2]xid{id, id}) }

func (v *visibility) seesAll(ids [2]xid) bool {
	at, _ := slices.BinarySearch(v.running, ids[0])
	return ids[1] < v.end && (at == len(v.running) || v.running[at] > ids[1])
}

// ended counts the transactions that it knows to be over.
func (v *visibility) ended() uint64 { return uint64(v.end) - uint64(len(v.running)) }

// delivered knows which of the transactions that the stream has given may not be visible yet. The server
// sends a commit as soon as it is on disk, and shows it only once a synchronous standby has it too.
type delivered struct {
	mutex sync.Mutex
	// latest is the newest snapshot that any read has reported, and unseen holds ranges of the transactions that it doesn't see.
	latest visibility
	unseen [][2]xid
	// through is the end of the last commit, and placing holds the whole reads that are told of each.
	through lsn
	placing []*watermarks
}

func (d *delivered) begin(short uint32) xid {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	id := d.latest.widen(short)
	switch last := len(d.unseen) - 1; {
	case d.latest.sees(id):
	case last >= 0 && d.unseen[last][1]+1 == id:
		d.unseen[last][1] = id
	default:
		d.unseen = append(d.unseen, [2]xid{id, id})
	}
	return id
}

func (d *delivered) commit(id xid, end lsn) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.through = end
	for _, w := range d.placing {
		w.add(deliveredCommit{id, end})
	}
}

func (d *delivered) note(v visibility) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.unseen = slices.DeleteFunc(d.unseen, v.seesAll); v.ended() > d.latest.ended() {
		d.latest = v
	}
}

// pending returns the unseen ranges, as one if there are more than most.
func (d *delivered) pending(most int) [][2]xid {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.unseen) <= most {
		return slices.Clone(d.unseen)
	}
	all := d.unseen[0]
	for _, ids := range d.unseen {
		all = [2]xid{min(all[0], ids[0]), max(all[1], ids[1])}
	}
	return [][2]xid{all}
}

// Fence implements change.Log. It waits for all that has been delivered by now, which is at least as much.
func (s *Source) Fence(ctx context.Context, _ change.Position) error {
	awaited := s.delivered.pending(math.MaxInt)
	defer s.config.Wait.Await(change.Wait{For: "logged transactions to become visible at the source, as while it waits for a synchronous standby"}, nil)()
	for try := 0; len(awaited) > 0; try++ {
		row, err := s.pool.queryRow(ctx, "SELECT pg_current_snapshot()")
		if err != nil {
			return err
		}
		v := parseVisibility(row[0])
		s.delivered.note(v)
		if awaited = slices.DeleteFunc(awaited, v.seesAll); len(awaited) > 0 && pause(ctx, try) != nil {
			return ctx.Err()
		}
	}
	return nil
}

// watermarks find a snapshot's place among the stream's commits. It sees all up to low, and none after
// high. The two differ only where transactions became visible in another order than they were logged.
type watermarks struct {
	low, high lsn
	// seen is nil until the snapshot is taken, and early holds the commits until then.
	seen    *visibility
	early   []deliveredCommit
	skipped bool
}

type deliveredCommit struct {
	id  xid
	end lsn
}

func (w *watermarks) add(c deliveredCommit) {
	switch {
	case w.seen == nil:
		w.early = append(w.early, c)
	case !w.seen.sees(c.id):
		w.skipped = true
	case w.skipped:
		w.high = c.end
	default:
		w.low, w.high = c.end, c.end
	}
}

// startPlacing must be followed by a Fence, and then by the snapshot.
func (d *delivered) startPlacing() *watermarks {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	w := &watermarks{low: d.through, high: d.through}
	d.placing = append(d.placing, w)
	return w
}

func (d *delivered) place(w *watermarks, seen visibility) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	w.seen = &seen
	for _, c := range w.early {
		w.add(c)
	}
	w.early = nil
}

func (d *delivered) stopPlacing(w *watermarks) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.placing = slices.DeleteFunc(d.placing, func(other *watermarks) bool { return other == w })
}
