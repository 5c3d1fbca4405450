package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

type operation struct {
	ID          string               `json:"operationId"`
	Summary     string               `json:"summary"`
	Description string               `json:"description"`
	Permission  models.Permission    `json:"x-permission"`
	Parameters  []parameter          `json:"parameters,omitempty"`
	RequestBody *jsonBody            `json:"requestBody,omitzero"`
	Responses   map[string]*jsonBody `json:"responses"`
}

type parameter struct {
	Name     string         `json:"name"`
	In       string         `json:"in"`
	Required bool           `json:"required"`
	Schema   jsontext.Value `json:"schema"`
}

type jsonBody struct {
	Description string         `json:"description"`
	Content     jsontext.Value `json:"content"`
}

func bodyOf(description string, schema jsontext.Value) *jsonBody {
	return &jsonBody{description, fmt.Appendf(nil, `{"application/json":{"schema":%s}}`, schema)}
}

// OpenAPI describes the routes from the declarations that serve them. It refuses a
// route without a tool, whose input nothing would check, and a dry run that no route backs.
func OpenAPI(routes []Route, tools *registry.Registry, version string) (jsontext.Value, error) {
	paths := map[string]map[string]operation{}
	for _, route := range routes {
		tool := tools.Over(route.name())
		if tool == nil {
			return nil, fmt.Errorf("the route %s has no built-in tool to give it a schema", route.name())
		}
		if tool.Confirm == policy.ConfirmRoute && !route.hasDryRun() {
			return nil, fmt.Errorf("the built-in tool %s confirms by a dry run, which its route does not have", tool.Name)
		}
		described, err := describe(route, tool)
		if err != nil {
			return nil, err
		}
		path := registry.PathParameter.ReplaceAllString(route.Path, "{$1}")
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(route.Method)] = described
	}
	problem, err := schemaOf(reflect.TypeFor[Problem]())
	return fmt.Appendf(nil, `{"openapi":"3.1.0","info":{"title":"Behalf","version":%s},"security":[{"session":[]}],"paths":%s,`+
		`"components":{"securitySchemes":{"session":{"type":"apiKey","in":"cookie","name":"behalf_session"}},"schemas":{"Problem":%s}}}`,
		rawjson.String(version), rawjson.Must(paths), problem), err
}

func schemaOf(shape reflect.Type) (jsontext.Value, error) {
	schema, err := jsonschema.ForType(shape, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(schema)
}

func describe(route Route, tool *registry.BuiltIn) (operation, error) {
	output, err := schemaOf(route.output)
	if err != nil {
		return operation{}, err
	}
	described := operation{ID: tool.Name, Summary: tool.Title, Description: tool.Description, Permission: route.Permission}
	schema, _ := rawjson.ParseObject(tool.Schema) // compiled at start-up
	inBody, required := schema.Object("properties"), rawjson.Elements(schema.Get("required"))
	for _, property := range schema.Object("properties") {
		isThis := func(name jsontext.Value) bool { return name.String() == rawjson.String(property.Key).String() }
		place := "query"
		if strings.Contains(route.Path+"/", "/:"+property.Key+"/") {
			place = "path"
		} else if route.Method != http.MethodGet {
			continue
		}
		described.Parameters = append(described.Parameters, parameter{property.Key, place, slices.ContainsFunc(required, isThis), property.Value})
		inBody, required = inBody.Without(property.Key), slices.DeleteFunc(required, isThis)
	}
	if route.Method != http.MethodGet && route.Method != http.MethodDelete {
		described.RequestBody = bodyOf("The input.", schema.With("properties", inBody.JSON()).With("required", rawjson.Array(required)).JSON())
	}
	if route.hasDryRun() {
		preview, err := schemaOf(reflect.TypeFor[models.Preview]())
		if err != nil {
			return operation{}, err
		}
		output = fmt.Appendf(nil, `{"anyOf":[%s,%s]}`, output, preview)
		described.Parameters = append(described.Parameters, parameter{dryRunParameter, "query", false,
			jsontext.Value(`{"type":"boolean","enum":[true],"description":"Say what would happen, and change nothing."}`)})
	}
	described.Responses = map[string]*jsonBody{
		"200":     bodyOf("Done.", output),
		"default": bodyOf("Refused or failed.", jsontext.Value(`{"$ref":"#/components/schemas/Problem"}`)),
	}
	return described, nil
}
