package secrets

import (
	"bytes"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file judges the keys in data. It asks for more than namesSecret does of a setting's name,
// since "key" and "signature" are everyday words in data.

var (
	keyEndings = strings.Fields("password passwd passphrase secret token authorization credential credentials cookie")
	// keyKinds come before a "key" that opens something.
	keyKinds = strings.Fields("api private secret access")
	// cursorWords come before a "token" that only says where to go on.
	cursorWords = strings.Fields(`page nextpage next prev previous cursor continuation continue paging pagination
		sync delta skip resume scroll forward backward progress idempotency`)
)

// IsSecretKey reports whether a key's ending says that its value is a secret.
func IsSecretKey(key string) bool {
	if !mayNameSecret([]byte(key[max(0, len(key)-3):])) {
		return false
	}
	name, endings := rawjson.Fold(key), keyEndings
	if kind, isKey := strings.CutSuffix(name, "key"); isKey {
		name, endings = strings.TrimRight(kind, "-_ "), keyKinds
	}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// EndsInSecretKey is IsSecretKey for what follows the last quote of a text.
func EndsInSecretKey(text []byte) bool {
	return mayNameSecret(text) && IsSecretKey(string(text[bytes.LastIndexByte(text, '"')+1:]))
}

// secretKeyTails is the last three letters of each key that names a secret.
var secretKeyTails = func() *trigrams {
	tails := new(trigrams)
	for _, ending := range append([]string{"key"}, keyEndings...) {
		tails.add([]byte(ending[len(ending)-3:]))
	}
	return tails
}()

// mayNameSecret rules out most keys without folding their case. The rows of a result have many.
func mayNameSecret(key []byte) bool {
	const notASCII, lowerCase = 0x808080, 0x202020
	if len(key) < 3 {
		return false
	}
	tail := trigramAt(key, len(key)-3)
	return tail&notASCII != 0 || secretKeyTails.holds(tail|lowerCase)
}

// NamesCredential is IsSecretKey for what an agent gets. It adds variables such as STRIPE_KEY, and leaves out
// cursors such as nextPageToken, without which an agent cannot go on.
func NamesCredential(name string) bool {
	if strings.Contains(name, "_") && name == strings.ToUpper(name) {
		return IsSecretKey(name) || namesSecret(name)
	}
	if IsSecretKey(name) {
		return !namesCursor(name)
	}
	return name == "Pwd" || strings.HasSuffix(name, "_pwd") || strings.HasSuffix(name, "_pass")
}

func namesCursor(name string) bool {
	if !strings.HasSuffix(strings.ToLower(name), "token") || len(name) == len("token") {
		return false
	}
	words := nameWord.FindAllString(name, -1)
	if len(words) == 0 {
		return false
	}
	before, isToken := strings.CutSuffix(strings.ToLower(words[len(words)-1]), "token")
	if before == "" && len(words) > 1 {
		before = strings.ToLower(words[len(words)-2])
	}
	return isToken && slices.Contains(cursorWords, before)
}

// NamesID reports whether a key is that of an id, whose digits are no card number.
func NamesID(key string) bool { return namesID(key) }

// IsPlaceholder reports whether a value under a credential's name only says that there is none, or where it is.
func IsPlaceholder(value string) bool {
	switch strings.ToLower(strings.TrimRight(value, ",")) {
	case "", "true", "false", "null", "none":
		return true
	}
	return strings.HasPrefix(value, "${") && variable.MatchString(value)
}
