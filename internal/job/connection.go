package job

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A connection gathers the options from which one Endpoint is made.
type connection struct {
	url      parsedURL
	username string
	password Secret
	tls      tlsOptions
}

var schemesOf = map[string][]string{
	"source": {schemeMySQL, schemePostgres},
	"sink":   {schemeClickHouse, schemeClickHouseHTTP, schemeClickHouseHTTPS, schemePostgres, schemeKafka, schemeFile, schemeStdout, schemeConsole, schemeMySQL, schemeSQLite},
}

func (c *connection) setURL(a tree.Argument, section string) error {
	text, err := a.Expansion()
	if err != nil {
		return err
	}
	c.url, err = parseURL(text, schemesOf[section])
	return err
}

func (c *connection) setPassword(a tree.Argument) error {
	if a.Kind == tree.NullValue && a.Text != "" {
		c.password = NewSecret(a.Text) // a password that happens to spell null or ~
		return nil
	}
	text, err := a.Exact()
	c.password = NewSecret(text)
	return err
}

// endpoint lays a section's options over its URL.
func (d *draft) endpoint(section, example string, c *connection) Endpoint {
	urlKey, passwordKey := section+".url", section+".password"
	e := c.url.Endpoint
	d.job.secrets = append(d.job.secrets, e.Password, c.url.writtenPassword)
	e.User = cmp.Or(c.username, e.User)
	if d.given[passwordKey] != nil {
		if inURL := e.Password.Reveal(); inURL != "" && inURL != c.password.Reveal() {
			d.warnf("%s (%s) overrides the password in %s (%s); remove the one that is wrong", passwordKey, d.at(passwordKey), urlKey, d.at(urlKey))
		}
		e.Password = c.password
	}
	if d.given[urlKey] == nil {
		d.errs.Addf(tree.Place{}, "%s is missing; set it in the job file, or pass %s", urlKey, example)
		return e
	}
	if e.Path != "" || isPipe(e.Scheme) {
		d.refuseServerOptions(section, c)
		return e
	}
	for _, name := range c.url.ignored {
		d.warnf("%s: %s: the parameter %s is ignored", d.at(urlKey), urlKey, name)
	}
	e.TLS = d.tlsConfig(section, c)
	if d.failed[urlKey] || e.Scheme == schemeKafka {
		return e
	}
	switch {
	case e.Scheme == schemeMySQL:
		e.Port = cmp.Or(e.Port, 3306)
	case e.Scheme == schemePostgres:
		e.Port = cmp.Or(e.Port, 5432)
	case e.Scheme != schemeClickHouse && e.TLS != nil:
		e.Scheme, e.Port = schemeClickHouseHTTPS, cmp.Or(e.Port, 8443)
	case e.Scheme != schemeClickHouse:
		e.Port = cmp.Or(e.Port, 8123)
	case e.TLS != nil:
		e.Port = cmp.Or(e.Port, 9440)
	default:
		e.Port = cmp.Or(e.Port, 9000)
	}
	if isClickHouse(e.Scheme) {
		e.User = cmp.Or(e.User, "default")
		if e.Scheme == schemeClickHouse && slices.Contains([]int{8123, 8443}, e.Port) {
			d.warnf("%s: port %d usually serves HTTP, and clickhouse:// is the native protocol; use 9000, or 9440 with TLS, or write clickhouse+http://", urlKey, e.Port)
		}
	}
	if e.User == "" && !d.failed[section+".username"] {
		d.errs.Addf(d.at(urlKey), "%s names no user; write %s://user:password@host, or set %s.username", urlKey, e.Scheme, section)
	}
	return e
}

func (d *draft) refuseServerOptions(section string, c *connection) {
	var unused []string
	if c.username != "" {
		unused = append(unused, section+".username")
	}
	if c.password.Reveal() != "" {
		unused = append(unused, section+".password")
	}
	if c.tls != (tlsOptions{verifyHostname: true}) {
		unused = append(unused, section+".tls")
	}
	if len(unused) > 0 && d.seatunnel {
		d.warnf("%s.url is not a server, so %s is ignored", section, strings.Join(unused, " and "))
	} else if len(unused) > 0 {
		d.errs.Addf(d.at(section+".url"), "%s.url is not a server, and so has no login or TLS; remove %s", section, strings.Join(unused, " and "))
	}
}
