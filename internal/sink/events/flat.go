package events

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A flattener makes records as Debezium's ExtractNewRecordState does: the row alone, with some parts of its envelope added.
type flattener struct {
	*change.Flattening
	// deleted is nil unless a delete is rewritten.
	deleted         *cell
	fields, headers []addition
	// close ends the row after its additions.
	close string
	// absent, if set, is the value for a delete: a null with its schema, as Kafka Connect spells that.
	absent []byte
}

type addition struct{ from, to *cell }

// DeletedField tells a rewritten delete from a row.
const DeletedField = "__deleted"

// flatten returns the schema of the values.
func (e *envelope) flatten(name string) (_ connect, err error) {
	f := &flattener{Flattening: e.options.Flat, close: e.close}
	e.flat, e.close = f, ""
	var further []string
	if strings.HasPrefix(f.Deletes, change.RewriteDeletes) {
		further = append(further, plainFields("string? "+DeletedField))
		f.deleted = e.options.cell(parseSchema(further[0]))
	}
	for _, m := range slices.Concat(f.Fields, f.Headers) {
		from := e.part(m.From)
		if from.node == nil {
			return connect{}, fmt.Errorf("an event has no %s to add; write op, ts_ms, or a field of source or transaction", m.From)
		}
		field := connect{kind: from.Type}.field(m.To, true)
		if added := (addition{from, e.options.cell(parseSchema(field))}); len(f.fields) == len(f.Fields) {
			f.headers = append(f.headers, added)
		} else if slices.ContainsFunc(e.members, func(column member) bool { return column.name == m.To }) {
			return connect{}, fmt.Errorf("it has a column %s already; give the added field another name or prefix", m.To)
		} else {
			f.fields, further = append(f.fields, added), append(further, field)
		}
	}
	if o := e.options; f.Deletes == change.TombstoneDeletes && o.ValueSchemas && !o.IsAvro() {
		f.absent = []byte(`{"schema":` + e.schema(name).open(true) + `},"payload":null}`)
	}
	return e.schema(name, further...), nil
}

// part finds one of the envelope's by a name such as op, source.ts_ms or table.
func (e *envelope) part(name string) *cell {
	groups := map[string]group{"": append(group{e.op}, e.source.handled...), "source": e.source.cells, "transaction": e.transaction.block}
	if outer, field, isNested := strings.Cut(name, "."); isNested {
		return groups[outer].named(field)
	}
	return slices.Concat(groups[""], groups["transaction"], groups["source"]).named(name)
}

func (e *envelope) encodeFlat(b *change.Batch, row int, isDelete bool, emit func(*Record) error) (err error) {
	f, r := e.flat, &e.record
	r.Headers = r.Headers[:0]
	for _, h := range f.headers {
		if h.to.setText(h.from.text); h.from.isNull {
			h.to.text = nil
		} else if h.from.Type != "string" {
			h.to.text = strconv.AppendInt(h.to.text[:0], h.from.number, 10)
		}
		r.Headers = append(r.Headers, Header{h.to.Field, h.to.text})
	}
	switch {
	case isDelete && f.Deletes == change.DropDeletes:
		return nil
	case isDelete && f.absent != nil:
		r.Value = append(r.Value[:0], f.absent...)
		return emit(r)
	case isDelete && f.deleted == nil:
		return e.emitTombstone(emit)
	}
	if r.Value, err = e.append(append(r.Value[:0], e.valueFrame.open...), b, row); err != nil {
		return err
	}
	if f.deleted != nil {
		f.deleted.text = strconv.AppendBool(f.deleted.text[:0], isDelete)
		r.Value = f.deleted.append(r.Value)
	}
	for _, added := range f.fields {
		r.Value = added.to.appendOf(r.Value, added.from)
	}
	r.Value = append(append(r.Value, f.close...), e.valueFrame.close...)
	if err = emit(r); err == nil && isDelete && f.Deletes == change.RewriteWithTombstone && e.options.Tombstones {
		err = e.emitTombstone(emit)
	}
	return err
}
