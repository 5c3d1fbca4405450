package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// These bound a deepObject, in which a name is repeated for every value below it.
const (
	maxBracketedName   = 512
	maxBracketedValues = 10_000
)

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func verbatim(text string) string { return text }

var delimiters = map[string]string{"spaceDelimited": " ", "tabDelimited": "\t", "pipeDelimited": "|"}

// pair is a name and a value, both ready to send.
type pair struct{ name, value string }

// flatten lists a value's scalars: itself, an array's items, or an object's keys and values in turn.
func flatten(value jsontext.Value) ([]string, error) {
	values := []jsontext.Value{value}
	switch value.Kind() {
	case '[':
		values = rawjson.Elements(value)
	case '{':
		object, _ := rawjson.ParseObject(value) // the arguments were checked as a whole
		values = nil
		for _, member := range object {
			if !isNull(member.Value) {
				values = append(values, rawjson.String(member.Key), member.Value)
			}
		}
	}
	var texts []string
	for _, item := range values {
		if item.Kind() == '{' || item.Kind() == '[' || item.Kind() == 'n' {
			return nil, errors.New("its style has no way to write nested or null items")
		}
		texts = append(texts, rawjson.Plain(item))
	}
	return texts, nil
}

// join writes a value as one text.
func (p parameter) join(value jsontext.Value, esc func(string) string) (string, error) {
	if p.MediaType != "" {
		return esc(asMedia(p.MediaType, value)), nil
	}
	texts, err := flatten(value)
	delimiter := ","
	switch {
	case delimiters[p.Style] != "":
		delimiter = esc(delimiters[p.Style])
	case p.Explode && p.Style == "label":
		delimiter = "."
	case p.Explode && p.Style == "matrix":
		delimiter = ";"
	}
	var parts []string
	for i, text := range texts {
		text = esc(text)
		switch kind := value.Kind(); {
		case (kind == '[' || kind == '{') && strings.Contains(text, delimiter):
			return "", fmt.Errorf("an item holds %q, which separates the items", cmp.Or(delimiters[p.Style], delimiter))
		case kind == '{' && p.Explode && i%2 == 1:
			parts[len(parts)-1] += "=" + text
		case kind != '{' && p.Explode && p.Style == "matrix":
			parts = append(parts, esc(p.Name)+"="+text)
		default:
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, delimiter), err
}

func asMedia(mediaType string, value jsontext.Value) string {
	if encodingOf(mediaType) != "json" {
		return rawjson.Plain(value)
	}
	compact := value.Clone()
	_ = compact.Compact() // the arguments were checked as a whole
	return string(compact)
}

// pairs writes a value for a query, a form or cookies.
func (p parameter) pairs(value jsontext.Value, blocked httpargs.Names, esc func(string) string) ([]pair, error) {
	if !p.spreads() {
		text, err := p.join(value, esc)
		if value.Kind() == '[' && p.MediaType == "" && len(rawjson.Elements(value)) == 0 {
			return nil, nil
		}
		return []pair{{esc(p.Name), text}}, err
	}
	object, _ := rawjson.ParseObject(value) // anything else has no keys
	for _, member := range object {
		if !p.Open && !slices.Contains(p.Keys, member.Key) {
			return nil, fmt.Errorf("the key %.80q is not declared, or is blocked", member.Key)
		}
	}
	if p.Style == "deepObject" {
		return bracketed(p.Name, value, blocked, esc)
	}
	if value.Kind() != '{' {
		return repeated(p.Name, value, esc)
	}
	var pairs []pair
	for _, member := range object {
		more, err := repeated(member.Key, member.Value, esc)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, more...)
	}
	return pairs, nil
}

// cookieText is what a cookie can hold without ending, or running into the next.
var cookieText = regexp.MustCompile(`^(?:[!#-:<-\[\]-~]*|"[ !#-:<-\[\]-~]*")$`)

