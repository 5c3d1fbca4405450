package secrets

import (
	"regexp"
	"slices"
	"strings"
)

// This file judges one name or one value by its looks.

var (
	// secretEndings also count at the end of a longer word, as in PGPASSWORD.
	secretEndings = strings.Fields(`password passwd passphrase secret token credential authorization cookie
		apikey accesskey secretkey privatekey authkey appkey licensekey masterkey mnemonic phrase`)
	secretWords = strings.Fields("key pass pwd pw auth cred pat jwt bearer signature sig hmac salt pin")
	// aboutWords end the name of something that describes a secret, as in TOKEN_URL.
	aboutWords = strings.Fields(`url uri endpoint host port domain file path dir directory folder name id type mode method
		header ttl timeout expiry lifetime region user username email env var count limit size length scope prefix
		issuer audience provider enabled format algorithm store helper server version stdin through`)
	// plainKeys come before a "key" that opens nothing.
	plainKeys = strings.Fields("project space issue sort partition primary foreign public cache idempotency object routing")
	// switchValues are what a variable such as AUTH may be set to.
	switchValues = strings.Fields(`true false yes no on off none null enabled disabled required optional default auto
		basic bearer oauth oauth2 oidc token apikey password anonymous`)

	nameWord  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	pathStart = regexp.MustCompile(`^(?:/[A-Za-z][a-z]+\d*/|\.\.?/|~/|[A-Za-z]:\\)`)
	keyFile   = regexp.MustCompile(`^[\w./-]+\.(?:json|pem|key|crt|p8|p12|pfx|ya?ml|toml|txt|env)$`)
	// dotted is a host or a file's name.
	dotted = regexp.MustCompile(`^[\w.-]+\.[a-z]{2,8}$`)
	uuid   = regexp.MustCompile(`^(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// namesSecret judges the name of a variable, a header, a flag or a parameter.
func namesSecret(name string) bool {
	var words []string
	for _, word := range nameWord.FindAllString(name, -1) {
		words = append(words, strings.ToLower(word))
	}
	if len(words) == 0 || name == "PWD" || isAmong(aboutWords, words[len(words)-1]) || words[0] == "max" {
		return false
	}
	for i, word := range words {
		singular := strings.TrimSuffix(word, "s")
		if singular == "key" && i > 0 && slices.Contains(plainKeys, words[i-1]) {
			continue
		}
		if isAmong(secretWords, word) || slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(singular, ending) }) {
			return true
		}
	}
	return false
}

func isAmong(words []string, word string) bool {
	return slices.Contains(words, word) || slices.Contains(words, strings.TrimSuffix(word, "s"))
}

// isHarmless reports whether a value is no secret even under a secret's name: a setting, or the file that holds one.
func isHarmless(name, value string) bool {
	isKeyFile := keyFile.MatchString(value) && !strings.Contains(strings.ToLower(name), "pass")
	return slices.Contains(switchValues, strings.ToLower(value)) || pathStart.MatchString(value) || isKeyFile
}

// looksRandom reports whether text has a stretch of at least this many letters and digits that are not words.
func looksRandom(text string, least int) bool {
	if uuid.MatchString(text) {
		return true
	}
	var all strings.Builder
	longest := 0
	for chunk := range strings.FieldsFuncSeq(text, func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) }) {
		oneCase := chunk == strings.ToLower(chunk) || chunk == strings.ToUpper(chunk)
		if len(chunk) >= 40 || len(chunk) >= 24 && oneCase || len(chunk) >= least && isChoppy(chunk) {
			return true
		}
		all.WriteString(chunk)
		longest = max(longest, len(chunk))
	}
	return longest >= 12 && all.Len() >= least+4 && isChoppy(all.String())
}

var syllable = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+`)

// isChoppy reports whether case and digits alternate faster than in names made of words. Few names are long.
func isChoppy(text string) bool {
	average := float64(len(text)) / float64(len(syllable.FindAllStringIndex(text, -1)))
	return average < 3.3 || average < 3.8 && len(text) >= 32
}
