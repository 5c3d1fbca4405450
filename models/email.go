package models

import (
	"net/mail"
	"strings"
	"unicode"
)

const maxEmailBytes = 254

// CleanEmail returns the one spelling under which an address is stored. It drops the invisible characters that come
// along when an address is copied, since nobody could type them again.
func CleanEmail(text string) (string, error) {
	email := strings.ToLower(strings.TrimSpace(Visible(text)))
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email || len(email) > maxEmailBytes || !hasPlainDomain(email) {
		return "", Invalid("email", "%q is not an email address", Clip(text, 80))
	}
	return email, nil
}

// hasPlainDomain is stricter than net/mail, which takes a closing quote for part of a domain.
func hasPlainDomain(email string) bool {
	domain := email[strings.LastIndexByte(email, '@')+1:]
	return !strings.ContainsFunc(domain, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(".-_", r)
	})
}

// Visible is text as it looks: without the characters that take no room, and with a plain space for each odd one.
// Control characters stay, to be refused.
func Visible(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r) || !IsHidden(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return -1
	}, text)
}
