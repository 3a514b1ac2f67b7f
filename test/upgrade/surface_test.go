//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// requireAll fails unless today has all that a release had, and that is at least so many.
func requireAll(t *testing.T, what string, least int, released, today []string) {
	t.Helper()
	if len(released) < least {
		t.Errorf("found only these %s of the release: %q", what, released)
	}
	for _, item := range released {
		if !slices.Contains(today, item) {
			t.Errorf("%s: %s is gone", what, item)
		}
	}
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestCommandsAndFlagsRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		help := func(binary e2e.Option, words ...string) string {
			job := e2e.StartJob(t, binary, e2e.Args(append(words, "--help")...))
			job.WaitExit(0)
			return job.Stdout()
		}
		const command, flag = `(?m)^  ([a-z]+)  +[A-Z]`, `(?m)^ +((?:-\w, )?--[\w-]+(?: \w+)?)  `
		commands := matches(command, help(old.binary()))
		requireAll(t, "commands", 6, commands, matches(command, help(e2e.Plain())))
		for _, name := range commands {
			requireAll(t, "flags of "+name, 2, matches(flag, help(old.binary(), name)), matches(flag, help(e2e.Plain(), name)))
		}
	})
}

// optionsOf lists each spelling of each option on a reference page, with its default. A test
// in every release holds that page to the option table.
func optionsOf(t *testing.T, root string) (options []string) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "options.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, generated, _ := strings.Cut(string(page), "<!-- Generated")
	generated, _, _ = strings.Cut(generated, "<!-- End")
	section := ""
	for line := range strings.Lines(generated) {
		cells := strings.Split(line, " | ")
		if heading, is := strings.CutPrefix(line, "### "); is {
			section = strings.TrimSpace(heading)
		} else if strings.HasPrefix(line, "| `") {
			key := section + " " + cells[0]
			options = append(options, key+" = "+cells[2])
			for _, spelling := range slices.Concat(matches("(`[^`]+`)", cells[1]), matches("Also spelt (`[^`]+`)", line)) {
				options = append(options, key+" "+spelling)
			}
		}
	}
	return options
}

func TestOptionsAndTheirDefaultsRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		requireAll(t, "options", 80, optionsOf(t, string(old)), optionsOf(t, filepath.Join("..", "..")))
	})
}

// jsonKeys lists the path and type of every value in a document.
func jsonKeys(t *testing.T, text string) (keys []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		default:
			keys = append(keys, fmt.Sprintf("%s %T", path, value))
		}
	}
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	walk("", document)
	return keys
}

// observe runs a job that has a flagged, a changed and a keyless table, and lists all that programs may read of it.
func observe(t *testing.T, options ...e2e.Option) map[string][]string {
	source, sink := e2e.NewSource(t, e2e.GTIDOn), e2e.NewSink(t, e2e.ClickHouse)
	source.Script(shop + `CREATE TABLE child (id INT PRIMARY KEY, parent INT, day DATE, FOREIGN KEY (parent) REFERENCES orders (id) ON DELETE CASCADE);
		INSERT INTO child VALUES (1, 2, '1000-01-01')`)
	p := e2e.NewPipeline(t, source, sink, options...)
	job := p.Start(e2e.Args("--listen", "127.0.0.1:0"))
	job.WaitLog(e2e.AllLive)
	source.Script("DELETE FROM orders WHERE id = 2; UPDATE orders SET total = 1; INSERT INTO visits VALUES (5, 'e')")
	p.Compare.Tables = []string{"orders", "visits"}
	p.WaitEqual(job)
	for _, table := range []string{"orders", "visits"} {
		sink.Exec("ALTER TABLE " + sink.Table(table) + " UPDATE note = 'x' WHERE 1 SETTINGS mutations_sync = 2")
	}

	seen := map[string][]string{}
	for _, command := range []string{"verify", "check", "status"} {
		run := p.Command(command, e2e.Args("--json"))
		seen["exit codes"] = append(seen["exit codes"], fmt.Sprint(command, " ", run.Wait()))
		seen["JSON of "+command] = jsonKeys(t, run.Stdout())
	}
	for _, route := range []string{"/", "/healthz", "/readyz", "/status", "/metrics"} {
		response, err := http.Get("http://" + job.Logged("serving status and metrics")[0]["address"] + route)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || response.StatusCode == http.StatusNotFound {
			t.Fatalf("%s: %s, %v", route, response.Status, err)
		}
		seen["routes"] = append(seen["routes"], route+" "+response.Status+" "+response.Header.Get("Content-Type"))
		switch route {
		case "/status":
			seen["JSON of /status"] = jsonKeys(t, string(body))
		case "/metrics":
			labelsAlone := regexp.MustCompile(`="(?:[^"\\]|\\.)*"`).ReplaceAllString(string(body), "")
			seen["metrics"] = matches(`(?m)^(# TYPE .*|\w+(?:\{.*\})?)`, labelsAlone)
		}
	}
	job.Stop()
	return seen
}

func TestJSONMetricsRoutesAndExitCodesRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		today := observe(t, e2e.Plain(), e2e.Set("source.cascades", "flag"))
		for what, released := range observe(t, old.binary()) {
			requireAll(t, what, 3, released, today[what])
		}
	})
}
