package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var samples = []struct {
	change.Type
	text string
}{
	{change.Type{Kind: change.Int, Size: 8}, "123456"},
	{change.Type{Kind: change.Decimal, Size: 12, Scale: 2}, "-1234.50"},
	{change.Type{Kind: change.Decimal, Size: 65, Scale: 30}, "1234.5"},
	{change.Type{Kind: change.Double}, "0.25"},
	{change.Type{Kind: change.Bit, Size: 9}, "257"},
	{change.Type{Kind: change.Date}, "2024-02-29"},
	{change.Type{Kind: change.DateTime, Scale: 6}, "2024-02-29 01:02:03.456789"},
	{change.Type{Kind: change.Timestamp, Scale: 3}, "2024-02-29 01:02:03.450"},
	{change.Type{Kind: change.Time}, "-01:02:03"},
	{change.Type{Kind: change.Text}, "a note of some length, née \"quoted\""},
	{change.Type{Kind: change.Binary}, "\x00\xff"},
	{change.Type{Kind: change.Geometry, Shape: "point"}, "\x00\x00\x00\x00\x01\x01\x00\x00\x00" + strings.Repeat("\x00", 16)},
}

// sampleUpdates returns a copy with a field of each sample, and updates of it that each have an event of their own.
func sampleUpdates(t testing.TB, updates int) (*change.Copy, *change.Batch) {
	c, b := &change.Copy{Name: change.TableName{Database: "shop", Table: "orders"}, Layout: &change.Layout{Key: []change.KeyPart{{FieldID: 1}}}}, &change.Batch{}
	for i, sample := range samples {
		c.Layout.Fields = append(c.Layout.Fields, change.Field{ID: i + 1, Name: fmt.Sprint("column", i), Type: sample.Type})
		value, fits := sample.Parse(nil, []byte(sample.text))
		if b.Columns = append(b.Columns, change.NewVector(&sample.Type, false)); !fits {
			t.Fatalf("%q doesn't fit", sample.text)
		}
		for range 2 * updates {
			b.Columns[i].Append(value)
		}
	}
	var origins change.Vector
	for row := range 2 * updates {
		origins.Append((&change.Origin{Segment: "binlog.000001", Offset: uint64(row / 2), Transaction: "server:1"}).AppendPacked(nil, 0))
		b.EndRow([]change.Op{change.Before, change.Update}[row%2], uint64(row))
	}
	b.Columns = append(b.Columns, origins)
	return c, b
}

var variants = map[string]Options{
	"avro":    {Format: "avro", Server: "cdc", Keyed: true, SchemaNames: "avro"},
	"bare":    {Format: "debezium"},
	"schemas": {Format: "debezium", Keyed: true, KeySchemas: true, ValueSchemas: true, Decimals: "string"},
	"double":  {Format: "debezium", Decimals: "double"},
	"canal":   {Format: "canal_json", Keyed: true},
}

// encoding returns a function that encodes the sample updates.
func encoding(t testing.TB, o Options, updates int, emit func(*Record) error) func() {
	c, b := sampleUpdates(t, updates)
	e, err := New(o).Table(c)
	return func() {
		for row := 1; row < b.Len() && err == nil; row += 2 {
			err = e.Encode(b, row, emit)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEncodingAllocatesNothingPerRow(t *testing.T) {
	for name, o := range variants {
		records := 0
		if allocations := testing.AllocsPerRun(3, encoding(t, o, 500, func(*Record) error { records++; return nil })); allocations > 0 || records == 0 {
			t.Errorf("%s: %v allocations for %d records", name, allocations, records)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	const updates = 1000
	for name, o := range variants {
		b.Run(name, func(b *testing.B) {
			encode := encoding(b, o, updates, func(*Record) error { return nil })
			for b.Loop() {
				encode()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*updates), "ns/update")
		})
	}
}

func TestStringsKeepALoneSurrogateAndRefuseOtherBytes(t *testing.T) {
	if spelt, ok := appendString(nil, []byte("a\xed\xa0\xbdb")); !ok || string(spelt) != `"a\uD83Db"` {
		t.Errorf("a surrogate gives %s, %v", spelt, ok)
	}
	if spelt, ok := appendString(nil, []byte("a\xffb")); ok {
		t.Errorf("a stray byte gives %s", spelt)
	}
}

func FuzzString(f *testing.F) {
	f.Add([]byte("a\"\\\x00\x1f\x7f é日😀\uFFFD"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var read string
		spelt, ok := appendString(nil, text)
		if ok && json.Unmarshal(spelt, &read) != nil || utf8.Valid(text) && (!ok || read != string(text)) {
			t.Fatalf("%q is spelt %s, which reads as %q", text, spelt, read)
		}
	})
}

func TestAnUpdateSpellsEachImageAsItsOwn(t *testing.T) {
	text := change.Type{Kind: change.Text}
	c, b := &change.Copy{Layout: &change.Layout{}}, &change.Batch{}
	for i, values := range [][2][]byte{{[]byte("a"), []byte("longer")}, {[]byte("same"), []byte("same")}, {nil, {}}, {{}, nil}, {nil, nil}} {
		c.Layout.Fields = append(c.Layout.Fields, change.Field{ID: i + 1, Name: fmt.Sprint(i), Type: text, Nullable: true})
		b.Columns = append(b.Columns, change.NewVector(&text, true))
		for _, value := range values {
			if value == nil {
				b.Columns[i].AppendNull()
			} else {
				b.Columns[i].Append(value)
			}
		}
	}
	o := spelling(Options{}.debeziumCodec).wholeRow(c)
	spelt, _ := o.append(nil, b, 0)
	spelt, err := o.appendAfter(spelt, b, 0, 1)
	if want := `{"0":"a","1":"same","2":null,"3":"","4":null}{"0":"longer","1":"same","2":"","3":null,"4":null}`; err != nil || string(spelt) != want {
		t.Errorf("spelt %s, %v; want %s", spelt, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"schema":{},"payload":{"a":[1.5,"x",null]}}`), "")
	f.Add([]byte("\x00\x00\x00\x00\x01\x02"), `{"type":"record","name":"a","fields":[{"name":"b","type":"int"}]}`)
	f.Fuzz(func(t *testing.T, record []byte, schema string) {
		d := Decoder{SchemaOf: func(uint32) (string, error) { return schema, nil }}
		if members, err := d.Decode(record); err == nil && !bytes.Equal(Plain(members), Plain(maps.Clone(members))) {
			t.Errorf("%q has two spellings", record)
		}
	})
}
