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

// start shows the job until stop is called. That outlasts a signal, since the job's last commit does.
func (w *watching) start(configs []pipeline.Config, log *slog.Logger, screen *console.Screen) (stop func(), err error) {
	if w.maxLag <= 0 {
		return nil, fmt.Errorf("--max-lag is %s; it must be above zero, such as 5m", w.maxLag)
	}
	var listener net.Listener
	if w.listen != "" {
		if listener, err = net.Listen("tcp", w.listen); err != nil {
			return nil, fmt.Errorf("--listen: %w; give a free address of this machine as HOST:PORT, "+
				"or 127.0.0.1:0 for any free port", err)
		}
		log.Info("serving status and metrics", "address", listener.Addr().String())
	}

	ctx, cancel := context.WithCancel(context.Background())
	var views sync.WaitGroup
	var gauges status.Gauges
	for _, config := range configs {
		if gauges = append(gauges, config.Monitor.Gauge(w.maxLag, config.Job.Redact)); listener != nil && config.Job.Source.HasSlot() {
			views.Go(func() { admin.WatchSlot(ctx, config) })
		}
	}
	if listener != nil {
		views.Go(func() { web.Serve(ctx, listener, gauges, log) })
	}
	if screen != nil {
		views.Go(func() { screen.Show(ctx, gauges.Read, configs[0].Job.Redact) })
	} else {
		views.Go(func() { console.LogProgress(ctx, gauges.Read, log) })
	}
	return func() {
		cancel()
		views.Wait()
	}, nil
}
