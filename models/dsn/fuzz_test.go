package dsn

import (
	"slices"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func FuzzADSNLeadsWhereItsAddressSays(f *testing.F) {
	for _, seed := range []string{
		"postgres://user:p%40ss@DB.example.com:5433/shop?sslmode=require&application_name=a", "postgresql://u:p@[::ffff:1.2.3.4]/a%2Fb%3F",
		"postgres://u@/db?host=/run/postgresql", "postgres://u:p@%2Ftmp/db", "postgres://u:p@a:1,b:2/db?port=3", "postgres://u:p@h/db?sslrootcert=system&options=-c",
		"postgres://u:p/q@h/db", "sqlite:/srv/a.db", "sqlite:file:a?mode=ro",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text, true)
		narrow, narrowErr := Parse(text, false)
		if err != nil {
			if !models.HasCode(err, models.CodeInvalid) || narrowErr == nil {
				t.Fatalf("%q: the operator gets %v, and an admin %v", text, err, narrowErr)
			}
			return
		}
		again, err := Parse(d.Address(), true)
		if err != nil || again.Path != d.Path || again.Database != d.Database || !slices.Equal(again.Servers, d.Servers) || again.User+again.Password != "" {
			t.Fatalf("%q has the address %q, which reads as %#v (%v)", text, d.Address(), again, err)
		}
		if narrowErr != nil {
			return
		}
		if narrow.Address() != d.Address() || narrow.SQLite || len(narrow.Servers) != 1 || narrow.Servers[0].isSocket() || narrow.Password == "" {
			t.Fatalf("an admin may use %q, as %#v", text, narrow)
		}
		for key, value := range narrow.Parameters {
			if !slices.Contains(harmless, key) && key+"="+value != "sslrootcert=system" {
				t.Fatalf("an admin may set %s with %q", key, text)
			}
		}
	})
}
