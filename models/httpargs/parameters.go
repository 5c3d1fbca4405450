package httpargs

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// WholeQuery is the place of a parameter that stands for all of the query string.
const WholeQuery = "querystring"

// Parameter is the name and the place under which an argument is sent.
type Parameter struct {
	Argument string `json:"argument"`
	Name     string `json:"name"`
	In       string `json:"in"`
}

// ParametersOf reads the parameters that an OpenAPI tool's definition pins, by their arguments' names.
func ParametersOf(definition jsontext.Value) map[string]Parameter {
	var tool struct {
		Operation struct {
			Parameters []Parameter `json:"parameters"`
		} `json:"behalf/operation"`
	}
	_ = json.Unmarshal(definition, &tool) // a broken one sends nothing
	parameters := make(map[string]Parameter, len(tool.Operation.Parameters))
	for _, parameter := range tool.Operation.Parameters {
		parameters[parameter.Argument] = parameter
	}
	return parameters
}
