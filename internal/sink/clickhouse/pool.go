package clickhouse

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// maxConnections is how many tables are written at once.
const maxConnections = 4

// settings override what a server's or user's defaults could break.
var settings = []ch.Setting{
	{Key: "async_insert", Value: "0"},       // a checkpoint must not pass rows that are only queued
	{Key: "insert_deduplicate", Value: "0"}, // versions make replays harmless; this would drop equal blocks that are both wanted
	{Key: "deduplicate_insert", Value: "disable"},
	{Key: "max_partitions_per_insert_block", Value: "0"},
	{Key: "alter_sync", Value: "2"},
	{Key: "mutations_sync", Value: "2"},
	{Key: "max_table_size_to_drop", Value: "0"},
	{Key: "use_query_cache", Value: "0"},
	{Key: "join_use_nulls", Value: "0"},
	{Key: "data_type_default_nullable", Value: "0"},
}

// A pool holds connections, and the encoders that they have while they are in use.
type pool struct {
	config   *Config
	idle     chan *connection
	encoders sync.Pool
	// settings and calendar are those that this server needs.
	settings []ch.Setting
	calendar calendar
}

// A client speaks the native protocol or HTTP. The server's refusal is a *ch.Exception with both.
type client interface {
	Do(ctx context.Context, query ch.Query) error
	Close() error
}

type connection struct {
	client   client
	lastUsed time.Time
	encoder  *encoder
	settings []ch.Setting
}

// maxIdle is short, so that no proxy or firewall has forgotten a connection that is reused.
const maxIdle = 30 * time.Second

func newPool(config *Config) *pool {
	return &pool{config: config, idle: make(chan *connection, maxConnections), encoders: sync.Pool{New: func() any { return &encoder{} }}}
}

func (p *pool) with(ctx context.Context, use func(*connection) error) error {
	c, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	c.encoder = p.encoders.Get().(*encoder)
	c.encoder.calendar, c.settings = p.calendar, p.settings
	err = use(c)
	p.encoders.Put(c.encoder)
	c.encoder = nil
	if c.lastUsed = time.Now(); err == nil {
		select {
		case p.idle <- c:
			return nil
		default:
		}
	}
	_ = c.client.Close()
	return err
}

func (p *pool) borrow(ctx context.Context) (*connection, error) {
	for {
		select {
		case c := <-p.idle:
			if time.Since(c.lastUsed) < maxIdle {
				return c, nil
			}
			_ = c.client.Close()
		default:
			return p.dial(ctx)
		}
	}
}

func (p *pool) dial(ctx context.Context) (*connection, error) {
	c := p.config
	host, _, _ := net.SplitHostPort(c.Addr)
	compress := host != "localhost" && !net.ParseIP(host).IsLoopback() // else there is no wire to spare
	var dialed client
	var err error
	cure := "check that sink.url has the native port (9000, or 9440 with TLS), and that the server runs; for the HTTP port write clickhouse+http://"
	if c.HTTP {
		cure = "check that sink.url has the HTTP port (8123, or 8443 with clickhouse+https://), and that the server runs"
		dialed, err = dialHTTP(ctx, c, compress)
	} else {
		dialed, err = dialNative(ctx, c, compress)
	}
	if err == nil {
		return &connection{client: dialed}, nil
	}
	if ch.IsErr(err, proto.ErrUnknownUser, proto.ErrWrongPassword, proto.ErrRequiredPassword, 516) {
		cure = "check the user and password in sink.url"
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		cure = change.CertificateCure("sink")
	}
	return nil, fmt.Errorf("connect to the sink at %s: %w; %s", c.Addr, classify(err), cure)
}

func dialNative(ctx context.Context, c *Config, compress bool) (*ch.Client, error) {
	options := ch.Options{Address: c.Addr, User: c.User, Password: c.Password, TLS: c.TLS, ClientName: "tailrace",
		DialTimeout: c.Timeout, HandshakeTimeout: c.Timeout, Settings: cluster(c.Cluster).settings(), Compression: ch.CompressionDisabled}
	if compress {
		options.Compression = ch.CompressionLZ4
	}
	return ch.Dial(ctx, options)
}

func (p *pool) close() {
	for len(p.idle) > 0 {
		_ = (<-p.idle).client.Close()
	}
}

func (c *connection) do(ctx context.Context, query ch.Query) error {
	// The native client notices a cancellation between reads, but not in a blocked write.
	defer context.AfterFunc(ctx, func() { _ = c.client.Close() })()
	// An error of our own callbacks is no fault of the connection's, however the client reports it.
	var own atomic.Pointer[error]
	keep := func(ctx context.Context, err error) error {
		if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
			own.Store(&err)
		}
		return err
	}
	if onInput := query.OnInput; onInput != nil {
		query.OnInput = func(ctx context.Context) error { return keep(ctx, onInput(ctx)) }
	}
	if onResult := query.OnResult; onResult != nil {
		query.OnResult = func(ctx context.Context, block proto.Block) error { return keep(ctx, onResult(ctx, block)) }
	}
	query.Settings = slices.Concat(c.settings, query.Settings)
	err := c.client.Do(ctx, query)
	if cause := own.Load(); cause != nil {
		return *cause
	}
	return classify(err)
}

func (s *Sink) exec(ctx context.Context, statement string) error {
	return s.pool.with(ctx, func(c *connection) error { return c.do(ctx, ch.Query{Body: statement}) })
}

// query returns a result whose width columns are all of type String.
func (s *Sink) query(ctx context.Context, width int, statement string) (rows [][]string, err error) {
	columns := make([]proto.ColStr, width)
	var results proto.Results
	for i := range columns {
		results = append(results, proto.ResultColumn{Data: &columns[i]})
	}
	collect := func(_ context.Context, block proto.Block) error {
		for i := range block.Rows {
			row := make([]string, width)
			for j := range row {
				row[j] = columns[j].Row(i)
			}
			rows = append(rows, row)
		}
		return nil
	}
	err = s.pool.with(ctx, func(c *connection) error {
		return c.do(ctx, ch.Query{Body: statement, Result: results, OnResult: collect})
	})
	return rows, err
}
