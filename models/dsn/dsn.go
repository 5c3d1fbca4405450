// Package dsn reads the addresses of SQL connections. It does no I/O and knows no driver.
//
// Its errors never quote the text, since a mistyped password can land in any part of it.
package dsn

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models"
)

// DSN names a SQLite file, or a PostgreSQL database and an account on it.
type DSN struct {
	SQLite               bool
	Path, User, Password string

	// Servers are tried in order. There is at least one, unless SQLite is true.
	Servers  []Server
	Database string
	// Parameters holds the remaining settings, by their libpq names.
	Parameters map[string]string
}

// Server is a TCP host, or the directory of a unix socket, with its port.
type Server struct {
	Host string
	Port uint16
}

const defaultPort = 5432

var (
	// harmless parameters neither read a file nor change where the connection goes.
	harmless = []string{"application_name", "channel_binding", "connect_timeout", "require_auth", "search_path",
		"sslmode", "sslnegotiation", "sslsni", "target_session_attrs", "timezone"}
	certificate  = []string{"sslcert", "sslkey", "sslpassword"}
	operatorOnly = append([]string{"dbname", "host", "options", "password", "port", "sslrootcert", "user"}, certificate...)
	sslModes     = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}
	hostName     = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
)

func invalid(format string, args ...any) error { return models.Invalid("dsn", format, args...) }

