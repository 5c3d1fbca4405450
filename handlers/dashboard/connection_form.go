package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/views"
)

// NewConnection shows the form for a connection.
func NewConnection(v *Visit) error {
	return v.showNewConnection(formOf("own", "yes", "mode", string(models.IdentityShared), "read_only", "true"))
}

func (v *Visit) showNewConnection(form views.Form) error {
	kind := models.Kind(v.FormValue("kind"))
	if !kind.IsKnown() {
		kind = models.DefaultKind
	}
	return v.render(views.NewConnection(v.shell(), kind, withoutSecrets(form), v.Personal.CallbackURL(v.State.Workspace.Name, "NAME")))
}

// CreateConnection adds a connection and tests it.
func CreateConnection(v *Visit) error {
	spec, err := v.connectionSpec(strings.TrimSpace(v.FormValue("name")))
	if err == nil && spec.Environment == "" {
		err = models.Invalid("environment", "choose an environment: rules go by it to decide which calls need approval")
	}
	if err != nil {
		return v.retry(err, v.showNewConnection)
	}
	var connection *models.Connection
	err = v.change(func(c *models.Change) (err error) {
		if _, err := models.FindConnection(v.ctx, c, c.Workspace.ID, spec.Name); err == nil {
			return models.Invalid("name", "a connection named %s already exists", spec.Name)
		} else if !models.HasCode(err, models.CodeNotFound) {
			return err
		}
		if connection, err = registry.SaveConnection(v.ctx, c, v.Key, spec); err != nil || v.FormValue("own") == "" {
			return err
		}
		return c.SetAccess(v.ctx, connection, map[string]models.AccessLine{c.Actor.Email: ownerLine(c.Actor)})
	})
	if err != nil {
		return v.retry(err, v.showNewConnection)
	}
	return v.contact(connection, "Added "+connection.Name+".")
}

// withoutSecrets keeps a refused form's secrets out of the page. Their names stay.
func withoutSecrets(form views.Form) views.Form {
	for field, separator := range map[string]string{"headers": ":", "env": "="} {
		var kept []string
		for line := range strings.Lines(form.Get(field)) {
			if name, value, found := strings.Cut(line, separator); strings.TrimSpace(value) == registry.KeepSecret {
				kept = append(kept, strings.TrimSpace(line))
			} else if found {
				kept, form.SecretsDropped = append(kept, name+separator), true
			}
		}
		form.Set(field, strings.Join(kept, "\n"))
	}
	finder := secrets.Finder{Secret: listIn(models.Clip(form.Get("secret"), registry.MaxSearchedBytes))}
	for _, field := range []string{"url", "spec", "command"} {
		if len(form.Get(field)) > registry.MaxSearchedBytes {
			form.Set(field, secrets.Masked)
			form.SecretsDropped = true
		} else if masked := finder.MaskLine(form.Get(field), registry.KeepSecret); masked != form.Get(field) {
			form.Set(field, masked)
			form.SecretsDropped = true
		}
	}
	if _, err := registry.CleanCA(form.Get("ca")); err != nil {
		form.Set("ca", "") // it may be a key
	}
	if form.Get("client_secret") != "" || cmp.Or(form.Get("dsn"), registry.KeepSecret) != registry.KeepSecret {
		form.Del("dsn")
		form.SecretsDropped = true
	}
	return form
}

func (v *Visit) connectionSpec(name string) (spec registry.ConnectionSpec, err error) {
	spec = registry.ConnectionSpec{Name: name, Environment: models.Environment(v.FormValue("environment")), URL: strings.TrimSpace(v.FormValue("url"))}
	spec.Kind, spec.Spec, spec.Identity = models.Kind(v.FormValue("kind")), strings.TrimSpace(v.FormValue("spec")), v.typedIdentity()
	if spec.Credentials.DSN = strings.TrimSpace(v.FormValue("dsn")); v.values().Has("dsn") {
		spec.ReadOnly = new(v.FormValue("read_only") != "")
	}
	if v.values().Has("tags") {
		spec.Operations = &models.Operations{Tags: v.commaList("tags"), Search: strings.TrimSpace(v.FormValue("search")), Block: v.commaList("block")}
	}
	if v.values().Has("plain") {
		// Not nil, which would keep the stored lists.
		spec.Plain = append([]string{}, v.commaList("plain")...)
		spec.Secret = append([]string{}, v.commaList("secret")...)
	}
	if v.values().Has("ca") {
		spec.CA = new(v.FormValue("ca"))
	}
	spec.Redact = v.typedRedaction(nil)
	if file, about, err := v.Request().FormFile("document"); err == nil {
		defer func() { _ = file.Close() }() // only read
		spec.Spec = about.Filename
		if spec.Document, err = v.Guard.Connections.ReadDocument(file); err != nil {
			return spec, err
		}
	}
	if spec.Command, err = shellquote.Split(v.FormValue("command")); err != nil {
		return spec, models.Invalid("command", "the command has a quote that is not closed, or ends in a backslash")
	}
	if spec.Credentials.Headers, err = v.pairs("headers", ":"); err != nil {
		return spec, err
	}
	spec.Credentials.Env, err = v.pairs("env", "=")
	return spec, err
}

