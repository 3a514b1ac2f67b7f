package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// Every column is a BIGINT. The first is the key, if there is one.
type row []int64

const null int64 = math.MinInt64

var bigint = change.Type{Kind: change.Int, Size: 8}

// A table is never changed: a transaction makes a new one.
type table struct {
	// identity stays with it through renames.
	identity int
	columns  []string
	keyed    bool
	// keys leave their Child out.
	keys []change.ForeignKey
	// rows are in the order of their values.
	rows []row
}

// schema gives the columns new IDs, as reading a definition does.
func (t *table) schema() *change.Schema {
	s := &change.Schema{LastColumnID: len(t.columns)}
	for i, name := range t.columns {
		s.Columns = append(s.Columns, change.Column{ID: i + 1, Name: name, Type: bigint, Nullable: isReference(name)})
	}
	if t.keyed {
		s.Indexes = primaryKey(1)
	}
	return s
}

func primaryKey(columnID int) []change.Index {
	return []change.Index{{Name: "PRIMARY", Primary: true, Unique: true, Parts: []change.IndexPart{{ColumnID: columnID}}}}
}

// find returns a row with a key, or nil.
func (t *table) find(key int64) row {
	at, found := slices.BinarySearchFunc(t.rows, key, func(r row, key int64) int { return cmp.Compare(r[0], key) })
	if !found {
		return nil
	}
	return t.rows[at]
}

// A rowChange lacks before for an insert, and after for a delete.
type rowChange struct{ before, after row }

func (t *table) with(changes []rowChange) *table {
	next := *t
	next.rows = slices.Clone(t.rows)
	for _, c := range changes {
		if c.before != nil {
			at := slices.IndexFunc(next.rows, func(r row) bool { return slices.Equal(r, c.before) })
			next.rows = slices.Delete(next.rows, at, at+1)
		}
		if c.after != nil {
			next.rows = append(next.rows, c.after)
		}
	}
	slices.SortFunc(next.rows, slices.Compare)
	return &next
}

// An event is rows of one table, or else a statement.
type event struct {
	name    change.TableName
	columns []string
	changes []rowChange

	// cascades means that foreign keys were at work.
	cascades bool

	statement *statement
}

// A statement is DDL, or a change to rows that the log doesn't show.
type statement struct {
	text string
	// effects is what a parser would make of it.
	effects func(schemas change.Schemas) change.Effects
	// touches holds the identities of its tables.
	touches []int
	// needsCopy means that only a new copy can follow it, and dropsColumn and renames that some sinks or states need one.
	needsCopy, dropsColumn bool
	truncates              bool
	renames                []change.SchemaChange
}

// A transaction is one of the log, with the database as it leaves it.
type transaction struct {
	// id is unique, while number is its place in the log, which another may take after a failover.
	id, number int
	previous   *transaction
	events     []event
	tables     map[change.TableName]*table
	// prepared is an XA transaction that is neither committed nor rolled back, and preparedIn is the number of its prepare.
	prepared   *event
	preparedIn int
	// cascaded counts the rows that foreign keys have reached.
	cascaded int
	// It reaches a replica, and becomes visible to reads, at these times. Both come after it is logged.
	sentAt, visibleAt time.Time
}

// A Database is a model of a source server and of those that take over from it.
type Database struct {
	mutex sync.Mutex
	now   func() time.Time
	// log begins with an empty transaction, and all holds the transactions of every server by id.
	log, all []*transaction
	// server counts failovers. The log is gone up to the transaction with the number purged.
	server, purged int
	// acknowledged is the transaction of the last bookmark that a stream was told of.
	acknowledged *transaction
	lockedUntil  map[change.TableName]time.Time
	// hasSlot is explained in slot.go. publishedAfter holds, by a table's identity, the last transaction whose rows of it are not sent.
	hasSlot        bool
	publishedAfter map[int]int
	// ordersKeys is false if keys can't be compared with the ends of chunks, as with floats.
	ordersKeys bool
	leases     map[string]*source
	news       []sched.Signal
	// lastValue makes values, columns and identities unique.
	lastValue int64
	// onGap is told when a stream starts without what its bookmark covers.
	onGap func()
}

