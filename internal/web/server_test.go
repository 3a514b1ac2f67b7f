package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

func get(path string, shown status.Status, counts status.Counts) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	gauge := func() (status.Status, status.Counts) { return shown, counts }
	routes(status.Gauges{gauge}, &history{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer
}

func TestOnlyAStuckJobIsNotAlive(t *testing.T) {
	for phase, want := range map[status.Phase]int{
		status.Starting: 200, status.Standby: 200, status.Running: 200, status.Retrying: 200, status.Stuck: 503,
	} {
		if got := get("/healthz", status.Status{Phase: phase, Problems: []string{"a problem"}}, status.Counts{}).Code; got != want {
			t.Errorf("%s: got %d, want %d", phase, got, want)
		}
	}
}

func TestOddNamesDoNotFailAScrape(t *testing.T) {
	body := get("/metrics", status.Status{Job: "j"}, status.Counts{Rows: map[change.TableName][4]uint64{
		{Database: "a.b", Table: "c"}: {1}, {Database: "a", Table: "b.c"}: {2}, {Table: "\xff"}: {4},
	}}).Body.String()
	for _, want := range []string{`operation="read",table="a.b.c"} 3`, "operation=\"read\",table=\"\uFFFD\"} 4"} {
		if !strings.Contains(body, want) {
			t.Errorf("%s is not in:\n%s", want, body)
		}
	}
}
