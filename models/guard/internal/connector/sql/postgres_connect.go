package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// blankSettings overrides all that pgx would take from the PG* variables and the home directory.
var blankSettings = map[string]string{
	"passfile": "", "connect_timeout": "10", "target_session_attrs": "any", "channel_binding": "prefer", "require_auth": "",
	"sslmode": "prefer", "sslcert": "", "sslkey": "", "sslpassword": "", "sslrootcert": "", "sslcertmode": "allow",
	"sslsni": "1", "sslnegotiation": "postgres", "min_protocol_version": "3.0", "max_protocol_version": "3.0",
}

// dialRefusal is Target.Control's verdict, whose text names no address.
type dialRefusal struct{ error }

func postgresConfig(t Target) (*pgconn.Config, error) {
	d := t.DSN
	if d.User == "" || len(d.Servers) == 0 {
		return nil, errors.New("the DSN names no user or no host")
	}
	var hosts, ports []string
	for _, server := range d.Servers {
		hosts, ports = append(hosts, server.Host), append(ports, strconv.Itoa(int(server.Port)))
	}
	settings := maps.Clone(blankSettings)
	maps.Copy(settings, d.Parameters)
	maps.Copy(settings, map[string]string{"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "user": d.User, "dbname": d.Database})
	// Secrets stay out of the text, which pgx quotes in its errors.
	settings["password"], settings["sslpassword"] = "", ""
	if os.Getenv("PGSERVICE") != "" {
		// pgx cannot be told to use no service, only to use an empty one.
		dir, err := os.MkdirTemp("", "behalf-service-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		settings["service"], settings["servicefile"] = "none", filepath.Join(dir, "service.conf")
		if err := os.WriteFile(settings["servicefile"], []byte("[none]\n"), 0o600); err != nil {
			return nil, err
		}
	}
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range settings {
		fmt.Fprintf(&text, "%s='%s' ", key, escape.Replace(value))
	}
	config, err := pgconn.ParseConfigWithOptions(text.String(), pgconn.ParseConfigOptions{
		GetSSLPassword: func(context.Context) string { return d.Parameters["sslpassword"] },
	})
	if err != nil {
		return nil, err
	}
	config.Password = d.Password
	maps.DeleteFunc(config.RuntimeParams, func(key, _ string) bool { return d.Parameters[key] == "" })
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = applicationName(t.Application)
	config.DialFunc = (&net.Dialer{Control: func(network, address string, c syscall.RawConn) error {
		if t.Control == nil || network == "unix" {
			return nil
		}
		if err := t.Control(network, address, c); err != nil {
			return dialRefusal{err}
		}
		return nil
	}}).DialContext
	return config, nil
}

// applicationName keeps to the 63 bytes of printable ASCII that PostgreSQL stores.
func applicationName(text string) string {
	text = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, cmp.Or(text, "behalf"))
	return text[:min(len(text), 63)]
}

func connectFailure(err error) *failure {
	if refusal, ok := errors.AsType[dialRefusal](err); ok {
		return &failure{summary: refusal.Error(), cause: err}
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(answer.Code, "28") {
		return &failure{summary: "the database refused the account or its password", cause: err, unauthorized: true}
	}
	return &failure{summary: "could not connect to the database", cause: err}
}
