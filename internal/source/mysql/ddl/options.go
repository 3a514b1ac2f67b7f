package ddl

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// tableOptions holds the few table options that bear on columns or rows.
type tableOptions struct {
	charsetClause
	// recopy says why the options change the table's rows.
	recopy string
	// engine is in upper case, and members are a MERGE table's.
	engine    string
	members   []change.TableName
	versioned bool
}

// valuedOptions are followed by one value, with or without an equals sign.
var valuedOptions = wordSet(`ALGORITHM AUTOEXTEND_SIZE AUTO_INCREMENT AVG_ROW_LENGTH CHECKSUM COMMENT COMPRESSION
	CONNECTION DELAY_KEY_WRITE ENCRYPTION ENGINE_ATTRIBUTE INSERT_METHOD KEY_BLOCK_SIZE LOCK MAX_ROWS MIN_ROWS
	PACK_KEYS PAGE_CHECKSUM PASSWORD ROW_FORMAT SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE SEQUENCE
	STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES STORAGE TABLESPACE TABLE_CHECKSUM TRANSACTIONAL`)

// storingEngines hold the rows that were written to them, and no others.
var storingEngines = wordSet(`INNODB INNOBASE MYISAM ARIA MEMORY HEAP ARCHIVE CSV ROCKSDB TOKUDB NDB NDBCLUSTER`)

// StoresRows reports whether an engine, named in upper case, holds the rows that were written to it and no others.
func StoresRows(engine string) bool { return storingEngines[engine] }

func (p *parser) acceptTableOption(o *tableOptions) bool {
	switch {
	case p.accept("DEFAULT"):
		if !p.acceptCharset(&o.charsetClause) {
			p.unexpected("CHARACTER SET or COLLATE")
		}
	case p.acceptCharset(&o.charsetClause):
	case p.accept("ENGINE"), p.accept("STORAGE", "ENGINE"):
		p.accept("=")
		if o.engine = strings.ToUpper(p.nameOrString()); !StoresRows(o.engine) {
			o.recopy = "the engine " + o.engine + " doesn't keep rows as they were logged"
		}
	case p.accept("UNION"):
		p.accept("=")
		if p.expect("("); !p.accept(")") {
			o.members = p.tableNames()
			p.expect(")")
		}
		o.recopy = "UNION changes which rows a MERGE table shows"
	case p.accept("WITH", "SYSTEM", "VERSIONING"):
		o.versioned = true
	case p.accept("DATA", "DIRECTORY"), p.accept("INDEX", "DIRECTORY"):
		p.accept("=")
		p.next()
	case p.peek().in(valuedOptions), p.peek().isName() && p.peekAt(1).is("="):
		p.next()
		p.accept("=")
		p.next()
	default:
		return false
	}
	return true
}

// skipPartitioning passes what follows PARTITION BY, up to any query.
func (p *parser) skipPartitioning() {
	for !p.atEnd() && !p.atQuery() && !p.at("START", "TRANSACTION") {
		p.skip()
	}
}