func malformed() error {
	return invalid("write the DSN as postgres://user:password@host:port/database, " +
		"with special characters percent-encoded, or as sqlite:PATH")
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Parse reads postgres://…, postgresql://… or sqlite:PATH. Only the operator may name
// anything on the gateway's own machine, or leave out the password.
func Parse(text string, byOperator bool) (DSN, error) {
	text = strings.TrimSpace(text)
	if !isText(text) {
		return DSN{}, malformed()
	}
	if path, ok := strings.CutPrefix(text, "sqlite:"); ok {
		switch {
		case !byOperator:
			return DSN{}, invalid("only the operator may connect a SQLite file")
		case path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") || strings.Contains(path, "?"):
			return DSN{}, invalid("sqlite: takes the path of a file, without parameters")
		}
		return DSN{SQLite: true, Path: path}, nil
	}
	d, err := parsePostgres(text, byOperator)
	switch {
	case err != nil:
		return DSN{}, err
	case byOperator:
		return d, nil
	case len(d.Servers) > 1 || d.Servers[0].isSocket():
		return DSN{}, invalid("name one TCP host: only the operator may name several, or a unix socket")
	case d.User == "" || d.Password == "":
		return DSN{}, invalid("the DSN needs a user and a password")
	}
	return d, nil
}

func parsePostgres(text string, byOperator bool) (DSN, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	rest, query, _ := strings.Cut(rest, "?")
	authority, database, _ := strings.Cut(rest, "/")
	// A later @ means that a / or ? in the password has cut it in two.
	if scheme != "postgres" && scheme != "postgresql" || strings.Contains(database+query, "@") || strings.Contains(text, "#") {
		return DSN{}, malformed()
	}
	at := strings.LastIndexByte(authority, '@')
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	hosts := authority[at+1:]
	if !unescape(&user, &password, &database) {
		return DSN{}, malformed()
	}
	parameters, err := parseParameters(query, byOperator)
	if err != nil {
		return DSN{}, err
	}
	take := func(key string) string {
		defer delete(parameters, key)
		return parameters[key]
	}
	d := DSN{User: cmp.Or(take("user"), user), Password: cmp.Or(take("password"), password), Parameters: parameters}
	if d.Servers, err = parseServers(hosts, take("host"), take("port")); err != nil {
		return DSN{}, err
	}
	// The default is fixed here, or it would follow each member's own user.
	if d.Database = cmp.Or(take("dbname"), database, d.User); d.Database == "" {
		return DSN{}, invalid("the DSN names no database")
	}
	return d, nil
}

func unescape(parts ...*string) bool {
	for _, part := range parts {
		plain, err := url.PathUnescape(*part)
		if err != nil || !isText(plain) {
			return false
		}
		*part = plain
	}
	return true
}

func parseParameters(query string, byOperator bool) (map[string]string, error) {
	parameters := map[string]string{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || !unescape(&key, &value) {
			return nil, malformed()
		}
		_, repeated := parameters[key]
		switch {
		case repeated:
			return nil, invalid("the parameter %s is given twice", key)
		case key == "sslmode" && !slices.Contains(sslModes, value):
			return nil, invalid("sslmode is one of %s", strings.Join(sslModes, ", "))
		case slices.Contains(harmless, key), key == "sslrootcert" && value == "system":
		case !slices.Contains(operatorOnly, key):
			return nil, invalid("the DSN has an unknown parameter; use only %s", strings.Join(harmless, ", "))
		case !byOperator:
			return nil, invalid("only the operator may set the parameter %s", key)
		}
		parameters[key] = value
	}
	return parameters, nil
}

// parseServers reads host:port,… The host and port parameters override it, as in libpq.
func parseServers(list, hostParameter, portParameter string) ([]Server, error) {
	var hosts, ports []string
	for entry := range strings.SplitSeq(list, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port, err = net.SplitHostPort(entry + ":")
		}
		if err != nil || !unescape(&host) {
			return nil, malformed()
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	if hostParameter != "" {
		hosts = strings.Split(hostParameter, ",")
	}
	if portParameter != "" {
		ports = strings.Split(portParameter, ",")
	}
	if len(ports) != 1 && len(ports) != len(hosts) {
		return nil, invalid("give one port, or one for each host")
	}
	servers := make([]Server, len(hosts))
	for i, host := range hosts {
		port, err := strconv.ParseUint(cmp.Or(ports[i%len(ports)], strconv.Itoa(defaultPort)), 10, 16)
		if err != nil || port == 0 {
			return nil, invalid("the port is a number from 1 to 65535")
		}
		servers[i] = Server{Host: host, Port: uint16(port)}
		switch ip, err := netip.ParseAddr(host); {
		case err == nil && ip.Zone() == "":
			servers[i].Host = ip.String()
		case hostName.MatchString(host):
			servers[i].Host = strings.ToLower(host)
		case !servers[i].isSocket() || strings.Contains(host, ","):
			return nil, invalid("the DSN names no valid host")
		}
	}
	return servers, nil
}

func (s Server) isSocket() bool { return strings.HasPrefix(s.Host, "/") }

// Address says where the DSN leads, without the account or any parameter.
func (d DSN) Address() string {
	if d.SQLite {
		return "sqlite:" + d.Path
	}
	servers := make([]string, len(d.Servers))
	for i, s := range d.Servers {
		servers[i] = net.JoinHostPort(escape(s.Host), strconv.Itoa(int(s.Port)))
	}
	return "postgres://" + strings.Join(servers, ",") + "/" + escape(d.Database)
}

// escape also hides an @, which would be read as the end of a password.
func escape(part string) string { return strings.ReplaceAll(url.PathEscape(part), "@", "%40") }

// String is Address, so that printing a DSN shows no password.
func (d DSN) String() string { return d.Address() }

// As returns d with the user and password of a member's own DSN, which must lead to the same place.
func (d DSN) As(personal string) (DSN, error) {
	if d.SQLite {
		return DSN{}, invalid("a SQLite file has no accounts, so it takes no personal DSN")
	}
	// Read as the operator's, since it may repeat the operator's socket. Its parameters are dropped.
	own, err := Parse(personal, true)
	switch {
	case err != nil:
		return DSN{}, err
	case own.Address() != d.Address():
		return DSN{}, invalid("your DSN must name this connection's host, port and database: %s", d.Address())
	case own.User == "" || own.Password == "":
		return DSN{}, invalid("your DSN needs a user and a password")
	}
	d.User, d.Password, d.Parameters = own.User, own.Password, maps.Clone(d.Parameters)
	for _, key := range certificate {
		delete(d.Parameters, key) // it would sign the member in as the shared account
	}
	return d, nil
}
