package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Seed returns TAILRACE_SEED, or else a random seed, and logs how to repeat it.
func Seed(t testing.TB) uint64 {
	t.Helper()
	seed := rand.Uint64()
	if setting := os.Getenv("TAILRACE_SEED"); setting != "" {
		var err error
		if seed, err = strconv.ParseUint(setting, 10, 64); err != nil {
			t.Fatalf("TAILRACE_SEED: %v", err)
		}
	}
	t.Logf("repeat with TAILRACE_SEED=%d", seed)
	return seed
}

// WriterOptions shape a Writer's load. Zero fields take their defaults.
type WriterOptions struct {
	// Tables are created by NewWriter. The default is one, "accounts".
	Tables []string
	// Rows is how many rows each table starts with; by default 2,000. With too
	// few, a later write to the same row hides one that was lost.
	Rows int
	// Workers is the number of concurrent sessions; by default 3.
	Workers int
	// Pause is each worker's rest between transactions; by default 2 ms.
	Pause time.Duration
}

// A Writer runs random transactions: inserts, updates, deletes and key changes,
// some of them rolled back. The seed fixes each worker's statements, but not how
// the workers interleave.
type Writer struct {
	source  *Source
	options WriterOptions
	random  *rand.Rand
	commits atomic.Int64
	workers sync.WaitGroup
	// running ends at Stop, or with the first error as its cause.
	running context.Context
	stop    context.CancelCauseFunc
}

// NewWriter creates and fills the tables. It writes no more until Start.
func NewWriter(source *Source, options WriterOptions) *Writer {
	source.t.Helper()
	if len(options.Tables) == 0 {
		options.Tables = []string{"accounts"}
	}
	options.Rows = cmp.Or(options.Rows, 2000)
	options.Workers = cmp.Or(options.Workers, 3)
	options.Pause = cmp.Or(options.Pause, 2*time.Millisecond)
	for _, table := range options.Tables {
		// Ids are even, which leaves room for inserts inside every chunk.
		source.Script(fmt.Sprintf(`
			CREATE TABLE %[1]s (id BIGINT PRIMARY KEY, revision INT NOT NULL DEFAULT 0, balance DECIMAL(14,2),
				note VARCHAR(40), changed TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6));
			SET cte_max_recursion_depth = %[2]d;
			INSERT INTO %[1]s (id, balance, note)
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %[2]d)
			SELECT 2*i, i/4, MD5(i) FROM n`, quote(table), options.Rows))
	}
	return &Writer{source: source, options: options, random: rand.New(rand.NewPCG(Seed(source.t), 0))}
}

// Start starts the workers. It may be called again after Stop.
func (w *Writer) Start() {
	running, stop := context.WithCancelCause(w.source.t.Context())
	w.running, w.stop = running, stop
	w.source.t.Cleanup(w.workers.Wait)
	w.source.DB.SetMaxIdleConns(w.options.Workers + 2)
	for range w.options.Workers {
		random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
		w.workers.Go(func() {
			for running.Err() == nil {
				if err := w.transact(random); err != nil && !isConflict(err) {
					stop(err)
				}
				time.Sleep(w.options.Pause)
			}
		})
	}
}

// Stop returns once the last transaction has ended, and fails the test if a worker failed.
func (w *Writer) Stop() {
	w.source.t.Helper()
	w.stop(nil)
	w.workers.Wait()
	w.requireNoError()
}

// Commits returns how many transactions have committed.
func (w *Writer) Commits() int64 { return w.commits.Load() }

// WaitCommits waits until n more transactions have committed.
func (w *Writer) WaitCommits(n int64) {
	w.source.t.Helper()
	target := w.Commits() + n
	Eventually(w.source.t, "the writer's commits", func() error {
		w.requireNoError()
		if left := target - w.Commits(); left > 0 {
			return fmt.Errorf("%d of %d to go", left, n)
		}
		return nil
	})
}

func (w *Writer) requireNoError() {
	w.source.t.Helper()
	if err := context.Cause(w.running); err != nil && !errors.Is(err, context.Canceled) {
		w.source.t.Fatalf("writer: %v", err)
	}
}

// transact is never interrupted, or a commit could land after Stop had returned.
func (w *Writer) transact(random *rand.Rand) error {
	// All is drawn first, so that a conflict doesn't shift the random sequence.
	statements := make([]string, 1+random.IntN(4))
	for i := range statements {
		statements[i] = w.statement(random)
	}
	rollBack := random.IntN(10) == 0

	tx, err := w.source.DB.Begin()
	if err != nil {
		return err
	}
	if _, err := tx.Exec(strings.Join(statements, "; ")); err != nil || rollBack {
		return errors.Join(err, tx.Rollback())
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	w.commits.Add(1)
	return nil
}

func (w *Writer) statement(random *rand.Rand) string {
	table := quote(w.options.Tables[random.IntN(len(w.options.Tables))])
	// A little beyond both ends, to reach the open-ended chunks.
	someID := func() int { return random.IntN(2*w.options.Rows+40) - 20 }
	id := someID()
	switch choice := random.IntN(10); {
	case choice < 3:
		return fmt.Sprintf("INSERT INTO %s (id, balance, note) VALUES (%d, %d/100, 'née %x') "+
			"ON DUPLICATE KEY UPDATE revision = revision+1", table, id, random.Int32(), random.Uint64())
	case choice < 5:
		return fmt.Sprintf("UPDATE %s SET revision = revision+1, note = NULL WHERE id = %d", table, id)
	case choice < 6:
		return fmt.Sprintf("UPDATE %s SET balance = balance+0.01 WHERE id BETWEEN %d AND %d", table, id, id+10)
	case choice < 7:
		return fmt.Sprintf("UPDATE IGNORE %s SET id = %d WHERE id = %d", table, someID(), id)
	}
	return fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id)
}

// isConflict reports the errors that concurrent transactions cause each other, and those of a random change that a key refuses.
func isConflict(err error) bool {
	const duplicate, lockWaitTimeout, deadlock, hasChildren, lacksParent, duplicateChild = 1062, 1205, 1213, 1451, 1452, 1761
	serverError, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{duplicate, lockWaitTimeout, deadlock, hasChildren, lacksParent, duplicateChild}, serverError.Number)
}
