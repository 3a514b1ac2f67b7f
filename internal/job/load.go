package job

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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
	return load(text, in, &hoconReader{readText: readJobText})
}

// readYAML records a YAML file's settings. It returns an error only if nothing more can be judged.
func (d *draft) readYAML(text, path string) error {
	root, err := parseYAML(text, place{path, 1})
	if err != nil {
		return err
	}
	if root.kind != mapValue && root.kind != nullValue {
		return problemAt(root.at, "this is not a job; a job file holds the keys source: and sink:, each with a url: indented below it")
	}
	for _, f := range root.fields {
		d.given.collect(f, &d.errs)
	}
	return nil
}

// load is Load, given the file's text. The file's name picks its syntax.
func load(text string, in Input, reader *hoconReader) (*Job, error) {
	variables, err := parseVariables(in.Variables)
	if err != nil {
		return nil, err
	}
	d := &draft{given: settings{}, env: in.LookupEnv, failed: map[string]bool{}}
	if d.env == nil {
		d.env = os.LookupEnv
	}
	if isSeaTunnelFile(in.File) {
		err = d.readSeaTunnel(text, in.File, reader, variables)
	} else {
		err = d.readYAML(text, in.File)
	}
	if err != nil {
		return nil, err
	}
	lookUp, substituted := d.env.under(variables), 0
	d.env = func(name string) (string, bool) {
		text, found := lookUp(name)
		if substituted += len(text); substituted > maxResolvedBytes {
			return "", found
		}
		return text, found
	}
	d.given.overlay(in.flagSettings())
	for _, assignment := range in.Set {
		d.given.assign(assignment, &d.errs)
	}
	if d.applyOptions(); substituted > maxResolvedBytes {
		return nil, fmt.Errorf("variables add more than %d MiB to the job; use fewer of them", maxResolvedBytes>>20)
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
			s[key] = scalar(text, place{source: flag})
		}
	}
	put("--from", keySourceURL, in.From)
	put("--to", keySinkURL, in.To)
	put("--name", keyName, in.Name)
	put("--shard", keyShard, in.Shard)
	put("--state", keyState, in.State)
	if len(in.Tables) > 0 {
		// An empty list is refused later, rather than taken for all tables.
		s[keyTables] = scalar(strings.Join(in.Tables, ","), place{source: "--tables"})
	}
	if in.FollowNewTables {
		put("--follow-new-tables", keyFollowCreated, "true")
		put("--follow-new-tables", keyBackfillAppeared, "true")
	}
	return s
}

// assign carries out one --set. Only maps and lists of objects are read as YAML,
// so a password or a ! exclusion needs no quoting.
func (s settings) assign(assignment string, errs *problems) {
	at := place{source: "--set"}
	key, text, ok := strings.Cut(assignment, "=")
	if !ok {
		errs.addf(at, "an assignment has no =; write section.key=value, as in source.stop.mode=latest")
		return
	}
	key = strings.TrimSpace(key)
	v := scalar(text, at)
	o, entry := findOption(key)
	if o != nil && entry == "" && (o.shape == mapShape || o.shape == objectsShape) {
		var err error
		if v, err = parseYAML(text, at); err != nil {
			errs.add(at, key, err)
			return
		}
	}
	later := settings{}
	later.collect(field{key, at, v}, errs)
	if entry != "" && s[o.key] != nil {
		// Setting one entry of a map keeps the others.
		others := slices.DeleteFunc(leaves(s[o.key]), func(f field) bool { return f.key == entry })
		later[o.key].fields = append(others, later[o.key].fields...)
	}
	s.overlay(later)
}
