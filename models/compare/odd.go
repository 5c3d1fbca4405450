package compare

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type tokenKind int

const (
	word tokenKind = iota
	number
	space
	sign // punctuation, or anything else
)

type token struct {
	text string
	kind tokenKind
	// place counts the numbers before a number, so that one which varies is not taken for a constant elsewhere.
	place int
}

// tokenPattern has a group for each kind but the last, in their order.
var tokenPattern = regexp.MustCompile(`(?s)(\d*[\pL_][\pL\pM\pN_]*)|(\d+(?:\.\d+)?)|(\s+)|.`)

func tokensOf(text string) (tokens []token) {
	numbers := 0
	for _, match := range tokenPattern.FindAllStringSubmatch(text, -1) {
		t := token{text: match[0], kind: sign}
		if i := slices.Index(match[1:], match[0]); i >= 0 {
			t.kind = tokenKind(i)
		}
		if t.kind == number {
			t.place = numbers
			numbers++
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// column is one field of all the calls.
type column struct {
	values []jsontext.Value // nil where a call lacks it
	tokens [][]token
	// holders counts the calls that have each token.
	holders map[token]int
}

func newColumn(values []jsontext.Value) column {
	c := column{values: values, holders: map[token]int{}}
	for _, value := range values {
		tokens, held := tokensOf(textOf(value)), map[token]bool{}
		for _, t := range tokens {
			if !held[t] {
				held[t] = true
				c.holders[t]++
			}
		}
		c.tokens = append(c.tokens, tokens)
	}
	return c
}

// odd marks the calls with a rare shape or an outsize number. Among fewer than three, none is the odd one.
func (c column) odd() []bool {
	total := len(c.values)
	odd := make([]bool, total)
	if total < 3 {
		return odd
	}
	nearlyAll := total - mostOdd(total)
	// The second pass keeps the words of a few usual forms apart, such as an insert's and an update's.
	for _, wordHolders := range []int{nearlyAll, max(2, total/5)} {
		shapes := make([]string, total)
		for i := range shapes {
			shapes[i] = c.shape(i, wordHolders, nearlyAll)
		}
		for _, i := range rare(shapes) {
			odd[i] = true
		}
	}
	for _, i := range c.outsize() {
		odd[i] = true
	}
	return odd
}

// mostOdd is how many of so many calls can be odd. If more are unusual, the calls are merely varied.
func mostOdd(total int) int { return max(1, total/4) }

// shape is a value with a blank for each word or number that fewer calls have than given.
// Words in a row share one blank, since names and titles vary in length.
func (c column) shape(call, wordHolders, numberHolders int) string {
	var shape strings.Builder
	shape.WriteByte(byte(c.values[call].Kind()))
	afterBlankWord := false
	for _, t := range c.tokens[call] {
		if t.kind == space {
			continue
		}
		isBlankWord := t.kind == word && c.holders[t] < wordHolders
		switch {
		case isBlankWord && afterBlankWord:
		case isBlankWord, t.kind == number && c.holders[t] < numberHolders:
			shape.WriteString(" 0") // no sign, so no literal passes for it
		default:
			shape.WriteString(" =" + t.text)
		}
		afterBlankWord = isBlankWord
	}
	return shape.String()
}

// rare returns the calls whose shape a tenth of the calls have at most.
func rare(shapes []string) (calls []int) {
	counts := map[string]int{}
	for _, shape := range shapes {
		counts[shape]++
	}
	for i, shape := range shapes {
		if counts[shape] <= max(1, len(shapes)/10) {
			calls = append(calls, i)
		}
	}
	if len(calls) > mostOdd(len(shapes)) {
		return nil
	}
	return calls
}

// outsizeFactor is how many times larger than the usual ones a number must be to stand out.
const outsizeFactor = 20

// outsize returns the calls whose first, second or later number is far larger than those of nearly all the others.
func (c column) outsize() (calls []int) {
	numbers := make([][]float64, len(c.tokens))
	for i, tokens := range c.tokens {
		numbers[i] = numbersOf(c.values[i], tokens)
	}
	nearlyAll := len(numbers) - mostOdd(len(numbers))
	for place := 0; ; place++ {
		var sizes []float64
		for _, own := range numbers {
			if place < len(own) {
				sizes = append(sizes, own[place])
			}
		}
		if len(sizes) < nearlyAll {
			return calls
		}
		slices.Sort(sizes)
		usual := max(sizes[nearlyAll-1], 1)
		for i, own := range numbers {
			if place < len(own) && own[place] >= outsizeFactor*usual {
				calls = append(calls, i)
			}
		}
	}
}

// numbersOf leaves out digits that are part of an identifier, such as a UUID's.
func numbersOf(value jsontext.Value, tokens []token) (numbers []float64) {
	if value.Kind() == '0' {
		size, _ := strconv.ParseFloat(string(value), 64) // too large is infinite
		return []float64{math.Abs(size)}
	}
	for i, t := range tokens {
		isJoined := i > 0 && tokens[i-1].text == "-" || i+1 < len(tokens) && tokens[i+1].text == "-"
		if t.kind == number && !isJoined {
			size, _ := strconv.ParseFloat(t.text, 64)
			numbers = append(numbers, size)
		}
	}
	return numbers
}
