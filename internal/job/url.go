package job

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const (
	schemeMySQL           = "mysql"
	schemeClickHouse      = "clickhouse"
	schemeSQLite          = "sqlite"
	schemePostgres        = "postgres"
	schemeConsole         = "console"
	schemeKafka           = "kafka"
	schemeFile            = "file"
	schemeStdout          = "stdout"
	schemeClickHouseHTTP  = "clickhouse+http"
	schemeClickHouseHTTPS = "clickhouse+https"

	encodeAdvice = "percent-encode special characters (@ is %40, / is %2F, ? is %3F, # is %23, % is %25), " +
		"or give the password as ${VARIABLE} or in the password option"
)

// A parsedURL is what a URL says, before defaults and overriding options.
type parsedURL struct {
	Endpoint
	writtenPassword      Secret
	wantsTLS, refusesTLS bool

	// The rest comes from JDBC parameters. unchecked means TLS that checks no certificate.
	unchecked      bool
	caFile, schema string
	ignored        []string
	// mechanism is the sasl parameter of a Kafka URL.
	mechanism string
}

func isClickHouse(scheme string) bool { return strings.HasPrefix(scheme, schemeClickHouse) }

func isPipe(scheme string) bool { return scheme == schemeConsole || scheme == schemeStdout }

func isChangelog(scheme string) bool {
	return isPipe(scheme) || scheme == schemeKafka || scheme == schemeFile
}

var schemeAliases = map[string]string{"postgresql": schemePostgres, "mariadb": schemeMySQL}

var (
	schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)
	hostAndPort  = regexp.MustCompile(`^(?:\[([^\]]+)\]|([\pL\pN_.-]+))(?::(\d+))?$`)
	// A host with a path or query, and perhaps a login before it. Where a login
	// looks like this, its closing @ might as well lie in the path or query.
	looksLikeAddress = regexp.MustCompile(`^(?:.*@)?(?:\[[^\]]+\]|[\pL\pN_.-]+)(?::\d+)?[/?]`)
	percentEscape    = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

// parseURL reads a URL with one of the given schemes. Unlike net/url, it takes
// raw special characters in a password, and its errors never quote the URL: in
// a malformed one, any part may be the password.
func parseURL(e tree.Expansion, schemes []string) (parsedURL, error) {
	e = e.Slice(0, len(strings.TrimRightFunc(e.Text, unicode.IsSpace)))
	e = e.Slice(len(e.Text)-len(strings.TrimLeftFunc(e.Text, unicode.IsSpace)), len(e.Text))
	const jdbc = "jdbc:"
	isJDBC := strings.EqualFold(schemePrefix.FindString(e.Text), jdbc)
	if isJDBC {
		e = e.Slice(len(jdbc), len(e.Text))
	}
	prefix := schemePrefix.FindString(e.Text)
	scheme := strings.ToLower(strings.TrimSuffix(prefix, ":"))
	scheme = cmp.Or(schemeAliases[scheme], scheme)
	rest := e.Slice(len(prefix), len(e.Text))
	hasSlashes := strings.HasPrefix(rest.Text, "//")
	switch supported := slices.Contains(schemes, scheme); {
	case isJDBC && (!supported || isClickHouse(scheme) || isChangelog(scheme) || scheme != schemeSQLite && !hasSlashes):
		return parsedURL{}, errors.New("this JDBC URL is not supported; write jdbc:mysql://host or jdbc:postgresql://host/database, or for a sink also jdbc:sqlite:FILE")
	case supported && isPipe(scheme):
		if strings.Trim(rest.Text, "/") != "" {
			return parsedURL{}, fmt.Errorf("nothing may follow %s:; give a checkpoint file with --state", scheme)
		}
		return parsedURL{Endpoint: Endpoint{Scheme: scheme}}, nil
	case supported && (scheme == schemeSQLite || scheme == schemeFile):
		return parseFileURL(scheme, rest.Text)
	case supported && hasSlashes:
		return parseServerURL(scheme, rest.Slice(2, len(rest.Text)), isJDBC)
	case scheme != "" && hasSlashes, scheme == "file", scheme == "stdout":
		return parsedURL{}, fmt.Errorf("the scheme %q is not supported; write %s", scheme, urlForms(schemes))
	default:
		return parsedURL{}, fmt.Errorf("this is not a supported URL; write %s", urlForms(schemes))
	}
}

