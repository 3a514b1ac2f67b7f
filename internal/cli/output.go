package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A page is a report for people. Names and values on it can't steer a terminal.
type page struct{ bytes.Buffer }

func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

func (p *page) line(format string, arguments ...any) {
	p.WriteString(printable(fmt.Sprintf(format, arguments...)) + "\n")
}

func (p *page) table(rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(columns, printable(cell)+"\t") // a builder takes everything
		}
		_, _ = io.WriteString(columns, "\n")
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

// inPipelines puts two columns before a table's others if its rows, after the heading, are those of named pipelines.
func inPipelines(rows [][]string, pipelineOf func(row int) change.Pipeline) [][]string {
	if len(rows) == 1 || !pipelineOf(0).IsNamed() {
		return rows
	}
	rows[0] = append([]string{"SOURCE", "SINK"}, rows[0]...)
	for i, row := range rows[1:] {
		rows[i+1] = append([]string{cmp.Or(pipelineOf(i).Source, "-"), cmp.Or(pipelineOf(i).Sink, "-")}, row...)
	}
	return rows
}

// show prints a result to stdout: as JSON, or as describe words it.
func (in *invocation) show(asJSON bool, result any, describe func(*page)) error {
	p := &page{}
	if asJSON {
		encoder := json.NewEncoder(p)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(result); err != nil {
			return err
		}
	} else {
		describe(p)
	}
	_, err := io.WriteString(in.stdout, in.stderr.text(p.String()))
	return err
}
