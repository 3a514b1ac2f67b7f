package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// forms gives, for each kind of expression, those that mean the same to MySQL, or after " | " how it spells them.
// The kinds are integers, decimals, texts, dates with times and conditions, and the first few of each are its leaves.
var forms = map[string][]string{
	"I": {"a", "b", "7", "-3", "(<I> + <I>)", "(<I> - <I>)", "(<I> * b)", "(<I> / 7) | (<I> DIV 7)", "(<I> % -5)", "ABS(<I>)", "SIGN(<D>)", "ROUND(<I>, -1)",
		"CHAR_LENGTH(<T>)", "OCTET_LENGTH(<T>)", "YEAR(<W>) | CAST(YEAR(<W>) AS SIGNED)", "QUARTER(<W>)", "DAY_OF_YEAR(<W>) | DAYOFYEAR(<W>)", "WEEK(<W>) | WEEK(<W>, 1)", "MINUTE(<W>)",
		"DAY_OF_WEEK(<W>) | (WEEKDAY(<W>) + 1)", "DATEDIFF(<W>, <W>) | (0 - DATEDIFF(<W>, <W>))", "DATEDIFF(<W>, <W>, 'HOUR') | TIMESTAMPDIFF(HOUR, <W>, <W>)",
		"CASE WHEN <B> THEN <I> ELSE <I> END", "COALESCE(<I>, <I>)", "NULLIF(<I>, <I>)", "LOCATE('b', COALESCE(<T>, ''))",
		"CAST(<D> % 1000 AS BIGINT) | CAST(TRUNCATE(<D> % 1000, 0) AS SIGNED)"},
	"D": {"p", "q", "0.25", "-1.5", "(<D> + <D>)", "(<D> - <I>)", "(<D> * p)", "(<I> * q)", "(<D> % 2.5)", "-(<D>)", "ROUND(<D>, 1)", "TRUNCATE(<D>, 1)",
		"FLOOR(<D>)", "CEIL(<D>)", "CASE WHEN <B> THEN <D> ELSE <I> END", "IFNULL(<D>, <D>)"},
	"T": {"s", "u", "'b'", "' é '", "UPPER(<T>)", "LOWER(<T>)", "LEFT(<T>, b % 5)", "RIGHT(<T>, b % 5)", "TRIM(<T>)", "LTRIM(<T>)", "REPLACE(<T>, 'b', 'éé')",
		"CONCAT_WS('-', <T>, <T>, <I>)", "CONCAT(<T>, <T>) | CONCAT_WS('', <T>, <T>)", "LPAD(<T>, 6, '*')", "RPAD(<T>, 3, '*')", "REPEAT(<T>, 2)",
		"SUBSTRING(<T>, 2, 3) | NULLIF(SUBSTRING(<T>, 2, 3), '')", "CAST(<I> AS VARCHAR) | CONCAT('', <I>)", "CASE <I> WHEN 7 THEN <T> ELSE <T> END",
		"FORMATDATETIME(<W>, 'yyyy/MM/dd hh:mm a EEE MMMM') | CONVERT(DATE_FORMAT(<W>, '%Y/%m/%d %h:%i %p %a %M') USING utf8mb4) COLLATE utf8mb4_0900_bin"},
	"W": {"d", "e", "d", "e", "DATEADD(<W>, b, 'MONTH') | (<W> + INTERVAL b MONTH)", "DATEADD(<W>, a, 'MINUTE') | (<W> + INTERVAL a MINUTE)",
		"DATEADD(<W>, b) | (<W> + INTERVAL b DAY)", "DATE_TRUNC(<W>, 'DAY') | CAST(DATE(<W>) AS DATETIME)", "COALESCE(<W>, <W>)"},
	"B": {"a > b", "p <= q", "s = u", "d < e", "(<I> < <D>)", "(<T> >= <T>)", "(<B> AND <B>)", "(<B> OR <B>)", "(NOT <B>)", "(<I> IN (7, b, NULL))",
		"(<D> BETWEEN <I> AND <D>)", "(<T> LIKE '%b_')", "(<W> IS NULL)", "(<W> <> <W>)"},
}

