package mcpconfig

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// reader turns one entry into a Server.
type reader struct {
	*Server
	entry   fields
	section section
	source  Source
	// ownEnv is the entry's variables as they are written. Its other settings may refer to them.
	ownEnv map[string]string
	// fromFile is the variables of its envFile.
	fromFile map[string]string
	// filled counts the bytes that references have brought in.
	filled int
}

func readEntry(member rawjson.Member, section section, source Source) *Server {
	server := &Server{Name: member.Key, Project: section.project}
	if member.Value.Kind() != '{' {
		server.fail("it is not an object with a command or a url")
		return server
	}
	r := &reader{Server: server, entry: fields{members(member.Value), server}, section: section, source: source}
	r.readSwitches()
	r.readToolFilter()
	r.ownEnv = r.entry.pairs("env", "environment")
	address := r.entry.text("httpUrl", "url", "serverUrl")
	command := r.writtenCommand()
	switch transport := r.transport(); {
	case address != "" && len(command) > 0 && transport == "":
		r.fail("it has both a command and a url, and no type to choose by")
	case address != "" && transport != "stdio":
		r.readRemote(address, r.entry.pairs("headers", "http_headers"))
	case len(command) > 0 && transport != "http":
		r.readCommand(command)
	case transport == "http":
		r.fail("it has no url")
	case transport == "stdio":
		r.fail("it has no command")
	default:
		r.fail("it has no command or url")
	}
	return server
}

// transport is "stdio", "http", or "" if the entry does not say. Behalf finds out by itself which kind of HTTP it is.
func (r *reader) transport() string {
	given := r.entry.Text("type")
	if given == "" {
		given = r.entry.Text("transport")
	}
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(given)) {
	case "":
		return ""
	case "stdio", "local":
		return "stdio"
	case "http", "streamablehttp", "sse", "remote":
		return "http"
	}
	r.fail("its transport is %s, and Behalf speaks stdio, Streamable HTTP and SSE", shown(given))
	return ""
}

func (r *reader) readSwitches() {
	around := fields{r.section.around, r.Server}
	global := around.inner("mcp")
	off := around.list("disabledMcpServers", "excludeMCPServers")
	allowed := around.list("allowMCPServers")
	if r.section.dialect == gemini {
		off = append(off, global.list("excluded")...)
		allowed = append(allowed, global.list("allowed")...)
	}
	isOwnName := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), r.Name) }
	r.Disabled = r.entry.is("disabled", true) || r.entry.is("enabled", false) ||
		slices.ContainsFunc(off, isOwnName) || len(allowed) > 0 && !slices.Contains(allowed, r.Name)
}

// ownHeaders are often copied into a config from a curl line. Behalf sets them itself.
var ownHeaders = []string{"Accept", "Connection", "Content-Type", "Mcp-Protocol-Version"}

func (r *reader) readRemote(address string, headers map[string]string) {
	r.URL = strings.TrimSpace(r.expand(address))
	r.Headers = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		r.setHeader(name, r.expand(headers[name]))
	}
	fromVariables := r.entry.pairs("env_http_headers")
	for _, name := range slices.Sorted(maps.Keys(fromVariables)) {
		if value, found := r.optionalVariable(fromVariables[name]); found {
			r.setHeader(name, value)
		}
	}
	if variable := r.entry.text("bearer_token_env_var"); variable != "" {
		token, _ := r.need(Need{Reference: Reference{Variable, variable}})
		r.Headers["Authorization"] = "Bearer " + token
	} else if token := r.entry.text("bearer_token"); token != "" {
		r.Headers["Authorization"] = "Bearer " + token
	}
	r.moveAccountToHeader()
	r.readOAuth()
	if key, _ := r.entry.first("headersHelper", "http_headers_helper"); key != "" {
		r.fail("its headers come from a program (%s), which Behalf does not run: give them as headers", key)
	}
	if scheme, _, found := strings.Cut(r.URL, "://"); found && !strings.HasPrefix(strings.ToLower(scheme), "http") {
		r.fail("its url is not http or https, and Behalf speaks stdio, Streamable HTTP and SSE")
	}
}

func (r *reader) setHeader(name, value string) {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	if !slices.Contains(ownHeaders, name) {
		r.Headers[name] = strings.TrimSpace(value)
	}
}

func (r *reader) moveAccountToHeader() {
	address, err := url.Parse(r.URL)
	if err != nil || address.User == nil || r.Headers["Authorization"] != "" {
		return
	}
	password, _ := address.User.Password()
	account := address.User.Username() + ":" + password
	r.Headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(account))
	address.User = nil
	r.URL = address.String()
}

func (r *reader) readOAuth() {
	if provider := r.entry.text("authProviderType"); provider != "" && provider != "dynamic_discovery" {
		r.fail("it signs in with the machine's own Google credentials (authProviderType), which Behalf does not use")
	}
	oauth := r.entry.inner("oauth", "auth")
	r.NoOAuth = r.entry.Get("oauth").Kind() == 'f' || oauth.is("enabled", false)
	r.readOAuthClient(oauth)
	r.readScopes(r.entry)
	if oauth.is("enabled", true) {
		r.OAuth.Mode = models.IdentityOAuth
	}
}

func (r *reader) readOAuthClient(client fields) {
	identity := &r.OAuth
	text := func(keys ...string) string { return r.expand(client.text(keys...)) }
	identity.ClientID = cmp.Or(identity.ClientID, text("clientId", "client_id", "CLIENT_ID"))
	identity.ClientSecret = cmp.Or(identity.ClientSecret, text("clientSecret", "client_secret", "CLIENT_SECRET"))
	identity.Issuer = cmp.Or(identity.Issuer, text("issuer"))
	if identity.ClientID != "" {
		identity.Mode = models.IdentityOAuth
	} else if identity.ClientSecret != "" {
		r.fail("its OAuth client has a secret, but no client ID")
	}
	// Without a client, Behalf has to discover the provider anyway, to register there.
	if identity.ClientID != "" && client.has("authorizationUrl") && client.has("tokenUrl") {
		identity.AuthorizeURL, identity.TokenURL = text("authorizationUrl"), text("tokenUrl")
	}
	if client.has("authServerMetadataUrl") {
		r.note("authServerMetadataUrl is not used. If its provider is not found, give the connection an issuer.")
	}
	r.readScopes(client)
}

func (r *reader) readScopes(from fields) {
	var scopes []string
	if _, value := from.first("scopes", "scope"); value.Kind() == '[' {
		scopes = from.list("scopes", "scope")
	} else {
		scopes = []string{from.text("scopes", "scope")}
	}
	r.OAuth.Scopes = append(r.OAuth.Scopes, strings.Fields(r.expand(strings.Join(scopes, " ")))...)
}
