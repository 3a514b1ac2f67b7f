package sqldb

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// parsesJSON reports whether a column of the user's stores documents, and not their text.
func parsesJSON(f *change.Field) bool {
	return f.UserType != nil && (f.UserType.Type == "json" || f.UserType.Type == "jsonb")
}

func withCanonicalJSON(fields []change.Field, each func(row [][]byte) error) func(row [][]byte) error {
	return func(row [][]byte) error {
		for i := range row {
			if parsesJSON(&fields[i]) {
				row[i] = canonicalJSON(row[i])
			}
		}
		return each(row)
	}
}

// canonicalJSON gives one text to the documents that a JSON column doesn't tell
// apart. MySQL's parser makes a double of each number that is no 64-bit integer, and
// may get the last digits wrong.
func canonicalJSON(text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return text
	}
	canonical, err := json.Marshal(roundNumbers(document))
	if err != nil {
		return text
	}
	return canonical
}

func roundNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = roundNumbers(member)
		}
	case []any:
		for i := range value {
			value[i] = roundNumbers(value[i])
		}
	case json.Number:
		_, signed := value.Int64()
		_, unsigned := strconv.ParseUint(string(value), 10, 64)
		if number, err := value.Float64(); signed != nil && unsigned != nil && err == nil {
			return json.Number(strconv.FormatFloat(number, 'e', 11, 64))
		}
	}
	return value
}
