package ddl

import "strings"

// A Session holds the settings under which the server ran a statement.
type Session struct {
	// Database is the default database.
	Database string
	// SQLMode holds the bits of sql_mode, as a query event carries them.
	SQLMode uint64
	// ServerVersion, such as 80402, decides which versioned comments count.
	ServerVersion int
	MariaDB       bool
	// LowerCaseNames folds database and table names: lower_case_table_names != 0.
	LowerCaseNames bool
	// ClientCharset is what the text has already been converted from, to UTF-8.
	// Text in utf8mb3, utf8mb4 or binary comes as it is, and its literals may
	// hold invalid bytes. Empty means utf8mb4.
	ClientCharset string
	// ServerCollation is collation_server, which a new database gets by default.
	ServerCollation string
	// DefaultCollations holds, by character set, what default_collation_for_utf8mb4 and character_set_collations put in the place of the usual one.
	DefaultCollations map[string]string
	// ImplicitTimestampDefaults means that explicit_defaults_for_timestamp is off.
	ImplicitTimestampDefaults bool
	// ToUTC converts "YYYY-MM-DD hh:mm:ss" from the session's time zone, and
	// reports whether it could. It may be nil.
	ToUTC func(datetime string) (string, bool)
}

// The bits of sql_mode that change what a statement means.
const (
	modeRealAsFloat         = 1 << 0
	modePipesAsConcat       = 1 << 1
	modeANSIQuotes          = 1 << 2
	modeOracle              = 1 << 9
	modeMaxDB               = 1 << 12
	modeNoBackslashEscapes  = 1 << 20
	modeStrict              = 1<<21 | 1<<22
	modePadCharToFullLength = 1 << 31
	modeEmptyStringIsNull   = 1 << 32 // only on MariaDB
)

func (s Session) hasMode(bits uint64) bool { return s.SQLMode&bits != 0 }

// version assumes a current server where none is given.
func (s Session) version() int {
	switch {
	case s.ServerVersion != 0:
		return s.ServerVersion
	case s.MariaDB:
		return 101100
	default:
		return 80400
	}
}

// isMySQL8 reports whether the server is MySQL 8.0 or later.
func (s Session) isMySQL8() bool { return !s.MariaDB && s.version() >= 80000 }

func (s Session) foldName(name string) string {
	if s.LowerCaseNames {
		return strings.ToLower(name)
	}
	return name
}

func (s Session) clientCharset() string {
	if s.ClientCharset == "" {
		return "utf8mb4"
	}
	return canonicalCharsetName(s.ClientCharset)
}
