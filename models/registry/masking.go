package registry

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// foundSecret is something that is masked wherever a connection's tools repeat it.
type foundSecret struct {
	// name is what plain calls it: a variable or header, a parameter or flag, or else its address.
	name string
	// address is "url", "command" or "spec", or empty for a variable or header.
	address   string
	whole     bool
	spellings []string
}

func isListed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// values is the variables or the headers. A connection has only one of them.
func (c Credentials) values() map[string]string {
	if len(c.Env) > 0 {
		return c.Env
	}
	return c.Headers
}

// findSecrets finds what is masked of a connection with real addresses, under these overrules.
func findSecrets(connection *models.Connection, credentials Credentials, overrules models.Masking) (found []foundSecret) {
	finder := secrets.Finder{Secret: overrules.Secret}
	values := credentials.values()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, finding := range finder.Value(name, values[name]) {
			found = append(found, foundSecret{name: name, whole: finding.Text == values[name], spellings: finding.Spellings()})
		}
	}
	add := func(address string, findings []secrets.Finding) {
		for _, finding := range findings {
			found = append(found, foundSecret{name: cmp.Or(finding.Name, address), address: address, spellings: finding.Spellings()})
		}
	}
	if !connection.Kind.Traits().IsDatabase {
		add("url", finder.Text(connection.URL))
	}
	if connection.FetchesSpec() {
		add("spec", finder.Text(connection.Spec))
	}
	add("command", slices.Concat(finder.Command(connection.Command)...))
	return slices.DeleteFunc(found, func(secret foundSecret) bool { return isListed(overrules.Plain, secret.name) })
}

// maskedVariables names the variables or headers of which all, and of which a part, is long enough to be masked.
func maskedVariables(found []foundSecret) (whole, partly []string) {
	for _, secret := range found {
		switch {
		case secret.address != "" || len(secrets.NewMasker(secret.spellings...)) == 0:
		case secret.whole:
			whole = append(whole, secret.name)
		default:
			partly = append(partly, secret.name)
		}
	}
	partly = slices.DeleteFunc(partly, func(name string) bool { return slices.Contains(whole, name) })
	return slices.Compact(whole), slices.Compact(partly)
}

// MaxSearchedBytes bounds the addresses, and the headers, that anyone but the operator can have searched for
// credentials. The search runs inside a change, which holds up others.
const MaxSearchedBytes = 16 << 10

func checkSearchable(actor models.Actor, field string, texts ...string) error {
	if !actor.Operator && len(strings.Join(texts, " ")) > MaxSearchedBytes {
		return models.Invalid(field, "the %s must fit in %s", field, models.ByteSize(MaxSearchedBytes))
	}
	return nil
}

// setMasking stores the overrules in a connection with real addresses.
func (spec ConnectionSpec) setMasking(actor models.Actor, connection *models.Connection, credentials Credentials, replaced []string, moved bool) error {
	old := connection.Masking
	// What was said of one value does not unmask the next.
	byLooks := findSecrets(connection, credentials, models.Masking{})
	stillPlain := slices.DeleteFunc(slices.Clone(old.Plain), func(name string) bool {
		return moved || slices.ContainsFunc(byLooks, func(secret foundSecret) bool {
			return strings.EqualFold(secret.name, name) && slices.Contains(replaced, cmp.Or(secret.address, secret.name))
		})
	})
	plain, err := chooseNames("plain", spec.Plain, stillPlain, connection, credentials)
	if err != nil {
		return err
	}
	secret, err := chooseNames("secret", spec.Secret, old.Secret, connection, credentials)
	if err != nil {
		return err
	}
	if spec.Plain == nil {
		plain = slices.DeleteFunc(plain, func(name string) bool { return isListed(secret, name) })
	}
	for _, name := range plain {
		if isListed(secret, name) {
			return models.Invalid("plain", "%s cannot be both plain and secret: take it out of one list", name)
		}
	}
	connection.Masking = models.Masking{Plain: plain, Secret: secret}
	switch {
	case actor.Operator || slices.Equal(plain, old.Plain) && slices.Equal(secret, old.Secret):
		return nil
	case connection.IsLocal():
		return models.Forbidden("only the operator may choose which of a command's values are masked")
	}
	return spec.refuseUnmasking(findSecrets(connection, credentials, old), findSecrets(connection, credentials, connection.Masking))
}

// chooseNames vets the given list, or else keeps those of the stored one that still name something.
func chooseNames(field string, given, stored []string, connection *models.Connection, credentials Credentials) ([]string, error) {
	names := given
	if given == nil {
		names = stored
	}
	if len(names) == 0 {
		return nil, nil
	} else if len(names) > maxMaskedNames {
		return nil, models.Invalid(field, "%s may list up to %d names", field, maxMaskedNames)
	}
	var bare, chosen []string
	for _, name := range names {
		bare = append(bare, strings.TrimLeft(strings.TrimSpace(name), "-"))
	}
	found := findSecrets(connection, credentials, models.Masking{Secret: bare})
	for _, name := range bare {
		if _, isHeader := credentials.Headers[http.CanonicalHeaderKey(name)]; isHeader {
			name = http.CanonicalHeaderKey(name)
		}
		named := func(secret foundSecret) bool { return strings.EqualFold(secret.name, name) }
		_, isValue := credentials.values()[name]
		if isValue || slices.ContainsFunc(found, named) {
			chosen = append(chosen, name)
		} else if given != nil {
			return nil, models.Invalid(field, "%s lists %q, but the connection has no variable, header, parameter or flag of that name", field, models.Clip(name, 40))
		}
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// refuseUnmasking keeps stored secrets write-only: a tool that repeats one would show it to whoever had it unmasked.
func (spec ConnectionSpec) refuseUnmasking(before, after []foundSecret) error {
	given, _ := spec.Credentials.clean() // it has been vetted
	for _, secret := range before {
		stays := func(other foundSecret) bool {
			return other.name == secret.name && other.address == secret.address && slices.Equal(other.spellings, secret.spellings)
		}
		typed := cmp.Or(given.Headers[secret.name], KeepSecret) != KeepSecret
		if secret.address != "" {
			typed = spec.entered(secret.address)
		}
		if !typed && !slices.ContainsFunc(after, stays) {
			return models.Invalid("plain", "%s is a stored secret: to unmask it, enter its value again", secret.name)
		}
	}
	return nil
}

func addMaskingFields(fields models.Fields, masking models.Masking) {
	lists := map[string][]string{"plain": masking.Plain, "secret": masking.Secret, "masked": slices.Concat(masking.Whole, masking.Partly)}
	for field, names := range lists {
		if len(names) > 0 {
			fields[field] = strings.Join(names, ", ")
		}
	}
}
