package policy

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// templateExpression is a part in braces of a URI template (RFC 6570).
var templateExpression = regexp.MustCompile(`\{[^{}]*\}`)

// compileTemplate returns what matches the URIs that a template leads to. Servers take more than the RFC
// would expand, such as unescaped spaces, so it looks only at where a value may hold a slash. The last one may.
func compileTemplate(template string) *regexp.Regexp {
	pattern, end := `(?s)^`, 0
	for _, span := range templateExpression.FindAllStringIndex(template, -1) {
		pattern += regexp.QuoteMeta(template[end:span[0]])
		switch expression := template[span[0]+1 : span[1]-1]; {
		case strings.IndexAny(expression, "?&#/.;") == 0:
			pattern += `(?:` + regexp.QuoteMeta(expression[:1]) + `.*)?`
		case strings.HasPrefix(expression, "+") || strings.HasSuffix(expression, "*") || strings.HasSuffix(expression, ":path"),
			span[1] == len(template):
			pattern += `.*`
		default:
			pattern += `[^/]*`
		}
		end = span[1]
	}
	matcher, err := regexp.Compile(pattern + regexp.QuoteMeta(template[end:]) + `$`)
	if err != nil {
		return matchesNothing
	}
	return matcher
}

var matchesNothing = regexp.MustCompile(`$.`)

// templateStem is the text before a template's first value.
func templateStem(template string) string {
	stem, _, _ := strings.Cut(template, "{")
	return stem
}

// looseURI is the same for spellings that a server may take for one resource.
// They differ in case, escapes, dots, doubled slashes, or what follows a ? or a #.
func looseURI(uri string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		uri = uri[:end]
	}
	if unescaped, err := url.PathUnescape(uri); err == nil {
		uri = unescaped
	}
	scheme, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(uri)), ":")
	return scheme + ":" + path.Clean("/"+strings.ReplaceAll(rest, `\`, "/"))
}
