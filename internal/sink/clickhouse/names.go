package clickhouse

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Target implements change.Rules.
func (s *Sink) Target(source change.TableName) change.TableName {
	name := sink.Target(s.config.Database, source)
	if !s.fitsFile(name) {
		name.Table = sink.Respell(name.Table, func(table string) bool { return s.fitsFile(change.TableName{Database: name.Database, Table: table}) })
	}
	return name
}

// fitsFile reports whether a table's name fits into that of its file. Newer servers also leave room for the file that a DROP makes.
func (s *Sink) fitsFile(name change.TableName) bool {
	const longest, longestWithDatabase, checksDrops = 247, 213, 2412
	if s.server.version < checksDrops {
		return escapedBytes(name.Table) <= longest
	}
	return escapedBytes(name.Database)+escapedBytes(name.Table) <= longestWithDatabase
}

func escapedBytes(name string) (size int) {
	for _, c := range []byte(name) {
		if size++; c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			size += 2
		}
	}
	return size
}

// Fold implements change.Rules.
func (s *Sink) Fold(name change.TableName) change.TableName { return name }

// ColumnName implements change.Rules. These are columns that a MergeTree stores for itself.
func (s *Sink) ColumnName(name string) string {
	if slices.Contains([]string{"_row_exists", "_block_number", "_block_offset"}, name) {
		return sink.Respell(name, func(string) bool { return true })
	}
	return name
}

// Refusal implements change.Rules.
func (s *Sink) Refusal(*change.Layout) error { return nil }
