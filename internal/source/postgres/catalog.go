package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A catalog is the source's tables as of one snapshot. It is never changed.
type catalog struct {
	// tables holds the ordinary ones, the partitioned ones and their partitions.
	tables      map[oid]*table
	types       ownTypes
	publication publication
}

// A table is one of pg_class.
type table struct {
	oid  oid
	name change.TableName
	// parent is 0 unless it is a partition. root is itself then, and leaves holds those at or below a root that have rows.
	parent      oid
	root        *table
	leaves      []*table
	partitioned bool

	unlogged, readable, owned, hidesRows bool
	identity                             byte
	// lacksGenerated means that the server holds a generated column to be a part of a whole row, and would not send it.
	lacksGenerated bool
	// file changes whenever the rows are rewritten.
	file oid
	// These are the transactions that last changed it, that created it, and that made it a partition.
	changedBy, createdBy, attachedBy uint32

	// attributes holds each column that it has ever had, by its number less one.
	attributes []attribute
	indexes    []index

	// definition is worked out on first use, by the one goroutine that has the catalog.
	definition *definition
}

type attribute struct {
	name, typeName   string
	typ              oid
	modifier         int32
	changedBy        uint32
	notNull, dropped bool
	generated        bool
	// streamed means that it is in the rows that the server sends.
	streamed bool
	// missing is what the rows that are older than it hold, or nil for NULL.
	missing           []byte
	fallback, comment string
}

// An index is a unique one on plain columns.
type index struct {
	name                            string
	columns                         []int
	primary, isIdentity, deferrable bool
}

// The values of pg_class.relreplident.
const defaultIdentity, fullIdentity, indexIdentity = 'd', 'f', 'i'

const (
	ofUsers = "c.relkind IN ('r', 'p') AND c.relpersistence != 't' AND c.oid >= 16384"
	// tablesQuery reads all tables, or with $1 one and its partitions.
	tablesQuery = `SELECT c.oid, nspname, relname, inhparent, relkind, relpersistence, relreplident, relfilenode, c.xmin, t.xmin, i.xmin,
		has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), pg_has_role(relowner, 'USAGE'), row_security_active(c.oid), relnamespace
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type t ON t.oid = reltype LEFT JOIN pg_inherits i ON inhrelid = c.oid AND relispartition
		WHERE ` + ofUsers
	oneTable = ` AND c.oid = ANY (ARRAY(WITH RECURSIVE tree(oid) AS (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname = $2 AND NOT relispartition UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid
		JOIN pg_class p ON p.oid = inhrelid AND relispartition) SELECT oid FROM tree))`
	attributesQuery = `SELECT attrelid, attname, format_type(atttypid, atttypmod), atttypid, atttypmod, a.xmin, attnotnull, attisdropped, attgenerated,
		CASE WHEN atthasmissing THEN attmissingval::text END, CASE attgenerated WHEN '' THEN pg_get_expr(adbin, 0) END, description
		FROM pg_attribute a LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
		LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
		WHERE attrelid = ANY ($1) AND attnum > 0 ORDER BY attrelid, attnum`
	indexesQuery = `SELECT indrelid, relname, array_to_string(indkey[0:indnkeyatts - 1], ' '), indisprimary, indisreplident, indimmediate
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = ANY ($1) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
		AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree') ORDER BY indexrelid`
)

// inSnapshot runs reads of the catalog that must agree with each other.
// They are told what they see, and where the WAL ended at that moment.
func (s *Source) inSnapshot(ctx context.Context, read func(context.Context, conn, visibility, lsn) error) error {
	return s.pool.briefly(ctx, func(ctx context.Context, c conn) error {
		rows, err := c.run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "+headQuery)
		if err == nil {
			v := parseVisibility(rows[0][0])
			s.delivered.note(v)
			err = read(ctx, c, v, s.server.endOfRecord(printedLSN(rows[0][1])))
		}
		if err == nil {
			_, err = c.run(ctx, "COMMIT")
		} else if hasCode(err, "XX000") { // functions such as format_type see a later catalog, from which something has gone
			return change.Transient(err)
		}
		return err
	})
}

// readTable returns one that is no partition, with the part of the catalog that it needs.
func (s *Source) readTable(ctx context.Context, name change.TableName) (t *table, cat *catalog, err error) {
	if err := s.inSnapshot(ctx, func(ctx context.Context, c conn, _ visibility, _ lsn) error {
		cat, err = s.readCatalog(ctx, c, name)
		return err
	}); err != nil {
		return nil, nil, err
	}
	for _, t := range cat.tables {
		return t.root, cat, nil
	}
	return nil, nil, change.ErrNoTable
}

