package binlog

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// A Query is a statement with the session settings that it ran under.
type Query struct {
	// Text is in the client's character set.
	Text     []byte
	Database string
	// Failed means that the statement ended in an error after it had changed something.
	Failed bool
	// Undecided marks a two-phase ALTER of MariaDB's at its start or its rollback. Only its commit changes the table.
	Undecided bool
	// UsesTemporary means that the statement may have used a temporary table.
	UsesTemporary bool
	// Used lists the databases of all tables that it used, through triggers too. It is nil if the event doesn't say.
	Used    []string
	SQLMode uint64
	// The collations are ids, 0 where the event doesn't say.
	ClientCollation, ServerCollation int
	// DefaultCollations are those that the session has made the defaults of their character sets.
	DefaultCollations         []int
	TimeZone                  string
	ImplicitTimestampDefaults bool
}

// splitQuery cuts a query event, or one that executes LOAD DATA, into its parts.
func splitQuery(kind byte, body []byte) (status, database, text []byte, failed bool, err error) {
	in := wire.Cursor{Rest: body}
	in.Take(8) // thread and duration
	databaseSize := int(in.Byte())
	failed = in.Uint(2) != 0
	statusSize := int(in.Uint(2))
	if kind == eventExecuteLoad {
		in.Take(13)
	}
	status, database = in.Take(statusSize), in.Take(databaseSize)
	if in.Byte(); in.Short {
		return nil, nil, nil, false, errEventShort
	}
	return status, database, in.Rest, failed, nil
}

// The status variables that matter here.
const (
	statusFlags            = 0
	statusSQLMode          = 1
	statusCharsets         = 4
	statusTimeZone         = 5
	statusCatalog          = 6
	statusInvoker          = 11
	statusDatabases        = 12
	statusExplicitDefaults = 16
	statusUTF8MB4Collation = 18
	statusMariaAlter       = 130
	statusMariaCollations  = 131
)

// statusSizes holds the sizes of the others.
var statusSizes = map[byte]int{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3, 17: 8, 19: 1, 20: 1, 128: 3, 129: 8}

func parseQuery(kind byte, body []byte, mariaDB bool) (Query, error) {
	status, database, text, failed, err := splitQuery(kind, body)
	q := Query{Text: text, Database: string(database), Failed: failed}
	for in := (wire.Cursor{Rest: status}); len(in.Rest) > 0; {
		switch code := in.Byte(); code {
		case statusFlags:
			const mariaExplicitDefaults = 1 << 24
			q.ImplicitTimestampDefaults = in.Uint(4)&mariaExplicitDefaults == 0 && mariaDB
		case statusSQLMode:
			q.SQLMode = in.Uint(8)
		case statusCharsets:
			q.ClientCollation = int(in.Uint(2))
			in.Take(2) // the connection's
			q.ServerCollation = int(in.Uint(2))
		case statusTimeZone:
			q.TimeZone = string(in.Take(int(in.Byte())))
		case statusCatalog:
			in.Take(int(in.Byte()))
		case statusInvoker:
			in.Take(int(in.Byte()))
			in.Take(int(in.Byte()))
		case statusDatabases:
			q.Used = readDatabases(&in)
		case statusMariaAlter:
			const started, committed, rolledBack = 2, 4, 8
			phase := in.Byte()
			if q.Undecided = phase&(started|rolledBack) != 0; phase&(committed|rolledBack) != 0 {
				in.Take(8) // the sequence number of its start
			}
		case statusMariaCollations:
			for range in.Byte() {
				in.Take(2) // the character set
				q.DefaultCollations = append(q.DefaultCollations, int(in.Uint(2)))
			}
		case statusExplicitDefaults:
			q.ImplicitTimestampDefaults = in.Byte() == 0
		case statusUTF8MB4Collation:
			q.DefaultCollations = append(q.DefaultCollations, int(in.Uint(2)))
		default:
			size, known := statusSizes[code]
			if !known {
				return q, err // servers add new variables at the end
			}
			in.Take(size)
		}
	}
	return q, err
}

func readDatabases(in *wire.Cursor) (names []string) {
	const tooManyToList = 254
	for count := in.Byte(); count != tooManyToList && count > 0 && !in.Short; count-- {
		name, _, _ := bytes.Cut(in.Rest, []byte{0})
		in.Take(len(name) + 1)
		names = append(names, string(name))
	}
	return names
}
