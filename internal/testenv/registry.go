package testenv

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

// Registry is a running schema registry of Apicurio's, which keeps its schemas in memory.
type Registry struct {
	server
	// URL is where it speaks Confluent's API.
	URL    string
	Client *sr.Client
}

// StartRegistry starts one that lasts until the test ends.
func StartRegistry(t testing.TB) *Registry {
	t.Helper()
	SkipIfShort(t)
	r, err := LaunchRegistry()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// LaunchRegistry starts one, which the caller must Close.
func LaunchRegistry() (_ *Registry, err error) {
	r := &Registry{}
	home, err := locate("get-registry")
	if err != nil {
		return nil, err
	}
	jars, _ := filepath.Glob(filepath.Join(home, "*-runner.jar")) // the pattern is sound
	if r.dir, err = os.MkdirTemp("", "tailrace-registry-"); err != nil {
		return nil, err
	}
	r.ready = func(ctx context.Context) error {
		_, err := r.Client.Subjects(ctx)
		return err
	}
	if err = r.launch(func() error {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		r.URL = "http://" + net.JoinHostPort(loopback, ports[0]) + "/apis/ccompat/v6"
		r.command = append([]string{"java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=" + loopback, "-Dquarkus.http.port=" + ports[0], "-jar"}, jars...)
		r.Client, err = sr.NewClient(sr.URLs(r.URL))
		return err
	}); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
