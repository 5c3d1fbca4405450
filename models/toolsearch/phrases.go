package toolsearch

import "strings"

// action is what a tool does, or what a query wants done.
type action int

const (
	noAction action = iota
	reading
	creating
	changing
	deleting
	writing // in a way that is not known
)

// The vocabulary, as it is looked up. A phrase is one word or two, with a space between them.
var (
	isQuestion, isArticle, isOwnFiller = setOf(questions), setOf(articles), setOf(fillers)

	plainVerb, otherVerb = byVerb(plainVerbs), byVerb(otherVerbs)
	// relatives is the terms that may stand for a phrase of terms.
	relatives = findRelatives()
)

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func byVerb(lists map[action]string) map[string]action {
	actions := map[string]action{}
	for action, list := range lists {
		for verb := range strings.SplitSeq(list, ", ") {
			actions[verb] = action
		}
	}
	return actions
}

func actionOf(verb string) action { return max(plainVerb[verb], otherVerb[verb]) }

func findRelatives() map[string][][]string {
	found := map[string][][]string{}
	relate := func(phrases, others string) {
		for phrase := range strings.SplitSeq(phrases, ", ") {
			key := strings.Join(termsOf(phrase), " ")
			for other := range strings.SplitSeq(others, ", ") {
				if other != phrase {
					found[key] = append(found[key], termsOf(other))
				}
			}
		}
	}
	for _, group := range synonyms {
		relate(group, group)
	}
	for phrases, others := range implied {
		relate(phrases, others)
	}
	return found
}

func termsOf(phrase string) (terms []string) {
	for word := range words(phrase) {
		terms = append(terms, termOf(word))
	}
	return terms
}