func urlForms(schemes []string) string {
	var forms []string
	for _, scheme := range schemes {
		switch scheme {
		case schemeClickHouseHTTP, schemeClickHouseHTTPS:
		case schemeConsole, schemeStdout:
			forms = append(forms, scheme+":")
		case schemeSQLite, schemeFile:
			forms = append(forms, pathForms[scheme])
		case schemeKafka:
			forms = append(forms, "kafka://host:port")
		default:
			forms = append(forms, scheme+"://user:password@host:port/database")
		}
	}
	return tree.OneOf(forms)
}

var pathForms = map[string]string{schemeSQLite: "sqlite:FILE", schemeFile: "file:DIR"}

func parseFileURL(scheme, rest string) (parsedURL, error) {
	path, hasSlashes := strings.CutPrefix(rest, "//")
	switch {
	case path == "" || hasSlashes && path[0] != '/' || strings.ContainsFunc(path, unicode.IsControl):
		return parsedURL{}, fmt.Errorf("this names no file; write %s or %s:///absolute/path", pathForms[scheme], scheme)
	case strings.Contains(path, "?"):
		return parsedURL{}, fmt.Errorf("a %s URL takes no parameters; remove the ? and what follows", scheme)
	case path == ":memory:":
		return parsedURL{}, errors.New("a copy in memory would be lost when the job ends; write sqlite:FILE")
	}
	return parsedURL{Endpoint: Endpoint{Scheme: scheme, Path: path}}, nil
}

func parseServerURL(scheme string, rest tree.Expansion, isJDBC bool) (parsedURL, error) {
	u := parsedURL{Endpoint: Endpoint{Scheme: scheme}, wantsTLS: scheme == schemeClickHouseHTTPS}
	if !strings.Contains(rest.Written(), "@") {
		// Any login came whole from a variable, and so is URL syntax itself.
		rest.Substituted = make([]bool, len(rest.Text))
	}
	end := strings.LastIndexByte(rest.Written(), '@')
	if isJDBC { // its parameters may hold an @
		location, _, _ := strings.Cut(rest.Written(), "?")
		end = strings.LastIndexByte(location, '@')
	}
	if end >= 0 {
		if err := u.setLogin(rest.Slice(0, end)); err != nil {
			return u, err
		}
	}
	location, query, _ := strings.Cut(rest.Text[end+1:], "?")
	address, path, _ := strings.Cut(location, "/")
	setAddress := u.setAddress
	if scheme == schemeKafka {
		setAddress = u.setBrokers
	}
	if err := setAddress(address); err != nil {
		return u, err
	}
	path = strings.TrimSuffix(path, "/")
	database, err := url.PathUnescape(path)
	if err != nil || strings.ContainsAny(path, "/#") || strings.ContainsFunc(database, unicode.IsControl) {
		return u, errors.New("what follows the host is not one database name; " + encodeAdvice)
	}
	if u.Database = database; scheme == schemeKafka && database != "" {
		return u, errors.New("a kafka URL has no path; name the topics with sink.topic.prefix or sink.topic")
	}
	if isJDBC {
		err = u.setJDBCParameters(query)
	} else {
		err = u.setParameters(query)
	}
	return u, err
}

func (u *parsedURL) setLogin(login tree.Expansion) error {
	written := login.Written()
	if looksLikeAddress.MatchString(written) {
		return errors.New("it is unclear which @ ends the login; " + encodeAdvice)
	}
	colon := strings.IndexByte(written, ':')
	if colon < 0 {
		colon = strings.IndexByte(login.Text, ':') // one variable holds user:password
	}
	user, password := login, tree.Expansion{}
	if colon >= 0 {
		user, password = login.Slice(0, colon), login.Slice(colon+1, len(login.Text))
	}
	name, nameOK := decodeLoginPart(user)
	secret, secretOK := decodeLoginPart(password)
	if !nameOK || !secretOK {
		return errors.New("it is unclear whether a % in the login starts an escape; " + encodeAdvice)
	}
	u.User, u.Password, u.writtenPassword = name, NewSecret(secret), NewSecret(password.Text)
	return nil
}

