package secrets

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// format is a credential that its issuer marks with a fixed prefix.
type format struct {
	prefixes string
	body     func(byte) bool
	// least and most bound the length of what follows the prefix.
	least, most int
	// checked is true if the body ends in a CRC32 of its start. That gives it away even inside a longer word.
	checked bool
}

const longestToken = 4096

func isUpperOrDigit(c byte) bool { return isUpper(c) || isDigit(c) }
func isTokenByte(c byte) bool    { return isAlphanumeric(c) || c == '_' || c == '-' }

var formats = []format{
	{"AKIA ASIA", isUpperOrDigit, 16, 16, false},                                // AWS
	{"ghp_ gho_ ghu_ ghs_ ghr_ npm_", isAlphanumeric, 36, 255, true},            // GitHub, npm
	{"github_pat_", isTokenByte, 40, 255, false},                                // GitHub
	{"glpat- gldt- glrt-", isTokenByte, 20, 255, false},                         // GitLab
	{"xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", isTokenByte, 20, 255, false},        // Slack
	{"sk_live_ sk_test_ rk_live_ rk_test_", isAlphanumeric, 20, 255, false},     // Stripe
	{"whsec_", isBase64, 24, 255, false},                                        // webhooks' signing secrets
	{"sk-ant- sk-proj- sk-svcacct- sk-admin-", isTokenByte, 32, 255, false},     // Anthropic, OpenAI
	{"sk-", isAlphanumeric, 32, 255, false},                                     // OpenAI, and many after it
	{"AIza", isTokenByte, 35, 35, false},                                        // Google
	{"GOCSPX- ya29.", isTokenByte, 24, longestToken, false},                     // Google
	{"hf_ shpat_ shpss_ dop_v1_ lin_api_ ntn_", isAlphanumeric, 32, 255, false}, // Hugging Face, Shopify, DigitalOcean, Linear, Notion
	{"pypi-AgE", isTokenByte, 50, longestToken, false},                          // PyPI
}

// finder returns the secret that a prefix announces, or an empty span. The prefix is at that place in the text.
type finder func(text []byte, prefix span) span

type prefixed struct {
	prefix string
	find   finder
}

// finders is indexed by the first byte of a prefix.
var finders = indexFinders()

func indexFinders() *[256][]prefixed {
	all := []prefixed{{".eyJ", findWebToken}, {"PRIVATE KEY", findPrivateKey}, {"://", findURLPassword}}
	for _, name := range []string{"secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"} {
		all = append(all, prefixed{name, findAWSSecret})
	}
	for _, f := range formats {
		for prefix := range strings.FieldsSeq(f.prefixes) {
			all = append(all, prefixed{prefix, f.find})
		}
	}
	index := new([256][]prefixed)
	for _, entry := range all {
		index[entry.prefix[0]] = append(index[entry.prefix[0]], entry)
	}
	return index
}

// What may hold a secret that the text of JSON does not show: escapes, and a file in base64.
var disguises = []string{`\u`, `\/`, `"blob"`}

// These rule out nearly every position with one look-up.
var knownStarts, knownOrDisguised = newStarts(knownWords()), newStarts(append(knownWords(), disguises...))

// knownWords is every prefix, and how every card's number begins.
func knownWords() (words []string) {
	for _, issuer := range issuers {
		for hundreds := issuer.first / 100; hundreds <= issuer.last/100; hundreds++ {
			words = append(words, strconv.Itoa(hundreds)+string(anyDigit)+string(anyDigit))
		}
	}
	for _, entries := range finders {
		for _, entry := range entries {
			words = append(words, entry.prefix)
		}
	}
	return words
}

func (f format) find(text []byte, prefix span) span {
	if f.checked && endsInChecksum(text[prefix.end:min(len(text), prefix.end+f.least)]) && !startsWord(text, prefix.start) {
		return span{prefix.start, prefix.end + f.least}
	}
	if !startsWord(text, prefix.start) {
		return span{}
	}
	end := runEnd(text[:min(len(text), prefix.end+f.most+1)], prefix.end, f.body)
	if length := end - prefix.end; length < f.least || length > f.most && f.least == f.most {
		return span{}
	}
	return span{prefix.start, runEnd(text, end, f.body)}
}

// endsInChecksum checks the last six bytes against the CRC32 of the rest, in base 62.
func endsInChecksum(body []byte) bool {
	const digits, length = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", 6
	if len(body) <= length {
		return false
	}
	sum := crc32.ChecksumIEEE(body[:len(body)-length])
	for i := range length {
		if body[len(body)-1-i] != digits[sum%62] {
			return false
		}
		sum /= 62
	}
	return true
}

// startsWord also holds after an escape such as \n, \u003d or %3D.
func startsWord(text []byte, at int) bool {
	return !isAlphanumeric(byteAt(text, at-1)) || byteAt(text, at-2) == '\\' || byteAt(text, at-3) == '%' ||
		byteAt(text, at-6) == '\\' && byteAt(text, at-5) == 'u'
}

