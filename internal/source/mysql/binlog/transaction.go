package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// An outcome is how a transaction ends.
type outcome uint8

const (
	undecided outcome = iota
	committed
	rolledBack
	xaPrepared
	xaCommitted
	xaRolledBack
)

// A transaction is the group of events being received.
type transaction struct {
	open bool
	// begun means that it runs until a commit, and not just for one statement.
	begun bool
	// seen means that the bookmark covers it and its rows are not needed again.
	seen    bool
	start   Place
	gtid    gtid
	outcome outcome
	xid     string
	// committedAt is in microseconds since 1970, or 0 where the server doesn't say.
	committedAt int64
	// session is the id of the connection that ran it, or 0 likewise.
	session uint32

	records    spool
	savepoints map[string]int64
	// accented means that a savepoint's name isn't ASCII, so the server may take it for another.
	accented bool
	// skipped sums the sizes of rows events left out since the last record.
	skipped uint64
}

func (t *transaction) forgetTransaction() {
	t.records.reset()
	*t = transaction{records: t.records}
}

// A selection remembers which tables' rows are wanted.
type selection struct {
	byName map[string]bool
	// byID is good for the current statement, whose table maps precede its rows.
	byID map[uint64]bool
}

const maxRememberedTables = 100_000

// assemble adds an event to the transaction, and sets its outcome if that ends it.
func (r *receiver) assemble(h header, body []byte, start Place) (err error) {
	if h.kind > eventMariaEncryption && plainKinds[h.kind] != 0 {
		if h, body, err = r.dump.expand(h, body); err != nil {
			return err
		}
	}
	passedOver := r.passOver(h.kind)
	switch h.kind {
	case eventGTID, eventTaggedGTID, eventAnonymousGTID, eventMariaGTID:
		return r.begin(h.kind, body, start)
	case eventTableMap:
		return r.addTableMap(body)
	case eventWriteRows, eventUpdateRows, eventDeleteRows, eventPartialUpdateRows,
		eventWriteRowsV1, eventUpdateRowsV1, eventDeleteRowsV1:
		return r.addRows(h, body, start, passedOver)
	case eventQuery, eventExecuteLoad:
		return r.addQuery(h, body, start)
	case eventXID:
		r.outcome = committed
	case eventXAPrepare:
		var onePhase bool
		r.xid, onePhase, err = parseXAPrepare(body)
		if r.outcome = xaPrepared; onePhase {
			r.outcome = committed
		}
	case eventIncident:
		if !r.begun {
			r.outcome = committed
		}
		return r.add(recordGap, nil, []byte("the source logged an incident, which means that its binlog lacks changes"))
	case eventStop, eventIntvar, eventRand, eventUserVar, eventAppendBlock, eventDeleteFile, eventBeginLoad,
		eventRowsQuery, eventPreviousGTIDs, eventTransactionCtx, eventViewChange,
		eventMariaAnnotate, eventMariaCheckpoint, eventMariaGTIDList, eventMariaEncryption:
	default:
		if h.flags&flagIgnorable == 0 {
			return fmt.Errorf("the binlog has an event of type %d, which this version can't read", h.kind)
		}
	}
	return err
}

func (r *receiver) begin(kind byte, body []byte, start Place) (err error) {
	r.forgetTransaction()
	r.open, r.start = true, start
	switch kind {
	case eventGTID:
		r.gtid, err = parseGTID(body)
		r.committedAt = commitTime(body)
	case eventAnonymousGTID:
		r.committedAt = commitTime(body)
	case eventTaggedGTID:
		r.gtid, err = parseTaggedGTID(body)
	case eventMariaGTID: // it stands in for BEGIN
		const flagsAt, standalone = 12, 1
		r.begun = len(body) > flagsAt && body[flagsAt]&standalone == 0
	}
	r.seen = r.from.GTIDs == nil && start.before(r.from.Place) && !r.isRereadPrepare()
	return err
}

func (r *receiver) add(kind byte, prefix, body []byte) error {
	if r.seen {
		return nil
	}
	if err := r.flushSkipped(); err != nil {
		return err
	}
	return r.records.add(kind, prefix, body)
}

func (r *receiver) flushSkipped() error {
	if r.skipped == 0 {
		return nil
	}
	var size [8]byte
	binary.LittleEndian.PutUint64(size[:], r.skipped)
	r.skipped = 0
	return r.records.add(recordSkipped, size[:], nil)
}

