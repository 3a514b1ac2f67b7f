package verify

import "github.com/tailrace-cdc/tailrace/internal/change"

// A Result is what tailrace verify --json prints.
type Result struct {
	// Equal means that every table is Equal, Repaired or Skipped.
	Equal bool `json:"equal"`
	// JobBehind means that the job is stopped and behind the source, so that differences may be mere lag.
	JobBehind bool     `json:"job_behind"`
	Tables    []*Table `json:"tables"`
}

// A State is the verdict on a table.
type State string

// The verdicts.
const (
	Equal      State = "equal"
	Different  State = "different"
	Repaired   State = "repaired"   // it was different, and is now equal
	Skipped    State = "skipped"    // its transforms leave nothing to compare
	Unverified State = "unverified" // it has no whole copy, or couldn't be read
)

// A Table is the result for one table.
type Table struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	change.Pipeline
	// Rows counts those read from the source.
	Rows int64 `json:"rows"`
	// Missing, Extra and Differing count rows, up to maxDifferences in all.
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Differing int64 `json:"differing"`
	// Changing counts rows that never stood still long enough to be compared.
	Changing int64 `json:"changing"`
	// Invalid tells of the first event that makes a changelog not valid.
	Invalid string `json:"invalid,omitempty"`
	// Differences lists the first maxListed.
	Differences []Difference `json:"differences,omitempty"`

	// repair is what would mend the table.
	repair      change.Request
	repairBytes int
}

// Limits on what is kept of a table's differences.
const (
	maxListed      = 100
	maxRepairKeys  = 10_000
	maxDifferences = 100_000
)

// A Kind tells how a row differs.
type Kind string

// The kinds of difference.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Differing Kind = "differing"
)

// A Difference is one row that differs.
type Difference struct {
	Kind Kind `json:"kind"`
	// Key holds the key's values by column, bytes in hexadecimal. For a table without a key, Row has the start of the row.
	Key map[string]string `json:"key,omitempty"`
	Row string            `json:"row,omitempty"`
	// Columns names those that differ.
	Columns []string `json:"columns,omitempty"`
}

func (t *Table) add(d Difference, rows int64) {
	switch t.State = Different; d.Kind {
	case Missing:
		t.Missing += rows
	case Extra:
		t.Extra += rows
	case Differing:
		t.Differing += rows
	}
	if len(t.Differences) < maxListed {
		t.Differences = append(t.Differences, d)
	}
}

func (t *Table) total() int64 { return t.Missing + t.Extra + t.Differing }
