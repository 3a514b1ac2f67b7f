package events

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
)

// Avro's numbers are Go's varints. The first branch of a union is 0, and the second 2.
const firstBranch, secondBranch = "\x00", "\x02"

func appendSized(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

func appendIEEE(dst []byte, f float64, bits int) []byte {
	if bits == 32 {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// branches returns what goes before a value, and what stands for null.
func (n *node) branches() (value, null string) {
	switch {
	case !n.Optional:
		return "", ""
	case n.Default != nil:
		return firstBranch, secondBranch
	default:
		return secondBranch, firstBranch
	}
}

// transcode turns this package's own JSON into Avro. That is slow, so it is only for rare events and rare types.
func (n *node) transcode(dst, text []byte) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return n.appendDecoded(dst, value)
}

func (n *node) appendDecoded(dst []byte, value any) []byte {
	before, null := n.branches()
	if value == nil {
		return append(dst, null...)
	}
	dst = append(dst, before...)
	switch v := value.(type) {
	case bool:
		return append(dst, map[bool]byte{true: 1}[v])
	case json.Number:
		return n.appendScalar(dst, v.String())
	case string:
		return n.appendScalar(dst, v)
	case []any:
		if len(v) > 0 {
			dst = binary.AppendVarint(dst, int64(len(v)))
		}
		for _, item := range v {
			dst = n.Items.appendDecoded(dst, item)
		}
		return append(dst, 0)
	default:
		return n.appendObject(dst, value.(map[string]any))
	}
}

func (n *node) appendObject(dst []byte, members map[string]any) []byte {
	if n.Type == "map" {
		for _, key := range slices.Sorted(maps.Keys(members)) {
			dst = n.Values.appendDecoded(appendSized(binary.AppendVarint(dst, 1), []byte(key)), members[key])
		}
		return append(dst, 0)
	}
	for _, f := range n.Fields {
		dst = f.appendDecoded(dst, members[f.Field])
	}
	return dst
}

// appendScalar has no errors, as the text was made for the schema.
func (n *node) appendScalar(dst []byte, text string) []byte {
	switch n.Type {
	case "string":
		return appendSized(dst, []byte(text))
	case "bytes":
		raw, _ := base64.StdEncoding.DecodeString(text)
		return appendSized(dst, raw)
	case "float", "double":
		bits := map[string]int{"float": 32, "double": 64}[n.Type]
		f, _ := strconv.ParseFloat(text, bits)
		return appendIEEE(dst, f, bits)
	default:
		number, _ := strconv.ParseInt(text, 10, 64)
		return binary.AppendVarint(dst, number)
	}
}

// inAvro returns the codec's spelling in Avro. That appends nothing, and returns an adjustment, where null stands in for a value.
func (c *codec) inAvro() func(dst, value []byte) ([]byte, error) {
	if c.binary != nil {
		return c.binary
	}
	var text []byte
	schema, inJSON := parseSchema(c.schema.text()), c.append
	return func(dst, value []byte) (_ []byte, err error) {
		if text, err = inJSON(text[:0], value); err == nil || isAdjustment(err) {
			dst = schema.transcode(dst, text)
		}
		return dst, err
	}
}

// A frame is what goes around a key or a value: in JSON perhaps its schema, and in Avro room for that schema's id.
type frame struct {
	open, close string
	tree        *node
	avro        *Schema
}

func (o Options) frame(s connect, withSchema bool) (f frame) {
	if !o.IsAvro() {
		f.open, f.close = s.wrapper(withSchema)
		return f
	}
	f.open, f.tree = string(make([]byte, FrameSize)), parseSchema(s.text())
	f.avro = &Schema{Text: f.tree.inAvro("", map[string]bool{})}
	return f
}

// around frames a payload that is given in JSON.
func (f *frame) around(payload string) []byte {
	if f.avro != nil {
		return f.tree.transcode([]byte(f.open), []byte(payload))
	}
	return []byte(f.open + payload + f.close)
}

func framed(key *frame, keyPayload string, value *frame, valuePayload string) *Record {
	r := &Record{Key: key.around(keyPayload), Value: value.around(valuePayload), KeySchema: key.avro, ValueSchema: value.avro}
	r.Route = r.Key
	return r
}
