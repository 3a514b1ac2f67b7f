package events

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Decoder reads Debezium's keys and values back, whoever has written them.
type Decoder struct {
	// SchemaOf returns the text of an Avro schema.
	SchemaOf func(id uint32) (string, error)
	schemas  map[uint32]*avro.Schema
}

// ErrUnreadable is the error for bytes that are no record.
var ErrUnreadable = errors.New("it is neither JSON nor framed Avro")

// logicalType is taken out of a schema, so that a value stays the number or the bytes that JSON has too.
var logicalType = regexp.MustCompile(`"logicalType"\s*:`)

// Decode returns the payload's members.
func (d *Decoder) Decode(record []byte) (members map[string]any, err error) {
	if len(record) < FrameSize || record[0] != 0 {
		members, _ = ParseJSON(record).(map[string]any)
		if payload, isWrapped := members["payload"].(map[string]any); isWrapped && len(members) == 2 && members["schema"] != nil {
			return payload, nil
		} else if members == nil {
			return nil, ErrUnreadable
		}
		return members, nil
	}
	id := binary.BigEndian.Uint32(record[1:])
	if d.SchemaOf == nil {
		return nil, ErrUnreadable
	} else if d.schemas[id] == nil {
		text, err := d.SchemaOf(id)
		if err != nil {
			return nil, err
		}
		if d.schemas == nil {
			d.schemas = map[uint32]*avro.Schema{}
		}
		if d.schemas[id], err = avro.Parse(logicalType.ReplaceAllString(text, `"was":`), avro.WithLaxNames(nil)); err != nil {
			return nil, ErrUnreadable
		}
	}
	if rest, err := d.schemas[id].Decode(record[FrameSize:], &members); err != nil || len(rest) > 0 {
		return nil, ErrUnreadable
	}
	return members, nil
}

// ParseJSON keeps numbers as they are spelt. It returns nil for what is no JSON.
func ParseJSON(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// Plain spells a decoded value in one way, whether it came as JSON or as Avro. A text or a whole number is itself, and null is nil.
func Plain(value any) []byte {
	switch v := value.(type) {
	case nil:
		return nil
	case string:
		return append([]byte{}, v...)
	case []byte:
		return base64.StdEncoding.AppendEncode([]byte{}, v)
	case float32:
		return Plain(ParseJSON(appendFloat(nil, float64(v), 32)))
	case float64:
		return Plain(ParseJSON(appendFloat(nil, v, 64)))
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return strconv.AppendFloat(nil, f, 'g', -1, 64)
		}
		return []byte(v)
	case []any:
		text := []byte("[")
		for _, item := range v {
			text = fmt.Appendf(text, "%t %q,", item == nil, Plain(item))
		}
		return text
	case map[string]any:
		var items []any
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, name, v[name])
		}
		return Plain(items)
	default:
		return fmt.Append(nil, v)
	}
}

// Stored returns a function that gives what Plain makes of a field's value once it has been an event's.
func (o Options) Stored(f *change.Field) func(value []byte) []byte {
	c := o.debeziumCodec(f)
	var text []byte
	return func(value []byte) []byte {
		if value == nil || c.form == textForm && utf8.Valid(value) {
			return value
		} else if c.form == wholeForm {
			return f.Type.AppendText(nil, value)
		}
		text, _ = c.append(text[:0], value) // what can't be spelt is in no event either
		return Plain(ParseJSON(text))
	}
}

// IsPlain reports whether Stored gives a field's own text.
func (o Options) IsPlain(f *change.Field) bool {
	form := o.debeziumCodec(f).form
	return form == textForm || form == wholeForm
}