// NewDatabase returns one that has no tables.
func NewDatabase() *Database {
	first := &transaction{tables: map[change.TableName]*table{}}
	return &Database{now: time.Now, log: []*transaction{first}, all: []*transaction{first}, acknowledged: first, ordersKeys: true, publishedAfter: map[int]int{},
		lockedUntil: map[change.TableName]time.Time{}, leases: map[string]*source{}, onGap: func() {}}
}

func (db *Database) last() *transaction { return db.log[len(db.log)-1] }

// visible returns the last transaction that reads see.
func (db *Database) visible() *transaction {
	t := db.last()
	for t.visibleAt.After(db.now()) {
		t = t.previous
	}
	return t
}

// makeVisible ends the commits up to a transaction at once, for whoever would wait for their locks.
func (db *Database) makeVisible(t *transaction) {
	for ; t.visibleAt.After(db.now()); t = t.previous {
		t.visibleAt = db.now()
	}
}

func (db *Database) holds(t *transaction) bool {
	return t.number < len(db.log) && db.log[t.number] == t
}

func (db *Database) newValue() int64 {
	db.lastValue++
	return db.lastValue
}

func (db *Database) begin() *transaction {
	last := db.last()
	return &transaction{id: len(db.all), number: len(db.log), previous: last, tables: maps.Clone(last.tables), prepared: last.prepared, preparedIn: last.preparedIn}
}

// commit logs a transaction. It is sent and becomes visible after the given delays, and never ahead of an earlier one.
func (db *Database) commit(t *transaction, sendDelay, visibleDelay time.Duration) {
	later := func(a, b time.Time) time.Time {
		if a.After(b) {
			return a
		}
		return b
	}
	t.sentAt, t.visibleAt = later(db.now().Add(sendDelay), t.previous.sentAt), later(db.now().Add(visibleDelay), t.previous.visibleAt)
	db.log, db.all = append(db.log, t), append(db.all, t)
	for _, signal := range db.news {
		signal.Notify()
	}
}

// failOver replaces the server with a replica that lacks its last transactions. Every connection breaks.
func (db *Database) failOver(lost int) {
	db.server++
	db.log = db.log[:max(len(db.log)-lost, db.purged+1, 2)]
	db.forgetLostPublications()
	for _, t := range db.log {
		t.sentAt, t.visibleAt = time.Time{}, time.Time{}
	}
	for _, job := range slices.Sorted(maps.Keys(db.leases)) {
		db.leases[job].loseLease()
	}
}

// oldestNeeded is the number of the last transaction that a stream from here doesn't read.
func (t *transaction) oldestNeeded() int {
	if t.prepared != nil {
		return t.preparedIn - 1
	}
	return t.number
}

func (t *transaction) change(name change.TableName, changes ...rowChange) {
	t.events = append(t.events, event{name: name, columns: t.tables[name].columns, changes: changes})
	t.tables[name] = t.tables[name].with(changes)
}

// A position is the number of a transaction.
type position int

func (p position) Covers(other change.Position) bool { return p >= other.(position) }
func (p position) String() string                    { return "log:" + strconv.Itoa(int(p)) }

// Put commits a row of the columns id and v, and creates its table if need be. Like Delete and AddColumn, it is for a test of the contract.
func (db *Database) Put(name change.TableName, id, v int64) {
	db.script(func(t *transaction) {
		if !t.exists(name) {
			t.tables[name] = &table{columns: []string{"id", "v"}, keyed: true}
		}
		t.change(name, rowChange{t.tables[name].find(id), row{id, v}})
	})
}

// Delete commits the removal of a row.
func (db *Database) Delete(name change.TableName, id int64) {
	db.script(func(t *transaction) { t.change(name, rowChange{before: t.tables[name].find(id)}) })
}

// AddColumn commits a new column with a default.
func (db *Database) AddColumn(name change.TableName, column string, initial int64) {
	db.script(func(t *transaction) { t.replaceColumn(name, "", column, initial) })
}

func (db *Database) script(fill func(*transaction)) {
	t := db.begin()
	fill(t)
	db.commit(t, 0, 0)
}
