package postgres

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// TestColumnsAreIdentifiedRightlyOrNotAtAll draws histories of DDL, and takes a relation from the middle of each.
func TestColumnsAreIdentifiedRightlyOrNotAtAll(t *testing.T) {
	identified := 0
	const histories = 20000
	for seed := range uint64(histories) {
		r, today, transaction := rand.New(rand.NewPCG(seed, 0)), &table{oid: 1}, uint32(0)
		alter := func(statements int) {
			for range statements {
				transaction++
				name, at := fmt.Sprint("c", r.IntN(6)), r.IntN(len(today.attributes)+1)
				isFree := !slices.ContainsFunc(today.attributes, func(a attribute) bool { return a.streamed && a.name == name })
				switch choice := r.IntN(4); {
				case isFree && (choice < 2 || at == len(today.attributes)):
					today.attributes = append(today.attributes, attribute{name: name, typ: oid(20 + r.IntN(2)), streamed: true, changedBy: transaction})
				case at == len(today.attributes) || today.attributes[at].dropped:
				case isFree && choice == 2:
					today.attributes[at].name, today.attributes[at].changedBy = name, transaction
				default:
					today.attributes[at] = attribute{dropped: true, changedBy: transaction}
				}
			}
		}
		alter(5)
		tracked, was := &change.Schema{}, state{OID: 1, Last: len(today.attributes)}
		for i, a := range today.attributes {
			if a.streamed {
				tracked.Columns = append(tracked.Columns, change.Column{Name: a.name})
				was.Columns = append(was.Columns, columnState{Number: i + 1, Type: a.typ, ChangedBy: a.changedBy})
			}
		}
		alter(r.IntN(3))
		sent, want := &relation{oid: 1}, []int{}
		for i, a := range today.attributes {
			if a.streamed {
				sent.columns, want = append(sent.columns, sentColumn{name: a.name, typ: a.typ}), append(want, i+1)
			}
		}
		alter(r.IntN(3))
		for i, number := range want {
			if number > was.Last && today.attributes[number-1].dropped { // it has come and gone unseen
				want[i] = 0
			}
		}
		if got := numbersOf(sent, tracked, &was, today); got != nil && !slices.Equal(got, want) {
			t.Fatalf("seed %d: the columns are %v, want %v", seed, got, want)
		} else if got != nil {
			identified++
		}
	}
	if identified < histories*3/4 {
		t.Errorf("only %d of %d histories were told apart", identified, histories)
	}
}
