package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An lsn is a place in the WAL.
type lsn uint64

func (l lsn) String() string { return fmt.Sprintf("%X/%X", uint64(l)>>32, uint32(l)) }

// MarshalText implements encoding.TextMarshaler.
func (l lsn) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *lsn) UnmarshalText(text []byte) (err error) {
	*l, err = parseLSN(string(text))
	return err
}

func parseLSN(text string) (lsn, error) {
	high, low, _ := strings.Cut(text, "/")
	h, badHigh := strconv.ParseUint(high, 16, 32)
	l, badLow := strconv.ParseUint(low, 16, 32)
	if badHigh != nil || badLow != nil {
		return 0, fmt.Errorf("%q is no position in PostgreSQL's WAL; give one such as 16/B374D848", text)
	}
	return lsn(h<<32 | l), nil
}

// printedLSN reads one that the server has printed. NULL is 0.
func printedLSN(text string) lsn {
	l, _ := parseLSN(text)
	return l
}

// A position implements change.Position. The WAL doesn't show DDL, so a stream has reached one
// only once it has also followed a look at the catalog with at least its number.
type position struct {
	lsn  lsn
	look uint64
}

func (p position) Covers(other change.Position) bool { return p.lsn >= other.(position).lsn }
func (p position) String() string                    { return p.lsn.String() }

// A bookmark is stored in checkpoints.
type bookmark struct {
	System   string `json:"system"`
	Database string `json:"database"`
	// Timeline and LSN are 0 for a job that only takes a snapshot. All commits that start before LSN have been delivered.
	Timeline uint64 `json:"timeline,omitempty"`
	LSN      lsn    `json:"lsn,omitempty"`
	// Last is the latest of those that had rows, by which a restored server is known. Without a Time it is where the job began.
	Last commit `json:"last"`
	// Part is the one that has been delivered up to a TRUNCATE or a schema change, if any.
	Part *part `json:"part,omitempty"`
	// Unseen holds ranges of the delivered transactions that reads may not see yet.
	Unseen [][2]xid `json:"unseen,omitempty"`
	// Looked is how far the DDL has been followed, which the stream doesn't show.
	Looked lsn `json:"looked,omitempty"`
	// Done is how far the slot's former reader had got within one transaction, until the stream has passed that.
	Done *done `json:"done,omitempty"`
	// NotBefore is the time, as in a commit, of the first transaction that the job wants.
	NotBefore int64 `json:"not_before,omitempty"`
}

// done is the changes of a transaction before one place, and the first few there.
type done struct {
	Transaction uint32 `json:"transaction"`
	Change      lsn    `json:"change"`
	Count       uint64 `json:"count"`
}

// A commit is known by where its record starts, and by its time in microseconds since 2000.
type commit struct {
	LSN  lsn   `json:"lsn"`
	Time int64 `json:"time,omitempty"`
}

type part struct {
	Commit lsn `json:"commit"`
	// Changes counts its rows and truncations that have been delivered.
	Changes uint64 `json:"changes"`
}

// readBookmark refuses that of another database.
func (s *Source) readBookmark(stored change.Bookmark) (b bookmark, err error) {
	switch err := json.Unmarshal(stored, &b); {
	case err != nil || b.System == "":
		return b, &change.GapError{Cause: "the checkpoint is not that of a PostgreSQL source", Foreign: true}
	case b.System != s.server.system:
		return b, &change.GapError{Cause: "the checkpoint is of the cluster " + b.System + ", and the source is " + s.server.system, Foreign: true}
	case b.Database != s.server.database:
		return b, &change.GapError{Cause: "the checkpoint is of another database, or of an earlier one of this name", Foreign: true}
	default:
		return b, nil
	}
}

// Parse implements change.Log.
func (s *Source) Parse(text string) (change.Position, error) {
	l, err := parseLSN(text)
	return position{lsn: l}, err
}

// Passed implements change.Log.
func (s *Source) Passed(stored change.Bookmark, p change.Position) bool {
	b, err := s.readBookmark(stored)
	return err == nil && min(b.LSN, b.Looked) >= p.(position).lsn
}

// BookmarkWithoutLog implements change.Reader.
func (s *Source) BookmarkWithoutLog(stored change.Bookmark) (change.Bookmark, error) {
	if stored != nil {
		if b, err := s.readBookmark(stored); err != nil {
			return nil, err
		} else if b.LSN != 0 {
			return nil, errors.New("the job's checkpoint follows the WAL, which startup.mode = snapshot would leave behind; give the snapshot a --name of its own")
		}
	}
	return json.Marshal(bookmark{System: s.server.system, Database: s.server.database})
}
