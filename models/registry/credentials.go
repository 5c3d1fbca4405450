package registry

import (
	"bytes"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Credentials are a connection's secrets: variables for its process, headers for its URL, its database's DSN, or its OAuth client's secret.
type Credentials struct {
	Env          map[string]string `json:"env,omitempty"`
	Headers      map[string]string `json:"headers,omitempty"`
	DSN          string            `json:"dsn,omitempty"`
	ClientSecret string            `json:"clientSecret,omitempty"`
	// Real holds those of its addresses that have a credential in them.
	Real RealAddresses `json:"real,omitzero"`
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// protocolHeaders are set by the connector itself.
var protocolHeaders = []string{"Accept", "Connection", "Content-Length", "Content-Type", "Host", "Transfer-Encoding"}

// clean vets the names and values, and spells each header one way. Errors never quote a value.
func (c Credentials) clean() (Credentials, error) {
	for name, value := range c.Env {
		if !envName.MatchString(name) {
			return c, models.Invalid("env", "%q is not a valid name for an environment variable", models.Clip(name, 40))
		}
		if models.Storable(value) != value {
			return c, models.Invalid("env", "the value of %s holds a NUL or bytes that are not UTF-8", name)
		}
	}
	if c.Headers == nil {
		return c, nil
	}
	headers := make(map[string]string, len(c.Headers))
	for name, value := range c.Headers {
		name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
		_, repeated := headers[name]
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return c, models.Invalid("headers", "%q is not a valid name for a header", models.Clip(name, 40))
		case slices.Contains(protocolHeaders, name) || strings.HasPrefix(name, "Mcp-"):
			return c, models.Invalid("headers", "the header %s belongs to the protocol and cannot be set", name)
		case repeated:
			return c, models.Invalid("headers", "the header %s is given twice", name)
		case !httpguts.ValidHeaderFieldValue(value) || models.Storable(value) != value:
			return c, models.Invalid("headers", "the value of %s holds a line break or another control character", name)
		}
		headers[name] = value
	}
	c.Headers = headers
	return c, nil
}

func secretsPlace(connection *models.Connection) string { return "connection secrets " + connection.ID }
func masksPlace(connection *models.Connection) string   { return "connection masks " + connection.ID }

// OpenCredentials decrypts the connection's secrets. The guard calls it only after a call's intent is on record.
func OpenCredentials(key *secrets.Key, connection *models.Connection) (Credentials, error) {
	return openSealed[Credentials](key, connection.SealedSecrets, secretsPlace(connection))
}

// OpenMasker returns what recognises the connection's secrets, without decrypting them.
func OpenMasker(key *secrets.Key, connection *models.Connection) (secrets.Masker, error) {
	return openSealed[secrets.Masker](key, connection.SealedMasks, masksPlace(connection))
}

func openSealed[T Credentials | secrets.Masker](key *secrets.Key, sealed []byte, place string) (value T, err error) {
	if len(sealed) == 0 {
		return value, nil
	}
	plain, err := key.Open(sealed, place)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}

// sealCredentials stores the credentials in a connection whose addresses are real, and takes those in the addresses out.
// It leaves alone what is sealed already, and reports whether the masks have changed.
func sealCredentials(key *secrets.Key, connection *models.Connection, credentials Credentials) (newMasks bool) {
	connection.EnvNames = slices.Sorted(maps.Keys(credentials.Env))
	connection.HeaderNames = slices.Sorted(maps.Keys(credentials.Headers))
	found := findSecrets(connection, credentials, connection.Masking)
	connection.Masking.Whole, connection.Masking.Partly = maskedVariables(found)
	database, _ := dsn.Parse(credentials.DSN, true) // if there is one, it has been vetted
	values := []string{credentials.ClientSecret, database.Password}
	for _, secret := range found {
		values = append(values, secret.spellings...)
	}
	credentials.Real = hideAddresses(connection)
	reseal(key, &connection.SealedSecrets, rawjson.Must(credentials), secretsPlace(connection))
	before, err := OpenMasker(key, connection)
	masker := secrets.NewMasker(values...)
	reseal(key, &connection.SealedMasks, rawjson.Must(masker), masksPlace(connection))
	return err != nil || !masker.Same(before)
}

// reseal replaces a sealed value unless it holds this JSON. An empty object or list is not stored.
func reseal(key *secrets.Key, sealed *[]byte, plain []byte, place string) {
	if len(plain) == len("{}") {
		*sealed = nil
	} else if stored, err := key.Open(*sealed, place); err != nil || !bytes.Equal(stored, plain) {
		*sealed = key.Seal(plain, place)
	}
}
