package registry

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
)

func TestABadConnectionIsRefusedByItsField(t *testing.T) {
	const dsn = "postgres://app:pw@db.example.com/shop"
	command := []string{"server"}
	headers := func(name, value string) Credentials { return Credentials{Headers: map[string]string{name: value}} }
	run(t, "fields", func(_ *testing.T, f fixture) {
		for name, test := range map[string]struct {
			spec ConnectionSpec
			want string
		}{
			"no address":          {ConnectionSpec{}, "url"},
			"two addresses":       {ConnectionSpec{URL: filesURL, Command: command}, "url"},
			"no scheme":           {ConnectionSpec{URL: "files.example.com/mcp"}, "url"},
			"another scheme":      {ConnectionSpec{URL: "ftp://files.example.com"}, "url"},
			"no host":             {ConnectionSpec{URL: "https:///mcp"}, "url"},
			"a user in the url":   {ConnectionSpec{URL: "https://ana:pw@files.example.com"}, "url"},
			"no program":          {ConnectionSpec{Command: []string{"", "x"}}, "command"},
			"a NUL in a command":  {ConnectionSpec{Command: []string{"server", "\x00"}}, "command"},
			"mcp with a dsn":      {ConnectionSpec{URL: filesURL, Credentials: Credentials{DSN: dsn}}, "dsn"},
			"mcp with a spec":     {ConnectionSpec{URL: filesURL, Spec: filesURL}, "spec"},
			"mcp, read only":      {ConnectionSpec{URL: filesURL, ReadOnly: new(true)}, "read_only"},
			"openapi, no spec":    {ConnectionSpec{Kind: "openapi", URL: filesURL}, "spec"},
			"openapi, a command":  {ConnectionSpec{Kind: "openapi", Command: command, Spec: filesURL}, "url"},
			"sql with a url":      {ConnectionSpec{Kind: "sql", URL: filesURL}, "url"},
			"an unknown kind":     {ConnectionSpec{Kind: "ftp", URL: filesURL}, "kind"},
			"its environment":     {ConnectionSpec{URL: filesURL, Environment: "test"}, "environment"},
			"a dot in the prefix": {ConnectionSpec{URL: filesURL, Prefix: new("a.b")}, "prefix"},
			"no calls at once":    {ConnectionSpec{URL: filesURL, MaxCalls: new(0)}, "max_calls"},
			"a protocol's header": {ConnectionSpec{URL: filesURL, Credentials: headers("mcp-name", "1")}, "headers"},
			"a line break":        {ConnectionSpec{URL: filesURL, Credentials: headers("X-Key", "a\r\nb")}, "headers"},
		} {
			test.spec.Name = "files"
			f.refuse(name, operator, f.save(test.spec), test.want)
		}
	})
}

func TestANewConnectionHasTheSafeDefaults(t *testing.T) {
	run(t, "defaults", func(t *testing.T, f fixture) {
		f.Change(f.save(ConnectionSpec{Name: "files", URL: " " + filesURL + " "}))
		files := f.connection("files")
		equal(t, "url", files.URL, filesURL)
		equal(t, "environment", files.Environment, models.Production)
		equal(t, "prefix", files.Prefix, "files")
		equal(t, "sharing", files.Sharing, models.SharingMember)
		equal(t, "identity", files.Identity.Mode, models.IdentityShared)
		equal(t, "max_calls", files.MaxCalls, 64)
		f.Unchanged("saving nothing new", func() { f.Change(f.save(ConnectionSpec{Name: "files"})) })
	})
}

func TestWhatOnlyTheOperatorSets(t *testing.T) {
	run(t, "commands and trusted headers", func(t *testing.T, f fixture) {
		trusted := &models.Identity{Header: "X-User"}
		variables := Credentials{Env: map[string]string{"MODE": "debug"}}
		f.Change(f.save(ConnectionSpec{Name: "local", Command: []string{"server"}}))
		f.Change(f.save(ConnectionSpec{Name: "git", URL: filesURL, Identity: trusted}))
		for name, spec := range map[string]ConnectionSpec{
			"a command":             {Name: "new", Command: []string{"server"}},
			"another command":       {Name: "local", Command: []string{"server", "--all"}},
			"a variable":            {Name: "local", Credentials: variables},
			"a trusted header":      {Name: "new", URL: filesURL, Identity: trusted},
			"where the header goes": {Name: "git", URL: "https://other.example.com"},
		} {
			f.refuse(name, f.Actor("admin"), f.save(spec), "forbidden")
		}
		f.refuse("an editor", f.Actor("editor"), f.save(ConnectionSpec{Name: "new", URL: filesURL}), "forbidden")
		must(t, f.Try(f.Actor("admin"), f.save(ConnectionSpec{Name: "local", Environment: models.Staging})))
	})
}