var operand = regexp.MustCompile(`<[IDTWB]>`)

func randomExpression(r *rand.Rand, kind string, depth int) (ours, mysqls string) {
	const leaves = 4
	choices := forms[kind][:leaves]
	if depth > 0 {
		choices = forms[kind][leaves-1:]
	}
	ours, mysqls, differs := strings.Cut(choices[r.IntN(len(choices))], " | ")
	if !differs {
		mysqls = ours
	}
	for _, place := range operand.FindAllString(ours, -1) {
		a, b := randomExpression(r, place[1:2], r.IntN(depth))
		ours, mysqls = strings.Replace(ours, place, a, 1), strings.Replace(mysqls, place, b, 1)
	}
	return ours, mysqls
}

func randomOperands(r *rand.Rand, id int) string {
	text := func() string { return "'" + string([]rune("ab É😀 bZ b")[r.IntN(5):5+r.IntN(6)]) + "'" }
	moment := func() string { return fmt.Sprintf("'2019-12-25' + INTERVAL %d SECOND", r.IntN(4e7)) }
	values := []string{fmt.Sprint(r.IntN(2e6) - 1e6), fmt.Sprint(r.IntN(41) - 20), fmt.Sprintf("%d / 100", r.IntN(2000)-1000),
		fmt.Sprintf("%d%d.%04d", r.Int64N(2e12)-1e12, r.IntN(1e8), r.IntN(1e4)), text(), text(), moment(), moment()}
	if at := r.IntN(3 * len(values)); at < len(values) {
		values[at] = "NULL"
	}
	return fmt.Sprintf("(%d, %s)", id, strings.Join(values, ", "))
}

func TestRandomExpressionsGiveWhatMySQLGives(t *testing.T) {
	t.Parallel()
	r, source, sink := rand.New(rand.NewPCG(16, 1)), NewSource(t, GTIDOn), NewSink(t, SQLite)
	var rows, items, theirs []string
	for id := range 100 {
		rows = append(rows, randomOperands(r, id))
	}
	source.Exec(`CREATE TABLE operands (id INT PRIMARY KEY, a INT, b TINYINT, p DECIMAL(5,2), q DECIMAL(26,4), s VARCHAR(20), u TEXT, d DATETIME, e DATETIME)
		COLLATE utf8mb4_0900_bin`)
	source.Exec("INSERT INTO operands VALUES " + strings.Join(rows, ", "))
	for i := range 500 {
		kind := "IDTWB"[i%5:][:1]
		ours, mysqls := randomExpression(r, kind, 3)
		// Text keeps a sink's own way of printing out of it. MySQL's scale and its zero's sign may differ.
		form := map[string][2]string{"D": {"TRIM_SCALE(%s)", "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST(%s AS DECIMAL(65,20))))"},
			"W": {"FORMATDATETIME(%s, 'yyyy-MM-dd HH:mm:ss')", "%s"}, "I": {"%s", "%s"}, "T": {"%s", "%s"}, "B": {"CAST(%s AS INT)", "%s"}}[kind]
		items, theirs = append(items, fmt.Sprintf(form[0]+" AS c%d", ours, i)), append(theirs, fmt.Sprintf(form[1], mysqls))
	}
	query := "SELECT " + strings.Join(items, ", ") + ", id FROM t"
	newJobFile(t, sink, fmt.Sprintf("source.url: %q\ntransform: [{sql: {query: %q}}]", source.URL(), query)).catchUp()

	got, err := sink.Query("SELECT * FROM operands ORDER BY id")
	if err != nil || len(got) != len(rows) {
		t.Fatalf("%d rows, %v", len(got), err)
	}
	want := source.Query("SELECT " + strings.ReplaceAll(strings.Join(theirs, ", "), "' é '", "_utf8mb4' é ' COLLATE utf8mb4_0900_bin") + " FROM operands ORDER BY id")
	for i, item := range items {
		for row := range want {
			if got[row][i] != want[row][i] {
				t.Errorf("%s is %q for %s, and in MySQL %q", item, got[row][i], rows[row], want[row][i])
				break
			}
		}
	}
}
