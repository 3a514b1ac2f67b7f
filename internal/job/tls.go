package job

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

type tlsOptions struct {
	enabled, skipVerify                   bool
	caFile, certFile, keyFile, serverName string
}

// tlsConfig returns nil for a plain connection. Settings that disagree on
// whether to encrypt are refused, never settled by precedence.
func (d *draft) tlsConfig(section string, c *connection) *tls.Config {
	prefix, o := section+".tls.", c.tls
	wanted := o.enabled || c.url.wantsTLS || o.caFile != "" || o.certFile != "" || o.keyFile != ""
	switch {
	case d.failed[prefix+"enabled"]:
	case wanted && c.url.refusesTLS:
		d.errs.Addf(d.at(section+".url"), "%s.url turns TLS off, but the %[1]s.tls options turn it on; remove one or the other", section)
	case wanted && !o.enabled && d.given[prefix+"enabled"] != nil:
		d.errs.Addf(d.at(prefix+"enabled"), "%senabled is false, but the URL or a TLS file turns TLS on; remove one or the other", prefix)
	case !wanted && (o.skipVerify || o.serverName != "") && d.given[prefix+"enabled"] == nil && !d.failed[section+".url"]:
		d.errs.Addf(cmp.Or(d.at(prefix+"server-name"), d.at(prefix+"skip-verify")),
			"%sserver-name and skip-verify have no effect while TLS is off; set %[1]senabled to true", prefix)
	}
	if !wanted {
		return nil
	}
	if o.caFile = cmp.Or(o.caFile, c.url.caFile); c.url.unchecked && o.caFile == "" && !o.skipVerify && d.given[prefix+"skip-verify"] == nil {
		o.skipVerify = true
		d.warnf("%s.url asks for TLS with no check of the certificate, so anyone on the network path can pose as the server; give %sca-file", section, prefix)
	} else if o.skipVerify {
		d.warnf("%sskip-verify is on, so anyone on the network path can pose as the server; give %[1]sca-file instead", prefix)
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         cmp.Or(o.serverName, c.url.Host),
		InsecureSkipVerify: o.skipVerify,
		RootCAs:            d.trustedCertificates(prefix+"ca-file", o.caFile),
		Certificates:       d.clientCertificates(prefix, o),
	}
}

func (d *draft) trustedCertificates(key, path string) *x509.CertPool {
	if path == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if data, ok := d.readPEM(key, path); ok && !pool.AppendCertsFromPEM(data) {
		d.errs.Addf(d.at(key), "%s: %s holds no certificate; give a PEM file, with BEGIN CERTIFICATE in it", key, tree.Shown(path))
	}
	return pool
}

func (d *draft) clientCertificates(prefix string, o tlsOptions) []tls.Certificate {
	certKey, keyKey := prefix+"cert-file", prefix+"key-file"
	if o.certFile == "" || o.keyFile == "" {
		if o.certFile != o.keyFile && !d.failed[certKey] && !d.failed[keyKey] {
			d.errs.Addf(cmp.Or(d.at(certKey), d.at(keyKey)), "%s and %s go together; give both or neither", certKey, keyKey)
		}
		return nil
	}
	certPEM, haveCert := d.readPEM(certKey, o.certFile)
	keyPEM, haveKey := d.readPEM(keyKey, o.keyFile)
	if !haveCert || !haveKey {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		d.errs.Addf(d.at(certKey), "%s and %s: %v; give a PEM certificate and its unencrypted key", certKey, keyKey, err)
		return nil
	}
	return []tls.Certificate{pair}
}

func (d *draft) readPEM(key, path string) ([]byte, bool) {
	data, err := readSmallFile(path)
	if err != nil {
		d.errs.Addf(d.at(key), "%s: cannot read %s: %v; give a file's path, absolute or from the working directory", key, tree.Shown(path), err)
	}
	return data, err == nil
}
