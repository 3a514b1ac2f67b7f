package main

import (
	"context"
	"net"
	"net/url"
	"sync"
	"time"
)

// roundTrip is what each connection of a distant job takes, as between two regions.
const roundTrip = 20 * time.Millisecond

// distant has each work done twice through relays, since those cost time of their own: with no delay, and with.
func (a *arena) distant() (contests []contest) {
	for _, follows := range []bool{true, false} {
		for _, sink := range []string{"clickhouse", "mysql", "postgres"} {
			c := contest{name: "distant-" + map[bool]string{true: "catch-up", false: "snapshot"}[follows] + "/" + sink}
			for _, who := range []string{"near", "far"} {
				each := map[string]contender{"clickhouse": a.ours(who, follows, a.clickHouseURL, a.checkClickHouse),
					"mysql": a.intoMySQL(who, follows), "postgres": a.intoPostgres(who, follows)}[sink]
				c.contenders = append(c.contenders, a.throughRelays("tailrace, "+who, each, map[string]time.Duration{"far": roundTrip / 2}[who]))
			}
			contests = append(contests, c)
		}
	}
	return contests
}

// throughRelays also prepares through them, as a job knows its sink by its address.
func (a *arena) throughRelays(name string, c contender, delay time.Duration) contender {
	relays := map[string]string{}
	route := func(to string) string {
		parsed, _ := url.Parse(to) // the arena has made it
		if relays[parsed.Host] == "" {
			relays[parsed.Host] = startRelay(a.ctx, parsed.Host, delay)
		}
		parsed.Host = relays[parsed.Host]
		return parsed.String()
	}
	return a.around(name, c, func() { a.route = route }, func() { a.route = nil })
}

// startRelay returns an address on which all bytes, in either direction, arrive so much later.
func startRelay(ctx context.Context, server string, delay time.Duration) string {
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
