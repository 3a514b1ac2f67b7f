package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// An editor changes each query on its way to a real server.
type editor struct {
	client
	edit func(*ch.Query)
}

func (e editor) Do(ctx context.Context, query ch.Query) error {
	e.edit(&query)
	return e.client.Do(ctx, query)
}

// claimed returns a job's writer. The queries of its first connection pass through edit.
func claimed(t *testing.T, server *testenv.ClickHouse, job string, edit func(*ch.Query)) *Sink {
	t.Helper()
	s := &Sink{config: Config{Addr: server.Addr, User: "default", Database: "db", Job: job, Timeout: time.Minute}, bulks: map[change.CopyID]*bulk{}}
	s.pool = newPool(&s.config)
	t.Cleanup(s.Close)
	c, err := s.pool.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.client, c.lastUsed = editor{c.client, edit}, time.Now().Add(time.Hour)
	s.pool.idle <- c
	if err = s.inspectServer(t.Context()); err == nil {
		_, err = s.Claim(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func unedited(*ch.Query) {}

// largeWrite makes a copy, and returns enough rows for it to start a bulk.
func largeWrite(t *testing.T, s *Sink) change.Write {
	t.Helper()
	types := []change.Type{{Kind: change.Int, Size: 8}, {Kind: change.Int, Size: 1}}
	layout := &change.Layout{Key: []change.KeyPart{{FieldID: 1}}, Fields: []change.Field{{ID: 1, Name: "id", Type: types[0]}, {ID: 2, Name: "n", Type: types[1]}}}
	step := change.Step{ID: 1, Action: change.Create, Copy: change.Copy{ID: change.ParseCopyID("a"), Name: change.TableName{Database: "db", Table: s.config.Job}, Layout: layout}}
	if err := s.Apply(t.Context(), &step); err != nil {
		t.Fatal(err)
	}
	batch := &change.Batch{Columns: []change.Vector{change.NewVector(&types[0], false), change.NewVector(&types[1], false)}}
	for i := uint64(0); batch.Bytes() < bulkBytes; i++ {
		batch.Columns[0].AppendUint(i)
		batch.Columns[1].AppendUint(7)
		batch.EndRow(change.Insert, 1)
	}
	return change.Write{Copy: &step.Copy, Batch: batch}
}

func TestTheServer(t *testing.T) {
	server := testenv.StartClickHouse(t)

	t.Run("has our names for its passing errors", func(t *testing.T) {
		s := claimed(t, server, "errors", unedited)
		for code, want := range passingCodes {
			if name := server.Query(t, fmt.Sprintf("SELECT errorCodeToName(%d)", code)); name != want {
				t.Errorf("it calls %d %q, not %s", code, name, want)
			}
		}
		for code, passes := range map[int]bool{341: true, 252: true, 53: false} {
			err := s.exec(t.Context(), fmt.Sprintf("SELECT throwIf(1, 'no', toInt32(%d)) SETTINGS allow_custom_error_code_in_throwif = 1 FORMAT Null", code))
			if !strings.Contains(fmt.Sprint(err), fmt.Sprintf("(%d)", code)) || change.IsTransient(err) != passes {
				t.Errorf("error %d gave %v, transient: %v", code, err, change.IsTransient(err))
			}
		}
	})

	t.Run("cuts nothing short by a profile's limits", func(t *testing.T) {
		s := claimed(t, server, "limits", func(q *ch.Query) {
			q.Settings = append([]ch.Setting{{Key: "max_execution_time", Value: "1"}, {Key: "limit", Value: "2"}}, q.Settings...)
		})
		if rows, err := s.query(t.Context(), 1, "SELECT toString(sleepEachRow(0.3)) FROM numbers(5) SETTINGS max_block_size = 1"); len(rows) != 5 || err != nil {
			t.Errorf("got %d of 5 rows, and %v", len(rows), err)
		}
	})

	t.Run("is read consistently if it is shared", func(t *testing.T) {
		server.Query(t, "CREATE DATABASE IF NOT EXISTS db")
		var last []ch.Setting
		s := claimed(t, server, "shared", func(q *ch.Query) { q.Body, last = strings.Replace(q.Body, "'Shared' IN", "'Atomic' IN", 1), q.Settings })
		if !slices.Contains(last, ch.Setting{Key: "select_sequential_consistency", Value: "1"}) {
			t.Errorf("a query has only the settings %v", last)
		}
		if s.bulkFor(largeWrite(t, s)) != nil {
			t.Error("it gets a bulk, whose fence holds on one server only")
		}
	})

	t.Run("deposes a writer only by a higher epoch", func(t *testing.T) {
		s := claimed(t, server, "epochs", unedited)
		w := largeWrite(t, s)
		s.epoch++ // as if its last commit had not reached this replica
		if err := s.stillWriter(t.Context()); !change.IsTransient(err) || errors.Is(err, change.ErrDeposed) {
			t.Errorf("a lower epoch gave %v", err)
		}
		claimed(t, server, "epochs", unedited)
		if err := s.Write(t.Context(), []change.Write{w}); !errors.Is(err, change.ErrDeposed) || change.IsTransient(err) || s.bulksBegun != 1 {
			t.Errorf("%d bulks under a higher epoch gave %v", s.bulksBegun, err)
		}
	})

	t.Run("is not blamed for a value that a bulk can't encode", func(t *testing.T) {
		s := claimed(t, server, "encoding", unedited)
		good := largeWrite(t, s)
		bad := change.Write{Copy: &change.Copy{ID: good.Copy.ID, Name: good.Copy.Name, Layout: good.Copy.Layout.Clone()}, Batch: good.Batch}
		bad.Copy.Layout.Fields[1].UserType, bad.Copy.Layout.Fields[1].Boolean = &change.UserType{Type: "Bool"}, true
		if err := s.Write(t.Context(), []change.Write{good, bad}); err == nil || change.IsTransient(err) || s.bulksBegun != 1 {
			t.Errorf("%d bulks gave %v", s.bulksBegun, err)
		}
	})
}
