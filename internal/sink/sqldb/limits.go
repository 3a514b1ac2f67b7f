package sqldb

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const fewerColumns = "leave some columns out with a filter transform, or leave the table out of source.tables"

func tooManyColumns(layout *change.Layout, most int, database string) error {
	if len(layout.Fields) <= most {
		return nil
	}
	return fmt.Errorf("it has %d columns, and a table of %s takes %d; %s", len(layout.Fields), database, most, fewerColumns)
}

func tooWide(bytes, most int, database string) error {
	if bytes <= most {
		return nil
	}
	return fmt.Errorf("a row of it can take %d bytes that %s can't store out of line, and a page holds %d; %s; "+
		"if its rows are never that large, create the table in the sink yourself", bytes, database, most, fewerColumns)
}

// maxBytes is the most that a string type takes, at so many for each character.
func maxBytes(t *change.Type, charBytes int) int64 {
	switch {
	case t.Kind != change.Text && t.Kind != change.Binary || t.Size == 0:
		return 1 << 32
	case t.Large || t.Kind == change.Binary:
		return t.Size
	default:
		return t.Size * int64(charBytes)
	}
}
