package job

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// minDistinctLength is the length below which a password may turn up by chance.
const minDistinctLength = 6

// ordinaryWords are placeholder passwords that messages also use as words.
const ordinaryWords = "password default tailrace clickhouse sqlite mariadb source replication database localhost"

// Redact masks the job's passwords in text, raw, quoted or URL-encoded. It is a
// backstop for text that others wrote, such as a driver's errors.
//
// Masking a short password, or one that is also a name in the job, would garble
// the text and give the password away. Those are masked only where a password
// stands: in ":password@" and after "password=".
func (j *Job) Redact(text string) string {
	var passwords []string
	for _, s := range append([]Secret{j.Source.Endpoint.Password, j.Sink.Endpoint.Password}, j.secrets...) {
		if p := s.Reveal(); p != "" && !slices.Contains(passwords, p) {
			passwords = append(passwords, p)
		}
	}
	// Longest first, since one password may contain another.
	slices.SortFunc(passwords, func(a, b string) int { return len(b) - len(a) })
	for _, password := range passwords {
		for _, form := range spellings(password) {
			if !strings.Contains(text, form) {
				continue
			}
			text = strings.ReplaceAll(text, ":"+form+"@", ":"+mask+"@")
			text = replaceWord(text, "password="+form, "password="+mask)
			switch {
			case j.isOrdinary(password):
			case consistsOf(form, unicode.IsLetter), consistsOf(form, unicode.IsDigit):
				text = replaceWord(text, form, mask)
			default:
				text = strings.ReplaceAll(text, form, mask)
			}
		}
	}
	return text
}

func spellings(password string) []string {
	quoted := strconv.Quote(password)
	query := url.QueryEscape(password)
	return slices.Compact([]string{
		strings.ReplaceAll(query, "+", "%20"), query, url.PathEscape(password),
		url.UserPassword("", password).String()[1:], quoted[1 : len(quoted)-1], password,
	})
}

func (j *Job) isOrdinary(password string) bool {
	if utf8.RuneCountInString(password) < minDistinctLength {
		return true
	}
	names := append(strings.Fields(ordinaryWords), j.Name)
	for _, e := range []Endpoint{j.Source.Endpoint, j.Sink.Endpoint} {
		names = append(names, e.User, e.Host, e.Database)
	}
	if j.Source.Tables != nil {
		for _, e := range j.Source.Tables.include {
			names = append(names, string(e.database), string(e.table))
		}
	}
	return slices.Contains(names, password)
}

func consistsOf(text string, class func(rune) bool) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !class(r) })
}

// replaceWord replaces word wherever it is not part of a longer one.
func replaceWord(text, word, replacement string) string {
	inWord := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for done := 0; ; {
		i := strings.Index(text[done:], word)
		if i < 0 {
			return out.String() + text[done:]
		}
		start, end := done+i, done+i+len(word)
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		if inWord(before) || inWord(after) {
			out.WriteString(text[done:end])
		} else {
			out.WriteString(text[done:start] + replacement)
		}
		done = end
	}
}
