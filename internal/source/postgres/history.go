package postgres

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The server describes a table's rows by names and types alone, as they were at some moment between the tracked
// schema and today's catalog. What follows finds which of the table's columns those are, if only one history fits.

// A candidate is a column that the table may have had at that moment.
type candidate struct {
	number int
	// certain means that it was there, and added that it is still there and is not tracked.
	certain, added bool
	// name is set if it has had no other. It has had one of types, or with none, any.
	name  string
	types [][2]int64
}

func typeKey(typ oid, modifier int32) [2]int64 { return [2]int64{int64(typ), int64(modifier)} }

func (c *candidate) fits(sent *sentColumn) bool {
	return (c.name == "" || c.name == sent.name) && (c.types == nil || slices.Contains(c.types, typeKey(sent.typ, sent.modifier)))
}

// candidatesOf returns them in the order of their numbers. One that has come and gone unseen has the number 0. today is nil for a table that is gone.
func candidatesOf(tracked *change.Schema, s *state, today *table) (candidates []candidate) {
	for i, column := range s.Columns {
		c := candidate{number: column.Number, certain: true, name: tracked.Columns[i].Name, types: [][2]int64{typeKey(column.Type, column.Modifier)}}
		if today != nil && column.Number <= len(today.attributes) {
			if a := &today.attributes[column.Number-1]; a.changedBy != column.ChangedBy {
				c.certain, c.name, c.types = a.streamed, "", append(c.types, typeKey(a.typ, a.modifier))
			}
		}
		candidates = append(candidates, c)
	}
	for number := s.Last + 1; today != nil && number <= len(today.attributes); number++ {
		if a := &today.attributes[number-1]; a.dropped {
			candidates = append(candidates, candidate{})
		} else if a.streamed {
			candidates = append(candidates, candidate{number: number, added: true, types: [][2]int64{typeKey(a.typ, a.modifier)}})
		}
	}
	return candidates
}

// identify returns the number of each column that was sent, or nil unless exactly one assignment fits.
func identify(sent []sentColumn, candidates []candidate) []int {
	// ways[i] holds up to two assignments of sent[i:] to the candidates after the one in hand.
	ways := make([][]*assignment, len(sent)+1)
	ways[len(sent)] = []*assignment{nil}
	for _, c := range slices.Backward(candidates) {
		for i := range ways {
			var next []*assignment
			// No later column is there before an added one is.
			if !c.certain && (!c.added || i == len(sent)) {
				next = ways[i]
			}
			if i < len(sent) && c.fits(&sent[i]) {
				for _, rest := range ways[i+1] {
					way := &assignment{c.number, rest}
					if len(next) < 2 && !slices.ContainsFunc(next, way.equal) {
						next = append(slices.Clip(next), way)
					}
				}
			}
			ways[i] = next
		}
	}
	if len(ways[0]) != 1 {
		return nil
	}
	numbers := []int{}
	for way := ways[0][0]; way != nil; way = way.rest {
		numbers = append(numbers, way.number)
	}
	return numbers
}

type assignment struct {
	number int
	rest   *assignment
}

func (a *assignment) equal(b *assignment) bool {
	for ; a != b; a, b = a.rest, b.rest {
		if a == nil || b == nil || a.number != b.number {
			return false
		}
	}
	return true
}

// numbersOf is identify for a relation. A partition may order its columns otherwise than its root, and has their names.
func numbersOf(r *relation, tracked *change.Schema, s *state, today *table) []int {
	order := make([]int, len(r.columns))
	for i := range order {
		order[i] = i
	}
	if r.oid != s.OID {
		place := func(i int) int {
			name := r.columns[i].name
			if at := slices.IndexFunc(tracked.Columns, func(c change.Column) bool { return c.Name == name }); at >= 0 {
				return s.Columns[at].Number
			} else if today != nil {
				return 1 + slices.IndexFunc(today.attributes, func(a attribute) bool { return a.name == name })
			}
			return 0
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(place(a), place(b)) })
	}
	sent := make([]sentColumn, len(order))
	for i, at := range order {
		sent[i] = r.columns[at]
	}
	found := identify(sent, candidatesOf(tracked, s, today))
	if found == nil || r.oid != s.OID && !namesAgree(sent, found, tracked, s, today) {
		return nil
	}
	numbers := make([]int, len(order))
	for i, at := range order {
		numbers[at] = found[i]
	}
	return numbers
}

// namesAgree reports whether no name that a partition's columns were ordered by can have been another column's.
func namesAgree(sent []sentColumn, numbers []int, tracked *change.Schema, s *state, today *table) bool {
	for i, number := range numbers {
		was := slices.IndexFunc(tracked.Columns, func(c change.Column) bool { return c.Name == sent[i].name })
		is := -1
		if today != nil {
			is = slices.IndexFunc(today.attributes, func(a attribute) bool { return a.name == sent[i].name })
		}
		if was < 0 && is < 0 || was >= 0 && s.Columns[was].Number != number || is >= 0 && is+1 != number {
			return false
		}
	}
	return true
}
