package testenv

import (
	"io"
	"net"
)

// shield relays the native protocol to a server. "clickhouse local", unlike a
// real server, aborts when a client dies or stalls within the handshake, as jobs
// that tests kill sometimes do. So the relay sends the whole handshake at once.
func shield(listener net.Listener, server string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(client, server)
	}
}

func relay(client net.Conn, address string) {
	defer client.Close()
	hello := make([]byte, 4096)
	size, err := client.Read(hello)
	if err != nil {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		const emptyQuotaKey = 0                                  // the client's second and last part of the handshake
		_, _ = server.Write(append(hello[:size], emptyQuotaKey)) // any failure also ends the copies
		if _, err := io.CopyN(io.Discard, client, 1); err == nil {
			_, _ = io.Copy(server, client)
		}
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
	_ = client.Close()
	_, _ = io.Copy(io.Discard, server) // closing with unread data would reset the connection
}
