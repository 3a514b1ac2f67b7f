package events

import (
	"encoding/json"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// FuzzPostgresValues expects that any text of any type is spelt as JSON, or else has its column copied as text.
func FuzzPostgresValues(f *testing.F) {
	natives := []string{"numeric", "numeric(70,-2)", "money", "point", "bit(3)", "bit varying", "interval", "time with time zone", "integer[]", "numeric[]", "bytea[]",
		"timestamp with time zone[]", "real[]", change.Hstore}
	for i, text := range []string{"-1.50", "100", "-$1,234.56", "(1,2)", "010", "1", "1 year -04:05:06.7", "01:02:03+05:45", "{1,NULL}", "{NaN}", `{"\\x01"}`,
		`{"2024-02-29 01:02:03+00"}`, "{Infinity}", `"a"=>NULL`} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		field := &change.Field{Name: "c", Type: change.LongText}
		if field.Type.Native = natives[int(kind)%len(natives)]; field.Type.Native == change.Hstore {
			field.Type.Native, field.Type.Shape = "text", change.Hstore
		}
		if spelt, err := (Options{}).debeziumCodec(field).append(nil, []byte(text)); (err == nil || isAdjustment(err)) && !json.Valid(spelt) {
			t.Errorf("the %s %q is spelt %s", field.Type.Native, text, spelt)
		}
	})
}
