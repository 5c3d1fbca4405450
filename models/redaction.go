package models

// RedactKind is a kind of value that can be hidden from agents.
type RedactKind string

// The kinds that need no pattern.
const (
	RedactCredentials RedactKind = "credentials"
	RedactCards       RedactKind = "cards"
	RedactIBAN        RedactKind = "iban"
	RedactEmail       RedactKind = "email"
)

// RedactKinds lists them in the order in which they are shown.
var RedactKinds = []RedactKind{RedactCredentials, RedactCards, RedactIBAN, RedactEmail}

// RedactEntry is a kind, or else a regular expression.
type RedactEntry struct {
	Kind    RedactKind
	Pattern string
}

// Redaction lists what is hidden in all that an agent gets from a connection or a tool.
type Redaction []RedactEntry
