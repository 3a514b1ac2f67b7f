package job

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const maxPipelines = 64

var errTooManyPipelines = fmt.Errorf("the job has more than %d pairs of a source and a sink; divide it into several", maxPipelines)

// An end is one entry of sources: or sinks:, with its options as those of source: or sink:.
type end struct {
	section, name string
	given         settings
}

// ends holds a job's named ends, in the order written.
type ends []*end

var endName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,31}$`)

// splitEndKey reads a key such as sinks.warehouse.url, of which all but the first part may be missing.
func splitEndKey(key string) (section, name, option string, is bool) {
	plural, rest, _ := strings.Cut(key, ".")
	name, rest, _ = strings.Cut(rest, ".")
	section = strings.TrimSuffix(plural, "s")
	return section, name, strings.TrimSuffix(section+"."+rest, "."), plural == "sources" || plural == "sinks"
}

func (es ends) of(section string) ends {
	return slices.DeleteFunc(slices.Clone(es), func(e *end) bool { return e.section != section })
}

func (es ends) find(section, name string) *end {
	if at := slices.IndexFunc(es, func(e *end) bool { return e.section == section && strings.EqualFold(e.name, name) }); at >= 0 {
		return es[at]
	}
	return nil
}

// collect records a field of the file's top level, and reports whether it is about named ends.
func (es *ends) collect(f tree.Field, errs *tree.Problems) bool {
	section, name, option, is := splitEndKey(f.Key)
	switch e := es.find(section, name); {
	case !is:
		return false
	case name == "" && len(f.Value.Fields) > 0:
		for _, child := range f.Value.Fields {
			es.collect(tree.Field{Key: f.Key + "." + child.Key, At: child.At, Value: child.Value}, errs)
		}
	case name == "" || option == section && f.Value.Kind != tree.MapValue:
		errs.Addf(f.At, "%ss holds a name for each %[1]s, with its options below it; write %[1]ss: {main: {url: ...}}, or %[1]s: for just one", section)
	case !endName.MatchString(name):
		errs.Addf(f.At, "%s is no name for a %s; write up to 32 letters, digits, _ and -", tree.Shown(name), section)
	case e != nil && (e.name != name || option == section):
		errs.Addf(f.At, "two %ss are called %s; rename one", section, name)
	case e == nil && len(*es) > maxPipelines:
		errs.Add(f.At, f.Key, errTooManyPipelines)
	default:
		if e == nil {
			e = &end{section, name, settings{}}
			*es = append(*es, e)
		}
		e.given.collect(tree.Field{Key: option, At: f.At, Value: f.Value}, errs)
	}
	return true
}

// pair returns a draft for each source with each sink.
func (es ends) pair(common *draft) (drafts []*draft, err error) {
	both := [2]ends{es.of("source"), es.of("sink")}
	for i, section := range []string{"source", "sink"} {
		for _, key := range slices.Sorted(maps.Keys(common.given)) {
			if len(both[i]) > 0 && strings.HasPrefix(key, section+".") {
				common.errs.Addf(common.at(key), "%s stands beside %ss; move it under each %[2]s that it is for", key, section)
			}
		}
		if len(both[i]) == 0 {
			both[i] = ends{{}}
		}
	}
	if len(both[0])*len(both[1]) > maxPipelines {
		return nil, errTooManyPipelines
	}
	for _, source := range both[0] {
		for _, sink := range both[1] {
			d := &draft{job: Job{Pipeline: change.Pipeline{Source: source.name, Sink: sink.name}}, given: maps.Clone(common.given), errs: slices.Clone(common.errs)}
			maps.Copy(d.given, source.given)
			maps.Copy(d.given, sink.given)
			drafts = append(drafts, d)
		}
	}
	return drafts, nil
}

func nameOf(p change.Pipeline, section string) string {
	return map[string]string{"source": p.Source, "sink": p.Sink}[section]
}

func namesOf(all []change.Pipeline, section string) (names []string) {
	for _, p := range all {
		if name := nameOf(p, section); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func noSuchEnd(all []change.Pipeline, section, name string) error {
	if names := namesOf(all, section); names != nil {
		return fmt.Errorf("the job has no %s called %s; write %s", section, tree.Shown(name), tree.OneOf(names))
	}
	return fmt.Errorf("the job has no %s called %s, as it has no %[1]ss: section; leave the name out", section, tree.Shown(name))
}

// layOver applies the flags and each --set. Those that name no end are for all.
func (d *draft) layOver(in Input, all []change.Pipeline) {
	later := in.flagSettings()
	d.given.overlay(later)
	for _, assignment := range in.Set {
		key, text, _ := strings.Cut(assignment, "=")
		switch section, name, option, isForOne := splitEndKey(strings.TrimSpace(key)); {
		case !isForOne:
			later[strings.TrimSpace(key)] = nil
			d.given.assign(assignment, &d.errs)
		case !slices.Contains(namesOf(all, section), name):
			d.errs.Add(tree.Place{Source: "--set"}, section+"s", noSuchEnd(all, section, name))
		case name == nameOf(d.job.Pipeline, section):
			d.given.assign(option+"="+text, &d.errs)
		}
	}
	for _, section := range []string{"source", "sink"} {
		if _, given := later[section+".url"]; given && len(namesOf(all, section)) > 1 {
			d.errs.Addf(d.at(section+".url"), "the job has several %ss, and one URL can't be that of all; write --set %[1]ss.NAME.url=...", section)
		}
	}
}

// keepApart gives a pipeline what it needs so as not to depose those before it.
func (j *Job) keepApart(all []*Job) {
	sinks := 0
	for _, other := range all {
		if other.Pipeline.Source != j.Pipeline.Source {
			continue
		}
		if other == j {
			j.ordinal = sinks
		} else {
			j.Siblings = append(j.Siblings, other)
		}
		sinks++
	}
	// Two checkpoints in one place need two names. The first sink's stays as it was while it was the only one.
	j.sharesSink = slices.ContainsFunc(all[:slices.Index(all, j)], func(other *Job) bool {
		return other.Pipeline.Source == j.Pipeline.Source && other.Sink.Endpoint.place() == j.Sink.Endpoint.place()
	})
	if sinks > 1 || j.Source.slot == "" {
		j.FirstName = j.Pipeline.Sink
	}
	if j.Sink.State != "" && j.Pipeline.Source != "" {
		j.Sink.State += "." + j.Pipeline.Source
	}
}

func (e Endpoint) place() string {
	e.User = ""
	return e.String()
}

// gather returns the pipelines that the command line asks for, or all of the drafts' problems.
func gather(drafts []*draft, in Input) ([]*Job, error) {
	var jobs []*Job
	var names []change.Pipeline
	var secrets []Secret
	for _, d := range drafts {
		jobs, names = append(jobs, &d.job), append(names, d.job.Pipeline)
		secrets = append(append(secrets, d.job.secrets...), d.job.Source.Endpoint.Password, d.job.Sink.Endpoint.Password)
	}
	for _, j := range jobs {
		j.keepApart(jobs)
		j.secrets = secrets
	}
	if errs := problemsOf(drafts); errs != nil {
		return nil, errors.New(jobs[0].Redact(errs.Error()))
	}
	for section, wanted := range map[string][]string{"source": in.Sources, "sink": in.Sinks} {
		wanted = tree.SplitList(strings.Join(wanted, ","))
		for _, name := range wanted {
			if !slices.Contains(namesOf(names, section), name) {
				return nil, noSuchEnd(names, section, name)
			}
		}
		jobs = slices.DeleteFunc(jobs, func(j *Job) bool { return wanted != nil && !slices.Contains(wanted, nameOf(j.Pipeline, section)) })
	}
	if len(jobs) == 0 {
		return nil, errors.New("the job wires none of these sources to these sinks; leave --source or --sink out")
	}
	return jobs, nil
}

// problemsOf tells each problem once, with the end or the pipeline that it is of, unless that is all.
func problemsOf(drafts []*draft) (errs tree.Problems) {
	var texts []string
	havers := map[string][]change.Pipeline{}
	for _, d := range drafts {
		for _, err := range d.errs {
			if havers[err.Error()] == nil {
				texts = append(texts, err.Error())
			}
			havers[err.Error()] = append(havers[err.Error()], d.job.Pipeline)
		}
	}
	for _, text := range texts {
		var of change.Pipeline
		if sources, sinks := namesOf(havers[text], "source"), namesOf(havers[text], "sink"); len(havers[text]) < len(drafts) {
			of = change.Pipeline{Source: only(sources), Sink: only(sinks)}
		}
		errs = append(errs, errors.New(of.About(text)))
	}
	return errs
}

func only(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return ""
}
