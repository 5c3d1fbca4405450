package secrets

import (
	"bytes"
	"strings"
)

// This file searches what tools return. Unlike a Finder's, its time is linear in the text.

// Place is where something was found in a text.
type Place struct{ Start, End int }

// Cards finds card numbers.
func Cards(text []byte) []Place { return knownPlaces(text, false, isWholeNumber) }

// KnownCredentials finds well-known credentials, private keys and passwords in URLs.
func KnownCredentials(text []byte) []Place { return knownPlaces(text, true, nil) }

func knownPlaces(text []byte, credentials bool, cards cardTest) (places []Place) {
	for found := range scanKnown(text, credentials, cards) {
		places = append(places, Place{found.start, found.end})
	}
	return places
}

// StartsWord reports whether no letter or digit comes before this place, other than that of an escape.
func StartsWord(text []byte, at int) bool { return startsWord(text, at) }

// NamedCredentials finds V in API_KEY=V, "password": "V", password: V and --password V.
func NamedCredentials(text []byte) (places []Place) {
	var whole string // copied only once a name calls for it
	for at := 0; at < len(text); at++ {
		if !isTokenByte(text[at]) {
			continue
		}
		name := span{at, runEnd(text, at, isTokenByte)}
		at = name.end
		pair, found := pairAt(text, name)
		if !found || !NamesCredential(string(text[name.start:name.end])) {
			continue
		}
		if whole == "" {
			whole = string(text)
		}
		value := pair.value(whole)
		if !IsPlaceholder(whole[value.start:value.end]) {
			places = append(places, Place{value.start, value.end})
		}
		at = max(at, value.end-1)
	}
	return places
}

// namedValue is a name and the place where its value starts.
type namedValue struct {
	name       span
	start      int
	quotedName bool
	// fillsLine is true of a header and of a line of YAML, whose value may hold spaces.
	fillsLine bool
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func pairAt(text []byte, name span) (namedValue, bool) {
	afterQuote := runEnd(text, name.end, func(c byte) bool { return c == '"' || c == '\'' || c == '\\' })
	pair := namedValue{name: name, quotedName: afterQuote > name.end}
	sign := runEnd(text, afterQuote, isBlank)
	switch string(text[sign:min(len(text), sign+2)]) {
	case "==", "::":
		return pair, false
	case ":=", "=>":
		sign++
	default:
		if c := byteAt(text, sign); c != ':' && c != '=' {
			pair.start = sign
			flagName, isFlag := bytes.CutPrefix(text[name.start:name.end], []byte("--"))
			hasValue := sign > name.end && !pair.quotedName && byteAt(text, sign) != '-'
			return pair, isFlag && hasValue && !switchName.Match(flagName)
		}
	}
	pair.start = runEnd(text, sign+1, isBlank)
	if text[sign] == ':' && !pair.quotedName {
		if pair.start == sign+1 && strings.IndexByte("/:", byteAt(text, name.start-1)) >= 0 {
			return pair, false // a part of a URL or of an ARN
		}
		indented := bytes.TrimRight(text[:name.start], " \t<>")
		pair.fillsLine = len(indented) == 0 || indented[len(indented)-1] == '\n'
	}
	return pair, true
}

func (p namedValue) value(text string) span {
	var value span
	if rest := text[p.start:]; p.fillsLine && strings.IndexByte(`"'`, byteAt(rest, 0)) < 0 {
		line, _, _ := strings.Cut(rest, "\n")
		value = span{p.start, p.start + len(strings.TrimRight(line, " \t\r"))}
	} else {
		value = valueAt(text, p.start, byteAt(text, p.name.start-1), p.quotedName)
	}
	if written := text[value.start:value.end]; written == "{" || written == "[" {
		return span{value.end, value.end} // its members have names of their own
	}
	value.start += len(authScheme.FindString(text[value.start:value.end]))
	return value
}
