package sim

import (
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// With hasSlot, a Database behaves as PostgreSQL does:
//   - its log is gone as far as the job has acknowledged it;
//   - its DDL is found by looks at the catalog, which come at any time, advance nothing, and mostly find nothing;
//   - a table's rows are sent only from when it is first described, which publishes it;
//   - a keyed table's rows come without what they were before, but for their keys.

const beforeCure = "set REPLICA IDENTITY FULL"

var errSlotAhead = &change.GapError{Cause: "the slot is past the checkpoint"}

// slotIsPast reports whether a stream from a transaction would lack some that have been acknowledged.
func (db *Database) slotIsPast(t *transaction) bool {
	return db.hasSlot && db.holds(db.acknowledged) && t.number < db.acknowledged.number
}

// publish waits for those who are writing to the table.
func (db *Database) publish(t *table, schema *change.Schema) {
	if _, published := db.publishedAfter[t.identity]; !published {
		db.makeVisible(db.last())
		db.publishedAfter[t.identity] = db.last().number
	}
	if t.keyed {
		schema.BeforeCure = beforeCure
	}
}

// forgetLostPublications follows a failover. One that was made after the log's new end was made in what is lost.
func (db *Database) forgetLostPublications() {
	maps.DeleteFunc(db.publishedAfter, func(_, after int) bool { return after > db.last().number })
}

// sends reports whether a transaction's event reaches a stream.
func (db *Database) sends(t *transaction, e *event) bool {
	if !db.hasSlot || e.statement != nil {
		return true
	}
	after, published := db.publishedAfter[t.tables[e.name].identity]
	return published && t.number > after
}

// looksNow reports whether a stream that is between transactions gives a look that finds nothing.
func (st *stream) looksNow() bool {
	p := st.source.link.process
	return st.source.db.hasSlot && p != nil && p.Random()%16 == 0
}

// asLookedAt makes of a statement's effects what a catalog tells. A new table has rows that the stream lacks.
func asLookedAt(effects change.Effects) change.Effects {
	effects.Tables = slices.Clone(effects.Tables)
	for i := range effects.Tables {
		switch c := &effects.Tables[i]; {
		case c.From.IsZero():
			c.Schema, c.Recopy = nil, "it was created"
		case c.Schema != nil && (c.Schema.BeforeCure != "") != (c.Schema.Indexes != nil):
			c.Schema.BeforeCure = map[bool]string{true: beforeCure}[c.Schema.Indexes != nil]
		}
	}
	return effects
}

// keyOnly blanks all of a row but its key.
func keyOnly(values row) row {
	return append(row{values[0]}, make(row, len(values)-1)...)
}

func isKeyOnly(values row) bool { return slices.Equal(values, keyOnly(values)) }
