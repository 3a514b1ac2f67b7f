package events

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// console is a line for each row and each step, for people to read.
type console struct{}

var opNames = [...]string{change.Read: "READ", change.Insert: "INSERT", change.Update: "UPDATE", change.Delete: "DELETE"}

// word quotes a name unless it is plain, so that none can break a line or act on a terminal.
func word(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func tableWord(name change.TableName) string { return word(name.Database) + "." + word(name.Table) }

// A rowFormat spells one copy's rows, as in: shop.orders INSERT id=1 note="hi".
type rowFormat struct {
	table  string
	fields []change.Field
	labels []string
	record Record
}

// Table implements Format.
func (console) Table(c *change.Copy) (Encoder, error) {
	format := &rowFormat{table: tableWord(c.Name) + " ", fields: c.Layout.Fields}
	for _, f := range format.fields {
		format.labels = append(format.labels, " "+word(f.Name)+"=")
	}
	return format, nil
}

// Truncation implements Format.
func (console) Truncation(step *change.Step) (*Record, error) {
	line := tableWord(step.Copy.Name) + " TRUNCATE"
	if member := step.Copy.Name.Member; member != "" {
		line += " MEMBER " + strconv.Quote(member)
	}
	return &Record{Value: []byte(line)}, nil
}

// Schemas implements Encoder.
func (*rowFormat) Schemas() (key, value *Schema) { return nil, nil }

// Continues implements Format.
func (console) Continues(_, _ *change.Layout) (keys, values bool) { return true, true }

// LossyKey implements Format.
func (console) LossyKey(*change.Layout, *change.Batch) int { return -1 }

// Report implements Encoder. Every value is printed as it is.
func (*rowFormat) Report(change.AdjustFunc) {}

// Encode implements Encoder.
func (r *rowFormat) Encode(b *change.Batch, row int, emit func(*Record) error) error {
	dst := append(append(r.record.Value[:0], r.table...), opNames[b.Ops[row]]...)
	for i, label := range r.labels {
		if dst = append(dst, label...); b.Columns[i].IsNull(row) {
			dst = append(dst, "NULL"...)
		} else {
			dst = appendValue(dst, &r.fields[i].Type, b.Columns[i].Value(row))
		}
	}
	r.record.Value = dst
	return emit(&r.record)
}

func appendValue(dst []byte, t *change.Type, value []byte) []byte {
	switch {
	case t.IsText():
		return strconv.AppendQuote(dst, string(value))
	case t.Width() == 0:
		return fmt.Appendf(dst, "0x%X", value)
	case t.Kind == change.Date || t.Kind == change.DateTime || t.Kind == change.Timestamp || t.Kind == change.Time:
		return append(t.AppendText(append(dst, '"'), value), '"')
	default:
		return t.AppendText(dst, value)
	}
}

// SchemaChange implements Format.
func (console) SchemaChange(step *change.Step) (*Record, error) {
	line := fmt.Appendf(nil, "%s %s", tableWord(step.Copy.Name), strings.ToUpper(string(step.Action)))
	switch step.Action {
	case change.Truncate:
		return nil, nil
	case change.Drop:
		return &Record{Value: line}, nil
	default:
		return &Record{Value: appendLayout(line, step.Copy.Layout)}, nil
	}
}

func appendLayout(dst []byte, layout *change.Layout) []byte {
	var columns, key []string
	for _, f := range layout.Fields {
		columns = append(columns, word(f.Name)+" "+f.Type.Kind.String())
	}
	for _, at := range layout.KeyPositions() {
		key = append(key, word(layout.Fields[at].Name))
	}
	if dst = fmt.Appendf(dst, " (%s)", strings.Join(columns, ", ")); len(key) > 0 {
		dst = fmt.Appendf(dst, " key (%s)", strings.Join(key, ", "))
	}
	return dst
}