// typedRedaction returns nil, which keeps the stored list, if the form has no such fields.
func (v *Visit) typedRedaction(stored models.Redaction) models.Redaction {
	if !v.values().Has("redact") {
		return nil
	}
	list := models.Redaction{}
	for _, kind := range v.values()["redact_kinds"] {
		list = append(list, models.RedactEntry{Kind: models.RedactKind(kind)})
	}
	for line := range strings.Lines(v.FormValue("redact")) {
		entry := models.RedactEntry{Pattern: strings.TrimRight(line, "\r\n")}
		// A stray space would keep a pattern from matching. One that a file put there is meant.
		if !slices.Contains(stored, entry) {
			entry.Pattern = strings.TrimSpace(entry.Pattern)
		}
		if entry.Pattern != "" {
			list = append(list, entry)
		}
	}
	return list
}

func fillRedaction(form views.Form, list models.Redaction) {
	for _, kind := range list.Kinds() {
		form.Add("redact_kinds", string(kind))
	}
	form.Set("redact", strings.Join(list.Patterns(), "\n"))
}

func (v *Visit) commaList(field string) []string { return listIn(v.FormValue(field)) }

func listIn(text string) (list []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

// identityFields ties the form's fields for an identity's mode to its parts. The other modes' fields are hidden, and ignored.
func identityFields(i *models.Identity) map[string]*string {
	fields := map[string]*string{}
	switch {
	case i.Mode == models.IdentitySecret:
		fields = map[string]*string{"secret_header": &i.Header, "secret_env": &i.Env}
	case i.Mode == models.IdentityHeader:
		fields = map[string]*string{"header": &i.Header, "value": &i.Value, "domain": &i.Domain}
	case i.UsesOAuth():
		fields = map[string]*string{
			"issuer": &i.Issuer, "token_url": &i.TokenURL, "resource": &i.Resource,
			"client_id": &i.ClientID, "client_secret": &i.ClientSecret,
		}
	}
	if i.SignsIn() {
		fields["authorize_url"] = &i.AuthorizeURL
	}
	if !i.IsShared() {
		fields["list_as"] = &i.ListAs
	}
	return fields
}

func (v *Visit) typedIdentity() *models.Identity {
	identity := &models.Identity{Mode: models.IdentityMode(v.FormValue("mode"))}
	if identity.Mode == "" {
		return nil
	}
	for name, value := range identityFields(identity) {
		*value = strings.TrimSpace(v.FormValue(name))
	}
	if identity.UsesOAuth() {
		identity.Scopes = strings.Fields(strings.ReplaceAll(v.FormValue("scopes"), ",", " "))
	}
	return identity
}

// pairs reads a field with one name and value a line. It returns nil if the form has no such field.
func (v *Visit) pairs(field, separator string) (map[string]string, error) {
	if !v.values().Has(field) {
		return nil, nil
	}
	pairs := map[string]string{}
	for i, line := range strings.Split(v.FormValue(field), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(line, separator)
		name = strings.TrimSpace(name)
		if _, repeated := pairs[name]; !found || repeated {
			return nil, models.Invalid(field, "line %d must be a name not used before, then %q, then the value", i+1, separator)
		}
		if strings.TrimSpace(value) == "" {
			return nil, models.Invalid(field, "line %d has no value: enter it after the %q", i+1, separator)
		}
		pairs[name] = strings.TrimSpace(value)
	}
	return pairs, nil
}

// ownerLine makes whoever adds a connection its owner, for as long as they may manage connections.
func ownerLine(actor models.Actor) models.AccessLine {
	_, loses := actor.HoldsUntil(models.ConnectionsManage, time.Time{})
	return models.AccessLine{Level: models.LevelOwn, Until: loses}
}
