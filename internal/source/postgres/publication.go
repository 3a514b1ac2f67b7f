package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A publication is the job's, whoever has made it.
type publication struct {
	// version changes with its options. It is empty if there is none.
	version string
	// maker is the key of the lease of the job that has made it, or "" if it is the user's.
	maker                             string
	allTables, allOperations, viaRoot bool
	sendsGenerated                    bool
	// entries names the row of the catalog that lists a table or its schema, and narrowed holds the tables with a WHERE or a list of columns.
	entries, bySchema map[oid]string
	narrowed          map[oid]bool
}

const makerPrefix = "made by the tailrace job "

// readPublication is given the tables of interest, and the schema of each.
func (s *Source) readPublication(ctx context.Context, c conn, tables []oid, schemas map[oid]oid) (p publication, err error) {
	rows, err := c.query(ctx, "SELECT oid, xmin, obj_description(oid, 'pg_publication'), to_jsonb(p) FROM pg_publication p WHERE pubname = $1", s.config.Publication)
	if err != nil || len(rows) == 0 {
		p.sendsGenerated = s.server.version >= 180000 // as one of ours will
		return p, err
	}
	var row struct {
		Puballtables, Pubinsert, Pubupdate, Pubdelete, Pubtruncate, Pubviaroot bool
		Pubgencols                                                             string
	}
	if err := json.Unmarshal([]byte(rows[0][3]), &row); err != nil {
		return p, err
	}
	id := rows[0][0]
	p = publication{version: id + "." + rows[0][1], allTables: row.Puballtables, allOperations: row.Pubinsert && row.Pubupdate && row.Pubdelete && row.Pubtruncate,
		viaRoot: row.Pubviaroot, sendsGenerated: row.Pubgencols == "s", entries: map[oid]string{}, bySchema: map[oid]string{}, narrowed: map[oid]bool{}}
	if maker, ours := strings.CutPrefix(rows[0][2], makerPrefix); ours {
		p.maker = maker
	}
	if rows, err = c.query(ctx, "SELECT prrelid, oid, COALESCE(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL "+
		"FROM pg_publication_rel r WHERE prpubid = $1 AND prrelid = ANY ($2)", id, arrayOf(tables)); err != nil {
		return p, err
	}
	for _, row := range rows {
		p.entries[oid(number(row[0]))], p.narrowed[oid(number(row[0]))] = row[1], row[2] == "t"
	}
	if rows = nil; s.server.version >= 150000 {
		rows, err = c.query(ctx, "SELECT pnnspid, oid FROM pg_publication_namespace WHERE pnpubid = $1", id)
	}
	for _, row := range rows {
		for table, schema := range schemas {
			if schema == oid(number(row[0])) {
				p.bySchema[table] = row[1]
			}
		}
	}
	return p, err
}

// listedItself starts the Published of a table that the publication names. Such a table can't be made unlogged.
const listedItself = "="

// publishes returns a leaf's Published, which is empty unless all of its changes are.
func (cat *catalog) publishes(leaf *table) string {
	p := &cat.publication
	for t := leaf; t != nil && p.allOperations && !leaf.unlogged && (!p.viaRoot || leaf.parent == 0); t = cat.tables[t.parent] {
		switch {
		case p.narrowed[t.oid]:
			return ""
		case t == leaf && p.entries[t.oid] != "":
			return listedItself + p.version + "." + p.entries[t.oid]
		case p.allTables || p.entries[t.oid]+p.bySchema[t.oid] != "":
			return p.version + "." + p.entries[t.oid] + p.bySchema[t.oid]
		}
	}
	return ""
}

// createPublication makes the job's unless there is one. That must come before its slot, which would pass over what happened without it.
func (s *Source) createPublication(ctx context.Context, c conn, job string) error {
	name, options := quote(s.config.Publication), ""
	if s.server.version >= 180000 {
		options = " WITH (publish_generated_columns = stored)"
	}
	_, err := c.run(ctx, "SET LOCAL synchronous_commit = local; CREATE PUBLICATION "+name+options+"; COMMENT ON PUBLICATION "+name+" IS "+quoteText(makerPrefix+leaseKey(job)))
	if err != nil && !change.IsTransient(err) {
		return fmt.Errorf("create the publication: %w; have the tables' owner create one, and name it in source.publication.name", err)
	}
	return err
}

func (s *Source) publicationCure(tables string) string {
	return "have the tables' owner run: CREATE PUBLICATION " + quote(s.config.Publication) + " FOR TABLE " + tables
}

// additions returns what must be added to the publication for all of a table to be in it. A root brings its later
// partitions along, which is safe only if those inherit a key: without a replica identity their updates would fail.
func (cat *catalog) additions(t *table) (tables []*table) {
	if key := t.key(true); t.partitioned && key != nil && key.primary {
		if p := &cat.publication; p.allTables || p.entries[t.oid]+p.bySchema[t.oid] != "" {
			return nil
		} else if p.maker != "" || p.version == "" {
			return []*table{t}
		}
	}
	return slices.DeleteFunc(slices.Clone(t.leaves), func(leaf *table) bool { return cat.publishes(leaf) != "" })
}

func spellTables(tables []*table) string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = "ONLY " + quoteTable(t.name)
	}
	return strings.Join(names, ", ")
}

