package mysql

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/holders"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// needs is change.Source.Needs. A file is purged by the time of its last event, so that of any event in it gives the least time left.
func (s *Source) needs(ctx context.Context, saved change.Bookmark, asOf time.Time) (needed *change.NeededLog, _ error) {
	var b bookmark
	if err := json.Unmarshal(saved, &b); err != nil || b.File == "" {
		return nil, err
	}
	needed = &change.NeededLog{Position: b.File, WrittenAt: asOf}
	if len(b.Prepared) > 0 { // they are in the log's order
		oldest := b.Prepared[0]
		needed.Position, needed.WrittenAt = oldest.Start.File, time.Time{}
		if needed.HeldBy = "the prepared XA transaction " + oldest.XID + ", until it is committed or rolled back"; oldest.Time != 0 {
			needed.WrittenAt = time.Unix(oldest.Time, 0)
		}
	}
	return needed, s.with(ctx, func(conn *wire.Conn) (err error) {
		needed.Kept, _, err = s.server.retention(conn)
		return err
	})
}

// holder is change.Source.Holder.
func (s *Source) holder(ctx context.Context, table change.TableName) (holder string) {
	query := strings.Replace(strings.Replace(holders.MySQL, "?", wire.QuoteText(table.Database), 1), "?", wire.QuoteText(table.Table), 1)
	_ = s.with(ctx, func(conn *wire.Conn) error {
		rows, err := conn.Query(query)
		if len(rows) == 0 && !change.IsTransient(err) {
			rows, err = conn.Query(holders.MySQLGuess)
		}
		if len(rows) > 0 {
			holder = rows[0][0]
		}
		return err
	})
	return holder
}

// readGrant is change.Source.ReadGrant.
func (s *Source) readGrant(ctx context.Context, database string) (statement string) {
	_ = s.with(ctx, func(conn *wire.Conn) error {
		statement = "GRANT SELECT ON " + wire.QuoteName(database) + ".* TO " + account(conn)
		return nil
	})
	return statement
}

// unite is change.Source.Unite. The shards differ only in the databases whose collations they know.
func unite(saved []change.Bookmark) (_ change.Bookmark, aligned bool) {
	var first bookmark
	for i, text := range saved {
		var b bookmark
		if json.Unmarshal(text, &b) != nil {
			return nil, false
		} else if i == 0 {
			first = b
		}
		isSame := b.Place == first.Place
		if b.GTIDs != nil && first.GTIDs != nil {
			isSame = *b.GTIDs == *first.GTIDs
		}
		if !isSame || b.Server != first.Server || b.Skip != first.Skip {
			return nil, false
		}
		for database, collation := range b.Databases {
			if first.Databases == nil {
				first.Databases = map[string]string{}
			}
			first.Databases[database] = collation
		}
	}
	united, err := json.Marshal(first)
	return united, err == nil
}
