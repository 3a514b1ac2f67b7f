package transform

import (
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A rowContext is when and where a row was read. The origin of a snapshot's rows is where they were emitted.
type rowContext struct {
	origin   *change.Origin
	snapshot bool
	// row counts within the origin's event.
	row       uint64
	now, then int64
}

// A metadatum is either stamped on rows as they are read, or computed later.
type metadatum struct {
	kind    change.Type
	stamp   func(v *change.Vector, s *rowContext)
	compute func(v *change.Vector, op change.Op, table change.TableName)
}

func text(size int64) change.Type {
	t := textType
	t.Size = size
	return t
}

var long = change.Type{Kind: change.Int, Size: 8}

// ofLog is NULL for a snapshot's rows.
func ofLog(stamp func(v *change.Vector, s *rowContext)) func(*change.Vector, *rowContext) {
	return func(v *change.Vector, s *rowContext) {
		if s.snapshot {
			v.AppendNull()
		} else {
			stamp(v, s)
		}
	}
}

func appendString(v *change.Vector, s string) {
	v.Data = append(v.Data, s...)
	v.EndValue()
}

// originStamp is the last stamp of a changelog's batches, and commitStamp is for soft deletes. No job can name them.
const originStamp, commitStamp = "origin", "commit"

// metadata has an entry for each of change.MetadataKeys.
var metadata = map[string]metadatum{
	originStamp: {kind: change.Type{Kind: change.Binary}, stamp: func(v *change.Vector, s *rowContext) {
		v.Data = s.origin.AppendPacked(v.Data, uint32(s.row))
		v.EndValue()
	}},
	commitStamp: {kind: change.Type{Kind: change.Timestamp, Scale: 6}, stamp: ofLog(func(v *change.Vector, s *rowContext) {
		v.AppendUint(uint64(s.origin.Time.UnixMicro()))
	})},
	"Database": {kind: text(255), compute: func(v *change.Vector, _ change.Op, t change.TableName) { appendString(v, t.Database) }},
	"Table":    {kind: text(255), compute: func(v *change.Vector, _ change.Op, t change.TableName) { appendString(v, t.Table) }},
	"RowKind":  {kind: text(2), compute: func(v *change.Vector, op change.Op, _ change.TableName) { appendString(v, string(shortKinds[op])) }},
	"IsSnapshot": {kind: change.Type{Kind: change.Int, Size: 1, Boolean: true}, stamp: func(v *change.Vector, s *rowContext) {
		v.AppendUint(map[bool]uint64{true: 1}[s.snapshot])
	}},
	"EventTime":       {kind: long, stamp: func(v *change.Vector, s *rowContext) { v.AppendUint(uint64(s.now)) }},
	"SourceTimestamp": {kind: long, stamp: func(v *change.Vector, s *rowContext) { v.AppendUint(uint64(s.then)) }},
	"Delay":           {kind: long, stamp: func(v *change.Vector, s *rowContext) { v.AppendUint(uint64(s.now - s.then)) }},
	"BinlogFile":      {kind: text(255), stamp: ofLog(func(v *change.Vector, s *rowContext) { appendString(v, s.origin.Segment) })},
	"BinlogPos":       {kind: long, stamp: ofLog(func(v *change.Vector, s *rowContext) { v.AppendUint(s.origin.Offset) })},
	"BinlogRow":       {kind: change.Type{Kind: change.Int, Size: 4}, stamp: ofLog(func(v *change.Vector, s *rowContext) { v.AppendUint(s.row) })},
	"Lsn":             {kind: long, stamp: ofLog(func(v *change.Vector, s *rowContext) { v.AppendUint(s.origin.Offset) })},
	"TxId":            {kind: long, stamp: ofLog(func(v *change.Vector, s *rowContext) { v.AppendParsed(&long, []byte(s.origin.Transaction)) })},
	"Gtid": {kind: text(128), stamp: ofLog(func(v *change.Vector, s *rowContext) {
		if s.origin.Transaction == "" {
			v.AppendNull()
		} else {
			appendString(v, s.origin.Transaction)
		}
	})},
}

func (p *Plan) addMetadata(m change.Mapping, table change.TableName) {
	datum := metadata[m.From]
	if datum.stamp != nil {
		p.show(m.To, datum.kind, true, len(p.source.Columns)+slices.Index(p.stamps, m.From))
		return
	}
	p.needsBefore = p.needsBefore || m.From == "RowKind" // or a keyless table's updates would pass for inserts
	p.compute(m.To, datum.kind, true, func(v *change.Vector, op change.Op) { datum.compute(v, op, table) })
}

func (p *Plan) show(name string, t change.Type, nullable bool, at int) {
	p.view = append(p.view, p.added(change.Column{Name: name, Type: t, Nullable: nullable, Role: change.Metadata}, at))
}

// compute adds a column of metadata that depends on the row's operation.
func (p *Plan) compute(name string, t change.Type, nullable bool, value func(*change.Vector, change.Op)) {
	p.show(name, t, nullable, p.addColumn(name, "", func(b *change.Batch) (change.Vector, error) {
		v := change.NewVector(&t, nullable)
		for _, op := range b.Ops {
			value(&v, op)
		}
		return v, nil
	}))
}

// Stamp notes metadata for the rows that have been added to a batch since the
// last call. They came from one event, which began at sequence.
func (p *Plan) Stamp(b *change.Batch, origin *change.Origin, sequence uint64) {
	if len(p.stamps) > 0 {
		p.stamp(b, &rowContext{origin: origin, now: time.Now().UnixMilli(), then: origin.Time.UnixMilli()}, sequence)
	}
}

// StampSnapshot notes metadata for all rows of a batch, as a snapshot's. Only a changelog's need the origin.
func (p *Plan) StampSnapshot(b *change.Batch, origin *change.Origin) {
	if len(p.stamps) == 0 {
		return
	}
	for i := range p.stamps {
		b.Columns[len(p.source.Columns)+i].Truncate(0)
	}
	now := time.Now().UnixMilli()
	p.stamp(b, &rowContext{origin: origin, snapshot: true, now: now, then: now}, 0)
}

func (p *Plan) stamp(b *change.Batch, s *rowContext, sequence uint64) {
	for i, key := range p.stamps {
		v, stamp := &b.Columns[len(p.source.Columns)+i], metadata[key].stamp
		for row := len(v.Nulls); row < b.Len(); row++ {
			if !s.snapshot {
				s.row = (b.Versions[row] - sequence - 1) / s.origin.VersionsPerRow
			}
			stamp(v, s)
		}
	}
}
