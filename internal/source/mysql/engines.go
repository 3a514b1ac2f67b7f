package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/ddl"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// The engines that the job has a way with, as information_schema spells them in upper case.
const (
	mergeEngine     = "MRG_MYISAM"
	blackholeEngine = "BLACKHOLE"
	memoryEngine    = "MEMORY"
)

// specialTables are those in the job's databases whose contents are not the rows that are logged for them. They are today's.
type specialTables struct {
	engines map[change.TableName]string
	// overlaps gives, for each MERGE table and each of its members, the other tables that show its rows.
	overlaps map[change.TableName]*change.Unlogged
	// sequences are MariaDB's, which it logs as tables of one row.
	sequences map[change.TableName]bool
}

// readSpecialTables also has the server log the loss of each MEMORY table's rows, which after a restart waits for the table's first use.
func (s *Source) readSpecialTables(conn *wire.Conn) error {
	list, err := s.databaseList(conn)
	if err != nil {
		return err
	}
	tables, err := conn.Query("SELECT TABLE_SCHEMA, TABLE_NAME, UPPER(ENGINE), TABLE_TYPE FROM information_schema.TABLES " +
		"WHERE (TABLE_TYPE = 'BASE TABLE' AND ENGINE NOT IN ('InnoDB', 'MyISAM') OR TABLE_TYPE = 'SEQUENCE') AND TABLE_SCHEMA IN (" + list + ")")
	special := &specialTables{engines: map[change.TableName]string{}, overlaps: map[change.TableName]*change.Unlogged{}, sequences: map[change.TableName]bool{}}
	for i := 0; i < len(tables) && err == nil; i++ {
		name, engine := s.parts.Canonical(change.TableName{Database: tables[i][0], Table: tables[i][1]}), tables[i][2]
		if tables[i][3] == "SEQUENCE" {
			special.sequences[name] = true
		} else if !ddl.StoresRows(engine) {
			special.engines[name] = engine
		}
		if engine == mergeEngine {
			err = s.addMembers(conn, special, name)
		} else if engine == memoryEngine && s.selection.Selects(name) {
			// A table that is locked has been used, and one that can't be read is reported elsewhere.
			_ = conn.Exec("SELECT 1 FROM " + wire.QuoteTable(name) + " LIMIT 0")
		}
	}
	if err != nil {
		return err
	}
	special.spread()
	s.special.Store(special)
	return nil
}

func (s *Source) addMembers(conn *wire.Conn, special *specialTables, merged change.TableName) error {
	row, err := conn.QueryRow("SHOW CREATE TABLE " + wire.QuoteTable(merged))
	if change.IsTransient(err) {
		return fmt.Errorf("read the members of %s: %w", merged, err)
	} else if err != nil { // it is gone or broken, so nothing is read or written through it
		return nil
	}
	session := s.session()
	session.Database = merged.Database
	for _, member := range ddl.MergedTables(row[1], session) {
		special.overlap(merged, member)
		special.overlap(member, merged)
	}
	return nil
}

func (o *specialTables) overlap(changed, other change.TableName) {
	if o.overlaps[changed] == nil {
		o.overlaps[changed] = &change.Unlogged{Reason: "it shares rows with " + changed.String() + " through a MERGE table, and a change to them is logged under one name alone"}
	}
	if u := o.overlaps[changed]; other != changed && !slices.Contains(u.Tables, other) {
		u.Tables = append(u.Tables, other)
	}
}

// spread lets a change through one MERGE table reach the others that share a member with it.
func (o *specialTables) spread() {
	for name, u := range o.overlaps {
		for _, member := range u.Tables {
			if o.engines[name] == mergeEngine && o.engines[member] != mergeEngine {
				for _, other := range o.overlaps[member].Tables {
					o.overlap(name, other)
				}
			}
		}
	}
}

// mayChange reports whether a statement could make a table special, or change one that is.
func (o *specialTables) mayChange(upperText string, onTables bool) bool {
	says := func(word string) bool { return strings.Contains(upperText, word) }
	return says("SEQUENCE") && (says("CREATE") || says("DROP")) ||
		onTables && (len(o.engines)+len(o.sequences) > 0 || slices.ContainsFunc([]string{"MERGE", "MRG_", blackholeEngine}, says))
}

// risks has one for each selected table whose rows lie elsewhere, and change with nothing in this log.
func (o *specialTables) risks(selects func(change.TableName) bool) (risks []change.Risk) {
	for name, engine := range o.engines {
		if selects(name) && engine != mergeEngine && engine != blackholeEngine {
			risks = append(risks, change.Risk{Reason: fmt.Sprintf("table %s may be wrong: its engine %s changes rows without logging them; "+
				"leave it out of source.tables and copy the table that holds its rows, or convert it to InnoDB", name, engine)})
		}
	}
	slices.SortFunc(risks, func(a, b change.Risk) int { return strings.Compare(a.Reason, b.Reason) })
	return risks
}

func (o *specialTables) findings(tables []change.TableName) (findings []change.Finding) {
	for _, name := range tables {
		if o.engines[name] == blackholeEngine {
			findings = append(findings, change.Finding{Text: fmt.Sprintf("table %s has the engine BLACKHOLE and keeps no row, so neither does a copy of it; "+
				"the rows that are logged for it reach only Kafka, files, pipes and an audit trail made by RowKindExtractor", name)})
		} else if o.overlaps[name] != nil {
			findings = append(findings, change.Finding{Text: fmt.Sprintf("table %s shares its rows through a MERGE table, so it is copied again "+
				"whenever they change under another name; write to the members alone, and leave the MERGE table out of source.tables", name)})
		}
	}
	return findings
}
