package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A merged table has an entry, and so has each of its members.
const mergedPrefix, memberPrefix = "merged/", "member/"

// A Merged is a table in a sink that holds the rows of several members.
type Merged struct {
	// Name is the folded one that readers use. Copy has another if that is a view over the tables of several sources.
	Name change.TableName
	Copy change.Copy
	// LastStep numbers the steps that are applied to Copy.
	LastStep uint64
	// Step is the member's step that was last begun, Tries counts its attempts to write rows, and Staged says that it has put them aside.
	Step, Tries uint64
	Staged      bool
}

// A Member is a copy whose rows are in a Merged.
type Member struct {
	// Name is folded.
	Name    change.TableName
	ID      change.CopyID
	Columns []string
	// Step is the last that has altered it.
	Step uint64
}

type storedMerged struct {
	Name     storedName `json:"name"`
	Copy     storedCopy `json:"copy"`
	LastStep uint64     `json:"last_step"`
	Step     uint64     `json:"step,omitempty"`
	Tries    uint64     `json:"tries,omitempty"`
	Staged   bool       `json:"staged,omitempty"`
}

type storedMember struct {
	Name    storedName `json:"name"`
	ID      string     `json:"id"`
	Columns []string   `json:"columns"`
	Step    uint64     `json:"step,omitempty"`
}

// MergedEntry names the entry of a merged table, or of the member that the name has.
func MergedEntry(name change.TableName) string {
	prefix := mergedPrefix
	if name.Member != "" {
		prefix = memberPrefix
	}
	return fmt.Sprintf("%s%.12x", prefix, sha256.Sum256([]byte(name.Database+"\x00"+name.Table+"\x00"+name.Member)))
}

// Encode returns its entry.
func (m *Merged) Encode() ([]byte, error) {
	return seal(storedMerged{encodeName(m.Name), encodeCopy(m.Copy), m.LastStep, m.Step, m.Tries, m.Staged})
}

// Encode returns its entry.
func (m *Member) Encode() ([]byte, error) {
	return seal(storedMember{encodeName(m.Name), m.ID.String(), m.Columns, m.Step})
}

// DecodeMerged reverses Merged.Encode.
func DecodeMerged(entry []byte) (Merged, error) {
	var s storedMerged
	err := unseal(entry, &s)
	return Merged{s.Name.decode(), s.Copy.decode(), s.LastStep, s.Step, s.Tries, s.Staged}, err
}

// TakeMerged removes from a checkpoint's entries those of merged tables and their members.
func TakeMerged(entries change.Entries) (tables []Merged, members []Member, _ error) {
	for name, entry := range entries {
		var err error
		switch {
		case strings.HasPrefix(name, mergedPrefix):
			var m Merged
			m, err = DecodeMerged(entry)
			tables = append(tables, m)
		case strings.HasPrefix(name, memberPrefix):
			var s storedMember
			err = unseal(entry, &s)
			members = append(members, Member{s.Name.decode(), change.ParseCopyID(s.ID), s.Columns, s.Step})
		default:
			continue
		}
		if delete(entries, name); err != nil {
			return nil, nil, damaged(name, err)
		}
	}
	return tables, members, nil
}

// MergedEntriesOf returns those of a checkpoint's entries that are of some members, or of their merged tables.
func MergedEntriesOf(entries change.Entries, wanted map[change.CopyID]bool) (change.Entries, error) {
	_, members, err := TakeMerged(maps.Clone(entries))
	chosen := change.Entries{}
	for _, m := range members {
		for _, name := range []string{MergedEntry(m.Name), MergedEntry(m.Name.Whole())} {
			if wanted[m.ID] {
				chosen[name] = entries[name]
			}
		}
	}
	return chosen, err
}
