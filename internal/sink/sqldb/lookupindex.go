package sqldb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// lookupIndexPrefix starts the names of the indexes that serve repairs.
const lookupIndexPrefix = change.BookkeepingPrefix + "_lookup_"

// Index implements change.CopyReader. It leaves the user's own tables as they are.
func (s *Sink) Index(ctx context.Context, c *change.Copy, positions []int) error {
	key := c.Layout.KeyPositions()
	if c.Adopted() || len(key) >= len(positions) && slices.Equal(key[:len(positions)], positions) {
		return nil
	}
	ids := list(positions, ",", func(at int) string { return fmt.Sprint(c.Layout.Fields[at].ID) })
	return s.changing(ctx, c.Name, func() error {
		return s.index(ctx, c, positions, fmt.Sprintf("%s%.8x", lookupIndexPrefix, sha256.Sum256([]byte(c.ID.String()+ids))))
	})
}

func (d *mysqlDialect) index(ctx context.Context, c *change.Copy, positions []int, name string) error {
	found, err := d.query(ctx, "SELECT INDEX_NAME FROM information_schema.STATISTICS"+isTable+" AND SEQ_IN_INDEX <= ? GROUP BY INDEX_NAME "+
		"HAVING GROUP_CONCAT(COLUMN_NAME ORDER BY SEQ_IN_INDEX) = ? OR INDEX_NAME = ?", c.Name.Database, c.Name.Table, len(positions),
		list(positions, ",", func(at int) string { return c.Layout.Fields[at].Name }), name)
	if err != nil || len(found) > 0 {
		return err
	}
	return d.exec(ctx, "ALTER TABLE "+d.quoteTable(c.Name)+" ADD INDEX "+sink.Backquote(name)+" ("+d.searchIndex(c.Layout, positions)+")")
}

func (d *postgresDialect) index(ctx context.Context, c *change.Copy, positions []int, name string) error {
	found, err := d.query(ctx, "SELECT 1 FROM pg_index i WHERE indrelid = ?::regclass AND indisvalid AND indpred IS NULL AND ?::text[] <@ "+
		"ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:?]))", d.quoteTable(c.Name),
		postgresNames(c.Layout, positions), len(positions)-1)
	if err != nil || len(found) > 0 {
		return err
	}
	return d.run(ctx, d.searchIndexes(c, positions, name)...)
}

// dropLookupIndexes keeps a B-tree from outlasting the widths that it was chosen for. The next repair makes them again.
func (d *postgresDialect) dropLookupIndexes(ctx context.Context, table change.TableName) error {
	indexes, err := d.indexesOf(ctx, d.quoteTable(table))
	for _, index := range indexes {
		if err == nil && strings.HasPrefix(index[0], lookupIndexPrefix) {
			err = d.exec(ctx, "DROP INDEX "+index[1])
		}
	}
	return err
}

func postgresNames(layout *change.Layout, positions []int) (names []string) {
	for _, at := range positions {
		names = append(names, postgresColumnName(layout.Fields[at].Name))
	}
	return names
}

// searchIndexes makes a B-tree of the columns that one can take, and a hash index of the longest other.
func (d *postgresDialect) searchIndexes(c *change.Copy, positions []int, name string) (statements []string) {
	create := func(name, method string, positions ...int) {
		statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s USING %s (%s)",
			doubleQuote(postgresName(name)), d.quoteTable(c.Name), method, list(postgresNames(c.Layout, positions), ", ", doubleQuote)))
	}
	short, long := postgresIndexes(c.Layout, positions)
	if len(short) > 0 {
		create(name, "btree", short...)
	}
	if long >= 0 {
		create(name+"_hash", "hash", long)
	}
	return statements
}

func (d *sqliteDialect) index(ctx context.Context, c *change.Copy, positions []int, name string) error {
	nameAt := func(at int) string { return c.Layout.Fields[at].Name }
	found, err := d.query(ctx, "SELECT 1 FROM pragma_index_list(?) l WHERE NOT l.partial AND "+
		"(SELECT group_concat(name) FROM pragma_index_info(l.name) WHERE seqno < ?) = ?", c.Name.Table, len(positions), list(positions, ",", nameAt))
	if err != nil || len(found) > 0 {
		return err
	}
	return d.exec(ctx, "CREATE INDEX "+doubleQuote(name)+" ON "+d.quoteTable(c.Name)+" ("+list(positions, ", ", func(at int) string { return doubleQuote(nameAt(at)) })+")")
}

// dropLookupIndexes clears the way for DROP COLUMN, which SQLite refuses for an indexed one. The next repair makes them again.
func (d *sqliteDialect) dropLookupIndexes(ctx context.Context, table change.TableName) error {
	statements, err := d.query(ctx, "SELECT 'DROP INDEX ' || name FROM pragma_index_list(?) WHERE name GLOB ?", table.Table, lookupIndexPrefix+"[0-9a-f]*")
	if err != nil {
		return err
	}
	return d.run(ctx, slices.Concat(statements...)...)
}
