package registry

import (
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// RealAddresses are a connection's addresses with their credentials in them. One that has none is empty.
type RealAddresses struct {
	URL     string   `json:"url,omitempty"`
	Command []string `json:"command,omitempty"`
	Spec    string   `json:"spec,omitempty"`
}

// WithRealAddresses returns a copy of the connection whose URL, command and spec can be used. Never store or show it.
func WithRealAddresses(connection *models.Connection, credentials Credentials) *models.Connection {
	usable := *connection
	if credentials.Real.URL != "" {
		usable.URL = credentials.Real.URL
	}
	if len(credentials.Real.Command) > 0 {
		usable.Command = credentials.Real.Command
	}
	if credentials.Real.Spec != "" {
		usable.Spec = credentials.Real.Spec
	}
	return &usable
}

// hideAddresses masks the credentials in the connection's addresses, and returns those that had any.
func hideAddresses(connection *models.Connection) (hidden RealAddresses) {
	if connection.Kind.Traits().IsDatabase {
		return hidden
	}
	finder := secrets.Finder{Secret: connection.Masking.Secret}
	if found := finder.Text(connection.URL); len(found) > 0 {
		hidden.URL = connection.URL
		connection.URL = secrets.Hide(connection.URL, found, secrets.Masked)
	}
	if found := finder.Text(connection.Spec); len(found) > 0 && connection.FetchesSpec() {
		hidden.Spec = connection.Spec
		connection.Spec = secrets.Hide(connection.Spec, found, secrets.Masked)
	}
	words := slices.Clone(connection.Command)
	for i, found := range finder.Command(connection.Command) {
		words[i] = secrets.Hide(words[i], found, secrets.Masked)
	}
	if !slices.Equal(words, connection.Command) {
		hidden.Command = connection.Command
		connection.Command = words
	}
	return hidden
}

// Editable is a stored address as a file or a form has it, with KeepSecret for each credential.
func Editable(stored string) string { return strings.ReplaceAll(stored, secrets.Masked, KeepSecret) }

var urlQuery = regexp.MustCompile(`(://[^?\s]*\?)\S*`)

// withoutQuery is an address for the admin log. That is sealed, so a secret that looks harmless could never be taken out again.
func withoutQuery(address string) string {
	return urlQuery.ReplaceAllString(address, "$1"+secrets.Masked)
}

// wordBreak joins a command into one text. No word holds it.
const wordBreak = "\x00"

// place is a real URL or command without what is certainly a credential. So a new password is no new address,
// but a new token in a path is: it may choose another tenant of the host.
func place(c *models.Connection) string {
	if !c.IsLocal() {
		return placeOf(c.URL)
	}
	return commandPlace(c.Command)
}

func placeOf(address string) string { return withoutCertain(address, secrets.Finder{}.Text(address)) }

func commandPlace(command []string) string {
	words := make([]string, len(command))
	for i, found := range (secrets.Finder{}).Command(command) {
		words[i] = withoutCertain(command[i], found)
	}
	return strings.Join(words, wordBreak)
}

func withoutCertain(text string, found []secrets.Finding) string {
	return secrets.Hide(text, slices.DeleteFunc(found, func(f secrets.Finding) bool { return !f.Certain }), secrets.Masked)
}

// replacedInAddresses names the real addresses that have changed, and have a credential.
func replacedInAddresses(old, connection *models.Connection) (names []string) {
	hidden := hideAddresses(new(*connection))
	if hidden.URL != "" && hidden.URL != old.URL {
		names = append(names, "url")
	}
	if hidden.Command != nil && !slices.Equal(secretsIn(connection), secretsIn(old)) {
		names = append(names, "command")
	}
	if hidden.Spec != "" && hidden.Spec != old.Spec {
		names = append(names, "spec")
	}
	return names
}

// secretsIn is the credentials in a real command.
func secretsIn(c *models.Connection) (texts []string) {
	for _, found := range slices.Concat(secrets.Finder{Secret: c.Masking.Secret}.Command(c.Command)...) {
		texts = append(texts, found.Text)
	}
	return texts
}

// entered reports whether the spec gives the url or the document's URL whole, keeping nothing that is stored.
func (spec ConnectionSpec) entered(field string) bool {
	return map[string]string{"url": spec.URL, "spec": spec.Spec}[field] != "" && !slices.Contains(spec.keptIn, field)
}

// keepInAddresses puts the stored credentials in place of KeepSecret, in an address that still leads where it did.
func (spec *ConnectionSpec) keepInAddresses(row, old *models.Connection) (err error) {
	if spec.URL, err = spec.keep("url", strings.TrimSpace(spec.URL), row.URL, old.URL, placeOf); err != nil {
		return err
	}
	if spec.Document == nil {
		if spec.Spec, err = spec.keep("spec", strings.TrimSpace(spec.Spec), row.Spec, old.Spec, placeOf); err != nil {
			return err
		}
	}
	if len(spec.Command) == 0 || slices.ContainsFunc(spec.Command, func(word string) bool { return strings.Contains(word, wordBreak) }) {
		return nil // setAddress refuses the NUL
	}
	isShownMasked := strings.Contains(strings.Join(spec.Command, " "), secrets.Masked)
	if filled, ok := keepInCommand(spec.Command, row.Command, old.Command); ok && !isShownMasked {
		spec.Command = filled
		return nil
	}
	join := func(words []string) string { return strings.Join(words, wordBreak) }
	placeOfLine := func(line string) string { return commandPlace(strings.Split(line, wordBreak)) }
	line, err := spec.keep("command", join(spec.Command), join(row.Command), join(old.Command), placeOfLine)
	spec.Command = strings.Split(line, wordBreak)
	return err
}

// keep fills in one address. The stored one comes as it is shown, and whole.
func (spec *ConnectionSpec) keep(field, given, shown, whole string, placeOf func(string) string) (string, error) {
	if strings.Contains(given, secrets.Masked) {
		return "", models.Invalid(field, "the %s has %s where a credential belongs: enter its value", field, secrets.Masked)
	}
	if !strings.Contains(given, KeepSecret) {
		return given, nil
	}
	spec.keptIn = append(spec.keptIn, field)
	if given == Editable(shown) {
		return whole, nil
	}
	refusal := models.Invalid(field, "the %s has changed, so %s cannot keep its credential: enter the value again", field, KeepSecret)
	literals := strings.Split(shown, secrets.Masked)
	pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(shown), regexp.QuoteMeta(secrets.Masked), "(.*?)") + "$")
	if err != nil {
		return "", refusal
	}
	typed := pattern.FindStringSubmatch(given)
	stored := pattern.FindStringSubmatch(whole)
	if typed == nil || stored == nil {
		return "", refusal
	}
	filled := literals[0]
	for i := 1; i < len(literals); i++ {
		if typed[i] == KeepSecret {
			typed[i] = stored[i]
		}
		filled += typed[i] + literals[i]
	}
	if strings.Contains(filled, KeepSecret) || placeOf(filled) != placeOf(whole) {
		return "", refusal
	}
	return filled, nil
}
