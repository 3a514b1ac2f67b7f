package job

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A Registry holds Avro's schemas.
type Registry struct {
	URLs     []string
	User     string
	Password Secret
	TLS      *tls.Config
}

const (
	registrySection = "sink.schema.registry"
	keyRegistryURL  = registrySection + ".url"
	keyTokenURL     = "sink.sasl.oauthbearer.token.endpoint.url"
)

var registryOptions = slices.Concat([]option{{
	key:     keyRegistryURL,
	help:    "The schema registry for `avro`, such as `https://registry:8081`. Several addresses of one registry are separated by commas.",
	binding: binding{takes: "list", apply: func(d *draft, a tree.Argument) error { return a.Each(d.addRegistryURL) }},
}, {
	key:     registrySection + ".basic.auth.user.info",
	help:    "The login as `user:password`, as Confluent's clients take it.",
	binding: binding{takes: "text", apply: (*draft).setRegistryLogin},
}}, connectionOptions(registrySection, "", func(d *draft) *connection { return &d.registry })[1:])

var bearerOptions = []option{{
	key:     keyTokenURL,
	help:    "Where `OAUTHBEARER` gets its tokens. The user and the password are the client's id and secret.",
	binding: parsed("URL", parseWebURL, func(d *draft) *string { return &d.job.Sink.Kafka.TokenURL }),
}, {
	key:     "sink.sasl.oauthbearer.scope",
	help:    "The scopes that it asks for.",
	binding: listed(asWritten, func(d *draft) *[]string { return &d.job.Sink.Kafka.Scopes }),
}, {
	key:     "sink.sasl.oauthbearer.extensions",
	help:    "SASL extensions, such as Confluent Cloud's `logicalCluster` and `identityPoolId`.",
	binding: binding{takes: "map", shape: mapShape, apply: (*draft).setExtensions},
}}

// parseWebURL doesn't quote the text, which may hold a password.
func parseWebURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", errors.New("this is no web address; write https://host:port, with any special characters of a login percent-encoded")
	}
	return text, nil
}

func (d *draft) addRegistryURL(text string) error {
	if _, err := parseWebURL(text); err != nil {
		return err
	}
	u, _ := url.Parse(text) // as it has just been
	r := &d.job.Sink.Registry
	if password, _ := u.User.Password(); u.User != nil {
		r.User, r.Password = u.User.Username(), NewSecret(password)
	}
	d.registry.url.wantsTLS, d.registry.url.refusesTLS, u.User = u.Scheme == "https", u.Scheme == "http", nil
	r.URLs = append(r.URLs, strings.TrimRight(u.String(), "/"))
	return nil
}

func (d *draft) setRegistryLogin(a tree.Argument) error {
	text, err := a.Exact()
	user, password, has := strings.Cut(text, ":")
	if d.job.Sink.Registry.User, d.job.Sink.Registry.Password = user, NewSecret(password); err == nil && !has {
		return errors.New("write it as user:password")
	}
	return err
}

func (d *draft) setExtensions(a tree.Argument) (err error) {
	if a.Kind != tree.MapValue {
		return errors.New("write a map, as in {logicalCluster: lkc-1}")
	}
	d.job.Sink.Kafka.Extensions = map[string]string{}
	for _, f := range tree.Leaves(a.Value) {
		text, failure := a.With(f.Value).Trimmed()
		d.job.Sink.Kafka.Extensions[f.Key], err = text, cmp.Or(err, failure)
	}
	return err
}

func (d *draft) checkRegistry() {
	r, isAvro := &d.job.Sink.Registry, d.job.Sink.Events.Format == formatAvro
	d.job.secrets = append(d.job.secrets, r.Password, d.registry.password)
	if r.User = cmp.Or(d.registry.username, r.User); d.given[registrySection+".password"] != nil {
		r.Password = d.registry.password
	}
	d.onlyFor(isAvro || d.failed[keyFormat], "sink.format = avro", keysOf(registryOptions)...)
	d.onlyFor(!isAvro, "JSON", keySchemas, keyKeySchemas, keyValueSchemas)
	switch {
	case !isAvro:
	case d.job.Sink.Endpoint.Scheme != schemeKafka:
		d.errs.Addf(d.at(keyFormat), "%s = avro is only for Kafka, as files and pipes hold lines of text; remove it", keyFormat)
	case d.given[keyRegistryURL] == nil:
		d.errs.Addf(d.at(keyFormat), "%s = avro needs a registry; set %s", keyFormat, keyRegistryURL)
	default:
		r.TLS = d.tlsConfig(registrySection, &d.registry)
	}
}