// refusal says, with the cure, why a table's changes can't be followed exactly, or not without harm to the application.
func (s *Source) refusal(cat *catalog, t *table) error {
	p, key, name := &cat.publication, cat.define(t, false).state.Key, quote(s.config.Publication)
	lacksKey := func(leaf *table) bool { return !leaf.logsKey(key) }
	isNarrowed := func(leaf *table) bool { return p.narrowed[leaf.oid] || p.narrowed[t.oid] }
	additions := cat.additions(t)
	switch {
	case slices.ContainsFunc(t.leaves, func(leaf *table) bool { return leaf.unlogged }):
		return errors.New("it is unlogged, so the WAL lacks its changes; run ALTER TABLE … SET LOGGED, or leave it out of source.tables")
	case slices.ContainsFunc(t.leaves, lacksKey):
		return change.Fixed("it has no replica identity that identifies its rows, and publishing it would make its updates and deletes fail; give it a primary key, or ",
			t.fullIdentityStatements(lacksKey))
	case t.failsIfPublished():
		return errors.New("it has REPLICA IDENTITY FULL and a generated column that the WAL lacks, so publishing it makes its updates and deletes fail; " +
			"make the column STORED, under publish_generated_columns = stored, or give the table a primary key and run: ALTER TABLE " + quoteTable(t.name) + " REPLICA IDENTITY DEFAULT")
	case p.version != "" && !p.allOperations:
		return change.Fixed("its publication leaves some operations out; ", "ALTER PUBLICATION "+name+" SET (publish = 'insert, update, delete, truncate')")
	case p.viaRoot && t.partitioned:
		return change.Fixed("its publication hides what happens to single partitions; ", "ALTER PUBLICATION "+name+" SET (publish_via_partition_root = false)")
	case slices.ContainsFunc(t.leaves, isNarrowed):
		return fmt.Errorf("its publication has a WHERE or a list of columns, which a snapshot doesn't; use a transform for that, and run: "+
			"ALTER PUBLICATION %s DROP TABLE %s; ALTER PUBLICATION %[1]s ADD TABLE %[2]s", name, quoteTable(t.name))
	case len(additions) == 0 || !s.server.isStandby && (p.maker != "" || p.version == "") && !slices.ContainsFunc(additions, func(t *table) bool { return !t.owned }):
		return nil
	case p.version == "":
		return errors.New("the source's user doesn't own it, and so can't publish it; " + s.publicationCure(spellTables(additions)+", and the job's other tables"))
	default:
		return change.Fixed("it is not in the job's publication; have its owner ", "ALTER PUBLICATION "+name+" ADD TABLE "+spellTables(additions))
	}
}

// alterPublication waits for no synchronous standby, as the slot would be as far behind.
func (s *Source) alterPublication(ctx context.Context, clause string) error {
	return s.pool.briefly(ctx, func(ctx context.Context, c conn) error {
		_, err := c.run(ctx, "SET LOCAL synchronous_commit = local; ALTER PUBLICATION "+quote(s.config.Publication)+" "+clause)
		if hasCode(err, duplicate) { // another shard was first
			return nil
		}
		return err
	})
}

// withdraw takes tables out of a publication of the job's own making.
func (s *Source) withdraw(ctx context.Context, cat *catalog, unwanted func(root *table) bool) error {
	var tables []*table
	for id := range cat.publication.entries {
		if t := cat.tables[id]; unwanted(t.root) && t.owned {
			tables = append(tables, t)
		}
	}
	if job := s.job.Load(); job == nil || cat.publication.maker != leaseKey(*job) || len(tables) == 0 {
		return nil
	}
	if err := s.alterPublication(ctx, "DROP TABLE "+spellTables(tables)); !errors.Is(err, change.ErrLocked) && !hasCode(err, noTable, noObject) {
		return err
	}
	return nil // it is tried again if it is still needed
}

// awaitWriters waits for the transactions that are writing to a table now. What they wrote before it was published is not in the stream.
func (s *Source) awaitWriters(ctx context.Context, t *table) error {
	var leaves []oid
	for _, leaf := range t.leaves {
		leaves = append(leaves, leaf.oid)
	}
	s.mutex.Lock()
	awaited, known := s.awaited[t.oid]
	s.mutex.Unlock()
	for try, began := 0, time.Now(); ; try++ {
		// A transaction that is prepared meanwhile keeps its locks and its xid, and may get another virtual id.
		rows, err := s.pool.query(ctx, `WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted) SELECT DISTINCT x.transactionid FROM locks r
			JOIN locks x USING (virtualtransaction) WHERE r.database = $1 AND r.relation = ANY ($2) AND r.mode = 'RowExclusiveLock' AND x.locktype = 'transactionid'`,
			s.server.database, arrayOf(leaves))
		if err != nil {
			return err
		}
		if writers := slices.Concat(rows...); known {
			awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(writers, id) })
		} else {
			awaited, known = writers, true
		}
		if len(awaited) == 0 || time.Since(began) > s.config.LockWait || pause(ctx, try) != nil {
			break
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.awaited[t.oid] = awaited; len(awaited) > 0 {
		return change.Busy(fmt.Errorf("%w: the transaction %s began to write to it before it was published", change.ErrLocked, awaited[0]))
	}
	delete(s.awaited, t.oid)
	return nil
}