// decodeLoginPart undoes the escapes that the user wrote, and leaves alone what
// came from variables. A lone % is taken as it is, unless there are escapes too.
func decodeLoginPart(e tree.Expansion) (string, bool) {
	written := e.Written()
	escapes := percentEscape.FindAllStringIndex(written, -1)
	if len(escapes) == 0 {
		return e.Text, true
	}
	var out []byte
	done := 0
	for _, span := range escapes {
		b, err := strconv.ParseUint(written[span[0]+1:span[1]], 16, 8)
		if err != nil {
			return "", false
		}
		out = append(append(out, e.Text[done:span[0]]...), byte(b))
		done = span[1]
	}
	out = append(out, e.Text[done:]...)
	return string(out), len(escapes) == strings.Count(written, "%") && utf8.Valid(out)
}

func (u *parsedURL) setAddress(address string) error {
	m := hostAndPort.FindStringSubmatch(address)
	if m == nil {
		return errors.New("the host or port is missing or malformed; write user:password@host:port, with one host, and an IPv6 address in [ ]")
	}
	u.Host = m[2]
	if m[1] != "" {
		u.Host = strings.Replace(m[1], "%25", "%", 1)
		if _, err := netip.ParseAddr(u.Host); err != nil {
			return errors.New("what stands in [ ] is not an IP address; write a host name without brackets")
		}
	}
	if m[3] != "" {
		port, err := strconv.ParseUint(m[3], 10, 16)
		if err != nil || port == 0 {
			return errors.New("the port is out of range; write one from 1 to 65535")
		}
		u.Port = int(port)
	}
	return nil
}

func (u *parsedURL) setBrokers(addresses string) error {
	for address := range strings.SplitSeq(addresses, ",") {
		u.Port = 9092
		if err := u.setAddress(address); err != nil {
			return errors.New("a broker's host or port is missing or malformed; write host:port,host:port, with an IPv6 address in [ ]")
		}
		u.Brokers = append(u.Brokers, u.Addr())
	}
	u.Host, u.Port = "", 0 // so that TLS checks each broker's own name
	return nil
}

var parametersOf = map[string][]string{
	schemeMySQL: {"tls", "ssl-mode"}, schemePostgres: {"tls", "sslmode"}, schemeKafka: {"tls", "sasl"},
	schemeClickHouse: {"secure"}, schemeClickHouseHTTP: {"secure"}, schemeClickHouseHTTPS: {"secure"},
}

func (u *parsedURL) setParameters(query string) error {
	var errs tree.Problems
	for parameter := range strings.SplitSeq(query, "&") {
		name, text, hasValue := strings.Cut(parameter, "=")
		known := parametersOf[u.Scheme]
		switch {
		case parameter == "":
		case !hasValue:
			errs = append(errs, fmt.Errorf("a URL parameter has no value; write %s=true, or remove it", known[0]))
		case !slices.Contains(known, strings.ToLower(name)):
			errs = append(errs, fmt.Errorf("unknown URL parameter %q; remove it (a %s URL takes only %s)",
				tree.KeyCharacters.FindString(name), u.Scheme, tree.OneOf(known)))
		case strings.EqualFold(name, "sasl"):
			var err error
			if u.mechanism, err = parseWord(mechanisms, text); err != nil {
				errs = append(errs, fmt.Errorf("this sasl is not supported; write %s", tree.OneOf(mechanisms)))
			}
		default:
			if err := u.setTLS(strings.ToLower(name), text); err != nil {
				errs = append(errs, err)
			}
		}
	}
	if u.wantsTLS && u.refusesTLS {
		errs = append(errs, errors.New("the URL turns TLS both on and off; keep one parameter"))
	}
	return errs.OrNil()
}

// sslModes has no PREFERRED: a job never falls back to a plain connection.
var sslModes = map[string]bool{"DISABLED": false, "REQUIRED": true, "VERIFY_CA": true, "VERIFY_IDENTITY": true}

func (u *parsedURL) setTLS(name, text string) error {
	on, err := tree.ParseBool(text)
	if name == "ssl-mode" {
		var known bool
		if on, known = sslModes[strings.ToUpper(strings.ReplaceAll(text, "-", "_"))]; !known {
			return errors.New("this ssl-mode is not supported; write DISABLED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
		}
	} else if name == "sslmode" {
		mode, err := parseEnum[int]([]string{"disable", "require", "verify-ca", "verify-full"}, text)
		if err != nil {
			return errors.New("this sslmode is not supported; write disable, require, verify-ca or verify-full")
		}
		on = mode > 0
	} else if err != nil {
		return fmt.Errorf("the URL parameter %s is not a boolean; write true or false, and put finer settings in the tls options", name)
	}
	u.wantsTLS, u.refusesTLS = u.wantsTLS || on, u.refusesTLS || !on
	return nil
}
