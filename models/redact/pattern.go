package redact

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// The limits on one list's patterns. Each pattern reads every result, at a cost that grows with its size.
const (
	MaxPatterns      = 20
	MaxPatternLength = 500
	maxInstructions  = 2000
)

// maxReadings bounds how often a pattern reads a text. RE2 finds one match in linear time, but a pattern
// such as a.*b|a reads to the end for each of them.
const maxReadings = 16

// expression is an admin's pattern.
type expression struct {
	first *regexp.Regexp
	// next takes one character before its match, so that ^ and \b hold as they would in the whole text.
	next *regexp.Regexp
}

func compilePattern(source string) (*expression, error) {
	refuse := func(reason string) error {
		return models.Invalid("redact", "the pattern '%s' %s", models.Clip(source, 60), reason)
	}
	if len(source) > MaxPatternLength {
		return nil, refuse("is longer than " + models.Plural(MaxPatternLength, "byte"))
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, refuse("is not valid RE2: " + fault.Code.String())
	} else if err != nil {
		return nil, err
	}
	parsed = parsed.Simplify()
	if matchesEmpty(parsed) {
		return nil, refuse("matches empty text: make it need at least one character")
	}
	if program, err := syntax.Compile(parsed); err != nil || len(program.Inst) > maxInstructions {
		return nil, refuse("repeats too much: lower its counts")
	}
	first, err := regexp.Compile(source)
	next, nextErr := regexp.Compile(`(?s:.)(` + parsed.String() + `)`)
	if err != nil || nextErr != nil {
		return nil, refuse("nests too deep")
	}
	return &expression{first, next}, nil
}

// matchesEmpty reads a simplified expression. Trying it on "" would miss those such as \b.
func matchesEmpty(parsed *syntax.Regexp) bool {
	switch parsed.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(parsed.Sub, matchesEmpty)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(parsed.Sub, func(part *syntax.Regexp) bool { return !matchesEmpty(part) })
	}
	return true
}

// find takes the rest of the text for a match once it has read too much.
func (e *expression) find(text []byte) (places []secrets.Place) {
	for _, match := range e.first.FindAllIndex(text, maxReadings) {
		places = append(places, secrets.Place{Start: match[0], End: match[1]})
	}
	if len(places) < maxReadings {
		return places
	}
	reader := new(bytes.Reader)
	end := places[len(places)-1].End
	for read := 0; read <= maxReadings*len(text); {
		_, size := utf8.DecodeLastRune(text[:end])
		from := end - size
		reader.Reset(text[from:])
		match := e.next.FindReaderSubmatchIndex(reader)
		if match == nil {
			return places
		}
		read += len(text) - from - reader.Len()
		end = from + match[3]
		places = append(places, secrets.Place{Start: from + match[2], End: end})
	}
	return append(places, secrets.Place{Start: end, End: len(text)})
}
