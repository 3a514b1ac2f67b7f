package binlog

import (
	"encoding/json"
	"slices"
)

// An xaTable holds the rows of XA transactions, which are logged when they are
// prepared, until a later transaction commits or rolls them back.
type xaTable struct {
	prepared []Prepared
	held     map[string]*spool
}

// isRereadPrepare reports whether the current transaction is one that the
// bookmark covers, and that is read again for the sake of its rows.
func (r *receiver) isRereadPrepare() bool {
	return slices.ContainsFunc(r.from.Prepared, func(p Prepared) bool {
		if r.from.GTIDs != nil {
			return p.GTID == r.gtid.String()
		}
		return p.Start == r.start
	})
}

func (r *receiver) concludeXA(micros int64) error {
	records := r.held[r.xid]
	delete(r.held, r.xid)
	if records != nil {
		defer records.reset()
	}
	r.prepared = slices.DeleteFunc(r.prepared, func(p Prepared) bool { return p.XID == r.xid })

	var err error
	out := &r.records
	switch {
	case r.outcome == xaPrepared:
		err = r.hold(micros)
	case r.outcome == xaCommitted && records != nil:
		out = records
	case records != nil:
		out, err = records, records.rollBack(0)
	case r.outcome == xaCommitted:
		err = out.add(recordGap, nil, []byte("an XA transaction committed whose rows were logged before the job began"))
	}
	if err != nil {
		return err
	}
	if r.from.GTIDs == nil && r.at.before(r.from.Place) {
		return nil
	}
	list, err := json.Marshal(r.prepared)
	if err != nil {
		return err
	}
	if err := out.add(recordPrepared, list, nil); err != nil {
		return err
	}
	return r.publish(out, micros, false)
}

func (r *receiver) hold(micros int64) error {
	inMemory := len(r.records.tail)
	for _, records := range r.held {
		inMemory += len(records.tail)
	}
	records, err := r.records.detach(inMemory > spillAt)
	if err != nil {
		return err
	}
	p := Prepared{XID: r.xid, Start: r.start, Time: micros / 1e6}
	if r.gtid.number != 0 {
		p.GTID = r.gtid.String()
	}
	r.held[r.xid], r.prepared = records, append(r.prepared, p)
	return nil
}
