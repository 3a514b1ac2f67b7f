package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
)

// A session is the one connection on which everything runs.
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

// query returns a small result as text. NULL reads as the empty string.
func (s *session) query(ctx context.Context, query string, arguments ...any) (all [][]string, err error) {
	rows, err := s.conn.QueryContext(ctx, s.spell(query, arguments), arguments...)
	if err != nil {
		return nil, s.classify(err)
	}
	defer rows.Close()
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
	if err == nil {
		err = rows.Err()
	}
	return all, s.classify(err)
}
