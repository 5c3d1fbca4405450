package registry

import (
	"cmp"
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// mergeSecrets lays the spec's credentials over the stored ones, and returns the names whose values changed.
func (spec ConnectionSpec) mergeSecrets(connection *models.Connection, stored Credentials) (Credentials, []string, error) {
	given, err := spec.Credentials.clean()
	switch {
	case err != nil:
		return given, nil, err
	case len(given.Env) > 0 && connection.URL != "":
		return given, nil, models.Invalid("env", "env belongs to a command: a url takes headers")
	case len(given.Headers) > 0 && connection.URL == "":
		return given, nil, models.Invalid("headers", "headers belong to a url: a command takes env")
	}
	var merge secretMerge
	merged := Credentials{Env: merge.all("env", stored.Env, given.Env), Headers: merge.all("headers", stored.Headers, given.Headers), ClientSecret: stored.ClientSecret}
	if connection.Kind.Traits().IsDatabase {
		merged.DSN = merge.one("dsn", "dsn", stored.DSN, stored.DSN != "", cmp.Or(given.DSN, KeepSecret))
	}
	if spec.Identity != nil && spec.Identity.ClientSecret != "" {
		merged.ClientSecret = merge.one("identity", "client_secret", stored.ClientSecret, stored.ClientSecret != "", spec.Identity.ClientSecret)
	}
	if merged.ClientSecret != "" && connection.Identity.ClientID == "" {
		return given, nil, models.Invalid("identity", "a client_secret needs an OAuth mode and its client_id")
	}
	if merged.ClientSecret == "" && connection.Identity.Mode == models.IdentityClient && merge.err == nil {
		const missing = "client_credentials needs a client_secret: none is stored for this address and identity"
		return given, nil, models.Invalid("identity", missing)
	}
	slices.Sort(merge.changed)
	return merged, merge.changed, merge.err
}

// secretMerge lays given secrets over stored ones.
type secretMerge struct {
	changed []string
	err     error
}

func (m *secretMerge) one(field, name, stored string, had bool, given string) string {
	switch {
	case given == KeepSecret && !had:
		m.err = models.Invalid(field, "%s needs a value: none is stored for this address and identity", name)
	case given == KeepSecret:
		return stored
	case !had || stored != given:
		m.changed = append(m.changed, name)
	}
	return given
}

func (m *secretMerge) all(field string, stored, given map[string]string) map[string]string {
	if given == nil {
		return stored
	}
	merged := map[string]string{}
	for name, value := range given {
		old, had := stored[name]
		merged[name] = m.one(field, name, old, had, value)
	}
	for name := range stored {
		if _, kept := given[name]; !kept {
			m.changed = append(m.changed, name)
		}
	}
	return merged
}
