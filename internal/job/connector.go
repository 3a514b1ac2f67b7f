package job

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/debezium"
)

// readConnector is readYAML for one of Debezium's connectors.
func readConnector(t *debezium.Translator) []*draft {
	d := &draft{given: settings{}, connector: t}
	t.Given, t.Problems, t.Pattern = d.given, &d.errs, d.wholePattern
	t.Translate()
	d.job.Warnings = t.Warnings
	return []*draft{d}
}

// addConnectorSteps adds what a connector says of tables and columns, ahead of any other transforms. What it says of events is only for a sink of events.
func (d *draft) addConnectorSteps() {
	t := d.connector
	var steps []change.Transform
	if t.Excluded != nil {
		steps = append(steps, change.Transform{Origin: t.At.String(), Applies: func(change.TableName) bool { return true }, TableFilter: func(name change.TableName) bool {
			return !slices.ContainsFunc(t.Excluded, func(excludes func(change.TableName) bool) bool { return excludes(name) })
		}})
	}
	for _, list := range t.Columns {
		c := list.Concealment
		c.OfDebezium, c.Column = true, strings.ToLower(c.Glob)
		c.MatchesIn = func(table change.TableName, column string) bool {
			return list.Keeps != slices.ContainsFunc(list.Patterns, func(p *regexp.Regexp) bool { return p.MatchString(table.String() + "." + column) })
		}
		if c.Key != nil {
			d.job.secrets = append(d.job.secrets, NewSecret(c.Key()))
		}
		var beginnings []func(string) bool
		for _, p := range list.Patterns {
			beginnings = append(beginnings, mayBeginWith(p))
		}
		steps = append(steps, change.Transform{Origin: list.At.String(), Conceal: &c, Applies: func(table change.TableName) bool {
			return list.Keeps || slices.ContainsFunc(beginnings, func(begins func(string) bool) bool { return begins(table.String() + ".") })
		}})
	}
	d.job.Transforms = append(steps, d.job.Transforms...)
}

// fitConnector leaves out what a connector says of its events where the sink has no use for it.
func (d *draft) fitConnector() {
	scheme := d.sink.url.Scheme
	for _, rows := range [][]option{eventOptions, spellingOptions, consumerOptions, kafkaOptions, registryOptions, bearerOptions} {
		for _, key := range keysOf(rows) {
			isForLines := slices.Contains(keysOf(slices.Concat(eventOptions, spellingOptions)), key) && key != keyKeySchemas && (scheme == schemeFile || scheme == schemeStdout)
			if v := d.given[key]; v != nil && v.Literal && scheme != schemeKafka && !isForLines {
				delete(d.given, key)
			}
		}
	}
}

// mayBeginWith returns a test of whether a pattern matches some text with a prefix. So a step is for just the tables
// whose columns it may name, and goes with those through their renames.
func mayBeginWith(pattern *regexp.Regexp) func(prefix string) bool {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	program, _ := syntax.Compile(parsed.Simplify())
	var reach func(states map[uint32]bool, at uint32)
	reach = func(states map[uint32]bool, at uint32) {
		if states[at] {
			return
		}
		states[at] = true
		if inst := &program.Inst[at]; inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch {
			reach(states, inst.Out)
			reach(states, inst.Arg)
		} else if inst.Op == syntax.InstCapture || inst.Op == syntax.InstEmptyWidth || inst.Op == syntax.InstNop {
			reach(states, inst.Out)
		}
	}
	return func(prefix string) bool {
		states := map[uint32]bool{}
		reach(states, uint32(program.Start))
		for _, r := range prefix {
			next := map[uint32]bool{}
			for at := range states {
				if inst := &program.Inst[at]; inst.Op >= syntax.InstRune && inst.MatchRune(r) {
					reach(next, inst.Out)
				}
			}
			states = next
		}
		return len(states) > 0
	}
}
