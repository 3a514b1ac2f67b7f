package ddl

import (
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// corpusExceptions holds the statements that parse but give no schema, by how
// they start, with the reason that they must give.
var corpusExceptions = map[string]string{
	"CREATE TABLE ctas AS":   "come from a query",
	"CREATE TABLE /*!32312":  "IF NOT EXISTS",
	"RENAME TABLE copy2 TO ": "", // carries ctas
	"TRUNCATE copy2":         "",
}

func corpusException(statement string) (reason string, found bool) {
	for start, reason := range corpusExceptions {
		if strings.HasPrefix(statement, start) {
			return reason, true
		}
	}
	return "", false
}

func corpusTracker(kind string) *tracker {
	k := newTracker("c")
	switch kind {
	case "ansi_quotes":
		k.session.SQLMode = modeANSIQuotes
	case "mysql9":
		k.session.ServerVersion = 90600
	case "mariadb":
		k.session.MariaDB, k.session.ServerVersion = true, 101106
	}
	return k
}

func TestCorpusNeedsNoFallback(t *testing.T) {
	for _, section := range readCorpus(t) {
		k := corpusTracker(section.kind)
		for _, statement := range section.statements {
			reason, exceptional := corpusException(statement)
			if !exceptional {
				k.mustFollow(t, statement)
			} else if result := k.apply(t, statement); len(result.Tables) == 0 || !strings.Contains(result.Tables[0].Recopy, reason) {
				t.Errorf("%s: got %+v, want the reason %q", statement, result, reason)
			}
		}
	}
}

func FuzzApply(f *testing.F) {
	for _, section := range readCorpus(f) {
		for i, statement := range section.statements {
			f.Add(statement, uint8(i))
		}
	}
	f.Add("CREATE TABLE m (id INT) ENGINE=MRG_MyISAM UNION=(a, `other`.`b`)", uint8(0))
	for statement := range foreignKeyCases {
		f.Add(statement, uint8(0))
	}
	for _, c := range statementCases {
		f.Add(c.statement, uint8(0))
	}
	for _, c := range initialCases {
		f.Add("ALTER TABLE orders ADD c "+c.definition, uint8(0))
	}
	f.Fuzz(func(t *testing.T, statement string, flags uint8) {
		k := fixture(t)
		k.mustFollow(t, `CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, status ENUM('new'), x0 INT, x1 INT AS (x0),
			UNIQUE (note(5)), KEY ix_c (x0, (x0 + 1)))`)
		for i, mode := range []uint64{modeANSIQuotes, modeNoBackslashEscapes, modePadCharToFullLength, modeStrict} {
			k.session.SQLMode ^= mode * uint64(flags>>i&1)
		}
		k.session.MariaDB = flags&16 != 0
		k.session.ClientCharset = []string{"utf8mb4", "utf8mb3", "latin1", "binary"}[flags>>5&3]
		for _, c := range k.apply(t, statement).Tables {
			if c.From.IsZero() && c.To.IsZero() {
				t.Errorf("a change names no table")
			}
			if c.Schema != nil {
				checkSchema(t, c.Schema)
			}
		}
		keys, _ := ParseForeignKeys(statement, change.TableName{Database: "d", Table: "t"}, k.session)
		for _, key := range keys {
			if len(key.Columns) == 0 || key.Parent.Database == "" || key.OnDelete == change.Restrict && key.OnUpdate == change.Restrict {
				t.Errorf("it has the foreign key %+v", key)
			}
		}
		if schema, err := ParseCreateTable(statement, k.session); err == nil {
			checkSchema(t, schema)
			if members := MergedTables(statement, k.session); len(members) > 0 && !strings.Contains(strings.ToUpper(statement), "UNION") {
				t.Errorf("it merges %v", members)
			}
		}
	})
}

func checkSchema(t *testing.T, s *change.Schema) {
	for i, c := range s.Columns {
		if c.ID < 1 || c.ID > s.LastColumnID || s.Position(c.ID) != i || s.Find(c.Name) != i {
			t.Errorf("column %+v has a bad ID or name", c)
		}
		if c.Type.Kind == 0 || hasCharset(c.Type) != (c.Type.CharBytes > 0 && c.Type.Collation != "") {
			t.Errorf("column %+v has an incomplete type", c)
		}
	}
	for _, index := range s.Indexes {
		dangling := func(p change.IndexPart) bool { return p.ColumnID != 0 && s.Position(p.ColumnID) < 0 }
		if index.Name == "" || len(index.Parts) == 0 || index.Primary && !index.Unique || slices.ContainsFunc(index.Parts, dangling) {
			t.Errorf("index %+v is malformed", index)
		}
	}
}

func TestDeepNestingIsBounded(t *testing.T) {
	nested := strings.Repeat("(", 50_000) + "1" + strings.Repeat(")", 50_000)
	for statement, want := range map[string]string{
		"ALTER TABLE a ADD c INT AS " + nested:      "d.a>d.a schema",
		"ALTER TABLE a ADD c INT DEFAULT " + nested: "d.a>d.a schema",
		"ALTER TABLE a ADD c INT AS (" + nested:     "d.a>d.a recopy",
		"CREATE TABLE n " + nested:                  ">d.n recopy",
		"UPDATE " + nested + " SET v = 1":           "any",
	} {
		if got := summary(fixture(t).apply(t, statement)); got != want {
			t.Errorf("%s: got %q, want %q", abbreviate(statement), got, want)
		}
	}
}

func TestAnErrorRepeatsNoValue(t *testing.T) {
	for _, value := range []string{"'4111'", "4111", "x'4111'"} {
		if _, err := ParseCreateTable("CREATE TABLE t (id "+value+")", fixture(t).session); err == nil || strings.Contains(err.Error(), "4111") {
			t.Errorf("%s gave %v", value, err)
		}
	}
}
