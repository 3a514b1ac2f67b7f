package checkpoint

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The words of format 1.
var (
	stateWords = map[catalog.State]string{catalog.Pending: "pending", catalog.Backfilling: "backfilling",
		catalog.Live: "live", catalog.Parked: "parked", catalog.Absent: "absent"}
	actionWords = map[change.Action]string{change.Create: "create", change.Alter: "alter", change.Truncate: "truncate",
		change.CarryOver: "carry", change.Move: "place", change.Drop: "drop", change.SetAside: "set aside",
		change.Run: "run custom_sql for", change.DeleteStale: "sweep", change.RaiseFloor: "raise floor", change.KeepDeleted: "keep deleted"}
	kindWords = map[change.Kind]string{change.Int: "int", change.Float: "float", change.Double: "double", change.Decimal: "decimal",
		change.Bit: "bit", change.Year: "year", change.Date: "date", change.DateTime: "datetime", change.Timestamp: "timestamp",
		change.Time: "time", change.Text: "text", change.Binary: "binary", change.Enum: "enum", change.Set: "set",
		change.JSON: "json", change.Geometry: "geometry", change.Embedding: "vector"}
	referentialActionWords = map[change.ReferentialAction]string{change.Restrict: "restrict", change.Cascade: "cascade", change.SetNull: "set null"}
	textReasonWords        = map[change.TextReason]string{change.TextByOption: "option", change.TextForKey: "key"}
)

// These are stored as their words.
type (
	storedState             struct{ value catalog.State }
	storedAction            struct{ value change.Action }
	storedKind              struct{ value change.Kind }
	storedTextReason        struct{ value change.TextReason }
	storedReferentialAction struct{ value change.ReferentialAction }
)

func (s storedState) MarshalText() ([]byte, error)      { return spell(stateWords, s.value) }
func (s storedAction) MarshalText() ([]byte, error)     { return spell(actionWords, s.value) }
func (s storedKind) MarshalText() ([]byte, error)       { return spell(kindWords, s.value) }
func (s storedTextReason) MarshalText() ([]byte, error) { return spell(textReasonWords, s.value) }

func (s *storedState) UnmarshalText(word []byte) error  { return read(stateWords, word, &s.value) }
func (s *storedAction) UnmarshalText(word []byte) error { return read(actionWords, word, &s.value) }
func (s *storedKind) UnmarshalText(word []byte) error   { return read(kindWords, word, &s.value) }
func (s *storedTextReason) UnmarshalText(word []byte) error {
	return read(textReasonWords, word, &s.value)
}

func (s storedReferentialAction) MarshalText() ([]byte, error) {
	return spell(referentialActionWords, s.value)
}

func (s *storedReferentialAction) UnmarshalText(word []byte) error {
	return read(referentialActionWords, word, &s.value)
}

func spell[T comparable](words map[T]string, value T) ([]byte, error) {
	if word, known := words[value]; known {
		return []byte(word), nil
	}
	return nil, fmt.Errorf("the checkpoint's format has no word for the %T %v", value, value)
}

func read[T comparable](words map[T]string, word []byte, into *T) error {
	for value, known := range words {
		if known == string(word) {
			*into = value
			return nil
		}
	}
	return fmt.Errorf("it holds the unknown word %q", word)
}

// each converts a list, and keeps nil apart from empty.
func each[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i := range list {
		converted[i] = convert(list[i])
	}
	return converted
}

// eachValue is each for a map.
func eachValue[K comparable, From, To any](values map[K]From, convert func(From) To) map[K]To {
	if values == nil {
		return nil
	}
	converted := make(map[K]To, len(values))
	for key, value := range values {
		converted[key] = convert(value)
	}
	return converted
}

// optional converts what a pointer points to, if anything.
func optional[From, To any](value *From, convert func(From) To) *To {
	if value == nil {
		return nil
	}
	return new(convert(*value))
}
