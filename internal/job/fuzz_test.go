package job

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

func FuzzJobFile(f *testing.F) {
	f.Add([]byte("name: a\nsource: &s\n  tables: [a, \"!b\"]\n  table-names-config:\n    - {table: a, primaryKeys: [x]}\nsink:\n  <<: *s\n"))
	f.Add([]byte("\xff\xfen\x00:\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := decodeText(data, "job.yaml")
		if err != nil || strings.Contains(text, "-file") { // the fuzzer must not pick files to open
			return
		}
		if j, err := load(text, Input{File: "job.yaml", From: "mysql://u@db/shop", To: "sqlite:x", LookupEnv: testEnv}, nil); (j == nil) == (err == nil) {
			t.Fatalf("got %v and %v", j, err)
		}
	})
}

// FuzzSet gives any text to every option, and so to every parser of a value.
func FuzzSet(f *testing.F) {
	for _, seed := range []string{"1m30s", "1.5 MiB", "5400-5408", "[a, '!b']", "{a.b: c}", "[{table: a, primaryKeys: b}]", `a\Q`, "${URL}"} {
		for which := range options {
			f.Add(uint(which), seed)
		}
	}
	f.Fuzz(func(t *testing.T, which uint, text string) {
		key := options[which%uint(len(options))].key
		if strings.HasSuffix(key, "-file") {
			return
		}
		j, err := loadOne(Input{From: "mysql://u@db/shop", To: "mysql://u@db", Set: []string{key + "=" + text}, LookupEnv: testEnv})
		if err == nil && j.Source.Tables.FoldCase().Match(table("mysql.user")) {
			t.Fatalf("%s selects a system table", key)
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("a${PW}$${b}${c:d}")
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := testEnv.Expand(text); err == nil {
			equal(t, len(e.Substituted), len(e.Text))
		}
		e, err := testEnv.Expand(strings.ReplaceAll(text, "${", "$${"))
		equal(t, []any{e.Text, err}, []any{text, nil})
	})
}

// FuzzURL checks that any password survives both a variable and percent-encoding.
func FuzzURL(f *testing.F) {
	f.Add(hostilePassword)
	f.Fuzz(func(t *testing.T, password string) {
		env := tree.Environment(func(string) (string, bool) { return password, true })
		forms := []string{"${P}"}
		if utf8.ValidString(password) {
			forms = append(forms, strings.ReplaceAll(url.QueryEscape(password), "+", "%20"))
		}
		for _, form := range forms {
			e, err := env.Expand("mysql://u:" + form + "@db/shop")
			if err != nil {
				t.Fatal(err)
			}
			u, err := parseURL(e, schemesOf["source"])
			equal(t, []any{u.User, u.Password.Reveal(), u.Host, u.Database, err}, []any{"u", password, "db", "shop", nil})
		}
	})
}

// FuzzName checks that any name can be back-quoted, and that globs agree with regexp.
func FuzzName(f *testing.F) {
	f.Add("a*b?*", "a.`bébb")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(pattern) {
			return
		}
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		parts, err := parseExactName(quoted+"."+quoted, 2)
		equal(t, []any{parts, err}, []any{[]string{name, name}, nil})
		if g, ok := parseNamePart(pattern); ok && pattern[0] != '`' {
			re := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
			equal(t, g.match(name, false), regexp.MustCompile("(?s)^"+re+"$").MatchString(name))
		}
	})
}

// FuzzAlternatives holds the parts of a pattern to matching just what the whole does.
func FuzzAlternatives(f *testing.F) {
	f.Add(`a|b(c|d)|[|]|e\|f`, "bd")
	f.Add(`s\.(a|b+)_[0-9]`, "s.bb_1")
	f.Add(`(?i)a|b`, "B")
	f.Add(`\Qa|b\E|c`, "a|b")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		whole, err := (&draft{}).wholePattern(pattern)
		if err != nil || whole == nil {
			return
		}
		parts := (&draft{}).alternatives(whole)
		if slices.ContainsFunc(parts, func(p change.Pattern) bool { return p.Matches(name) }) != whole.MatchString(name) {
			t.Fatalf("the %d parts of %s disagree with it on %q", len(parts), pattern, name)
		}
	})
}
