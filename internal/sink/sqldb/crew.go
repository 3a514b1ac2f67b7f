package sqldb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A forker is a dialect whose database takes several writers at once.
type forker interface {
	// fork opens the session with a number. It returns the sink even if that fails, so that it can be closed.
	fork(ctx context.Context, number int) (*Sink, error)
	// endSession ends what an earlier writer's session with that number has under way.
	endSession(ctx context.Context, number int) error
	hasOnlyKey(ctx context.Context, c *change.Copy) (bool, error)
}

// A crew is the further sessions that write rows ahead of their checkpoint. A replay writes those over.
//
// Invariants: it works only while the writer's own session has no transaction open, and each of its transactions commits
// as soon as its share is written. So every wait for a lock is one that the server sees. Each transaction locks the session's own
// entry with the writer's epoch, and stores how far ahead each copy is, which a failover must know.
type crew struct {
	forker
	size int
	// working has one for each session.
	working []working
	// others is nil until they are first needed.
	others []*Sink
	// ahead gives, by copy, the highest version that may be ahead of the checkpoint, and written is this writer's highest of all.
	ahead   map[string]uint64
	written uint64
	// checked tells when each copy was last found to have no second unique index.
	checked map[change.CopyID]time.Time
}

func newCrew(f forker, size int) *crew {
	return &crew{forker: f, size: size, working: make([]working, max(size, 1)), ahead: map[string]uint64{}, checked: map[change.CopyID]time.Time{}}
}

// The crew's entries of the checkpoint's table end in their session's number.
const sessionPrefix, aheadPrefix = "session/", "ahead/"

func epochEntry(session int) string {
	if session == 0 {
		return writerEntry
	}
	return fmt.Sprint(sessionPrefix, session)
}

// close and noteCommit do nothing for nil.
func (c *crew) close() {
	for i := 0; c != nil && i < len(c.others); i++ {
		c.others[i].session.hangUp()
	}
}

func (c *crew) noteCommit() {
	if c != nil {
		maps.DeleteFunc(c.ahead, func(_ string, version uint64) bool { return version <= c.written })
	}
}

func (s *Sink) crewEntries(ctx context.Context, prefix string) ([][]string, error) {
	if s.crew == nil {
		return nil, nil
	}
	return s.script(ctx, "SELECT entry, value"+s.ownEntries()+" LIKE '"+prefix+"%'")
}

func (s *Sink) endEarlierCrew(ctx context.Context) error {
	sessions, err := s.crewEntries(ctx, sessionPrefix)
	for i := 0; i < len(sessions) && err == nil; i++ {
		number, _ := strconv.Atoi(strings.TrimPrefix(sessions[i][0], sessionPrefix)) // epochEntry has spelt it
		err = s.crew.endSession(ctx, number)
	}
	return err
}

// inheritFromCrew shuts the earlier writers' sessions out, and learns how far they got. It returns the entries that keep that.
func (s *Sink) inheritFromCrew(ctx context.Context) (change.Entries, error) {
	entries := change.Entries{}
	sessions, err := s.crewEntries(ctx, sessionPrefix)
	for i := 0; i < len(sessions) && err == nil; i++ { // this waits for a transaction that has begun since
		_, err = s.script(ctx, "DELETE"+s.ownEntries()+" = "+s.quoteText(sessions[i][0]))
	}
	if err != nil {
		return nil, err
	}
	marks, err := s.crewEntries(ctx, aheadPrefix)
	for _, mark := range marks {
		var ahead map[string]uint64
		if err := json.Unmarshal([]byte(mark[1]), &ahead); err != nil {
			return nil, fmt.Errorf("the checkpoint's entry %s is corrupt (%s); delete that row, and run tailrace resync --all", mark[0], err.Error())
		}
		for id, version := range ahead {
			s.crew.ahead[id] = max(s.crew.ahead[id], version)
		}
		entries[mark[0]] = nil
	}
	if len(marks) > 0 {
		entries[aheadPrefix+"0"], _ = json.Marshal(s.crew.ahead) // a map of numbers always can be
	}
	return entries, err
}

// hire opens the further sessions. The job goes on with those that the server lets in.
func (s *Sink) hire(ctx context.Context) error {
	const patience = 5 * time.Second
	c, epochs := s.crew, change.Entries{}
	for number := 1; number < c.size; number++ {
		epochs[epochEntry(number)] = []byte(s.epoch)
	}
	if err := s.commit(ctx, epochs); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	others, errs := make([]*Sink, c.size-1), make([]error, c.size-1)
	var opening sync.WaitGroup
	for i := range others {
		opening.Go(func() { others[i], errs[i] = c.fork(ctx, i+1) })
	}
	opening.Wait()
	c.others = []*Sink{}
	for i, other := range others {
		other.working = &c.working[i+1]
		if other.job, other.epoch, other.number, other.collided = s.job, s.epoch, i+1, map[change.CopyID]bool{}; errs[i] == nil {
			c.others = append(c.others, other)
		} else {
			other.session.hangUp()
		}
	}
	if err := cmp.Or(errs...); err != nil && s.session.log != nil {
		s.session.log.Info("the sink lets in fewer sessions than the job would use", "sessions", len(c.others)+1, "error", err)
	}
	return nil
}

