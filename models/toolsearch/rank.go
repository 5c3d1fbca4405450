package toolsearch

import (
	"math"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	// A tool gains for the share of its name, and of its summary, that the query has: the rest is what was not asked for.
	forNameCovered    = 0.7
	forSummaryCovered = 0.7
	// What a tool's score is multiplied by, as its action is the one asked for, another write, or on the other side.
	sameAction     = 1.0
	unknownAction  = 0.7
	otherWrite     = 0.55
	oppositeAction = 0.35
	unaskedWrite   = 0.9
	// Below 1, a rare word that is there by chance outweighs the common nouns of a query less.
	rarityPower = 0.8
)

// Scope is the part of an index that one caller may use. Nothing else counts, even towards how rare a word is,
// so that the order says nothing of any other tool.
type Scope struct {
	index  *Index
	usable []bool // by entry
	count  int
}

// Among returns the scope of these tools.
func (x *Index) Among(tools []*policy.Tool) *Scope {
	scope := &Scope{index: x, usable: make([]bool, len(x.entries))}
	for _, tool := range tools {
		if i, isIndexed := x.position[tool]; isIndexed {
			scope.usable[i] = true
			scope.count++
		}
	}
	return scope
}

// search is one ranking.
type search struct {
	*Scope
	// These are by entry. best and sum are scratch space.
	scores, best, sum []float64
	// These are by term id. matched is how fully the query has the term, from 0 to 1.
	matched, rarity []float64
}

// Rank returns the tools that have any word of the text, best first and no more than limit.
// A tool whose exact name is the text comes first.
func (scope *Scope) Rank(text string, limit int) []*policy.Tool {
	entries, terms := len(scope.index.entries), len(scope.index.postings)
	s := search{
		Scope: scope, scores: make([]float64, entries), best: make([]float64, entries), sum: make([]float64, entries),
		matched: make([]float64, terms), rarity: make([]float64, terms),
	}
	q := parse(text)
	for _, w := range q.wants {
		s.add(w)
	}
	name := strings.TrimSpace(text)
	for i, e := range s.index.entries {
		switch {
		case !s.usable[i]:
			s.scores[i] = 0
		case isNamed(e.tool.Name, name):
			s.scores[i] = math.Inf(1)
		case isNamed(e.tool.UpstreamName, name):
			s.scores[i] = math.MaxFloat64
		case s.scores[i] > 0:
			s.scores[i] *= fit(q.action, e.action) * (1 + forNameCovered*s.covered(e.name) + forSummaryCovered*s.covered(e.summary))
		}
	}
	return s.top(limit)
}

// isNamed compares lengths first, which spares it reading most names.
func isNamed(own, asked string) bool { return len(own) == len(asked) && strings.EqualFold(own, asked) }

// add gives each tool its best match for the want.
func (s *search) add(w want) {
	clear(s.best)
	for _, said := range w {
		for _, term := range said.terms {
			id, known := s.index.termIDs[term]
			if !known {
				continue
			}
			s.matched[id] = max(s.matched[id], said.weight)
			worth := said.weight * s.rarityOf(id)
			for _, p := range s.index.postings[id] {
				s.sum[p.entry] += worth * p.weight
				s.best[p.entry] = max(s.best[p.entry], s.sum[p.entry])
			}
		}
		clear(s.sum)
	}
	for i, score := range s.best {
		s.scores[i] += score
	}
}

// rarityOf is a power of BM25's inverse document frequency. It is never 0.
func (s *search) rarityOf(term int) float64 {
	if s.rarity[term] > 0 {
		return s.rarity[term]
	}
	having := 0.0
	for _, p := range s.index.postings[term] {
		if s.usable[p.entry] {
			having += p.weight
		}
	}
	s.rarity[term] = math.Pow(math.Log(1+(float64(s.count)-having+0.5)/(having+0.5)), rarityPower)
	return s.rarity[term]
}

// covered is the share of the terms that the query has, the rare ones counting most.
func (s *search) covered(terms []int) float64 {
	var has, all float64
	for _, term := range terms {
		rarity := s.rarityOf(term)
		has += rarity * s.matched[term]
		all += rarity
	}
	if all == 0 {
		return 0
	}
	return has / all
}

func fit(wanted, does action) float64 {
	switch {
	case wanted == does, wanted == noAction && does == reading:
		return sameAction
	case wanted == noAction:
		return unaskedWrite
	case wanted == reading || does == reading:
		return oppositeAction
	case wanted == writing:
		return sameAction
	case does == writing:
		return unknownAction
	}
	return otherWrite
}

// top keeps the state's order among equals.
func (s *search) top(limit int) []*policy.Tool {
	var best []int
	for i, score := range s.scores {
		place := len(best)
		for place > 0 && score > s.scores[best[place-1]] {
			place--
		}
		if score > 0 && place < limit {
			best = slices.Insert(best[:min(len(best), limit-1)], place, i)
		}
	}
	tools := make([]*policy.Tool, len(best))
	for place, i := range best {
		tools[place] = s.index.entries[i].tool
	}
	return tools
}
