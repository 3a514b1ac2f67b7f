package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// selfSigned writes a certificate for 127.0.0.1, which is its own authority, and its key.
func selfSigned(t *testing.T) (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: uniqueName(t)}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, badCertificate := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, badKey := x509.MarshalPKCS8PrivateKey(key)
	certificateFile, keyFile = filepath.Join(t.TempDir(), "certificate.pem"), filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(badCertificate, badKey,
		os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)); err != nil {
		t.Fatal(err)
	}
	return certificateFile, keyFile
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// terminateTLS returns the address of a proxy to a server that speaks no TLS itself.
func terminateTLS(t *testing.T, backend, certificateFile, keyFile string) string {
	pair, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	return serveLoopback(t, func(conn net.Conn) {
		client := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
		if client.Handshake() != nil {
			return
		}
		server, err := net.Dial("tcp", backend)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
}

// A sinkAt is a sink that the job reaches by another URL.
type sinkAt struct {
	Sink
	url string
}

func (s sinkAt) URL() string { return s.url }

func TestTLSChecksEveryServersCertificate(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--ssl-cert=" + certificate, "--ssl-key=" + key}})
	source := NewSourceOn(t, server)
	// Neither account works without TLS, so no connection can have gone without.
	source.Script(`ALTER USER cdc REQUIRE SSL; CREATE USER writer IDENTIFIED BY '` + testenv.CDCPassword + `' REQUIRE SSL;
		GRANT ALL ON *.* TO writer; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v LONGTEXT)`)
	mysql, clickhouse, plainAddr := NewMySQLSinkOn(t, server), NewSink(t, ClickHouse), sinkClickHouse(t).Addr
	trust := []Option{Set("source.tls.ca-file", certificate), Set("sink.tls.ca-file", certificate)}

	for _, sink := range []Sink{
		sinkAt{mysql, strings.Replace(mysql.URL(), "root@", "writer:"+testenv.CDCPassword+"@", 1)},
		sinkAt{clickhouse, strings.Replace(clickhouse.URL(), plainAddr, terminateTLS(t, plainAddr, certificate, key), 1)},
	} {
		for _, side := range []string{"source", "sink"} {
			requireRefusal(t, source.URL(), sink.URL(), []string{"unknown authority", side + ".tls"},
				trust[0], trust[1], Set(side+".tls.ca-file", stranger))
			requireRefusal(t, source.URL(), sink.URL(), []string{"other.test", side + ".tls"},
				trust[0], trust[1], Set(side+".tls.server-name", "other.test"))
		}
		requireRefusal(t, source.URL(), sink.URL(), []string{"turn TLS on"}, trust[1])
		requireUntouched(t, sink)

		f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink, trust...)}}
		for _, copies := range []int{1, 0} {
			source.Exec("INSERT INTO t (v) VALUES (REPEAT('x', 1000000))")
			f.requireCaughtUp(copies)
		}
	}
}

func TestACertificateWithoutHostNamesIsCheckedByItsChain(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	stranger, _ := selfSigned(t)
	sink := NewSink(t, MySQL)
	p, trust := NewPipeline(t, source, sink), []Option{}
	for side, dataDir := range map[string]Rows{"source": source.Query("SELECT @@datadir"), "sink": mustRead(t, sink, "SELECT @@datadir")} {
		authority, chainOnly := Set(side+".tls.ca-file", filepath.Join(dataDir.String(), "ca.pem")), Set(side+".tls.verify-hostname", "false")
		expectEnd(t, p.Start(authority), 2, "verify-hostname")
		expectEnd(t, p.Start(Set(side+".tls.ca-file", stranger), chainOnly), 2, "unknown authority")
		expectEnd(t, p.Start(Set(side+".tls.enabled", "true"), chainOnly), 2, "give the server's own authority")
		trust = append(trust, authority, chainOnly)
	}
	p.CatchUp(trust...)
	p.RequireEqual()
}
