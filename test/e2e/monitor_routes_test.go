package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// hostileTable is markup, two terminal escapes (clear the screen, and an 8-bit CSI) and a reversal of the text.
const hostileTable = "<img src=x onerror=alert(1)>\"\x1b[2J\u009b\u202e"

// cascadeScript makes tables of which a delete from parent leaves the copy of child in doubt, under flagCascades.
const cascadeScript = `CREATE TABLE parent (id INT PRIMARY KEY);
	CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
	INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 1)`

// slowBackfill makes the table big, and returns the setting under which it takes minutes to copy. TRUNCATE ends that.
func slowBackfill(source *Source) Option {
	source.Script(`CREATE TABLE big (id INT PRIMARY KEY); SET cte_max_recursion_depth = 100000;
		INSERT INTO big WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) SELECT i FROM n;
		ANALYZE TABLE big`)
	return Set("source.snapshot.split.size", "1")
}

// A site is the HTTP server of a job that was started with listenAnywhere.
type site struct {
	job *Job
	url string
}

func listenAnywhere() Option { return Args("--listen", "127.0.0.1:0") }

func siteOf(job *Job) site {
	job.t.Helper()
	const serving = "serving status and metrics"
	job.WaitLog(serving)
	return site{job, "http://" + job.Logged(serving)[0]["address"]}
}

func (s site) ask(method, path string) (code int, body string) {
	t := s.job.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.url+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := (&http.Client{Timeout: patience(t)}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// await waits for an answer that has the code and all the parts, and returns it.
func (s site) await(path string, code int, parts ...string) (body string) {
	s.job.t.Helper()
	Eventually(s.job.t, "an answer from "+path, func() error {
		var got int
		if got, body = s.ask(http.MethodGet, path); got != code {
			return fmt.Errorf("got %d, want %d:\n%s", got, code, body)
		}
		for _, part := range parts {
			if !strings.Contains(body, part) {
				return fmt.Errorf("%q is not in:\n%s", part, body)
			}
		}
		return nil
	}, s.job)
	return body
}

// lockTables keeps tables, named as in SQL, from being read or written until release is called.
func lockTables(t testing.TB, source *Source, tables ...string) (release func()) {
	t.Helper()
	session, err := source.DB.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := session.ExecContext(t.Context(), "LOCK TABLES "+strings.Join(tables, " WRITE, ")+" WRITE"); err != nil {
		t.Fatal(err)
	}
	release = sync.OnceFunc(func() {
		if _, err := session.ExecContext(context.Background(), "UNLOCK TABLES"); err != nil {
			t.Error(err)
		}
		_ = session.Close()
	})
	t.Cleanup(release)
	return release
}

// holdBackfill has a running job copy its tables again, which it can't until release is called.
func holdBackfill(pipeline *Pipeline, tables ...string) (release func()) {
	pipeline.t.Helper()
	release = lockTables(pipeline.t, pipeline.Source, tables...)
	pipeline.Command("resync", Args("--all")).WaitExit(0)
	return release
}

func TestRoutesFollowAJobFromBackfillToDoubt(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(cascadeScript + `; SET sql_mode = '';
		CREATE TABLE orders (id INT PRIMARY KEY, due DATE NOT NULL);
		INSERT INTO orders VALUES (1, '0000-00-00'), (2, '2020-01-01'), (3, '2020-01-01'), (4, '2020-01-01')`)
	source.Exec("CREATE TABLE `" + hostileTable + "` (id INT PRIMARY KEY)")
	pipeline := NewPipeline(t, source, NewSink(t, ClickHouse), listenAnywhere(), flagCascades(), slowBackfill(source))
	site := siteOf(pipeline.Start())
	orders, ordersCopy := source.Qualified("orders"), strings.ReplaceAll(pipeline.Sink.Table("orders"), "`", "")
	series := func(name, labels string, value int) string {
		return fmt.Sprintf("\ntailrace_%s{job_name=%q%s} %d\n", name, pipeline.Name, labels, value)
	}
	ordersRows := func(operation string, n int) string {
		return series("rows_total", fmt.Sprintf(",operation=%q,table=%q", operation, orders), n)
	}

	exported := site.await("/metrics", 200, "\ntailrace_backfill_copied_rows{",
		series("table_state", `,state="backfilling",table="`+source.Qualified("big")+`"`, 1), series("phase", `,phase="running"`, 1))
	site.await("/readyz", 503, "tables still to be copied")
	site.await("/healthz", 200)

	source.Exec("TRUNCATE big")
	site.await("/readyz", 200)
	source.Script(`INSERT INTO orders VALUES (5, '2021-01-01'); UPDATE orders SET due = '2022-01-01' WHERE id > 2;
		DELETE FROM orders WHERE id > 3`)
	site.await("/metrics", 200, ordersRows("read", 4), ordersRows("insert", 1), ordersRows("update", 3), ordersRows("delete", 2),
		series("healthy", "", 1), series("tables", `,state="live"`, 5), series("retries_total", "", 0),
		fmt.Sprintf(`tailrace_adjusted_values_total{column="due",job_name=%q,table=%q} 1`, pipeline.Name, ordersCopy),
		"\ngo_goroutines ", "\nprocess_cpu_seconds_total ")

	var status struct {
		Job, State string
		Tables     []struct{ Name string }
	}
	if err := json.Unmarshal([]byte(site.await("/status", 200)), &status); err != nil {
		t.Fatal(err)
	}
	if status.Job != pipeline.Name || status.State != "running" || len(status.Tables) != 5 || status.Tables[0].Name != source.Qualified(hostileTable) {
		t.Errorf("/status is %#v", status)
	}

	source.Exec("DELETE FROM parent")
	site.await("/readyz", 503, source.Qualified("child")+" may be wrong")
	site.await("/healthz", 200)
	exported += site.await("/metrics", 200, series("healthy", "", 0), "\ntailrace_needed_log_purge_seconds{")

	_, withSlot := ownPostgres(t, testenv.PostgresOptions{Args: []string{"--max_slot_wal_keep_size=1GB"}})
	exported += siteOf(withSlot.Start(listenAnywhere())).await("/metrics", 200, "tailrace_slot_safe_bytes{")

	requireOnlyExportedMetrics(t, "deploy/prometheus/alerts.yml", exported)
	manual := requireOnlyExportedMetrics(t, "docs/monitoring.md", exported)
	for _, match := range regexp.MustCompile(`# TYPE (tailrace_\w+)`).FindAllStringSubmatch(exported, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}

	for _, path := range []string{"/", "/metrics", "/healthz", "/status"} {
		for method, want := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			if got, _ := site.ask(method, path); got != want {
				t.Errorf("%s %s: got %d, want %d", method, path, got, want)
			}
		}
	}
	site.await("/nothing", 404)
	site.job.Stop()
}

// requireOnlyExportedMetrics checks the metrics that a file names, and returns its text.
func requireOnlyExportedMetrics(t *testing.T, file, exported string) string {
	t.Helper()
	root, err := testenv.RepositoryRoot()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(root, file))
	if err != nil {
		t.Fatal(err)
	}
	uses := regexp.MustCompile(`(tailrace_\w+)(?:\{(\w+="\w+")\})?`).FindAllStringSubmatch(string(text), -1)
	if len(uses) == 0 {
		t.Errorf("%s names no metric", file)
	}
	for _, use := range uses {
		if !regexp.MustCompile(`(?m)^` + use[1] + `\{.*` + use[2]).MatchString(exported) {
			t.Errorf("%s names %s, which is not exported", file, use[0])
		}
	}
	return string(text)
}

