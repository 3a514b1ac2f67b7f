package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// carryIndexes keeps the old indexes that aren't dropped, less dropped columns.
func (r *rebuild) carryIndexes() error {
	if err := r.checkIndexNames(); err != nil {
		return err
	}
	for _, old := range r.old.Indexes {
		if slices.ContainsFunc(r.droppedIndexes, func(d indexDrop) bool {
			return strings.EqualFold(d.name, old.Name) && (old.Unique || !d.constraint)
		}) {
			continue
		}
		index := change.Index{Name: old.Name, Primary: old.Primary, Unique: old.Unique, Hashed: old.Hashed}
		for _, rename := range r.renamedIndexes {
			if strings.EqualFold(rename.from, old.Name) {
				index.Name = rename.to
			}
		}
		for _, part := range old.Parts {
			part, kept, err := r.carryPart(part, old.Unique)
			if err != nil {
				return fmt.Errorf("index %s: %w", old.Name, err)
			}
			if kept {
				index.Parts = append(index.Parts, part)
			}
		}
		if len(index.Parts) > 0 {
			r.schema.Indexes = append(r.schema.Indexes, index)
		}
	}
	return nil
}

// checkIndexNames lets unknown names pass, as a foreign key's index is unknown
// to us, unless a key that rows are told apart by may be meant.
func (r *rebuild) checkIndexNames() error {
	var names []string
	for _, drop := range r.droppedIndexes {
		if strings.EqualFold(drop.name, primaryName) && !drop.ifExists && findIndex(r.old.Indexes, primaryName) < 0 {
			return errors.New("there is no primary key to drop")
		}
		names = append(names, drop.name)
	}
	for _, rename := range r.renamedIndexes {
		names = append(names, rename.from)
	}
	for _, name := range names {
		if key, found := mayBeMisnamed(r.old, name); found {
			return fmt.Errorf("the index %s may be the unique key that we know as %s", name, key)
		}
	}
	return nil
}

// carryPart finds an index's column by its old name, as the server does. So an
// index outlives DROP c, ADD c, and then covers the new column.
func (r *rebuild) carryPart(part change.IndexPart, unique bool) (_ change.IndexPart, kept bool, _ error) {
	position := r.old.Position(part.ColumnID)
	if position < 0 {
		return part, true, nil // an expression
	}
	old := &r.old.Columns[position]
	i := slices.IndexFunc(r.slots, func(s slot) bool {
		return s.old == old || s.old == nil && change.SameColumnName(s.Name, old.Name)
	})
	if i < 0 {
		return part, false, nil
	}
	s := r.slots[i]
	// The server may keep the part's old length as a prefix of the new string.
	labelled := old.Type.Kind == change.Enum || old.Type.Kind == change.Set
	if part.Prefix == 0 && takesPrefix(s.Type) && (s.old == nil || labelled) {
		switch {
		case takesPrefix(old.Type) && !old.Type.Large:
			part.Prefix = int(old.Type.Size)
		case unique:
			return part, false, fmt.Errorf("can't tell how much of the column %s it covers", s.Name)
		}
	}
	part.ColumnID, part.Prefix = s.ID, effectivePrefix(part.Prefix, s.Type)
	return part, true, nil
}
