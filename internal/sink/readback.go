package sink

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Databases lists those that a sink writes to for these copies and its bookkeeping.
func Databases(database string, copies []*change.Copy) []string {
	names := []string{Home(database)}
	for _, c := range copies {
		names = append(names, c.Name.Database)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
