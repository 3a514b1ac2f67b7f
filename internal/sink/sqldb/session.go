package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
)

// A session is one connection.
type session struct {
	db *sql.DB
	// conn is nil until there is a database to connect to.
	conn     *sql.Conn
	classify func(error) error
	// numbered means that the database spells its placeholders $1, $2 and so on.
	numbered bool
	// log may be nil.
	log *slog.Logger
}

// spell turns each ? outside quotes into the database's own placeholder.
func (s *session) spell(statement string, arguments []any) string {
	if !s.numbered || len(arguments) == 0 {
		return statement
	}
	var spelt []byte
	var quote byte
	count := 0
	for _, c := range []byte(statement) {
		switch {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '?':
			count++
			spelt = fmt.Appendf(spelt, "$%d", count)
			continue
		}
		spelt = append(spelt, c)
	}
	return string(spelt)
}

func (s *session) connect(ctx context.Context) (err error) {
	if s.conn == nil {
		s.conn, err = s.db.Conn(ctx)
	}
	return s.classify(err)
}

// sibling returns a session with the same server that has yet to connect. It ends with this one at the latest.
func (s *session) sibling() *session {
	return &session{db: s.db, classify: s.classify, numbered: s.numbered, log: s.log}
}

// hangUp ends the connection, which the pool would keep with its transaction open.
func (s *session) hangUp() {
	if s.conn != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	_ = s.db.Close()
}

func (s *session) exec(ctx context.Context, statement string, arguments ...any) error {
	_, err := s.affect(ctx, statement, arguments...)
	return err
}

// affect runs a statement and returns how many rows it changed.
func (s *session) affect(ctx context.Context, statement string, arguments ...any) (int64, error) {
	result, err := s.conn.ExecContext(ctx, s.spell(statement, arguments), arguments...)
	if err != nil {
		return 0, s.classify(err)
	}
	return result.RowsAffected()
}

// query returns small results as text, one after the other. NULL reads as the empty string.
func (s *session) query(ctx context.Context, query string, arguments ...any) (all [][]string, err error) {
	rows, err := s.conn.QueryContext(ctx, s.spell(query, arguments), arguments...)
	if err != nil {
		return nil, s.classify(err)
	}
	defer rows.Close()
	for more := true; more && err == nil; more = rows.NextResultSet() {
		all, err = appendResult(all, rows)
	}
	return all, s.classify(cmp.Or(err, rows.Err()))
}

func appendResult(all [][]string, rows *sql.Rows) ([][]string, error) {
	columns, err := rows.Columns()
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
		}
		all = append(all, row)
	}
	return all, cmp.Or(err, rows.Err())
}
