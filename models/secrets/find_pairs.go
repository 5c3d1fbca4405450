package secrets

import (
	"regexp"
	"strings"
)

// labelled matches the start of name=value, "name": value and --name value.
var labelled = regexp.MustCompile(`--?([A-Za-z][\w.-]*)\s+|([A-Za-z_][\w.-]*)(\\?["'])?[ \t]*([:=])[ \t]*`)

// longestLabelled bounds how far a value with an innocent name is read. Values may hold further pairs.
const longestLabelled = 512

// pairs finds the values that have a name, anywhere in the text.
func (s *search) pairs() {
	secretEnd := 0
	for _, match := range labelled.FindAllStringSubmatchIndex(s.text, -1) {
		isFlag := match[2] >= 0
		start := max(match[2], match[4])
		name := s.text[start:max(match[3], match[5])]
		if start < secretEnd || isFlag && isTokenByte(byteAt(s.text, match[0]-1)) {
			continue
		}
		text := s.text
		if !s.lists(name) && !namesSecret(name) {
			text = text[:min(len(text), match[1]+longestLabelled)]
		}
		isQuoted := match[6] >= 0
		before := byteAt(text, start-1)
		value := valueAt(text, match[1], before, isQuoted)
		switch {
		case isFlag && !takesValue(name, text[value.start:value.end]):
		case !isFlag && text[match[8]] == ':' && !isQuoted && (s.inURL(start) || before == '/' || !isHeaderValue(text, value)):
		case s.label(name, value):
			secretEnd = value.end
		}
	}
}

// valueAt finds the end of a value, by what came before its name.
func valueAt(text string, start int, beforeName byte, quotedName bool) span {
	rest := text[start:]
	for _, quote := range []string{`\"`, `"`, `'`} {
		if inner, quoted := strings.CutPrefix(rest, quote); quoted {
			end := start + len(quote) + closing(inner, quote)
			if next := byteAt(text, end+len(quote)); !isAlphanumeric(next) && next != '\\' {
				return span{start + len(quote), end}
			}
		}
	}
	stops := " \t\r\n;&|"
	switch {
	case quotedName && strings.IndexAny(rest, "{[") == 0:
		return span{start, start} // its members have names of their own
	case quotedName:
		stops += ",}]"
	case beforeName == '"' || beforeName == '\'':
		return span{start, start + closing(rest, string(beforeName))}
	case beforeName == '?' || beforeName == '&':
		stops = " \t\r\n&#"
	case beforeName == ';' && !strings.Contains(rest[:closing(rest, ";")], "-"):
		stops = ";\r\n"
	}
	scheme := len(authScheme.FindString(rest))
	return span{start, start + scheme + wordLength(rest[scheme:], stops)}
}

// closing is the offset of the first quote that is not escaped, or else the length.
func closing(text, quote string) int {
	for at := 0; at < len(text); at++ {
		if strings.HasPrefix(text[at:], quote) {
			return at
		}
		if text[at] == '\\' && quote != "'" {
			at++
		}
	}
	return len(text)
}

// wordLength reads as a shell does, but ends at a quote that closes something around the word.
func wordLength(text, stops string) int {
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case strings.IndexByte(stops, c) >= 0:
			return at
		case c == '\\':
			at++
		case c == '"' || c == '\'':
			if next := byteAt(text, at+1); at > 0 && (next == 0 || strings.IndexByte(" \t\r\n,;)}]", next) >= 0) {
				return at
			}
			if length := closing(text[at+1:], string(c)); at+1+length < len(text) {
				at += 1 + length
			}
		}
	}
	return len(text)
}
