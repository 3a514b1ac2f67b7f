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
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

//go:embed page
var page embed.FS

// contentPolicy allows the page its own files, and no way to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// A Server answers requests about the pipelines that it was last shown. Its failure is logged, and the job goes on.
type Server struct {
	listener net.Listener
	log      *slog.Logger
	server   http.Server
	recent   history
	gauges   atomic.Pointer[status.Gauges]
	handler  atomic.Pointer[http.Handler]
	ctx      context.Context
	cancel   context.CancelFunc
}

// NewServer returns one that answers from its first Show on.
func NewServer(listener net.Listener, log *slog.Logger) *Server {
	s := &Server{listener: listener, log: log}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.server = http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return s
}

// Show takes the gauges of a job that is starting, or has been reloaded.
func (s *Server) Show(gauges status.Gauges) {
	if s.handler.Store(new(routes(gauges, &s.recent))); s.gauges.Swap(&gauges) != nil {
		return
	}
	go s.recent.record(s.ctx, func() (status.Status, status.Counts) { return s.gauges.Load().Read() })
	go func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("status and metrics are no longer served; restart the job to have them back", "error", err)
		}
	}()
}

// Close ends it.
func (s *Server) Close() {
	s.cancel()
	_, _ = s.server.Close(), s.listener.Close()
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
