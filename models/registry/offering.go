package registry

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// offerEntry is the definition of a resource, a template, a prompt, or a server's links or instructions.
type offerEntry struct {
	kind models.OfferKind
	rawjson.Object
}

// maxKeyBytes keeps a URI within what the databases can index.
const maxKeyBytes = 1000

func parseOffering(kind models.OfferKind, text string) offerEntry {
	object, _ := rawjson.ParseObject(jsontext.Value(text)) // a broken one has no key
	return offerEntry{kind, object}
}

// keyField is the member that tells one thing of a kind from another. A server has only one of the other kinds.
var keyField = map[models.OfferKind]string{
	models.OfferTool: "name", models.OfferPrompt: "name", models.OfferResource: "uri", models.OfferTemplate: "uriTemplate",
}

func (o offerEntry) key() string {
	if field := keyField[o.kind]; field != "" {
		return o.Text(field)
	}
	return ""
}

// upstreamName is what its row and its settings are stored under, such as "prompt review". It is empty if it can have none.
func (o offerEntry) upstreamName() string {
	key := models.Storable(o.key())
	switch {
	case o.kind == models.OfferTool:
		return key
	case keyField[o.kind] == "":
		return ofServer + string(o.kind)
	case key == "" || len(key) > maxKeyBytes:
		return ""
	}
	return string(o.kind) + " " + key
}

// behaviour digests the parts that are not mere wording: a prompt's arguments, and what a view may reach.
func (o offerEntry) behaviour() string {
	var parts []jsontext.Value
	for _, argument := range o.arguments() {
		parts = append(parts, rawjson.String(argument.Text("name")), rawjson.Must(argument.IsTrue("required")))
	}
	if view := o.Object.Object("_meta").Get("ui"); view != nil {
		parts = append(parts, view)
	}
	return rawjson.Digest(rawjson.Array(parts))
}

func (o offerEntry) arguments() (arguments []rawjson.Object) {
	for _, raw := range rawjson.Elements(o.Get("arguments")) {
		if argument, _ := rawjson.ParseObject(raw); argument.Text("name") != "" {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

func vetOffering(offered models.Offering) error {
	if offered.Kind == models.OfferTool {
		return vet(offered.Definition)
	}
	if !offered.Definition.IsValid() {
		return errors.New("its definition repeats a key or is not valid Unicode")
	}
	if key := parseOffering(offered.Kind, string(offered.Definition)).key(); models.Storable(key) != key {
		return errors.New("its name or URI holds a NUL")
	}
	return nil
}

// MaskOffering hides a connection's secrets in a definition. A prompt keeps the names that it is asked by.
func MaskOffering(offered models.Offering, masker secrets.Masker) models.Offering {
	if offered.Kind == models.OfferPrompt {
		offered.Definition = MaskWording(offered.Definition, masker)
	} else {
		offered.Definition = masker.JSON(offered.Definition)
	}
	return offered
}

// schema requires nothing: a completion has only some arguments, and the server judges a prompt's.
func (o offerEntry) schema() jsontext.Value {
	text := jsontext.Value(`{"type":"string"}`)
	properties := rawjson.Object{}
	if o.kind.IsResource() {
		properties = properties.With("uri", text)
	}
	for _, argument := range o.arguments() {
		properties = properties.With(argument.Text("name"), text)
	}
	return rawjson.Object{{Key: "type", Value: rawjson.String("object")}, {Key: "properties", Value: properties.JSON()}}.JSON()
}

func (o offerEntry) description() string {
	switch {
	case o.kind == models.OfferInstructions:
		return o.Text("instructions")
	case o.kind != models.OfferLinks:
		return o.Text("description")
	case o.IsTrue(models.ListedLiveKey):
		return "All the resources that the server lists or links to, with no review of each: it has more than 1,000, or knows its caller."
	}
	return "The resources that the server's results link to, and that it does not list."
}

func (o offerEntry) title() string {
	switch o.kind {
	case models.OfferInstructions:
		return "The server's instructions"
	case models.OfferLinks:
		return "Read a linked resource"
	case models.OfferPrompt:
		return cmp.Or(o.Text("title"), "Get the prompt "+o.key())
	default:
		return "Read " + cmp.Or(o.Text("title"), o.Text("name"), o.key())
	}
}

// listing is the definition as agents see it, but for a URI that must name its connection.
func (o offerEntry) listing(tool *policy.Tool) jsontext.Value {
	if o.kind == models.OfferPrompt {
		name := strings.TrimPrefix(tool.Name, o.kind.Name(""))
		return validPrompt(o).With("name", rawjson.String(name)).JSON()
	}
	return tool.Redact.Resource(ValidResource(o.Object).JSON(), nil)
}

// offeredTool makes a row that is no tool into one that only reads, and only on mcp.
func offeredTool(connection *policy.Connection, row *models.Tool, served string, settings map[string]models.ToolSettings) *policy.Tool {
	o := parseOffering(row.Kind, served)
	tool := &policy.Tool{
		ID: row.ID, Name: row.Name, UpstreamName: row.UpstreamName, Connection: connection, State: row.State,
		Kind: row.Kind, Key: o.key(), Unlisted: o.IsTrue(models.UnlistedKey), ListedLive: o.IsTrue(models.ListedLiveKey),
		Title: o.title(), Description: o.description(), Schema: policy.NewSchema(o.schema()),
	}
	chosen := settingsFor(row, settings)
	chosen.Effect, chosen.Confirm, chosen.Exempt, chosen.Before = "", nil, "", nil
	if chosen.Surfaces != nil {
		chosen.Surfaces = new(onlyMCP(*chosen.Surfaces))
	}
	applyToConnectionTool(tool, models.EffectRead, chosen)
	tool.Possible = []models.Surface{models.SurfaceMCP}
	tool.Surfaces = onlyMCP(tool.Surfaces)
	tool.Masked = maskedNames(chosen.Mask)
	tool.Listing = sync.OnceValue(func() jsontext.Value { return o.listing(tool) })
	return tool
}
