package job

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

type tlsOptions struct {
	enabled, skipVerify, verifyHostname   bool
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
	chainOnly := !o.verifyHostname && !d.failed[prefix+"verify-hostname"]
	switch at := d.at(prefix + "verify-hostname"); {
	case !chainOnly || d.failed[prefix+"ca-file"] || d.failed[section+".url"]:
	case cmp.Or(o.caFile, c.url.caFile) == "": // a public authority signs for anyone
		d.errs.Addf(at, "%sverify-hostname = false would accept any certificate of a public authority; give the server's own authority in %[1]sca-file", prefix)
	case o.skipVerify || o.serverName != "":
		d.errs.Addf(at, "%sverify-hostname = false checks the chain and no name, which contradicts skip-verify and server-name; remove one or the other", prefix)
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
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         cmp.Or(o.serverName, c.url.Host),
		InsecureSkipVerify: o.skipVerify,
		RootCAs:            d.trustedCertificates(prefix+"ca-file", o.caFile),
		Certificates:       d.clientCertificates(prefix, o),
	}
	if chainOnly {
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	}
	return config
}

// verifyChain makes the library's own check, but for the host name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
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
