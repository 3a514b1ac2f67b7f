package seatunnel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A path is the way of rows from a source, through some transforms, to a sink.
type path struct {
	source, sink *block
	steps        []*block
}

// wire follows each sink's plugin_input back to the sources. A plugin without one reads the transform before it, or else the one source.
func (t *Translator) wire(sources, transforms, sinks []*block) (paths []path, err error) {
	producers := slices.Concat(sources, transforms)
	var follow func(reader *block, p path) error
	follow = func(reader *block, p path) error {
		feeders, err := t.feedersOf(reader, producers, len(sources), len(producers)+len(sinks) <= 3)
		feeders = slices.DeleteFunc(feeders, func(b *block) bool { return slices.Contains(p.steps, b) })
		if err == nil && len(feeders) == 0 {
			return tree.ProblemAt(reader.At, "no plugin feeds this one; set its plugin_input to another's plugin_output")
		}
		for _, b := range feeders {
			switch {
			case err != nil:
			case b.section == "transform":
				err = follow(b, path{sink: p.sink, steps: append([]*block{b}, p.steps...)})
			case slices.ContainsFunc(paths, func(other path) bool { return other.source == b && other.sink == p.sink }):
				err = tree.ProblemAt(p.sink.At, "this sink gets the rows of one source in two ways; write a sink for each")
			default:
				paths = append(paths, path{b, p.sink, p.steps})
			}
		}
		return err
	}
	for _, sink := range sinks {
		if err := follow(sink, path{sink: sink}); err != nil {
			return nil, err
		}
	}
	for _, b := range producers {
		if !slices.ContainsFunc(paths, func(p path) bool { return p.source == b || slices.Contains(p.steps, b) }) {
			t.Problems.Addf(b.At, "this %s's rows never reach the sink; name its plugin_output as the next plugin_input, or remove it", b.section)
		}
	}
	sourceNames, sinkNames := names(sources), names(sinks)
	for _, p := range paths {
		t.Pipelines = append(t.Pipelines, change.Pipeline{Source: sourceNames[p.source], Sink: sinkNames[p.sink]})
	}
	return paths, nil
}

// feedersOf returns the plugins whose rows another reads. In a file with at most one transform, SeaTunnel forgives an input that nothing has as its output.
func (t *Translator) feedersOf(reader *block, producers []*block, sources int, forgiving bool) (feeders []*block, err error) {
	before := producers
	if at := slices.Index(producers, reader); at >= 0 {
		before = producers[:at]
	}
	for _, input := range reader.inputs {
		named := func(among []*block) []*block {
			return slices.DeleteFunc(slices.Clone(among), func(b *block) bool { return b.output != input || b == reader })
		}
		found := named(before)
		if len(found) == 0 {
			found = named(producers)
		}
		switch last := len(found) - 1; {
		case last >= 0 && found[last].section == "transform": // which has taken the name over
			feeders = append(feeders, found[last])
		case last >= 0:
			feeders = append(feeders, found...)
		case !forgiving || sources > 1:
			return nil, nil
		default:
			t.warnf("%s: no plugin_output is %s, so this plugin reads the one before it", reader.At, tree.Shown(input))
		}
	}
	if feeders != nil {
		return feeders, nil
	} else if sources > 1 {
		return nil, tree.ProblemAt(reader.At, "the file has several sources, and this plugin doesn't say which it reads; set its plugin_input")
	}
	return slices.Clone(before[len(before)-1:]), nil
}

var notInName = regexp.MustCompile(`^[^A-Za-z0-9]+|[^\w-]`)

// names calls each of several plugins by its output or else its kind, and numbers those that would be alike.
func names(blocks []*block) map[*block]string {
	const longest = 28
	named, taken := map[*block]string{}, map[string]bool{}
	for _, b := range blocks {
		base := cmp.Or(notInName.ReplaceAllString(cmp.Or(b.output, strings.ToLower(b.name)), ""), b.section)
		base = base[:min(len(base), longest)]
		name := base
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprint(base, n)
		}
		if taken[strings.ToLower(name)] = true; len(blocks) > 1 {
			named[b] = name
		}
	}
	return named
}
