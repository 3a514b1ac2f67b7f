package change

import (
	"context"
	"slices"
)

// An Ordering compares a row of a table with a Key, exactly as the source would. It belongs to one goroutine.
type Ordering func(b *Batch, row int, k Key) int

// An Orderer returns an Ordering that is good for a batch's rows, and for the bounds of some ranges. It may ask the source.
type Orderer func(ctx context.Context, b *Batch, ranges []Range) (Ordering, error)

// Holds reports whether a row lies in the range.
func (r Range) Holds(compare Ordering, b *Batch, row int) bool {
	return (r.After == nil || compare(b, row, r.After) > 0) && (r.Through == nil || compare(b, row, r.Through) <= 0)
}

// A Comparer compares one column of an Order with that part of a Key. It has either Compare or Ask.
type Comparer struct {
	Position   int
	Descending bool
	Compare    func(value, bound []byte) int
	// Ask has the source compare each value with each bound. For each value it returns a digit a bound: 0 for less, 1 for equal and 2 for greater.
	Ask func(ctx context.Context, values, bounds [][]byte) ([]string, error)
}

// NewOrderer returns one for the columns of an Order.
func NewOrderer(parts []Comparer) Orderer {
	return func(ctx context.Context, b *Batch, ranges []Range) (_ Ordering, err error) {
		known := slices.Clone(parts)
		for i := 0; i < len(known) && err == nil; i++ {
			if known[i].Ask != nil {
				known[i].Compare, err = known[i].learn(ctx, b, boundsAt(ranges, i))
			}
		}
		return func(b *Batch, row int, k Key) int {
			for i, part := range known[:min(len(known), len(k))] {
				if order := part.Compare(b.Columns[part.Position].Value(row), k[i]); order != 0 && part.Descending {
					return -order
				} else if order != 0 {
					return order
				}
			}
			return 0
		}, err
	}
}

func boundsAt(ranges []Range, part int) (bounds [][]byte) {
	for _, r := range ranges {
		for _, key := range []Key{r.After, r.Through} {
			if part < len(key) {
				bounds = append(bounds, key[part])
			}
		}
	}
	return bounds
}

// learn asks about each distinct value once.
func (c *Comparer) learn(ctx context.Context, b *Batch, bounds [][]byte) (func(value, bound []byte) int, error) {
	const valuesPerQuestion = 500
	var values [][]byte
	answers := map[string]string{}
	for row := 0; row < b.Len() && len(bounds) > 0; row++ {
		value := b.Columns[c.Position].Value(row)
		if _, listed := answers[string(value)]; !listed {
			answers[string(value)], values = "", append(values, value)
		}
	}
	for some := range slices.Chunk(values, valuesPerQuestion) {
		digits, err := c.Ask(ctx, some, bounds)
		if err != nil {
			return nil, err
		}
		for i, value := range some {
			answers[string(value)] = digits[i]
		}
	}
	return func(value, bound []byte) int {
		return int(answers[string(value)][slices.IndexFunc(bounds, func(other []byte) bool { return slices.Equal(other, bound) })]) - '1'
	}, nil
}
