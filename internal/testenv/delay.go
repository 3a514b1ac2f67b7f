package testenv

import (
	"context"
	"net"
	"sync"
	"time"
)

// StartDelay returns an address on which all bytes, in either direction, arrive so much later.
func StartDelay(ctx context.Context, server string, delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				time.Sleep(2 * delay) // the handshake
				if upstream, err := net.Dial("tcp", server); err == nil {
					go pass(client, upstream, delay)
					pass(upstream, client, delay)
				}
				_ = client.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// pass has up to 6 MiB on their way, which is the most that Linux gives a connection's window by default.
func pass(from, to net.Conn, delay time.Duration) {
	const window, pieceBytes = 6 << 20, 256 << 10
	type piece struct {
		bytes []byte
		due   time.Time
	}
	var mutex sync.Mutex
	pieces, room, underWay := make(chan piece, 1<<16), sync.NewCond(&mutex), 0
	go func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			if _, err := to.Write(p.bytes); err != nil {
				_ = from.Close()
			}
			mutex.Lock()
			underWay -= len(p.bytes)
			mutex.Unlock()
			room.Signal()
		}
	}()
	defer close(pieces)
	for buffer := make([]byte, pieceBytes); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		mutex.Lock()
		for underWay += n; underWay > window; {
			room.Wait()
		}
		mutex.Unlock()
	}
}
