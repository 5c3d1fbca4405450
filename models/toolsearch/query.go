package toolsearch

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// How much a query's word counts.
const (
	// A value, such as acme/api or v1.2, has its words by chance. Its shape may say what it is.
	asValue = 0.1
	asShape = 0.7
	// A sentence says first what it wants, and then the particulars.
	perLaterWord = 0.98
	asRelative   = 0.6
	asVerb       = 0.4
	asPlainVerb  = 0.25
)

// maxQueryWords bounds the work on a whole message.
const maxQueryWords = 64

// query is what a text asks for.
type query struct {
	action action
	wants  []want
}

// want is one thing that a query says. A tool has it as well as it has the best of its ways to be said.
type want []saying

// saying is terms that belong together.
type saying struct {
	terms  []string
	weight float64
}

type queryWord struct {
	text, term string
	weight     float64
	inValue    bool
}

var shapes = []struct {
	pattern *regexp.Regexp
	noun    string
}{
	{regexp.MustCompile(`^[^@]+@[^@]+\.\w+$`), "email"},
	{regexp.MustCompile(`^v?\d+\.\d`), "version"},
	{regexp.MustCompile(`^[\w./-]*\.(?:md|txt|json|ya?ml|toml|xml|csv|html|css|go|mod|[jt]sx?|py|rs|rb|java|sh|sql|pdf)$`), "file"},
	{regexp.MustCompile(`^[\w.-]+/[\w.-]+$`), "repository"},
}

func parse(text string) query {
	said := wordsOf(text)
	q := query{action: actionAskedFor(said)}
	seen := map[string]bool{}
	for i, word := range said {
		var w want
		if !isFiller(word.text) && !seen[word.term] {
			w = append(w, saying{[]string{word.term}, word.weight * shareOf(word.text)})
		}
		phrases := []string{word.term}
		if i > 0 {
			phrases = append(phrases, said[i-1].term+" "+word.term)
		}
		for _, phrase := range phrases {
			if seen[phrase] {
				continue
			}
			seen[phrase] = true
			for _, terms := range relatives[phrase] {
				w = append(w, saying{terms, word.weight * asRelative})
			}
		}
		if w != nil {
			q.wants = append(q.wants, w)
		}
	}
	return q
}

func shareOf(word string) float64 {
	switch {
	case plainVerb[word] != noAction:
		return asPlainVerb
	case otherVerb[word] != noAction:
		return asVerb
	}
	return 1
}

func wordsOf(text string) (said []queryWord) {
	isOneToken := !strings.ContainsFunc(strings.TrimSpace(text), unicode.IsSpace)
	weight := 1.0
	for token := range strings.FieldsSeq(text) {
		token = strings.TrimRightFunc(token, unicode.IsPunct)
		share, isValue := 1.0, !isOneToken && strings.ContainsAny(token, "/.@:0123456789")
		if isValue {
			share = asValue
		}
		if noun := shapeOf(token); noun != "" {
			said = append(said, queryWord{noun, termOf(noun), weight * asShape, true})
		}
		for word := range words(token) {
			if len(said) >= maxQueryWords {
				return said
			}
			said = append(said, queryWord{word, termOf(word), weight * share, isValue})
		}
		weight *= perLaterWord
	}
	return said
}

func shapeOf(token string) string {
	for _, shape := range shapes {
		if shape.pattern.MatchString(token) {
			return shape.noun
		}
	}
	return ""
}

// actionAskedFor goes by the first verb.
func actionAskedFor(said []queryWord) action {
	said = slices.DeleteFunc(slices.Clone(said), func(w queryWord) bool { return w.inValue })
	for i, word := range said {
		next := ""
		if i+1 < len(said) {
			next = said[i+1].text
		}
		switch {
		case i == 0 && isQuestion[word.text]:
			return reading
		case actionOf(word.text+" "+next) != noAction:
			return actionOf(word.text + " " + next)
		case actionOf(word.text) != noAction:
			return actionOf(word.text)
		case i == 0 && isArticle[next] && !isFiller(word.text):
			return writing
		}
	}
	return noAction
}