// readCatalog reads one table, or all for the zero name.
func (s *Source) readCatalog(ctx context.Context, c conn, only change.TableName) (cat *catalog, err error) {
	var rows [][]string
	if only.IsZero() {
		rows, err = c.query(ctx, tablesQuery)
	} else {
		rows, err = c.query(ctx, tablesQuery+oneTable, only.Database, only.Table)
	}
	if err != nil {
		return nil, err
	}
	cat = &catalog{tables: map[oid]*table{}}
	var ids []oid
	schemas := map[oid]oid{}
	for _, row := range rows {
		t := &table{oid: oid(number(row[0])), name: change.TableName{Database: row[1], Table: row[2]}, parent: oid(number(row[3])), partitioned: row[4] == "p",
			unlogged: row[5] == "u", identity: row[6][0], file: oid(number(row[7])), changedBy: uint32(number(row[8])), createdBy: uint32(number(row[9])),
			attachedBy: uint32(number(row[10])), readable: row[11] == "t", owned: row[12] == "t", hidesRows: row[13] == "t"}
		cat.tables[t.oid], ids, schemas[t.oid] = t, append(ids, t.oid), oid(number(row[14]))
	}
	slices.Sort(ids)
	for _, id := range ids {
		t := cat.tables[id]
		for t.root = t; cat.tables[t.root.parent] != nil; {
			t.root = cat.tables[t.root.parent]
		}
		if !t.partitioned {
			t.root.leaves = append(t.root.leaves, t)
		}
	}
	if cat.publication, err = s.readPublication(ctx, c, ids, schemas); err != nil {
		return nil, err
	}
	return cat, cat.readColumns(ctx, c, arrayOf(ids), s.server.version)
}

func (cat *catalog) readColumns(ctx context.Context, c conn, tables string, version int) error {
	rows, err := c.query(ctx, attributesQuery, tables)
	if err != nil {
		return err
	}
	var own []oid
	for _, row := range rows {
		a := attribute{name: row[1], typeName: row[2], typ: oid(number(row[3])), modifier: modifierOf(row[4]), changedBy: uint32(number(row[5])),
			notNull: row[6] == "t", dropped: row[7] == "t", generated: row[8] != "", missing: soleElement(row[9]), fallback: row[10], comment: row[11]}
		a.streamed = !a.dropped && (!a.generated || row[8] == "s" && cat.publication.sendsGenerated)
		t := cat.tables[oid(number(row[0]))]
		t.lacksGenerated = t.lacksGenerated || version >= 180000 && !a.dropped && !a.streamed
		if t.attributes = append(t.attributes, a); a.typ >= firstOwnOID {
			own = append(own, a.typ)
		}
	}
	if rows, err = c.query(ctx, indexesQuery, tables); err != nil {
		return err
	}
	for _, row := range rows {
		i := index{name: row[1], primary: row[3] == "t", isIdentity: row[4] == "t", deferrable: row[5] == "f"}
		for column := range strings.FieldsSeq(row[2]) {
			i.columns = append(i.columns, int(number(column)))
		}
		t := cat.tables[oid(number(row[0]))]
		t.indexes = append(t.indexes, i)
	}
	cat.types, err = readOwnTypes(ctx, c, slices.Compact(slices.Sorted(slices.Values(own))))
	return err
}

// soleElement reads an array of one value, or gives nil for none.
func soleElement(array string) []byte {
	text := strings.TrimSuffix(strings.TrimPrefix(array, "{"), "}")
	if text == "" || text == "NULL" {
		return nil
	} else if text[0] == '"' && len(text) > 1 {
		text = strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(text[1 : len(text)-1])
	}
	return []byte(text)
}

// fingerprintQuery gives another row whenever anything that readCatalog reads has changed, as each change writes a row with a later xmin.
func (s *Source) fingerprintQuery() string {
	parts := []string{"pg_class c WHERE " + ofUsers, "pg_attribute c JOIN pg_class r ON r.oid = attrelid WHERE attrelid >= 16384 AND attnum > 0 AND relkind IN ('r', 'p', 'c') AND relpersistence != 't'",
		"pg_index c WHERE indrelid >= 16384 AND indisunique", "pg_namespace c WHERE nspname !~ '^pg_'", "pg_description c WHERE objoid >= 16384",
		"pg_inherits c", "pg_enum c", "pg_publication c", "pg_publication_rel c"}
	if s.server.version >= 150000 {
		parts = append(parts, "pg_publication_namespace c")
	}
	for i, part := range parts {
		parts[i] = fmt.Sprintf("(SELECT count(*) || ' ' || COALESCE(sum(c.xmin::text::bigint), 0) FROM %s)", part)
	}
	return "SELECT concat_ws(' ', " + strings.Join(parts, ", ") + ")"
}
