package mend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

const (
	maxNotes       = 20
	maxNamedPlaces = 3
)

// note is one kind of repair, with the places where it was made.
type note struct {
	what   string
	places []string
	others int
}

type notes []*note

func (n *notes) add(what string, path []string) {
	i := slices.IndexFunc(*n, func(known *note) bool { return known.what == what })
	if i < 0 {
		i = len(*n)
		if i == maxNotes {
			return
		}
		*n = append(*n, &note{what: what})
	}
	if len(path) > 0 {
		(*n)[i].addPlace(path)
	}
}

func (n *note) addPlace(path []string) {
	if len(n.places) == maxNamedPlaces {
		n.others++
		return
	}
	place := models.Clip(models.Storable(strings.Join(path, ".")), 80)
	if !slices.Contains(n.places, place) {
		n.places = append(n.places, place)
	}
}

func (n notes) sentences(opening string) (sentences []string) {
	for _, one := range n {
		where := strings.Join(one.places, ", ")
		if one.others > 0 {
			where += fmt.Sprintf(" and %d more", one.others)
		}
		if where != "" {
			where = " (at " + where + ")"
		}
		sentences = append(sentences, opening+one.what+where+".")
	}
	return sentences
}
