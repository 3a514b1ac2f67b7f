package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/ddl"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

func (st *stream) Interpret(ctx context.Context, catalog change.Schemas) (change.Effects, error) {
	s, q := st.source, &st.current.Query
	if st.current.Gap != "" {
		return change.Effects{AnyTable: st.current.Gap}, nil
	} else if q.Undecided {
		return change.Effects{}, nil
	}
	text, result, err := st.parse(ctx, q, catalog)
	if err != nil {
		return change.Effects{}, err
	}
	for database, collation := range result.Databases {
		if st.databases[database] = collation; collation == "" || !s.selection.MayMatchDatabase(database) {
			delete(st.databases, database)
		}
	}
	effects := change.Effects{Tables: result.Tables, AnyTable: result.AnyTable}
	if result.ChangesRows {
		effects = s.withoutRows(q, effects)
	}
	if q.UsesTemporary {
		effects.Tables = maybeTemporary(effects.Tables)
	}
	for i := range effects.Tables {
		c := &effects.Tables[i]
		delete(st.plans, planKey{c.From, false})
		delete(st.plans, planKey{c.From, true})
		if q.Failed {
			c.Schema, c.Recopy = nil, "a statement on it failed half-way"
		} else if c.From != c.To && s.checkLogged(c.To) != nil { // reading its definition refuses it
			c.Schema, c.Recopy = nil, "it is in a database that the binlog leaves out"
		}
	}
	return effects, st.followLinks(ctx, &effects, strings.ToUpper(text))
}

func (st *stream) parse(ctx context.Context, q *binlog.Query, catalog change.Schemas) (text string, result ddl.Result, err error) {
	s := st.source
	session := s.session()
	session.Database, session.SQLMode, session.ImplicitTimestampDefaults = q.Database, q.SQLMode, q.ImplicitTimestampDefaults
	session.ServerCollation = s.server.collations[q.ServerCollation].name
	session.DefaultCollations = map[string]string{}
	for _, id := range q.DefaultCollations {
		session.DefaultCollations[s.server.collations[id].charset] = s.server.collations[id].name
	}
	if client, known := s.server.collations[q.ClientCollation]; known {
		session.ClientCharset = client.charset
	}
	session.ToUTC = func(local string) (utc string, known bool) {
		utc, err = s.toUTC(ctx, local, q.TimeZone)
		return utc, utc != ""
	}
	decode, err := s.decoder(ctx, session.ClientCharset)
	if err != nil {
		return "", result, err
	}
	decoded := q.Text
	if decode != nil {
		decoded, _ = decode(nil, decoded) // the server has replaced the same characters
	}
	text = string(decoded)
	result = ddl.Apply(text, session, catalog, st.databases)
	return text, result, err
}

// toUTC has the server convert a time from a session's zone. It returns "" if it can't.
func (s *Source) toUTC(ctx context.Context, local, zone string) (utc string, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		row, err := conn.QueryRow("SELECT CONVERT_TZ(" + wire.QuoteText(local) + ", " + wire.QuoteText(zone) + ", '+00:00')")
		if err == nil {
			utc = row[0]
		}
		return err
	})
	return utc, err
}

// withoutRows restates the effects of a statement that stands for its rows. Through triggers, views
// and stored functions it may change tables that it doesn't name, and the job's grants show none of
// those. MySQL lists the databases that it used, unless they are many or a foreign key is involved.
func (s *Source) withoutRows(q *binlog.Query, parsed change.Effects) change.Effects {
	u := &change.Unlogged{Reason: "a session with binlog_format = STATEMENT or MIXED logged a change without its rows"}
	effects, databases := change.Effects{}, map[string]bool{}
	for _, c := range parsed.Tables {
		if databases[c.To.Database] = true; c.From == c.To {
			u.Tables = append(u.Tables, c.To)
		} else {
			effects.Tables = append(effects.Tables, c)
		}
	}
	if q.Used == nil {
		// Managed servers keep a heartbeat in the database mysql, where no trigger can be.
		effects.AnyTable, u.Anywhere = parsed.AnyTable, len(databases) > 1 || !databases["mysql"]
	}
	for _, database := range q.Used {
		databases[s.parts.Canonical(change.TableName{Database: database}).Database] = true
	}
	u.Databases = slices.Collect(maps.Keys(databases))
	effects.Unlogged = append(effects.Unlogged, u)
	return effects
}

// maybeTemporary restates the changes of a statement that used a temporary table, which may hide a real
// one of its name. Only the source can tell what became of those. A temporary table's DROP says so itself.
func maybeTemporary(changes []change.SchemaChange) (doubted []change.SchemaChange) {
	const reason = "a statement named it in a session where a temporary table may have had its name"
	for _, c := range changes {
		if c.To.IsZero() {
			doubted = append(doubted, c)
			continue
		}
		if !c.From.IsZero() {
			doubted = append(doubted, change.SchemaChange{From: c.From, To: c.From, Recopy: reason})
		}
		if c.From != c.To {
			doubted = append(doubted, change.SchemaChange{To: c.To, Recopy: reason})
		}
	}
	return doubted
}

// followLinks adds what a statement did to other tables through MERGE tables, and reads the special tables again if it may have changed them.
func (st *stream) followLinks(ctx context.Context, effects *change.Effects, upperText string) error {
	s, special := st.source, st.source.special.Load()
	var changed []change.TableName
	for _, u := range effects.Unlogged {
		changed = append(changed, u.Tables...)
	}
	for _, c := range effects.Tables {
		changed = append(changed, c.From, c.To)
	}
	for _, name := range changed {
		if u := special.overlaps[name]; u != nil {
			effects.Unlogged = append(effects.Unlogged, u)
		}
	}
	if !special.mayChange(upperText, len(effects.Tables) > 0) {
		return nil
	}
	return s.with(ctx, s.readSpecialTables)
}
