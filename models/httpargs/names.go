// Package httpargs knows how a tool's arguments appear in HTTP: as parameters, and mirrored in headers.
// The gates and the connectors both ask it, so that what is checked is what is sent.
package httpargs

import (
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

var separators = strings.NewReplacer("_", "-", ".", "-", " ", "-")

// Canonical is the same for all the spellings of a name that some framework takes for one.
func Canonical(name string) string {
	return separators.Replace(rawjson.Fold(strings.TrimSpace(name)))
}

// Names is a set of parameters' names, in any spelling.
type Names []string

// NewNames returns the set of these names.
func NewNames(names ...string) Names {
	set := make(Names, len(names))
	for i, name := range names {
		set[i] = Canonical(name)
	}
	slices.Sort(set)
	return set
}

// Has reports whether the set holds name, or the "a" of a name such as "a[b]".
func (n Names) Has(name string) bool {
	stem, _, _ := strings.Cut(strings.TrimLeft(name, "[]"), "[")
	_, whole := slices.BinarySearch(n, Canonical(name))
	_, part := slices.BinarySearch(n, Canonical(strings.TrimRight(stem, "]")))
	return whole || part
}