// writeAhead commits the writes that may go ahead if they are worth several sessions, and returns the others.
func (s *Sink) writeAhead(ctx context.Context, writes []change.Write) (rest []change.Write, err error) {
	c := s.crew
	if c == nil {
		return writes, nil
	}
	rows, appearances := 0, map[change.TableName]int{}
	for _, w := range writes {
		c.written = max(c.written, slices.Max(w.Batch.Versions))
		if appearances[w.Copy.Name]++; w.Ahead {
			rows += w.Batch.Len()
		}
	}
	if c.size < 2 || s.open || rows < 8*bulkRows || c.others != nil && len(c.others) == 0 {
		return writes, nil
	}
	var ahead []netChange
	for _, w := range writes {
		if w.Ahead = w.Ahead && appearances[w.Copy.Name] == 1; w.Ahead {
			done := s.workOn(w.Copy.Name)
			w.Ahead, err = c.canShare(ctx, w.Copy)
			if done(); err != nil {
				return nil, sink.CopyError(w.Copy, err)
			}
		}
		if !w.Ahead {
			rest = append(rest, w)
			continue
		}
		ahead = append(ahead, collapse(w))
		c.ahead[w.Copy.ID.String()] = max(c.ahead[w.Copy.ID.String()], slices.Max(w.Batch.Versions))
	}
	if c.others == nil && ahead != nil {
		if err := s.hire(ctx); err != nil {
			return nil, err
		}
	}
	for _, round := range rounds(ahead) {
		if err = s.writeShares(ctx, divide(round, len(c.others)+1)); errors.Is(err, change.ErrTaken) { // the table has just got another index
			clear(c.checked)
			return writes, nil
		} else if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// canShare is false for a table whose rows may trade unique values, which takes one transaction.
func (c *crew) canShare(ctx context.Context, of *change.Copy) (bool, error) {
	if time.Since(c.checked[of.ID]) < 10*time.Second {
		return true, nil
	}
	can, err := c.hasOnlyKey(ctx, of)
	if can {
		c.checked[of.ID] = time.Now()
	}
	return can, err
}

// rounds puts deletes first where the database may take two spellings of a key for one.
func rounds(nets []netChange) [2][]netChange {
	var first []netChange
	for i, net := range nets {
		layout := net.Copy.Layout
		if len(net.gone) > 0 && slices.ContainsFunc(layout.KeyPositions(), func(at int) bool { return layout.Fields[at].Type.Kind != change.Int }) {
			first, nets[i].gone = append(first, netChange{Write: net.Write, gone: net.gone}), nil
		}
	}
	return [2][]netChange{first, nets}
}

// divide makes shares of about equal size. Neighbouring rows stay together, as they tend to lie on one page.
func divide(nets []netChange, sessions int) (shares [][]netChange) {
	total := 0
	for _, net := range nets {
		total += len(net.gone) + len(net.survivors)
	}
	room := 0
	for _, net := range nets {
		for len(net.gone)+len(net.survivors) > 0 {
			if room == 0 {
				shares, room = append(shares, nil), (total+sessions-1)/sessions
			}
			piece := net.cutOff(room)
			shares[len(shares)-1], room = append(shares[len(shares)-1], piece), room-len(piece.gone)-len(piece.survivors)
		}
	}
	return shares
}

// cutOff removes up to so many of the first keys, and returns them.
func (net *netChange) cutOff(keys int) netChange {
	gone, survivors := 0, 0
	for gone+survivors < min(keys, len(net.gone)+len(net.survivors)) {
		if survivors == len(net.survivors) || gone < len(net.gone) && net.gone[gone] < net.survivors[survivors] {
			gone++
		} else {
			survivors++
		}
	}
	stale := len(net.stale)
	if survivors < len(net.survivors) {
		stale, _ = slices.BinarySearch(net.stale, net.survivors[survivors])
	}
	piece := netChange{net.Write, net.gone[:gone], net.survivors[:survivors], net.stale[:stale]}
	net.gone, net.survivors, net.stale = net.gone[gone:], net.survivors[survivors:], net.stale[stale:]
	return piece
}

func (s *Sink) writeShares(ctx context.Context, shares [][]netChange) error {
	mark, _ := json.Marshal(s.crew.ahead) // a map of numbers always can be
	var group errgroup.Group
	for i, session := range append([]*Sink{s}, s.crew.others...)[:len(shares)] {
		group.Go(func() error { return session.writeShare(ctx, shares[i], mark) })
	}
	return group.Wait()
}

func (s *Sink) writeShare(ctx context.Context, share []netChange, mark []byte) error {
	if err := s.ensureOpen(ctx); err != nil {
		return err
	}
	for _, net := range share {
		if err := s.writeKeyed(ctx, net); err != nil {
			_ = s.end(ctx, "ROLLBACK") // the others may be waiting for its locks; a broken connection holds none
			return sink.CopyError(net.Copy, err)
		}
	}
	err := s.commit(ctx, change.Entries{fmt.Sprint(aheadPrefix, s.number): mark})
	if err == nil {
		crash.At(crash.ShareCommitted)
	}
	return err
}
