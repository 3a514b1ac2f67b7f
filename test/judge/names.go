package judge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

var reservedNames = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "_row_exists", "_block_number", "_block_offset",
	"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"}

// respells reports whether stored is the documented spelling of a name that is too long for some sink, or that one reserves.
func respells(stored, name string) bool {
	start, hashed := strings.CutSuffix(stored, fmt.Sprintf("_%.6x", sha256.Sum256([]byte(name))))
	return hashed && strings.HasPrefix(name, start) && (len(name) > 63 || start == name && slices.Contains(reservedNames, strings.ToLower(name)))
}

// original returns the one of names that stored respells, or else stored.
func original(stored string, names []string) string {
	if at := slices.IndexFunc(names, func(name string) bool { return respells(stored, name) }); at >= 0 {
		return names[at]
	}
	return stored
}

func (t table) columnNames() (names []string) {
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	return names
}