// cookies escapes nothing in the style "cookie", and so refuses what would need it.
func (p parameter) cookies(value jsontext.Value, blocked httpargs.Names) ([]pair, error) {
	if p.Style != "cookie" {
		return p.pairs(value, blocked, escape)
	}
	pairs, err := p.pairs(value, blocked, verbatim)
	for _, cookie := range pairs {
		if !httpguts.ValidHeaderFieldName(cookie.name) || !cookieText.MatchString(cookie.value) {
			return nil, errors.New("a cookie holds only visible ASCII, and no semicolon, quote or backslash: escape it first")
		}
	}
	return pairs, err
}

func repeated(name string, value jsontext.Value, esc func(string) string) ([]pair, error) {
	if isNull(value) {
		return nil, nil
	}
	if value.Kind() == '{' {
		return nil, errors.New("its style has no way to write nested objects")
	}
	texts, err := flatten(value)
	var pairs []pair
	for _, text := range texts {
		pairs = append(pairs, pair{esc(name), esc(text)})
	}
	return pairs, err
}

// bracketed writes name[key] and name[0], at any depth, as Stripe, PHP and Express read them.
func bracketed(name string, value jsontext.Value, blocked httpargs.Names, esc func(string) string) ([]pair, error) {
	if value.Kind() != '{' && value.Kind() != '[' {
		return repeated(name, value, esc)
	}
	var pairs []pair
	index := 0
	for key, item := range rawjson.Children(value) {
		if value.Kind() == '[' {
			if isNull(item) {
				return nil, errors.New("its style has no way to write null items")
			}
			key = strconv.Itoa(index)
			index++
		}
		inner := name + "[" + key + "]"
		if key == "" || strings.ContainsAny(key, "[]\x00") || slices.Contains(blocked, httpargs.Canonical(inner)) {
			return nil, fmt.Errorf("the key %.80q would name another parameter", key)
		}
		if len(inner) > maxBracketedName {
			return nil, fmt.Errorf("its keys make a name of more than %d bytes", maxBracketedName)
		}
		more, err := bracketed(inner, item, blocked, esc)
		if err != nil {
			return nil, err
		}
		if pairs = append(pairs, more...); len(pairs) > maxBracketedValues {
			return nil, fmt.Errorf("it holds more than %d values", maxBracketedValues)
		}
	}
	return pairs, nil
}

func joinPairs(pairs []pair, separator string) string {
	texts := make([]string, len(pairs))
	for i, p := range pairs {
		texts[i] = p.name + "=" + p.value
	}
	return strings.Join(texts, separator)
}

// segment writes a value for the path.
func (p parameter) segment(value jsontext.Value) (string, error) {
	text, err := p.join(value, escape)
	switch {
	case err != nil:
		return "", err
	case isNull(value) || strings.TrimSpace(strings.Trim(unescaped(text), `/\`)) == "":
		return "", errors.New("a part of the path cannot be empty")
	case climbs(text):
		return "", errClimbs
	case p.Style == "label":
		return "." + text, nil
	case p.Style == "matrix" && p.Explode:
		return ";" + text, nil
	case p.Style == "matrix":
		return ";" + escape(p.Name) + "=" + text, nil
	}
	return text, nil
}

var errClimbs = errors.New(`a part of the path cannot be "." or "..", or hold a NUL`)

// unescaped is what the characters that shape a path become if a chain of proxies each decode them.
func unescaped(text string) string {
	text = strings.ToLower(text)
	for range 4 {
		text = pathEscapes.Replace(text)
	}
	return text
}

var pathEscapes = strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";", "%20", " ", "%00", "\x00")

// climbs reports whether any server might read a dot segment in the path.
func climbs(path string) bool {
	path = unescaped(path)
	for piece := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		piece, _, _ = strings.Cut(piece, ";")
		if piece = strings.TrimSpace(piece); piece == "." || piece == ".." {
			return true
		}
	}
	return strings.Contains(path, "\x00")
}
