package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

const firstTask = "mysql-to-clickhouse.md"

// A block is one that a page of the manual fences off. Its first line has a language, and then a file's, a server's or a topic's name.
type block struct{ language, name, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")

// A reader follows pages as a user would, with one shell. The pages name their databases, so it has servers of its own.
type reader struct {
	t          *testing.T
	mysql      *testenv.MySQL
	postgres   *testenv.Postgres
	clickhouse *testenv.ClickHouse
	kafka      *testenv.Kafka

	dir      string
	keyboard io.Writer
	screen   *output
}

// Each page that links to the first starts where that one ends.
func TestTheTasksOfTheManualWorkAsWritten(t *testing.T) {
	t.Parallel()
	r := reader{mysql: testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true}), postgres: testenv.StartPostgresWith(t, testenv.PostgresOptions{Logical: true}),
		clickhouse: testenv.StartClickHouse(t), kafka: testenv.StartKafka(t, testenv.KafkaOptions{})}
	pages, _ := filepath.Glob("../../docs/tasks/*.md")
	if len(pages) == 0 {
		t.Fatal("the manual has no tasks")
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			r.begin(t)
			if strings.Contains(r.read(page), "]("+firstTask+")") {
				r.follow(filepath.Join(filepath.Dir(page), firstTask))
			}
			r.follow(page)
		})
	}
}

func (r *reader) begin(t *testing.T) {
	r.t, r.dir, r.screen = t, t.TempDir(), &output{}
	r.mysql.Script(t, "", "DROP USER IF EXISTS cdc; DROP DATABASE IF EXISTS shop")
	r.clickhouse.Query(t, "DROP DATABASE IF EXISTS analytics SYNC")
	r.must(os.Symlink(plainBinary(t), filepath.Join(r.dir, "tailrace")))
	shell := exec.Command("bash")
	shell.Dir, shell.Env = r.dir, append(os.Environ(), "PATH="+r.dir+":"+os.Getenv("PATH"))
	shell.Stdout, shell.Stderr, shell.SysProcAttr = r.screen, r.screen, &syscall.SysProcAttr{Setpgid: true}
	var err error
	r.keyboard, err = shell.StdinPipe()
	r.must(err)
	r.must(shell.Start())
	t.Cleanup(func() {
		_, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait() // it takes the page's jobs along
	})
}

func (r *reader) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *reader) read(page string) string {
	text, err := os.ReadFile(page)
	r.must(err)
	return strings.NewReplacer("db:3306", r.mysql.Addr, "pg:5432", r.postgres.Addr, "ch:9000", r.clickhouse.Addr, "kafka:9092", r.kafka.Addr).Replace(string(text))
}

// follow runs a block once, and it must succeed. But if the page shows what it gives, it is repeated until it does.
func (r *reader) follow(page string) {
	var blocks []block
	for _, match := range fenced.FindAllStringSubmatch(r.read(page), -1) {
		blocks = append(blocks, block{match[1], match[2], match[3]})
	}
	for i, b := range blocks {
		isOutput := func(b block) bool { return b.language == "text" && b.name == "" }
		switch {
		case isOutput(b):
		case b.language == "text":
			r.await(b, b.text)
		case i+1 < len(blocks) && isOutput(blocks[i+1]):
			r.await(b, blocks[i+1].text)
		default:
			if said, err := r.run(b); err != nil {
				r.t.Fatalf("%s%v\n%s", b.text, err, said)
			}
		}
	}
}

// await wants the lines in their order. In them, … stands for any text, and the width of a gap doesn't count.
func (r *reader) await(b block, want string) {
	Eventually(r.t, "the output of\n"+b.text, func() error {
		said, err := r.run(b)
		rest := strings.Split(said, "\n")
		for line := range strings.Lines(want) {
			pattern := strings.NewReplacer(" …", ".*", "… ", ".*", "…", ".*").Replace(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")))
			matches := regexp.MustCompile("^" + pattern + "$").MatchString
			at := slices.IndexFunc(rest, func(line string) bool { return matches(strings.Join(strings.Fields(line), " ")) })
			if at < 0 {
				return errors.Join(err, fmt.Errorf("%q is not in:\n%s", line, said))
			}
			rest = rest[at+1:]
		}
		return nil
	})
}

func (r *reader) run(b block) (said string, err error) {
	switch kind := b.language + " " + b.name; {
	case kind == "sh ":
		return r.typeIn(b.text)
	case kind == "sql mysql":
		return "", r.mysql.RunScript("", b.text)
	case kind == "sql postgres":
		return "", r.postgres.RunScript("postgres", "postgres", b.text)
	case kind == "sql clickhouse":
		return r.clickhouse.Do(r.t.Context(), b.text)
	case b.language == "yaml":
		return "", os.WriteFile(filepath.Join(r.dir, b.name), []byte(b.text), 0o600)
	case b.language == "text":
		topics, err := judge.Kafka{Addr: r.kafka.Addr, Prefix: b.name}.Records(r.t.Context())
		for _, record := range slices.Concat(topics[b.name]...) {
			said += string(record.Value) + "\n"
		}
		return said, err
	default:
		return "", fmt.Errorf("no test runs a block of %q", kind)
	}
}

func (r *reader) typeIn(commands string) (said string, err error) {
	const failed, prompt = "<a command has failed>", "<ready>"
	before := len(r.screen.String())
	_, err = fmt.Fprintf(r.keyboard, "trap 'echo \"%s\"' ERR\n%secho '%s'\n", failed, commands, prompt)
	r.must(err)
	Eventually(r.t, "the end of\n"+commands, func() error {
		if said = r.screen.String()[before:]; !strings.Contains(said, prompt) {
			return fmt.Errorf("it has said:\n%s", said)
		}
		return nil
	})
	if strings.Contains(said, failed) {
		err = errors.New(failed)
	}
	return said, err
}
