package job

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// jdbcTuning are driver parameters that have no bearing on the copy.
var jdbcTuning = strings.Fields(`useunicode characterencoding charactersetresults connectioncollation autoreconnect autoreconnectforpools
	maxreconnects failoverreadonly allowpublickeyretrieval allowmultiqueries rewritebatchedstatements rewritebatchedinserts
	useserverprepstmts cacheprepstmts prepstmtcachesize prepstmtcachesqllimit usecursorfetch defaultfetchsize defaultrowfetchsize
	connecttimeout sockettimeout logintimeout tcpkeepalive usecompression useinformationschema nullcatalogmeanscurrent
	uselegacydatetimecode usejdbccomplianttimezoneshift allowloadlocalinfile loggerlevel applicationname stringtype preparethreshold
	enabledtlsprotocols tlsversions`)

// jdbcTLS gathers a JDBC URL's TLS parameters, which mean something only together.
type jdbcTLS struct {
	mode                  string
	use, require, checked string
}

// setJDBCParameters honours a driver's login and TLS parameters.
func (u *parsedURL) setJDBCParameters(query string) error {
	var errs tree.Problems
	var t jdbcTLS
	targets := map[string]*string{
		"sslmode": &t.mode, "usessl": &t.use, "ssl": &t.use, "requiressl": &t.require, "verifyservercertificate": &t.checked,
		"user": &u.User, "sslrootcert": &u.caFile, "currentschema": &u.schema,
	}
	for parameter := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		written, encoded, hasValue := strings.Cut(parameter, "=")
		name := strings.ToLower(written)
		text, err := url.QueryUnescape(encoded)
		switch {
		case parameter == "" || slices.Contains(jdbcTuning, name):
		case name == "ssl" && !hasValue:
			t.use = "true"
		case !hasValue || err != nil || tree.KeyCharacters.FindString(name) != name:
			errs = append(errs, errors.New("a URL parameter is not name=value; "+encodeAdvice))
		case name == "password":
			u.Password, u.writtenPassword = NewSecret(text), NewSecret(encoded)
		case targets[name] != nil:
			*targets[name] = text
		case strings.Contains(name, "keystore") || strings.HasPrefix(name, "ssl"):
			errs = append(errs, fmt.Errorf("the URL parameter %s is not supported; give PEM files as tls.ca-file, tls.cert-file and tls.key-file", written))
		case name == "sessionvariables" || name == "options":
			errs = append(errs, fmt.Errorf("the URL parameter %s could change the data, and is not supported; remove it", written))
		default:
			u.ignored = append(u.ignored, written)
		}
	}
	if err := u.setJDBCTLS(t); err != nil {
		errs = append(errs, err)
	}
	return errs.OrNil()
}

// setJDBCTLS checks certificates only where the driver would.
func (u *parsedURL) setJDBCTLS(t jdbcTLS) error {
	var use, require, checked bool
	for target, text := range map[*bool]string{&use: t.use, &require: t.require, &checked: t.checked} {
		var err error
		if *target, err = tree.ParseBool(text); err != nil && text != "" {
			return errors.New("a TLS parameter of the URL is not a boolean; write true or false")
		}
	}
	switch strings.ToLower(strings.ReplaceAll(t.mode, "_", "-")) {
	case "":
		u.refusesTLS = t.use != "" && !use
		u.wantsTLS = !u.refusesTLS && (use || require || checked)
		u.unchecked = u.wantsTLS && !checked && u.Scheme == schemeMySQL
	case "disabled", "disable":
		u.refusesTLS = true
	case "preferred", "prefer", "allow":
		u.ignored = append(u.ignored, "sslMode (the connection is plain unless TLS is required)")
	case "required", "require":
		u.wantsTLS, u.unchecked = true, true
	case "verify-ca", "verify-identity", "verify-full":
		u.wantsTLS = true
	default:
		return errors.New("this sslMode is unknown; write DISABLED, REQUIRED or VERIFY_IDENTITY, or for PostgreSQL disable, require or verify-full")
	}
	return nil
}
