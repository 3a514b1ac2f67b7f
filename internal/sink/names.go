package sink

import (
	"crypto/sha256"
	"fmt"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Respell is the rule for a name that a sink can't hold: it gains a hash of the whole,
// which keeps those apart that begin alike, and is cut short until it fits.
func Respell(name string, fits func(string) bool) string {
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", sum[:6])
	for name != "" && !fits(name+suffix) {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name + suffix
}

// PlainRules are those of a sink that takes any column's name, and tables of any width.
type PlainRules struct{}

// ColumnName implements change.Rules.
func (PlainRules) ColumnName(name string) string { return name }

// Refusal implements change.Rules.
func (PlainRules) Refusal(*change.Layout) error { return nil }