// findWebToken finds a JWT, of whose three parts the first two are JSON objects, by the start of the second.
func findWebToken(text []byte, prefix span) span {
	start := prefix.start
	for start > 0 && isTokenByte(text[start-1]) {
		start--
	}
	header := bytes.Index(text[start:prefix.start], []byte("eyJ"))
	if header < 0 {
		return span{}
	}
	claims := runEnd(text, prefix.end, isTokenByte)
	if byteAt(text, claims) != '.' {
		return span{start + header, claims}
	}
	return span{start + header, runEnd(text, claims+1, isTokenByte)}
}

// findAWSSecret finds the key that goes with an AWS key id. It has no prefix, so it is found by the name before it.
func findAWSSecret(text []byte, prefix span) span {
	const length, maxGap = 40, 12
	start := runEnd(text[:min(len(text), prefix.end+maxGap)], prefix.end, func(c byte) bool { return strings.IndexByte(` =:"'\`, c) >= 0 })
	if end := runEnd(text[:min(len(text), start+length+1)], start, isBase64); end-start == length {
		return span{start, end}
	}
	return span{}
}

func isUserInfoByte(c byte) bool { return c > ' ' && !strings.ContainsRune(`"\/<>?#[]{}`, rune(c)) }

// findURLPassword finds the password in scheme://user:password@host.
func findURLPassword(text []byte, prefix span) span {
	authority := text[prefix.end:runEnd(text, prefix.end, isUserInfoByte)]
	colon := bytes.IndexByte(authority, ':')
	at := bytes.LastIndexByte(authority, '@')
	// What follows a port and a comma is the next cell of a table.
	if colon < 0 || at <= colon+1 || isDigit(authority[colon+1]) && bytes.IndexByte(authority[:at], ',') >= 0 {
		return span{}
	}
	return span{prefix.end + colon + 1, prefix.end + at}
}

// knownSpans finds well-known credentials, private keys and card numbers, in one pass.
func knownSpans(text []byte) iter.Seq[span] { return scanKnown(text, true, standsAlone) }

// scanKnown finds no card numbers if cards is nil.
func scanKnown(text []byte, credentials bool, cards cardTest) iter.Seq[span] {
	return func(yield func(span) bool) {
		for from := 0; ; {
			at := knownStarts.next(text, from)
			if at < 0 {
				return
			}
			var found span
			found, from = knownAt(text, from, at, credentials, cards)
			if found.end > 0 && !yield(found) {
				return
			}
		}
	}
}

// knownAt looks at a place where something known may start, in a search that began at from. It says where to go on.
func knownAt(text []byte, from, at int, credentials bool, cards cardTest) (found span, next int) {
	next = at + 1
	switch {
	case cards != nil && isDigit(text[at]):
		next = runEnd(text, at, isDigit)
		if startsRun := at == from || !isDigit(text[at-1]); startsRun {
			found = findCard(text, span{at, next}, cards)
		}
	case credentials:
		found = findPrefixed(text, at, finders[text[at]])
	}
	return found, cmp.Or(found.end, next)
}

func findPrefixed(text []byte, at int, candidates []prefixed) span {
	for _, candidate := range candidates {
		end := at + len(candidate.prefix)
		if end > len(text) || string(text[at:end]) != candidate.prefix {
			continue
		}
		if found := candidate.find(text, span{at, end}); found.end > 0 {
			return found
		}
	}
	return span{}
}

// mayHoldKnown spares most JSON the reading of its strings.
func mayHoldKnown(value jsontext.Value) bool {
	for from := 0; ; {
		at := knownOrDisguised.next(value, from)
		if at < 0 {
			return false
		}
		for _, disguise := range disguises {
			if value[at] == disguise[0] && bytes.HasPrefix(value[at:], []byte(disguise)) {
				return true
			}
		}
		var found span
		if found, from = knownAt(value, from, at, true, standsAlone); found.end > 0 {
			return true
		}
	}
}

func maskKnown(text []byte) []byte { return replaceSpans(text, knownSpans(text), Masked) }

// MaskKnownText masks well-known credentials, private keys and card numbers.
func MaskKnownText(text string) string {
	if masked := maskKnown([]byte(text)); masked != nil {
		return string(masked)
	}
	return text
}

// MaskKnown is MaskKnownText for a JSON value's strings, keys and numbers. Everything else keeps its bytes.
func MaskKnown(value jsontext.Value) jsontext.Value {
	if !mayHoldKnown(value) {
		return value
	}
	var unquoter rawjson.Unquoter
	var label string // of a list, for its elements
	return rawjson.Replace(value, func(key string, token jsontext.Value) jsontext.Value {
		if key != "" {
			label = key
		}
		if namesID(label) && len(bytes.Trim(token, `"0123456789`)) == 0 {
			return nil
		}
		if masked := maskToken(token, &unquoter, maskKnown); masked != nil || key != "blob" {
			return masked
		}
		return maskFile(key, token, maskKnown)
	})
}