func TestAStandbyIsAliveButNotReadyUntilItTakesOver(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
	pipeline := NewPipeline(t, source, NewSink(t, SQLite), listenAnywhere())
	first := siteOf(pipeline.Start())
	first.await("/readyz", 200)

	standby := siteOf(pipeline.Start())
	standby.await("/readyz", 503, "another process runs the job")
	standby.await("/healthz", 200)
	if metrics := standby.await("/metrics", 200, `phase="standby"} 1`); strings.Contains(metrics, "tailrace_lag_seconds") {
		t.Errorf("a standby claims to know the lag:\n%s", metrics)
	}
	first.job.Kill()
	standby.await("/readyz", 200)
}

func TestBadMonitoringFlagsAreRefusedWithACure(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	pipeline := NewPipeline(t, NewSource(t, GTIDOn), NewSink(t, SQLite))
	for flag, cure := range map[string]string{
		"--listen=" + taken.Addr().String(): "address already in use; give a free address",
		"--listen=9464":                     "as HOST:PORT",
		"--max-lag=0":                       "must be above zero",
		"--log-format=xml":                  "auto, text or json",
	} {
		job := pipeline.Start(Args(flag))
		if job.WaitExit(2); !strings.Contains(job.Stderr(), cure) {
			t.Errorf("%s: %q is not in %q", flag, cure, job.Stderr())
		}
	}
}
