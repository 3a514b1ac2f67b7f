package cascade

import (
	"reflect"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
)

func FuzzValuesArePackedAgainAsTheyWereRead(f *testing.F) {
	f.Add([]byte("\x00\x01\x03ab\x02c"), uint8(1))
	f.Fuzz(func(t *testing.T, packed []byte, more uint8) {
		group := Group{Columns: make([]int, 1+more%3)}
		values, err := (&Repair{Group: group, Packed: packed}).Values()
		if err != nil {
			return
		}
		repairs := NewRepairs(nil)
		repairs.Add(&catalog.Table{}, group, time.Time{}, values)
		if again, err := repairs.All()[0].Values(); err != nil || !reflect.DeepEqual(again, values) {
			t.Errorf("%q came back as %q, %v", values, again, err)
		}
	})
}
