package openapi

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds OpenAPI 3.2's parameter that stands for the whole query string.

func (im *importer) wholeQuery(in input, media *node) (input, error) {
	if in.MediaType == "" {
		return in, errors.New(`a querystring needs "content"`)
	}
	if encodingOf(in.MediaType) != "form" {
		return in, nil
	}
	form, in, err := im.describeBody(in.MediaType, in, media.get("encoding"))
	in.Form = form
	return in, err
}

func checkWholeQuery(inputs []input) error {
	count := map[string]int{}
	for _, in := range inputs {
		count[in.In]++
	}
	if whole := count[httpargs.WholeQuery]; whole > 0 && whole+count["query"] > 1 {
		return errors.New("a querystring parameter cannot stand beside another parameter of the query")
	}
	return nil
}

// query writes a parameter's part of the query string. It leaves the connection's own part as it is.
func (p parameter) query(value jsontext.Value, blocked httpargs.Names, base *url.URL) (string, error) {
	var pairs []pair
	var err error
	switch {
	case p.In != httpargs.WholeQuery:
		pairs, err = p.pairs(value, blocked, escape)
	case p.Form != nil:
		pairs, err = p.Form.pairs(value, blocked)
	case base.RawQuery != "":
		return "", errOwn
	case blocked.Has(rawjson.Plain(value)):
		return "", errors.New("it would name a blocked parameter")
	default:
		return escape(asMedia(p.MediaType, value)), nil
	}
	own := namesInQuery(base)
	isOwn := func(p pair) bool {
		name, _ := url.QueryUnescape(p.name) // it was just escaped
		return own.Has(name)
	}
	if slices.ContainsFunc(pairs, isOwn) {
		return "", errOwn
	}
	return joinPairs(pairs, "&"), err
}

func namesInQuery(address *url.URL) httpargs.Names {
	var names []string
	for name := range address.Query() {
		names = append(names, name)
	}
	return httpargs.NewNames(names...)
}

func joinQuery(parts []string) string {
	return strings.Trim(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "&"), "&")
}
