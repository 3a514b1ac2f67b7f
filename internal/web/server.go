// Package web serves a running job's metrics, health checks and status page.
//
// Invariant: no request changes anything, or reaches the source or the sink.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

//go:embed page
var page embed.FS

// contentPolicy allows the page its own files, and no way to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Serve answers requests until ctx ends, and closes the listener. A failure is logged, and the job goes on.
func Serve(ctx context.Context, listener net.Listener, gauges status.Gauges, log *slog.Logger) {
	recent := &history{}
	go recent.record(ctx, gauges.Read)
	server := &http.Server{
		Handler:     routes(gauges, recent),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		log.Error("status and metrics are no longer served; restart the job to have them back", "error", err)
	}
}

func routes(gauges status.Gauges, recent *history) http.Handler {
	gauge := gauges.Read
	mux := http.NewServeMux() // its GET takes HEAD too, and refuses the rest
	mux.Handle("GET /metrics", metricsHandler(gauges))
	mux.Handle("GET /healthz", probe(gauge, whyNotAlive))
	mux.Handle("GET /readyz", probe(gauge, whyNotReady))
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		status, _ := gauge()
		writeJSON(w, status)
	})
	mux.HandleFunc("GET /history", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, recent.all()) })
	mux.Handle("GET /{$}", asset("index.html", "text/html"))
	mux.Handle("GET /page.css", asset("page.css", "text/css"))
	mux.Handle("GET /page.js", asset("page.js", "text/javascript"))
	mux.Handle("GET /chart.js", asset("chart.js", "text/javascript"))
	mux.Handle("GET /icon.svg", asset("icon.svg", "image/svg+xml"))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// asset states its type, since the machine's table of types may be wrong.
func asset(name, contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType+"; charset=utf-8")
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // only a client that has gone fails it
}

// probe answers 200, or 503 with the reasons.
func probe(gauge status.Gauge, whyNot func(status.Status) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status, _ := gauge()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		reasons := whyNot(status)
		if len(reasons) == 0 {
			_, _ = fmt.Fprintln(w, "ok")
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		for _, reason := range reasons {
			_, _ = fmt.Fprintln(w, reason)
		}
	}
}

// whyNotAlive objects only to what a restart could cure, and only if that would hold up no pipeline that runs.
func whyNotAlive(s status.Status) []string {
	has := func(phase status.Phase) bool {
		return s.Phase == phase || slices.ContainsFunc(s.Pipelines, func(p status.PipelineStatus) bool { return p.Phase == phase })
	}
	if has(status.Stuck) && !has(status.Running) {
		return s.Problems
	}
	return nil
}

// whyNotReady objects to a copy that is not whole and current. Any phase but Running is among the problems.
func whyNotReady(s status.Status) []string {
	states := countStates(s.Tables)
	if left := states[catalog.Pending] + states[catalog.Backfilling]; left > 0 {
		return append(slices.Clip(s.Problems), fmt.Sprintf("tables still to be copied: %d", left))
	}
	return s.Problems
}

func countStates(tables []status.TableStatus) map[catalog.State]int {
	counts := map[catalog.State]int{}
	for _, t := range tables {
		counts[t.State]++
	}
	return counts
}
