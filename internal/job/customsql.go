package job

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

func (d *draft) setCustomSQL(a tree.Argument) error {
	return parsed("", d.parseCustomSQL, func(d *draft) *string { return &d.job.Sink.CustomSQL }).apply(d, a)
}

func (d *draft) parseCustomSQL(text string) (string, error) {
	t, err := d.parseTemplate(text)
	if text == "" {
		err = errors.New("the statement is empty; give one")
	}
	return string(t), err
}

// A sqlDialect is how a sink's SQL quotes names and text.
type sqlDialect struct {
	// token matches a quoted part, a comment, or a word, which may hold placeholders.
	token *regexp.Regexp
	// nameQuote encloses a name, and a backslash escapes within the quotes in backslashed.
	nameQuote, backslashed string
}

func newDialect(nameQuote, backslashed string, tokens ...string) sqlDialect {
	for _, quote := range []string{"'", `"`, "`"} {
		if strings.Contains(backslashed, quote) {
			tokens = append(tokens, quote+`(?:\\.|[^\\`+quote+`])*`+quote)
		} else {
			tokens = append(tokens, quote+`[^`+quote+`]*`+quote)
		}
	}
	tokens = append(tokens, `--[^\n]*`, `(?:\$\{\w+\}|[\pL\pN_])+`)
	return sqlDialect{regexp.MustCompile(`(?s)` + strings.Join(tokens, "|")), nameQuote, backslashed}
}

// Comments that nest, and dollar quotes, are taken to run to the statement's end.
var (
	clickHouseSQL = newDialect("`", "'\"`", `/\*.*`, `#[^\n]*`, `//[^\n]*`, `\$\w*\$[^{].*`, `\$\w*\$\$\{.*`)
	sqlDialects   = map[string]sqlDialect{
		schemeMySQL:    newDialect("`", `'"`, `/\*.*?\*/`, `#[^\n]*`),
		schemeSQLite:   newDialect(`"`, "", `/\*.*?\*/`, `\[[^\]]*\]`),
		schemePostgres: newDialect(`"`, "", `/\*.*`, `[eE]'(?:\\.|''|[^\\'])*'`, `[uU]&['"].*`, `\$\w*\$[^{].*`, `\$\w*\$\$\{.*`),
	}
	plainName = regexp.MustCompile(`^[\pL\pN_]*$`)
)

// CustomSQLFor returns CustomSQL with the placeholders filled in from a table's
// name after the transforms. Whatever that name holds, it stays a name or a text.
func (s Sink) CustomSQLFor(source change.TableName) (statement string, err error) {
	dialect, found := sqlDialects[s.Endpoint.Scheme]
	if !found {
		dialect = clickHouseSQL
	}
	statement = dialect.token.ReplaceAllStringFunc(s.CustomSQL, func(token string) string {
		filled, safe := dialect.fill(template(token), source)
		if !safe {
			err = errors.New("its name can't stand safely where sink.custom_sql has a placeholder, in a comment or a special kind of quotes; " +
				"put the placeholder in plain quotes or in none, ahead of any comment, or give the table a plain name with TableRename")
		}
		return filled
	})
	if err != nil {
		return "", err
	}
	return statement, nil
}

func (d sqlDialect) fill(token template, source change.TableName) (filled string, safe bool) {
	isPlain := func(placeholder, name string) bool {
		return !strings.Contains(string(token), placeholder) || plainName.MatchString(name)
	}
	switch quote := string(token[:1]); {
	case isPlain(databasePlaceholder, source.Database) && isPlain(tablePlaceholder, source.Table):
		return token.fill(source), true
	case strings.Contains("'\"`", quote):
		return token.fill(change.TableName{Database: d.escape(source.Database, quote), Table: d.escape(source.Table, quote)}), true
	case plainName.MatchString(token.fill(change.TableName{})):
		return d.nameQuote + d.escape(token.fill(source), d.nameQuote) + d.nameQuote, true
	default:
		return "", false
	}
}

func (d sqlDialect) escape(text, quote string) string {
	if strings.Contains(d.backslashed, quote) {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return strings.ReplaceAll(text, quote, quote+quote)
}
