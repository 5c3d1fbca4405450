package policy

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/behalf-gateway/behalf/models"
)

// ConditionError says in a sentence why a rule's condition cannot be used, and where the mistake is.
type ConditionError struct {
	Problem string
	// Before, At and After make up the condition. At is empty where something is missing.
	// All three are empty if the mistake has no one place.
	Before, At, After string
}

func (e *ConditionError) Error() string { return e.Problem }

// Unwrap makes it a refusal of the field "when".
func (e *ConditionError) Unwrap() error { return models.Invalid("when", "%s", e.Problem) }

// HasPlace reports whether there is a place to point at.
func (e *ConditionError) HasPlace() bool { return e.Before+e.At+e.After != "" }

// Excerpt is the mistake with what stands around it on its line, in a form that is safe to print.
type Excerpt struct {
	// Line counts from 1. It is 0 if the condition has only one.
	Line              int
	Before, At, After string
}

// The columns that an excerpt keeps of each part, so that it fits a terminal of 80.
const (
	columnsBefore = 38
	columnsAt     = 23
	columnsAfter  = 14
)

// Excerpt cuts the place out of the condition.
func (e *ConditionError) Excerpt() Excerpt {
	before := e.Before[strings.LastIndex(e.Before, "\n")+1:]
	at, _, endsLine := strings.Cut(e.At, "\n")
	after, _, _ := strings.Cut(e.After, "\n")
	excerpt := Excerpt{At: keepStart(printable(at), columnsAt)}
	excerpt.Before = keepEnd(printable(strings.TrimLeft(before, " \t")), columnsBefore)
	if !endsLine {
		excerpt.After = keepStart(printable(after), columnsAfter+max(0, columnsBefore-columns(excerpt.Before)))
	}
	if strings.Contains(e.Before+e.At+e.After, "\n") {
		excerpt.Line = strings.Count(e.Before, "\n") + 1
	}
	return excerpt
}

// String is the excerpt for a terminal: its line, and a caret under the place.
func (x Excerpt) String() string {
	return "  " + x.Before + x.At + x.After + "\n  " + strings.Repeat(" ", columns(x.Before)) + "^"
}

// printable replaces what has no width that all terminals agree on.
func printable(text string) string { return models.OneLine(strings.ReplaceAll(text, "\t", " ")) }

func columns(text string) (count int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			count += 2
		default:
			count++
		}
	}
	return count
}

func keepStart(text string, limit int) string {
	used := 0
	for i, r := range text {
		used += columns(string(r))
		if used > limit {
			return text[:i] + "…"
		}
	}
	return text
}

func keepEnd(text string, limit int) string {
	left := columns(text)
	if left <= limit {
		return text
	}
	for i, r := range text {
		if left <= limit {
			return "…" + text[i:]
		}
		left -= columns(string(r))
	}
	return "…"
}

// mistake points at a part of the condition.
func (c conditionText) mistake(at token, format string, args ...any) *ConditionError {
	return &ConditionError{fmt.Sprintf(format, args...), c.source[:at.start], at.text, c.source[at.end():]}
}
