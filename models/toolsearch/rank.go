package toolsearch

import (
	"cmp"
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

// search is one ranking. Only the caller's own tools count, also towards how rare a word is, so that the order
// says nothing of any other.
type search struct {
	*Index
	usable []bool // by entry
	count  int
	scores []float64
	// matched is how fully the query has each term, from 0 to 1.
	matched map[string]float64
	rarity  map[string]float64
}

// Rank returns those of the usable tools that have any word of the text, best first and no more than limit.
// A tool whose exact name is the text comes first.
func (x *Index) Rank(usable []*policy.Tool, text string, limit int) []*policy.Tool {
	s := search{
		Index: x, usable: make([]bool, len(x.entries)), scores: make([]float64, len(x.entries)),
		matched: map[string]float64{}, rarity: map[string]float64{},
	}
	for _, tool := range usable {
		if i, isIndexed := x.position[tool]; isIndexed {
			s.usable[i] = true
			s.count++
		}
	}
	q := parse(text)
	best, sum := make([]float64, len(x.entries)), make([]float64, len(x.entries))
	for _, w := range q.wants {
		s.add(w, best, sum)
	}
	name := strings.TrimSpace(text)
	for i, e := range x.entries {
		switch {
		case !s.usable[i]:
		case strings.EqualFold(e.tool.Name, name):
			s.scores[i] = math.Inf(1)
		case strings.EqualFold(e.tool.UpstreamName, name):
			s.scores[i] = math.MaxFloat64
		case s.scores[i] > 0:
			s.scores[i] *= fit(q.action, e.action) * (1 + forNameCovered*s.covered(e.name) + forSummaryCovered*s.covered(e.summary))
		}
	}
	return s.top(limit)
}

// add gives each tool its best match for the want. best and sum are scratch space.
func (s *search) add(w want, best, sum []float64) {
	clear(best)
	for _, said := range w {
		for _, term := range said.terms {
			s.matched[term] = max(s.matched[term], said.weight)
			worth := said.weight * s.rarityOf(term)
			for _, p := range s.postings[term] {
				sum[p.entry] += worth * p.weight
			}
		}
		for _, term := range said.terms {
			for _, p := range s.postings[term] {
				best[p.entry], sum[p.entry] = max(best[p.entry], sum[p.entry]), 0
			}
		}
	}
	for i, score := range best {
		if s.usable[i] {
			s.scores[i] += score
		}
	}
}

// rarityOf is a power of BM25's inverse document frequency.
func (s *search) rarityOf(term string) float64 {
	if rarity, known := s.rarity[term]; known {
		return rarity
	}
	having := 0.0
	for _, p := range s.postings[term] {
		if s.usable[p.entry] {
			having += p.weight
		}
	}
	s.rarity[term] = math.Pow(math.Log(1+(float64(s.count)-having+0.5)/(having+0.5)), rarityPower)
	return s.rarity[term]
}

func (s *search) covered(terms []string) float64 {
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

func (s *search) top(limit int) []*policy.Tool {
	var found []int
	for i, score := range s.scores {
		if score > 0 {
			found = append(found, i)
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(s.scores[b], s.scores[a]), a-b) })
	tools := make([]*policy.Tool, min(len(found), limit))
	for i := range tools {
		tools[i] = s.entries[found[i]].tool
	}
	return tools
}
