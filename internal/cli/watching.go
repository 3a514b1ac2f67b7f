package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/console"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/internal/web"
)

// watching holds the flags that say how a running job shows itself.
type watching struct {
	listen string
	maxLag time.Duration
}

func (w *watching) register(command *cobra.Command) {
	command.Flags().StringVar(&w.listen, "listen", "", "serve metrics, health checks and a status page at this address, such as 127.0.0.1:9464")
	command.Flags().DurationVar(&w.maxLag, "max-lag", status.DefaultMaxLag, "the lag above which the job is not healthy")
}

// takeTerminal sends stderr through a screen, if it is a terminal that is to have one. It must precede the log.
func (in *invocation) takeTerminal() *console.Screen {
	if in.logging.format != autoFormat {
		return nil
	}
	screen := console.NewScreen(in.stderr.out)
	if screen != nil {
		in.stderr.out = screen
	}
	return screen
}

// views show a running job. They outlast a signal, since the job's last commit does, and the address outlasts a reload.
type views struct {
	maxLag time.Duration
	log    *slog.Logger
	screen *console.Screen
	// server is nil without --listen.
	server *web.Server
}

func (w *watching) open(log *slog.Logger, screen *console.Screen) (*views, error) {
	if w.maxLag <= 0 {
		return nil, fmt.Errorf("--max-lag is %s; it must be above zero, such as 5m", w.maxLag)
	}
	v := &views{maxLag: w.maxLag, log: log, screen: screen}
	if w.listen == "" {
		return v, nil
	}
	listener, err := net.Listen("tcp", w.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; give a free address of this machine as HOST:PORT, or 127.0.0.1:0 for any free port", err)
	}
	log.Info("serving status and metrics", "address", listener.Addr().String())
	v.server = web.NewServer(listener, log)
	return v, nil
}

func (v *views) close() {
	if v.server != nil {
		v.server.Close()
	}
}

// show turns the views to a job's pipelines, until stop is called.
func (v *views) show(configs []pipeline.Config) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var gauges status.Gauges
	for _, config := range configs {
		if gauges = append(gauges, config.Monitor.Gauge(v.maxLag, config.Job.Redact)); v.server != nil && config.Job.Source.Start.Mode != job.StartSnapshot {
			running.Go(func() { admin.WatchLog(ctx, config) })
		}
	}
	if v.server != nil {
		v.server.Show(gauges)
	}
	if v.screen != nil {
		running.Go(func() { v.screen.Show(ctx, gauges.Read, configs[0].Job.Redact) })
	} else {
		running.Go(func() { console.LogProgress(ctx, gauges.Read, v.log) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
