package job

import (
	"fmt"
	"strings"
	"testing"
)

const twoByTwo = `
name: shop
sources:
  eu: {url: "mysql://u@eu/shop"}
  us: {url: "mysql://u:hunter2@us/shop", parallelism: 2}
transform: [{table_merge: {table: orders}}]
sinks:
  house: {url: "clickhouse://ch/x", transform: [{soft_delete: {}}]}
  lake.url: "file:lake"
`

func pipelinesOf(text string, in Input) (string, error) {
	in.File, in.LookupEnv = "job.yaml", testEnv
	jobs, err := loadAll(text, in, nil)
	var spelt []string
	for _, j := range jobs {
		spelt = append(spelt, fmt.Sprint(j.Pipeline.Source, ">", j.Pipeline.Sink, ":", j.Source.Parallelism, ":", len(j.Transforms)))
	}
	return strings.Join(spelt, " "), err
}

func TestEachSourceIsPairedWithEachSink(t *testing.T) {
	for want, in := range map[string]Input{
		"eu>house:4:2 eu>lake:4:1 us>house:2:2 us>lake:2:1": {},
		"us>lake:2:1":               {Sources: []string{"us"}, Sinks: []string{"lake"}},
		"eu>lake:7:1 us>lake:2:1":   {Sinks: []string{"lake"}, Set: []string{"sources.eu.parallelism=7"}},
		"eu>house:9:2 us>house:9:2": {Sinks: []string{"house"}, Set: []string{"source.parallelism=9"}},
	} {
		if got, err := pipelinesOf(twoByTwo, in); got != want || err != nil {
			t.Errorf("%+v gives %s (%v), want %s", in, got, err, want)
		}
	}
}

func TestPipelinesHaveReplicaIDsAndCheckpointsOfTheirOwn(t *testing.T) {
	jobs, err := loadAll(strings.Replace(twoByTwo, "file:lake", "clickhouse://ch/x", 1), Input{File: "job.yaml", Set: []string{"source.server-id=100"}}, nil)
	seen := map[any]bool{}
	for _, j := range jobs {
		seen[fmt.Sprint(j.Pipeline.Source, j.ReplicaID())], seen[j.CheckpointName()] = true, true
	}
	if err != nil || len(seen) != 8 {
		t.Errorf("four pipelines have %v, %v", seen, err)
	}
}

func TestMistakesInSourcesSinksAndMasksAreNamed(t *testing.T) {
	const one = "source.url: mysql://u@db/shop\nsink.url: sqlite:x\n"
	for want, c := range map[string]struct {
		text string
		in   Input
	}{
		"stands beside sinks":          {text: twoByTwo + "sink: {url: 'sqlite:x'}"},
		"is no name for a sink":        {text: twoByTwo + "  a/b: {url: 'sqlite:x'}"},
		"two sinks are called House":   {text: twoByTwo + "  House: {url: 'sqlite:x'}"},
		"holds a name for each sink":   {text: "source.url: mysql://u@db/shop\nsinks: [{url: 'sqlite:x'}]"},
		"sink more":                    {text: twoByTwo + "  more: {parallel: 1}"},
		"one URL can't be that of all": {twoByTwo, Input{To: "sqlite:x"}},
		`no source called "asia"`:      {twoByTwo, Input{Sources: []string{"asia"}}},
		"has no sinks: section":        {one, Input{Sinks: []string{"house"}}},
		"hash needs a secret":          {text: one + "transform: [{mask: {columns: {'*.email': hash}}}]"},
		"last4":                        {text: one + "transform: [{mask: {columns: {'*.email': last5}}}]"},
		"columns is missing":           {text: one + "transform: [{mask: {key: hunter2}}]"},
		"colums":                       {text: one + "transform: [{mask: {columns: {a.b: redact}, colums: {a.c: redact}}}]"},
		"$2":                           {text: one + "transform: [{table_merge: {table_match_regex: '(.*)', table: $2}}]"},
	} {
		_, err := pipelinesOf(c.text, c.in)

		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
