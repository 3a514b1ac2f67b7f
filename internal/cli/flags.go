package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// jobFlags are those that every command takes.
type jobFlags struct {
	input job.Input
	// master is SeaTunnel's choice of where a job runs.
	master, deployMode string
	strict             bool
	// repeated lists the flags that take one value and were given two.
	repeated []string
}

// A single is a flag that takes one value, and notices a second.
type single struct {
	name  string
	value *string
	flags *jobFlags
}

func (s single) String() string { return *s.value }
func (s single) Type() string   { return "string" }

// Set never fails, as the library's message would quote the value, password and all.
func (s single) Set(value string) error {
	if *s.value != "" && *s.value != value && !slices.Contains(s.flags.repeated, s.name) {
		s.flags.repeated = append(s.flags.repeated, s.name)
	}
	*s.value = value
	return nil
}

func (f *jobFlags) registerStrict(command *cobra.Command) {
	command.Flags().BoolVar(&f.strict, "strict", false, "refuse a job that has warnings about its own text, such as a pattern that matches nothing")
}

func (f *jobFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(single{"from", &f.input.From, f}, "from", "the source, as mysql://user:password@host:3306/database or postgres://…")
	flags.Var(single{"to", &f.input.To, f}, "to", "the sink, as clickhouse://…, mysql://…, postgres://…, sqlite:FILE, kafka://…, file:DIR, stdout: or console:")
	flags.Var(single{"state", &f.input.State, f}, "state", "the file in which stdout: or console: keeps its checkpoint")
	flags.StringArrayVar(&f.input.Tables, "tables", nil, "tables to copy, with globs and ! exclusions (default: all of the source's database)")
	flags.Var(single{"name", &f.input.Name, f}, "name", `the job's name, which names its checkpoint (default "default")`)
	flags.Var(single{"shard", &f.input.Shard, f}, "shard", "this process's share of the tables, as I/N with I from 0")
	flags.StringArrayVar(&f.input.Sources, "source", nil, "only this one of the job's sources, by its name; may be repeated")
	flags.StringArrayVar(&f.input.Sinks, "sink", nil, "only this one of the job's sinks, by its name; may be repeated")
	flags.BoolVar(&f.input.FollowNewTables, "follow-new-tables", false, "take in matching tables as they appear, with their history")
	flags.StringArrayVar(&f.input.Set, "set", nil, "any option, as section.key=value")
	flags.VarP(single{"config", &f.input.File, f}, "config", "c", "the job file, in place of the argument")
	flags.StringArrayVarP(&f.input.Variables, "variable", "i", nil, "a value for ${key} in the job, as key=value")
	flags.StringVarP(&f.master, "master", "m", "local", "accepted for SeaTunnel's sake; only local")
	flags.StringVarP(&f.deployMode, "deploy-mode", "e", "local", "the same as --master")
}

// load reads the job from the flags and a file, if one is given, sets up the log, and wires each pipeline.
func (in *invocation) load(files []string) ([]pipeline.Config, *slog.Logger, error) {
	if !strings.EqualFold(in.flags.master, "local") || !strings.EqualFold(in.flags.deployMode, "local") {
		return nil, nil, pipeline.Refused(errors.New("-m and -e take only local, since a job runs in this process; remove the flag"))
	}
	var warnings []string
	for _, name := range in.flags.repeated {
		if name == "from" || name == "to" || name == "config" {
			return nil, nil, pipeline.Refused(fmt.Errorf("--%s is given twice, and takes one value; "+
				"list several under sources: or sinks: in one job file, or run a job for each, with a --name of its own", name))
		}
		warnings = append(warnings, fmt.Sprintf("--%s is given twice, and only the last counts; remove the other", name))
	}
	if len(files) > 0 {
		if in.flags.input.File != "" {
			return nil, nil, pipeline.Refused(errors.New("a job file is given both with -c and as an argument; give one"))
		}
		in.flags.input.File = files[0]
	}
	jobs, err := job.Load(in.flags.input)
	if err != nil {
		return nil, nil, pipeline.Refused(err)
	}
	in.stderr.add(jobs[0].Redact)
	log, said := in.logging.logger(in.stderr), map[string]bool{}
	var configs []pipeline.Config
	for _, j := range jobs {
		j.Strict, j.Warnings = in.flags.strict, slices.Concat(warnings, j.Warnings)
		if _, err := transform.NewChain(j.Transforms, j.Source.Zone); err != nil {
			return nil, nil, pipeline.Refused(err)
		}
		for _, warning := range j.Warnings {
			if !said[warning] {
				said[warning] = true
				log.Warn(warning)
			}
		}
		if !in.runsJob {
			j = j.Probing()
		}
		configs = append(configs, wire(j, wiring{log: pipelineLog(log, j.Pipeline), runs: in.runsJob, pipe: in.pipeOf(j)}))
	}
	return configs, log, nil
}

func pipelineLog(log *slog.Logger, p change.Pipeline) *slog.Logger {
	if p.Source != "" {
		log = log.With("source", p.Source)
	}
	if p.Sink != "" {
		log = log.With("sink", p.Sink)
	}
	return log
}
