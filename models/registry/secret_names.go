package registry

import (
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Moved reports whether a stored connection has another address or identity than it had, which erases its secrets.
func Moved(key *secrets.Key, old, connection *models.Connection) bool {
	destinationOf := func(stored *models.Connection) string {
		credentials, _ := OpenCredentials(key, stored) // like SaveConnection, which can move one that is unreadable
		return destination(WithRealAddresses(stored, credentials))
	}
	return destinationOf(old) != destinationOf(connection)
}

// SecretNames names each value that is stored encrypted for the connection.
func SecretNames(key *secrets.Key, connection *models.Connection) []string {
	names := slices.Concat(connection.EnvNames, connection.HeaderNames)
	stored, _ := OpenCredentials(key, connection) // what is unreadable is lost already
	for _, secret := range []struct {
		name     string
		isStored bool
	}{
		{"the DSN", stored.DSN != ""},
		{"the client secret", stored.ClientSecret != ""},
		{"the credential in the URL", stored.Real.URL != ""},
		{"the credential in the command", len(stored.Real.Command) > 0},
		{"the credential in the document's URL", stored.Real.Spec != ""},
	} {
		if secret.isStored {
			names = append(names, secret.name)
		}
	}
	return names
}
