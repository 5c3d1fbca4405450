package provider

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider/fit"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const maxToolDescription = 1000

func toolJSON(tool *policy.Tool, openObjectsAsText bool) jsontext.Value {
	type function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitempty"`
		Parameters  jsontext.Value `json:"parameters,omitzero"`
	}
	parameters := fit.Schema(tool.Schema.Listed(), fit.Options{OpenObjectsAsText: openObjectsAsText})
	description := models.Clip(cmp.Or(tool.Description, tool.Title), maxToolDescription)
	return rawjson.Must(struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}{"function", function{sentName(tool.Name), strings.TrimSpace(description + "\n" + parameters.Note), parameters.JSON}})
}

// digitPrefix goes before a name that starts with a digit, which Gemini refuses. No tool's own name has a dash.
const digitPrefix = "tool-"

func startsWithDigit(name string) bool { return name != "" && '0' <= name[0] && name[0] <= '9' }

func sentName(name string) string {
	if startsWithDigit(name) {
		return digitPrefix + name
	}
	return name
}

func ownName(sent string) string {
	if name := strings.TrimPrefix(sent, digitPrefix); startsWithDigit(name) {
		return name
	}
	return sent
}

// Offer collects the tools of one request, within the settings' limits.
type Offer struct {
	Tools    []*policy.Tool
	settings *Settings
	size     int
	names    map[string]bool
}

// NewOffer returns an offer of these tools, whether or not they fit.
func (s *Settings) NewOffer(always ...*policy.Tool) *Offer {
	offer := &Offer{Tools: always, settings: s, size: len("["), names: map[string]bool{}}
	for _, tool := range always {
		offer.size += sizeInList(tool)
		offer.names[tool.Name] = true
	}
	return offer
}

// Add reports whether the offer now has the tool.
func (o *Offer) Add(tool *policy.Tool) bool {
	if o.names[tool.Name] {
		return true
	}
	if len(o.Tools) >= o.settings.MaxTools {
		return false
	}
	size := o.size + sizeInList(tool)
	if size > o.settings.MaxToolBytes {
		return false
	}
	o.Tools, o.size = append(o.Tools, tool), size
	o.names[tool.Name] = true
	return true
}

// sizeInList includes the comma or the bracket that follows.
func sizeInList(tool *policy.Tool) int { return len(toolJSON(tool, false)) + 1 }
