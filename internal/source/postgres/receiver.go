package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A receiver reads the replication connection ahead of the stream, and answers the server even while the sink holds the stream up.
type receiver struct {
	conn    net.Conn
	timeout time.Duration
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	// pieces holds whole frames, and queued counts their bytes. It is closed after an error, which is then the cause of ctx.
	pieces chan []byte
	queued atomic.Int64
	// ready tells of a new piece, taken of room for more, and report of something to tell the server.
	ready, taken, report sched.Signal
	// received is how far the stream has got, and confirmed how far the sink has.
	received, confirmed atomic.Uint64

	// piece is the rest of the one in hand.
	piece []byte
}

const (
	frameHeader = 5
	// The socket is read into blocks, of which maxQueued may wait.
	blockBytes, maxQueued = 256 << 10, 8 << 20
	// The server writes each message by itself. After a read of less than fewBytes, gatherFor lets more come together.
	fewBytes, gatherFor = 32 << 10, 5 * time.Millisecond
	// Without a network in between, each of those is a packet too, unless a small window makes them queue at the server.
	loopbackWindow = 64 << 10
)

// startReceiver takes a connection over, and sends it a START_REPLICATION. Should the server refuse that, next says so.
func startReceiver(ctx context.Context, c conn, command string, timeout time.Duration, ready sched.Signal) (*receiver, error) {
	query, _ := (&pgproto3.Query{String: command}).Encode(nil) // it is short
	hijacked, err := c.Hijack()
	if err != nil {
		c.close()
		return nil, err
	}
	r := &receiver{conn: hijacked.Conn, timeout: timeout, pieces: make(chan []byte, 1024), ready: ready, taken: sched.NewSignal(), report: sched.NewSignal()}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	if socket, is := r.conn.(*net.TCPConn); is && socket.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		_ = socket.SetReadBuffer(loopbackWindow) // it only saves time
	}
	if err := r.send(query); err != nil {
		r.close()
		return nil, err
	}
	context.AfterFunc(r.ctx, func() { _ = r.conn.SetReadDeadline(time.Now()) })
	r.workers.Go(func() {
		r.stop(r.receive())
		close(r.pieces)
		r.ready.Notify()
	})
	return r, nil
}

func (r *receiver) send(frame []byte) error {
	_ = r.conn.SetWriteDeadline(time.Now().Add(r.timeout)) // if the connection is closed, the write says so
	_, err := r.conn.Write(frame)
	return classify(err)
}

func (r *receiver) receive() error {
	block := make([]byte, 0, blockBytes)
	for {
		_ = r.conn.SetReadDeadline(time.Now().Add(2 * r.timeout)) // as for a write
		if r.ctx.Err() != nil {
			return nil
		}
		read, err := r.conn.Read(block[len(block):cap(block)])
		if err != nil {
			return change.Transient(fmt.Errorf("read the source's WAL: %w", err))
		}
		block = block[:len(block)+read]
		whole, next := wholeFrames(block)
		if whole > 0 {
			r.queue(block[:whole:whole])
		}
		if block = block[whole:]; next > cap(block) || cap(block)-len(block) < fewBytes && next < blockBytes-fewBytes {
			block = append(make([]byte, 0, max(blockBytes, next)), block...)
		}
		if read < fewBytes && next < blockBytes {
			time.Sleep(gatherFor)
		}
	}
}

// wholeFrames returns how many bytes at the start are such, and the size of the frame after them as far as that is known.
func wholeFrames(data []byte) (whole, next int) {
	for len(data)-whole >= frameHeader {
		if next = 1 + max(4, int(binary.BigEndian.Uint32(data[whole+1:]))); next > len(data)-whole {
			return whole, next
		}
		whole += next
	}
	return whole, frameHeader
}

func (r *receiver) queue(piece []byte) {
	r.queued.Add(int64(len(piece)))
	select {
	case r.pieces <- piece:
		r.ready.Notify()
	case <-r.ctx.Done():
	}
	for r.queued.Load() > maxQueued && r.ctx.Err() == nil {
		select {
		case <-r.taken:
		case <-r.ctx.Done():
		}
	}
}

// next returns the next message, which stays good. Unless it may wait, it returns none, with a kind of 0, if none has come.
func (r *receiver) next(mayWait bool) (message, error) {
	for {
		if len(r.piece) == 0 {
			if !mayWait && len(r.pieces) == 0 && r.ctx.Err() == nil {
				return message{}, nil
			}
			var open bool
			if r.piece, open = <-r.pieces; !open {
				return message{}, context.Cause(r.ctx)
			}
			r.queued.Add(-int64(len(r.piece)))
			r.taken.Notify()
		}
		kind, size := r.piece[0], 1+max(4, int(binary.BigEndian.Uint32(r.piece[1:])))
		body := r.piece[frameHeader:size]
		switch r.piece = r.piece[size:]; kind {
		case 'd':
			return parseMessage(body)
		case 'W': // the server has accepted the command
			r.workers.Go(r.answer)
			return message{kind: keepalive, body: make([]byte, 9)}, nil
		case 'E':
			var response pgproto3.ErrorResponse
			if response.Decode(body) != nil {
				return message{}, errMalformed
			}
			return message{}, classify(pgconn.ErrorResponseToPgError(&response))
		case 'c', 'C':
			return message{}, change.Transient(fmt.Errorf("the source has ended the stream: %w", io.EOF))
		}
	}
}

// answer tells the server how far the job is. Each time that the clock has it do so, it asks for a sign of life.
func (r *receiver) answer() {
	ticker := time.NewTicker(min(r.timeout/4, time.Second))
	defer ticker.Stop()
	for asks, ended := true, false; ; {
		be := binary.BigEndian
		confirmed := r.confirmed.Load()
		frame := be.AppendUint64(append(be.AppendUint32([]byte{'d'}, 38), 'r'), max(r.received.Load(), confirmed))
		frame = be.AppendUint64(be.AppendUint64(be.AppendUint64(frame, confirmed), confirmed), uint64(time.Now().UnixMicro()-epoch))
		if frame = append(frame, map[bool]byte{true: 1}[asks]); ended {
			frame = append(frame, 'X', 0, 0, 0, 4)
		}
		if err := r.send(frame); err != nil || ended {
			r.stop(err)
			return
		}
		select {
		case <-ticker.C:
			asks = true
		case <-r.report:
			asks = false
		case <-r.ctx.Done():
			asks, ended = false, true
		}
	}
}

// close gives the server a moment to take the last confirmation in and to let the slot go.
func (r *receiver) close() {
	const linger = time.Second
	r.stop(context.Canceled)
	force := time.AfterFunc(linger, func() { _ = r.conn.Close() })
	defer force.Stop()
	if r.workers.Wait(); r.conn.SetReadDeadline(time.Now().Add(linger)) == nil && r.confirmed.Load() > 0 {
		_, _ = io.Copy(io.Discard, r.conn)
	}
	_ = r.conn.Close()
}