func TestAnAdminsEditKeepsSecretsOnlyAtTheSameAddress(t *testing.T) {
	const secret = "Bearer k7Qm2xw9Lp4Zr8Tb"
	for name, test := range map[string]struct {
		edit               ConnectionSpec
		kept, mayBePrivate bool
	}{
		"another environment": {ConnectionSpec{Environment: models.Staging}, true, true},
		"the same url":        {ConnectionSpec{URL: filesURL}, true, true},
		"another path":        {ConnectionSpec{URL: filesURL + "/v2"}, false, false},
		"another host":        {ConnectionSpec{URL: "https://other.example.com/mcp"}, false, false},
		"another identity":    {ConnectionSpec{Identity: &models.Identity{Mode: models.IdentityOAuth}}, false, true},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			given := Credentials{Headers: map[string]string{"authorization": secret}}
			f.Change(f.save(ConnectionSpec{Name: "files", URL: filesURL, Credentials: given}))
			test.edit.Name = "files"
			must(t, f.Try(f.Actor("admin"), f.save(test.edit)))

			stored, err := OpenCredentials(f.key, f.connection("files"))
			must(t, err)
			equal(t, "the secret is kept", stored.Headers["Authorization"] == secret, test.kept)
			equal(t, "it is stored in plain", strings.Contains(f.Dump(), secret), false)
			equal(t, "the address is the operator's", f.connection("files").ByOperator, test.mayBePrivate)
		})
	}
}

func TestWhichIdentityFitsWhichConnection(t *testing.T) {
	type id = models.Identity
	const idp = "https://id.example.com"
	remote, process := models.Connection{URL: filesURL}, models.Connection{Command: []string{"server"}}
	database := models.Connection{Kind: models.KindSQL, URL: "postgres://db.example.com/shop"}
	file := models.Connection{Kind: models.KindSQL, URL: "sqlite:/srv/shop.db"}
	for name, test := range map[string]struct {
		connection models.Connection
		identity   id
		want       string
	}{
		"an unknown mode":       {remote, id{Mode: "guest"}, "guest"},
		"shared":                {file, id{Mode: "shared"}, ""},
		"shared, with a header": {remote, id{Mode: "shared", Header: "X-Key"}, "takes no header"},

		"a secret":                 {remote, id{Mode: "user_secret"}, ""},
		"a secret in a header":     {remote, id{Mode: "user_secret", Header: "X-Key"}, ""},
		"in a protocol's header":   {remote, id{Mode: "user_secret", Header: "Host"}, "belongs to the protocol"},
		"a url with a variable":    {remote, id{Mode: "user_secret", Env: "KEY"}, "needs env"},
		"a command's variable":     {process, id{Mode: "user_secret", Env: "KEY"}, ""},
		"a command without one":    {process, id{Mode: "user_secret"}, "needs env"},
		"a member's dsn":           {database, id{Mode: "user_secret"}, ""},
		"a database with a header": {database, id{Mode: "user_secret", Header: "X-Key"}, "no header"},
		"a SQLite file":            {file, id{Mode: "user_secret"}, "only be shared"},

		"oauth by discovery":  {remote, id{Mode: "oauth"}, ""},
		"oauth for a command": {process, id{Mode: "oauth"}, "shared or user_secret"},
		"a bad issuer":        {remote, id{Mode: "oauth", Issuer: "id.example.com"}, "issuer"},
		"both endpoints":      {remote, id{Mode: "oauth", AuthorizeURL: idp, TokenURL: idp, ClientID: "c"}, ""},
		"one endpoint":        {remote, id{Mode: "oauth", TokenURL: idp, ClientID: "c"}, "come together"},
		"no client_id":        {remote, id{Mode: "oauth", AuthorizeURL: idp, TokenURL: idp}, "client_id"},

		"a trusted header":     {remote, id{Mode: "header", Header: "User", Value: "email"}, ""},
		"without its name":     {remote, id{Mode: "header", Value: "email"}, "name the header"},
		"an unknown value":     {remote, id{Mode: "header", Header: "User", Value: "role"}, "role"},
		"a local part":         {remote, id{Mode: "header", Header: "User", Value: "email_local", Domain: "a.b"}, ""},
		"without its domain":   {remote, id{Mode: "header", Header: "User", Value: "email_local"}, "needs a domain"},
		"a header for a table": {database, id{Mode: "header", Header: "User", Value: "email"}, "no header"},
	} {
		test.connection.Identity = test.identity
		errorHas(t, name, checkIdentity(&test.connection), test.want)
	}
}

func TestSavingAnIdentity(t *testing.T) {
	run(t, "tidies it, and checks what it names", func(t *testing.T, f fixture) {
		save := func(identity models.Identity) change {
			return f.save(ConnectionSpec{Name: "git", URL: filesURL, Identity: &identity})
		}
		stranger := models.Identity{Mode: "oauth", ListAs: dbtest.Email("nobody")}
		f.refuse("a stranger", operator, save(stranger), "identity")
		leaky := models.Identity{Mode: "oauth", Issuer: "https://id.example.com/?client_secret=k7Qm2xw9Lp4Zr8Tb"}
		f.refuse("a credential in a provider's url", operator, save(leaky), "identity")

		f.Change(save(models.Identity{Header: "x-user", Domain: "@Example.com", ListAs: " Admin@example.com"}))
		got := f.connection("git").Identity
		tidied := []string{string(got.Mode), got.Header, got.Value, got.Domain, got.ListAs}
		equal(t, "identity", strings.Join(tidied, " "), "header X-User email example.com admin@example.com")
	})
}

func TestAStoredConnectionOfAnUnknownKindHasNoTools(t *testing.T) {
	run(t, "unknown", func(t *testing.T, f fixture) {
		f.connect(define("read"))
		equal(t, "tools of a known kind", len(f.state().Connection("files").Tools), 1)
		_, err := f.DB.WriteOne(t.Context(), "UPDATE connections SET kind = 'ftp'")
		must(t, err)
		equal(t, "tools of an unknown kind", len(f.state().Connection("files").Tools), 0)
		f.refuse("an edit", operator, f.save(ConnectionSpec{Name: "files", URL: filesURL}), "kind")
	})
}
