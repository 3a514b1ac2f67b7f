package job

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/debezium"
	"github.com/tailrace-cdc/tailrace/internal/job/seatunnel"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// An Input is a job as the command line gives it. Every part is optional.
type Input struct {
	File, From, To, Name, State, Shard string
	// Tables are table-list entries; each may hold several, separated by commas.
	Tables          []string
	FollowNewTables bool
	// Sources and Sinks, unless empty, narrow the job to the pipelines of those with these names.
	Sources, Sinks []string
	// Set holds section.key=value assignments.
	Set []string
	// Variables hold key=value pairs for ${key}; each may hold several, separated by commas.
	Variables []string
	// LookupEnv resolves ${NAME}; nil means os.LookupEnv.
	LookupEnv func(string) (string, bool)
}

// Load reads the file, lays the flags and then each --set over it, and checks the result.
// It returns a Job for each pipeline. Its error lists every problem, one to a line.
func Load(in Input) ([]*Job, error) {
	text := ""
	if in.File != "" {
		var err error
		if text, err = readJobText(in.File); err != nil {
			return nil, err
		}
	}
	return loadAll(text, in, readJobText)
}

// readYAML returns a draft with the settings of each pipeline. It returns an error only if nothing more can be judged.
func readYAML(text, path string) ([]*draft, error) {
	root, err := parseYAML(text, tree.Place{Source: path, Line: 1})
	if err != nil {
		return nil, err
	}
	if root.Kind != tree.MapValue && root.Kind != tree.NullValue {
		return nil, tree.ProblemAt(root.At, "this is not a job; a job file holds the keys source: and sink:, each with a url: indented below it")
	}
	common, named := &draft{given: settings{}}, ends{}
	for _, f := range root.Fields {
		if !named.collect(f, &common.errs) {
			common.given.collect(f, &common.errs)
		}
	}
	return named.pair(common)
}

// readSeaTunnel is readYAML for that dialect. It translates the file once for each pipeline, as that uses its values up.
func readSeaTunnel(text, path string, dialect seatunnel.Translator) (drafts []*draft, err error) {
	for count := 1; len(drafts) < count; {
		d, t := &draft{given: settings{}, seatunnel: true}, dialect
		t.Options, t.Given, t.Problems = draftOptions{d}, d.given, &d.errs
		if err := t.Translate(text, path, len(drafts)); err != nil {
			return nil, err
		}
		if count = len(t.Pipelines); count > maxPipelines {
			return nil, errTooManyPipelines
		}
		d.job.Pipeline, d.job.Warnings = t.Pipelines[len(drafts)], t.Warnings
		drafts = append(drafts, d)
	}
	return drafts, nil
}

// loadAll is Load, given the file's text. The file's name picks its syntax.
func loadAll(text string, in Input, readText func(path string) (string, error)) ([]*Job, error) {
	variables, err := seatunnel.ParseVariables(in.Variables)
	if err != nil {
		return nil, err
	}
	env := tree.Environment(in.LookupEnv)
	if env == nil {
		env = os.LookupEnv
	}
	var drafts []*draft
	if connector, failure := debezium.Read(text, in.File, env.Under(variables), readText); failure != nil {
		err = failure
	} else if connector != nil {
		drafts = readConnector(connector)
	} else if seatunnel.IsFile(in.File) {
		drafts, err = readSeaTunnel(text, in.File, seatunnel.Translator{Env: env, Variables: variables, ReadText: readText})
	} else {
		drafts, err = readYAML(text, in.File)
	}
	if err != nil {
		return nil, err
	}
	var all []change.Pipeline
	for _, d := range drafts {
		all = append(all, d.job.Pipeline)
	}
	lookUp, substituted := env.Under(variables), 0
	for _, d := range drafts {
		d.failed, d.env = map[string]bool{}, func(name string) (string, bool) {
			text, found := lookUp(name)
			if substituted += len(text); substituted > tree.MaxResolvedBytes {
				return "", found
			}
			return text, found
		}
		d.layOver(in, all)
		if d.applyOptions(); substituted > tree.MaxResolvedBytes {
			return nil, fmt.Errorf("variables add more than %d MiB to the job; use fewer of them", tree.MaxResolvedBytes>>20)
		}
		d.finish()
	}
	return gather(drafts, in)
}

func (in Input) flagSettings() settings {
	s := settings{}
	put := func(flag, key, text string) {
		if text != "" {
			s[key] = tree.Scalar(text, tree.Place{Source: flag})
		}
	}
	put("--from", keySourceURL, in.From)
	put("--to", keySinkURL, in.To)
	put("--name", keyName, in.Name)
	put("--shard", keyShard, in.Shard)
	put("--state", keyState, in.State)
	if len(in.Tables) > 0 {
		// An empty list is refused later, rather than taken for all tables.
		s[keyTables] = tree.Scalar(strings.Join(in.Tables, ","), tree.Place{Source: "--tables"})
	}
	if in.FollowNewTables {
		put("--follow-new-tables", keyFollowCreated, "true")
		put("--follow-new-tables", keyBackfillAppeared, "true")
	}
	return s
}

// assign carries out one --set. Only maps and lists of objects are read as YAML,
// so a password or a ! exclusion needs no quoting.
func (s settings) assign(assignment string, errs *tree.Problems) {
	at := tree.Place{Source: "--set"}
	key, text, ok := strings.Cut(assignment, "=")
	if !ok {
		errs.Addf(at, "an assignment has no =; write section.key=value, as in source.stop.mode=latest")
		return
	}
	key = strings.TrimSpace(key)
	v := tree.Scalar(text, at)
	o, entry := findOption(key)
	if o != nil && entry == "" && (o.shape == mapShape || o.shape == objectsShape) {
		var err error
		if v, err = parseYAML(text, at); err != nil {
			errs.Add(at, key, err)
			return
		}
	}
	later := settings{}
	later.collect(tree.Field{Key: key, At: at, Value: v}, errs)
	if entry != "" && s[o.key] != nil {
		// Setting one entry of a map keeps the others.
		others := slices.DeleteFunc(tree.Leaves(s[o.key]), func(f tree.Field) bool { return f.Key == entry })
		later[o.key].Fields = append(others, later[o.key].Fields...)
	}
	s.overlay(later)
}
