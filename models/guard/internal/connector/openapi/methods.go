package openapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

// methodQuery is a read that has a body. OpenAPI has it since 3.2.
const methodQuery = "QUERY"

// fixedMethods have a field of their own in a path item.
var fixedMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", methodQuery}

// methodsOf returns the operations of a path item, with only their method, node and problem.
func (im *importer) methodsOf(item *node) (sources []source) {
	for _, method := range fixedMethods {
		if n := item.get(strings.ToLower(method)); n != nil && (method != methodQuery || im.since32) {
			sources = append(sources, source{method: method, node: n})
		}
	}
	if !im.since32 {
		return sources
	}
	additional := item.get("additionalOperations")
	for _, method := range additional.names() {
		s := source{method: method, node: additional.get(method), problem: additional.flaw()}
		// The form of a method is that of a header's name.
		if !httpguts.ValidHeaderFieldName(method) || slices.Contains(fixedMethods, strings.ToUpper(method)) {
			s.problem = fmt.Errorf("%.40q cannot be a method under additionalOperations", method)
		}
		sources = append(sources, s)
	}
	return sources
}

func checkMethod(method string) error {
	switch strings.ToUpper(method) {
	case http.MethodTrace, "TRACK":
		return errors.New(method + " would echo the connection's credentials")
	case http.MethodConnect:
		return errors.New(method + " would open a tunnel")
	}
	return nil
}

func reads(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == methodQuery
}

// hintsFor takes a method that it does not know, such as PURGE or MOVE, for the worst.
func hintsFor(method string) jsontext.Value {
	switch {
	case reads(method):
		return jsontext.Value(`{"readOnlyHint":true}`)
	case method == http.MethodDelete || !slices.Contains(fixedMethods, method):
		return jsontext.Value(`{"readOnlyHint":false,"destructiveHint":true}`)
	}
	return jsontext.Value(`{"readOnlyHint":false,"destructiveHint":false}`)
}
