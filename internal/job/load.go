package job

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/seatunnel"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// An Input is a job as the command line gives it. Every part is optional.
type Input struct {
	File, From, To, Name, State, Shard string
	// Tables are table-list entries; each may hold several, separated by commas.
	Tables          []string
	FollowNewTables bool
	// Set holds section.key=value assignments.
	Set []string
	// Variables hold key=value pairs for ${key}; each may hold several, separated by commas.
	Variables []string
	// LookupEnv resolves ${NAME}; nil means os.LookupEnv.
	LookupEnv func(string) (string, bool)
}

// Load reads the file, lays the flags and then each --set over it, and checks
// the result. Its error lists every problem, one to a line.
func Load(in Input) (*Job, error) {
	text := ""
	if in.File != "" {
		var err error
		if text, err = readJobText(in.File); err != nil {
			return nil, err
		}
	}
	return load(text, in, readJobText)
}

// readYAML records a YAML file's settings. It returns an error only if nothing more can be judged.
func (d *draft) readYAML(text, path string) error {
	root, err := parseYAML(text, tree.Place{Source: path, Line: 1})
	if err != nil {
		return err
	}
	if root.Kind != tree.MapValue && root.Kind != tree.NullValue {
		return tree.ProblemAt(root.At, "this is not a job; a job file holds the keys source: and sink:, each with a url: indented below it")
	}
	for _, f := range root.Fields {
		d.given.collect(f, &d.errs)
	}
	return nil
}

// load is Load, given the file's text. The file's name picks its syntax.
func load(text string, in Input, readText func(path string) (string, error)) (*Job, error) {
	variables, err := seatunnel.ParseVariables(in.Variables)
	if err != nil {
		return nil, err
	}
	d := &draft{given: settings{}, env: in.LookupEnv, failed: map[string]bool{}}
	if d.env == nil {
		d.env = os.LookupEnv
	}
	if seatunnel.IsFile(in.File) {
		dialect := &seatunnel.Translator{Options: draftOptions{d}, Given: d.given, Problems: &d.errs, Env: d.env, Variables: variables, ReadText: readText}
		err = dialect.Translate(text, in.File)
		d.seatunnel, d.job.Warnings = true, dialect.Warnings
	} else {
		err = d.readYAML(text, in.File)
	}
	if err != nil {
		return nil, err
	}
	lookUp, substituted := d.env.Under(variables), 0
	d.env = func(name string) (string, bool) {
		text, found := lookUp(name)
		if substituted += len(text); substituted > tree.MaxResolvedBytes {
			return "", found
		}
		return text, found
	}
	d.given.overlay(in.flagSettings())
	for _, assignment := range in.Set {
		d.given.assign(assignment, &d.errs)
	}
	if d.applyOptions(); substituted > tree.MaxResolvedBytes {
		return nil, fmt.Errorf("variables add more than %d MiB to the job; use fewer of them", tree.MaxResolvedBytes>>20)
	}
	d.finish()
	if len(d.errs) > 0 {
		return nil, errors.New(d.job.Redact(d.errs.Error()))
	}
	return &d.job, nil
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
