// Package registry keeps Avro's schemas in a registry that speaks Confluent's API.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Config says where it is.
type Config struct {
	URLs           []string
	User, Password string
	TLS            *tls.Config
	Timeout        time.Duration
}

// A Client is a changelog.Registry.
type Client struct {
	client    *sr.Client
	transport *http.Transport
	// ids holds, by subject and text, the schemas that it has registered.
	ids map[[2]string]uint32
}

// Open asks the registry nothing yet.
func Open(config Config) (*Client, error) {
	c := &Client{transport: &http.Transport{TLSClientConfig: config.TLS, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}, ids: map[[2]string]uint32{}}
	options := []sr.ClientOpt{sr.URLs(config.URLs...), sr.UserAgent("tailrace"), sr.HTTPClient(&http.Client{Transport: c.transport, Timeout: config.Timeout})}
	if config.User != "" {
		options = append(options, sr.BasicAuth(config.User, config.Password))
	}
	var err error
	c.client, err = sr.NewClient(options...)
	return c, err
}

// Register implements changelog.Registry.
func (c *Client) Register(ctx context.Context, subject, schema string) (uint32, error) {
	if id, known := c.ids[[2]string{subject, schema}]; known {
		return id, nil
	}
	id, err := c.client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, -1, -1)
	if refusal, is := errors.AsType[*sr.ResponseError](err); is && (refusal.StatusCode == http.StatusConflict || refusal.StatusCode == http.StatusUnprocessableEntity) {
		return 0, fmt.Errorf("its schema goes to the registry's subject %s, and %w: %.300s; set that subject's compatibility to one that allows the change, such as NONE, "+
			"and start the job again", subject, change.ErrStepRefused, strings.Join(strings.Fields(refusal.Message), " "))
	} else if err != nil {
		return 0, classified(err)
	}
	c.ids[[2]string{subject, schema}] = uint32(id)
	return uint32(id), nil
}

// Schema implements changelog.Registry.
func (c *Client) Schema(ctx context.Context, id uint32) (string, error) {
	found, err := c.client.SchemaByID(ctx, int(id))
	return found.Schema, classified(err)
}

// Check implements changelog.Registry.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.client.Subjects(ctx)
	if refusal, is := errors.AsType[*sr.ResponseError](err); is && refusal.StatusCode == http.StatusForbidden { // the user may know only its own
		return nil
	}
	return classified(err)
}

// Close implements changelog.Registry.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// classified gives the registry's refusals their cure, and marks all else as transient. err may be nil.
func classified(err error) error {
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	cure := "check sink.schema.registry.url, which must end where the registry's /subjects begins"
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		cure = "give its certificate's issuer in sink.schema.registry.tls.ca-file"
	case !refused:
		return change.Transient(fmt.Errorf("reach the schema registry: %w", err))
	case refusal.StatusCode >= http.StatusInternalServerError || refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode == http.StatusRequestTimeout:
		return change.Transient(fmt.Errorf("the schema registry answers %d", refusal.StatusCode))
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		cure = "check sink.schema.registry.username and .password, and that this user may write the job's subjects"
	}
	if refused {
		err = fmt.Errorf("it answers %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	return fmt.Errorf("use the schema registry: %w; %s", err, cure)
}
