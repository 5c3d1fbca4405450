package api

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

const dryRunParameter = "dryRun"

// readInput gathers path, query and body into one object, and checks it against the schema of the route's tool.
func (s *Services) readInput(c echo.Context, tool *registry.BuiltIn) (input jsontext.Value, dryRun bool, err error) {
	fields, err := s.readBody(c)
	if err != nil {
		return nil, false, err
	}
	parameters, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return nil, false, models.Invalid("", "the query string is malformed")
	}
	if dryRun = parameters.Has(dryRunParameter); dryRun && parameters.Get(dryRunParameter) != "true" {
		return nil, false, models.Invalid(dryRunParameter, "%s can only be true", dryRunParameter)
	}
	parameters.Del(dryRunParameter)
	for i, name := range c.ParamNames() {
		value := c.ParamValues()[i]
		if c.Request().URL.RawPath != "" {
			value, _ = url.PathUnescape(value) // net/http has vetted the path
		}
		parameters.Add(name, value)
	}
	properties := propertiesOf(tool)
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		for _, text := range parameters[name] {
			value := rawjson.String(text)
			if number := jsontext.Value(text); properties.Object(name).Text("type") == "integer" && number.Kind() == '0' && number.IsValid() {
				value = number
			}
			fields = append(fields, rawjson.Member{Key: name, Value: value})
		}
	}
	input = fields.JSON()
	if err := tool.Check(input); err != nil {
		return nil, false, models.Invalid("", "the input was refused: %s", err)
	}
	return input, dryRun, nil
}

func propertiesOf(tool *registry.BuiltIn) rawjson.Object {
	schema, _ := rawjson.ParseObject(tool.Schema) // compiled at start-up
	return schema.Object("properties")
}

func (s *Services) readBody(c echo.Context) (rawjson.Object, error) {
	request := c.Request()
	if request.Method == http.MethodGet {
		return nil, nil
	}
	// Another site's form can send a POST, but not with this type.
	if kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); kind != "application/json" && request.Method != http.MethodDelete {
		return nil, models.Invalid("", "the request must have Content-Type: application/json")
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Response(), request.Body, int64(s.Limits.RequestBytes)))
	if err != nil {
		return nil, models.Invalid("", "the body was cut off, or is larger than the limit of %s", models.ByteSize(s.Limits.RequestBytes))
	}
	if len(body) == 0 {
		return nil, nil
	}
	if err := rawjson.CheckSyntax(body, s.Limits.JSONDepth); err != nil {
		return nil, models.Invalid("", "%s", err)
	}
	fields, err := rawjson.ParseObject(body)
	if err != nil {
		return nil, models.Invalid("", "the body must be a JSON object")
	}
	return fields, nil
}

// explainDecoding words what a schema lets through but a Go type does not.
func explainDecoding(err error) error {
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	field := mismatch.JSONPointer.LastToken()
	if mismatch.GoType == reflect.TypeFor[time.Time]() {
		return models.Invalid(field, "the argument %s must be a time with a zone, such as 2030-01-15T09:00:00Z", field)
	}
	return models.Invalid(field, "the number at %s is too large, or is written with a fraction or an exponent", mismatch.JSONPointer)
}

// Window is the part of a list that a caller asks for.
type Window struct {
	Query  string `json:"query"`
	Limit  int    `json:"limit"`
	Offset int    `json:"offset"`
}

func (w Window) size() int { return cmp.Or(w.Limit, 50) }
