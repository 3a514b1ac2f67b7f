package sim

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A copyLedger refuses a new copy that nothing explains. The engine heals by copying again, so such a copy would
// hide a fault. The ledger goes by what the model has done, and never by the reason that the engine gives.
type copyLedger struct {
	settings *Settings
	// began holds where each copy was first committed, and seen those that have been judged.
	began map[change.CopyID]*transaction
	seen  map[change.CopyID]bool
	// latest holds the last copy of each source table, by its identity.
	latest map[int]*copyRecord
	// excused holds the names whose next copy has a cause outside the log.
	excused map[change.TableName]bool
	// before holds, by transaction, the last checkpoint that stood there.
	before map[*transaction]*checkpoint.Checkpoint
	// repeats counts the copies after each table's first.
	repeats int
}

type copyRecord struct {
	id change.CopyID
	// began is where it was admitted, and readsWhole means that its whole read has not been seen to end.
	began               *transaction
	readsWhole, keyless bool
}

func newCopyLedger(settings *Settings) copyLedger {
	return copyLedger{settings: settings, began: map[change.CopyID]*transaction{}, seen: map[change.CopyID]bool{}, latest: map[int]*copyRecord{},
		excused: map[change.TableName]bool{}, before: map[*transaction]*checkpoint.Checkpoint{}}
}

func (l *copyLedger) excuse(name change.TableName) { l.excused[name] = true }

func (l *copyLedger) excuseAll() {
	for _, name := range tableNames {
		l.excuse(name)
	}
}

func (l *copyLedger) note(saved *checkpoint.Checkpoint, at *transaction) (err error) {
	l.before[at] = saved
	for _, t := range saved.Tables {
		if t.Followed() && l.began[t.Destination().ID] == nil {
			l.began[t.Destination().ID] = at
		}
		source := at.tables[t.Name]
		if !t.Followed() || source == nil {
			continue
		}
		id, last := t.Destination().ID, l.latest[source.identity]
		if l.seen[id] {
			if last != nil && last.id == id {
				last.readsWhole = t.ReadsWhole()
			}
			continue
		}
		if last != nil {
			followsCascade := l.settings.Cascades && l.settings.Sink == Changelog // where only a new copy can
			if l.repeats++; !l.excused[t.Name] && !followsCascade && !l.logExplains(source.identity, last, at) {
				err = fmt.Errorf("table %s is copied again, and nothing explains that; the job says: %s", t.Name, t.Reason)
			}
		}
		delete(l.excused, t.Name)
		l.seen[id], l.latest[source.identity] = true, &copyRecord{id: id, began: l.began[id], readsWhole: t.ReadsWhole(), keyless: t.Layout.Keyless()}
	}
	return err
}

// logExplains looks for a cause among the statements since a table's last copy began.
func (l *copyLedger) logExplains(identity int, last *copyRecord, at *transaction) bool {
	for t := at; t != nil && t != last.began; t = t.previous {
		for _, e := range t.events {
			s := e.statement
			if s == nil || !slices.Contains(s.touches, identity) {
				continue
			}
			if s.needsCopy || last.readsWhole || s.dropsColumn && last.keyless && l.settings.Sink == Versioned || s.renames != nil && !l.copiesCanMove(t, s) {
				return true
			}
		}
	}
	return false
}

// copiesCanMove reports whether a rename took whole copies to names that had none, or whose own left with them.
func (l *copyLedger) copiesCanMove(t *transaction, s *statement) bool {
	var before *checkpoint.Checkpoint
	for t = t.previous; t != nil && before == nil; t = t.previous {
		before = l.before[t]
	}
	return l.settings.Sink != Changelog && !l.settings.Merges && !slices.ContainsFunc(s.renames, func(c change.SchemaChange) bool {
		from, to := before.Lookup(c.From), before.Lookup(c.To)
		makesWay := slices.ContainsFunc(s.renames, func(other change.SchemaChange) bool { return other.From == c.To })
		return from == nil || from.State != catalog.Live || !isSelected(c.To) || to != nil && (to.Copy != nil || to.State != catalog.Absent) && !makesWay
	})
}
