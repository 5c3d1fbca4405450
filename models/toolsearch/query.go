package toolsearch

import (
	"strings"
	"unicode"
)

// How much a query's word counts.
var (
	// A value, such as acme/api or v1.2, mostly holds words by chance.
	asValue = 0.25
	// A sentence says first what it wants, and then the particulars.
	perLaterWord = 0.93
	asRelative   = 0.7
	asPlainVerb  = 0.5
)

// maxQueryTerms bounds the work on a whole message.
const maxQueryTerms = 48

type query struct {
	action action
	terms  []queryTerm
}

type queryTerm struct {
	term   string
	weight float64
}

// plainVerbs name an action and nothing more.
var plainVerbs = func() map[string]bool {
	terms := map[string]bool{}
	for word := range setOf("get list create add edit update delete remove show view return new make set post put check") {
		terms[termOf(word)] = true
	}
	return terms
}()

func isPlainVerb(term string) bool { return plainVerbs[term] }

func parse(text string) (q query) {
	tokens := strings.Fields(text)
	weight, seen := 1.0, map[string]bool{}
	for i, token := range tokens {
		share := 1.0
		if len(tokens) > 1 && isValue(token) {
			share = asValue
		}
		for word := range words(token) {
			if i == 0 && questions[word] {
				q.action = reading
			}
			if q.action == noAction && share == 1 {
				q.action = actionOf[word]
			}
			if isFiller(word) || len(q.terms) == maxQueryTerms {
				continue
			}
			term := termOf(word)
			if seen[term] {
				continue
			}
			seen[term] = true
			if isPlainVerb(term) {
				q.terms = append(q.terms, queryTerm{term, weight * share * asPlainVerb})
				continue
			}
			q.terms = append(q.terms, queryTerm{term, weight * share})
		}
		weight *= perLaterWord
	}
	return q
}

func isValue(token string) bool {
	inner := strings.TrimFunc(token, unicode.IsPunct)
	return strings.ContainsAny(inner, "/.@:0123456789")
}
