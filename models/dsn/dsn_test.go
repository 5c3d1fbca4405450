package dsn

import (
	"maps"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text, address string
		anyone        bool
	}{
		{"postgres://ann:s3cret@DB.example/sales?sslmode=verify-full&sslrootcert=system", "postgres://db.example:5432/sales", true},
		{" postgresql://ann:s3cret%2F@[::1]:6432 ", "postgres://[::1]:6432/ann", true},
		{"postgres://ann@db/sales", "postgres://db:5432/sales", false},
		{"postgres://ann:s3cret@a:1,b/sales", "postgres://a:1,b:5432/sales", false},
		{"postgres://ann:s3cret@%2Frun/sales", "postgres://%2Frun:5432/sales", false},
		{"postgres://ann:s3cret@db/sales?host=/run&port=7&dbname=hr", "postgres://%2Frun:7/hr", false},
		{"postgres://ann:s3cret@%2Frun%2Fpg%4015/a%40b", "postgres://%2Frun%2Fpg%4015:5432/a%40b", false},
		{"postgres://db/sales?user=ann&password=s3cret", "postgres://db:5432/sales", false},
		{"postgres://ann:s3cret@db/sales?sslrootcert=ca.pem", "postgres://db:5432/sales", false},
		{"postgres://ann:s3cret@db/sales?ssl%6bey=key.pem", "postgres://db:5432/sales", false},
		{"sqlite:data/a b.db", "sqlite:data/a b.db", false},
		{text: ""}, {text: "sqlite:"}, {text: "sqlite::memory:"}, {text: "sqlite:a.db?mode=rwc"}, {text: "host=db password=s3cret"},
		{text: "postgres://ann:s3cret@/sales"}, {text: "postgres://ann:s3cret"}, {text: "postgres://ann:12/s3cret@db/sales"},
		{text: "postgres://ann:s3cret%@db/sales"}, {text: "postgres://ann:s3cret%00@db/sales"}, {text: "postgres://db"},
		{text: "postgres://ann:s3cret@db/sales?passfile=x"}, {text: "postgres://ann:s3cret@db/sales?service=x"},
		{text: "postgres://ann:s3cret@db/sales?sslmode=s3cret"}, {text: "postgres://ann:x@db/sales?s3cret=1"},
		{text: "postgres://ann:s3cret@db/sales?sslmode=require&sslmode=disable"}, {text: "postgres://ann:s3cret@db:70000/sales"},
	} {
		for _, byOperator := range []bool{true, false} {
			d, err := Parse(c.text, byOperator)
			if want := c.address != "" && (byOperator || c.anyone); want != (err == nil) || want && d.Address() != c.address {
				t.Errorf("%q, by operator %v: %v, %v", c.text, byOperator, d, err)
			}
			if err != nil && (!models.HasCode(err, models.CodeInvalid) || strings.Contains(err.Error(), "s3cret")) {
				t.Errorf("%q: bad error %v", c.text, err)
			}
		}
	}
}

func TestAs(t *testing.T) {
	shared, err := Parse("postgres://app:x@db/sales?sslmode=require&sslcert=c&sslkey=k", true)
	if err != nil {
		t.Fatal(err)
	}
	own, err := shared.As("postgres://ann:p%40ss@DB:5432/sales?sslmode=disable&sslrootcert=other")
	if err != nil || own.User != "ann" || own.Password != "p@ss" || !maps.Equal(own.Parameters, map[string]string{"sslmode": "require"}) {
		t.Errorf("got %#v, %v", own, err)
	}
	if shared.User != "app" || len(shared.Parameters) != 3 {
		t.Errorf("the shared DSN changed: %#v", shared)
	}
	for _, text := range []string{"postgres://a:b@other/sales", "postgres://a:b@db:1/sales", "postgres://a:b@db/hr", "postgres://a:b@db/sales?host=other", "sqlite:x"} {
		if _, err := shared.As(text); err == nil || !strings.Contains(err.Error(), "db:5432/sales") {
			t.Errorf("%s: %v", text, err)
		}
	}
	if _, err := shared.As("postgres://ann@db/sales"); err == nil {
		t.Error("took a DSN without a password")
	}
	if _, err := (DSN{SQLite: true, Path: "x"}).As("sqlite:x"); err == nil {
		t.Error("took a personal DSN for SQLite")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"postgres://a:b@c:1/d?sslmode=require", "postgresql://a:b@[::1],%2Fx/d%40?port=1,2", "sqlite:a", "postgres://a@/d?host=/x:y", "postgresql://a@[::],%2F%40"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := Parse(text, true); err == nil {
			if again, err := Parse(d.Address(), true); err != nil || again.Address() != d.Address() || again.User+again.Password != "" {
				t.Fatalf("%q does not read back: %v", d.Address(), err)
			}
		}
		d, err := Parse(text, false)
		if err == nil && (d.SQLite || len(d.Servers) != 1 || strings.ContainsAny(d.Servers[0].Host, `/\,`) || d.Password == "" || d.Parameters["sslkey"] != "") {
			t.Fatalf("accepted %#v", d)
		}
	})
}
