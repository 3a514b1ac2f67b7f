package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// What all tests share. Each is made on first use and lasts until Main ends.
var (
	sourceWithGTIDs    = sharedSource(testenv.MySQLOptions{GTID: true})
	sourceWithoutGTIDs = sharedSource(testenv.MySQLOptions{})
	sourcePostgres     = sharedServer(func() (*testenv.Postgres, error) {
		return testenv.LaunchPostgresWith(testenv.PostgresOptions{Version: os.Getenv("TAILRACE_POSTGRES"), Logical: true})
	})
	sinkMySQL      = sharedMySQL(testenv.MySQLOptions{Args: []string{"--skip-log-bin", "--local-infile=1"}})
	sinkClickHouse = sharedServer(testenv.LaunchClickHouse)
	sinkPostgres   = sharedServer(testenv.LaunchPostgres)
	sinkKafka      = sharedServer(func() (*testenv.Kafka, error) {
		return testenv.LaunchKafka(testenv.KafkaOptions{Settings: map[string]string{"message.max.bytes": "64000000"}})
	})
	crashpointsBinary = sharedBinary("crashpoints")
	plainBinary       = sharedBinary("")
)

var teardown struct {
	sync.Mutex
	steps []func()
}

// Main runs the tests, removes what they shared, and returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	for _, step := range teardown.steps {
		step()
	}
	return code
}

func atTeardown(step func()) {
	teardown.Lock()
	defer teardown.Unlock()
	teardown.steps = append(teardown.steps, step)
}

// shared returns a getter that calls create once, and fails each test that asks
// for what could not be created.
func shared[T any](create func() (T, error)) func(testing.TB) T {
	once := sync.OnceValues(create)
	return func(t testing.TB) T {
		t.Helper()
		testenv.SkipIfShort(t)
		created, err := once()
		if err != nil {
			t.Fatal(err)
		}
		return created
	}
}

func sharedServer[S interface{ Close() }](launch func() (S, error)) func(testing.TB) S {
	return shared(func() (S, error) {
		server, err := launch()
		if err == nil {
			atTeardown(server.Close)
		}
		return server, err
	})
}

func sharedMySQL(options testenv.MySQLOptions) func(testing.TB) *testenv.MySQL {
	return sharedServer(func() (*testenv.MySQL, error) { return testenv.LaunchMySQL(options) })
}

// sourceRelease is the release of the shared source servers, as scripts/get-mysql names it.
var sourceRelease = cmp.Or(os.Getenv("TAILRACE_SOURCE"), "mysql-8.4")

// sharedSource has small binlog files, since to start by GTID a server reads a file from its beginning.
func sharedSource(options testenv.MySQLOptions) func(testing.TB) *testenv.MySQL {
	options.Args = append(options.Args, "--max-binlog-size=4M")
	return sharedServer(func() (*testenv.MySQL, error) { return testenv.LaunchRelease(sourceRelease, options) })
}

func sharedBinary(tags string) func(testing.TB) string {
	return shared(func() (string, error) {
		root, err := testenv.RepositoryRoot()
		if err != nil {
			return "", err
		}
		dir, err := os.MkdirTemp("", "tailrace-build-")
		if err != nil {
			return "", err
		}
		atTeardown(func() { _ = os.RemoveAll(dir) })
		binary := filepath.Join(dir, "tailrace")
		build := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", binary, "./cmd/tailrace")
		build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build tailrace: %w\n%s", err, output)
		}
		return binary, nil
	})
}

var (
	namesMade = new(atomic.Int64)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// uniqueName returns an identifier that needs no quotes and recalls the test.
func uniqueName(t testing.TB) string {
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "_")
	return fmt.Sprintf("t%d_%.30s", namesMade.Add(1), name)
}