func (r *receiver) addTableMap(body []byte) error {
	if len(body) < tablePrefixSize {
		return errEventShort
	}
	if len(r.byName) >= maxRememberedTables {
		clear(r.byName)
	}
	name := rows.TableMapName(body[tablePrefixSize:])
	selected, known := r.byName[string(name)]
	if !known {
		selected = r.options.Selected(rows.ParseTableName(name))
		r.byName[string(name)] = selected
	}
	if r.byID[change.Uint(body[:tableIDSize])] = selected; !selected {
		return nil
	}
	return r.add(recordTableMap, nil, body)
}

func (r *receiver) addRows(h header, body []byte, start Place, passedOver bool) error {
	in := wire.Cursor{Rest: body}
	id, flags := in.Uint(tableIDSize), in.Uint(2)
	selected, mapped := r.byID[id]
	switch {
	case in.Short:
		return errEventShort
	case !mapped || !r.begun:
		return fmt.Errorf("rows of table %d come without their table map or outside a transaction", id)
	}
	const endOfStatement = 1
	if flags&endOfStatement != 0 {
		clear(r.byID)
	}
	skipRows := 0
	if !passedOver && !r.seen {
		skipRows, r.skip.Rows = r.skip.Rows, 0
	}
	if !selected || passedOver {
		r.skipped += uint64(h.size)
		return nil
	}
	if err := r.addOrigin(h, start, skipRows); err != nil {
		return err
	}
	prefix := [5]byte{h.kind}
	binary.LittleEndian.PutUint32(prefix[1:], h.size)
	return r.add(recordRows, prefix[:], body)
}

// addQuery acts on the statements that the server itself writes to steer a transaction, and records the others.
func (r *receiver) addQuery(h header, body []byte, start Place) error {
	_, _, text, _, err := splitQuery(h.kind, body)
	if err != nil {
		return err
	}
	r.session = binary.LittleEndian.Uint32(body)
	var argument []byte
	starts := func(prefix string) (found bool) {
		argument, found = bytes.CutPrefix(text, []byte(prefix))
		return found
	}
	r.open = true
	switch {
	case string(text) == "BEGIN" || starts("XA START "):
		r.begun = true
	case string(text) == "COMMIT":
		r.outcome = committed
	case string(text) == "ROLLBACK":
		r.outcome = rolledBack
	case starts("XA END "):
	case starts("XA COMMIT "):
		r.outcome, r.xid = xaCommitted, strings.ToLower(string(argument))
	case starts("XA ROLLBACK "):
		r.outcome, r.xid = xaRolledBack, strings.ToLower(string(argument))
	case starts("SAVEPOINT "):
		return r.setSavepoint(savepointName(argument))
	case starts("ROLLBACK TO "):
		return r.rollBackTo(savepointName(argument))
	default:
		if !r.begun {
			r.outcome = committed
		}
		if err := r.addOrigin(h, start, 0); err != nil {
			return err
		}
		const threadSpecific = 4
		return r.add(recordQuery, []byte{h.kind, boolByte(r.begun), boolByte(h.flags&threadSpecific != 0)}, body)
	}
	return nil
}

// savepointName undoes the quoting, which follows the session's settings.
func savepointName(spelt []byte) string {
	name := strings.ToLower(string(spelt))
	if len(name) >= 2 && (name[0] == '`' || name[0] == '"') {
		quote := name[:1]
		return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	return name
}

func (r *receiver) setSavepoint(name string) error {
	err := r.flushSkipped()
	if r.savepoints == nil {
		r.savepoints = map[string]int64{}
	}
	r.savepoints[name] = r.records.size()
	r.accented = r.accented || strings.ContainsFunc(name, func(c rune) bool { return c > unicode.MaxASCII })
	return err
}

// rollBackTo drops rows that the server undid but left in the binlog, as it does
// once a transaction has touched a table that can't roll back.
func (r *receiver) rollBackTo(name string) error {
	size, found := r.savepoints[name]
	if !found || size > r.records.size() || r.accented && len(r.savepoints) > 1 {
		return r.add(recordGap, nil, []byte("a transaction rolled back to a savepoint that the binlog doesn't identify"))
	}
	r.skipped = 0
	return r.records.rollBack(size)
}

// conclude passes on the transaction that has just got its outcome.
func (r *receiver) conclude(micros int64) error {
	defer r.forgetTransaction()
	if r.seen {
		r.records.reset()
		return r.publish(&r.records, micros, false)
	}
	if err := errors.Join(r.flushSkipped(), r.announceOverdue(micros)); err != nil {
		return err
	}
	switch r.outcome {
	case xaPrepared, xaCommitted, xaRolledBack:
		return r.concludeXA(micros)
	case rolledBack:
		if err := r.records.rollBack(0); err != nil {
			return err
		}
	default:
	}
	return r.publish(&r.records, micros, false)
}
