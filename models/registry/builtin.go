package registry

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// BuiltIn declares a tool over an API route. It has no permission of its own: the route's is the only one.
type BuiltIn struct {
	Name        string
	Title       string // what it does, as an order: "Schedule pages"
	Description string
	Route       string // method and path, such as "GET /api/pages/:pageId"
	Schema      jsontext.Value
	Effect      models.Effect
	Risk        models.Risk
	// Surfaces is where the tool may be. An admin can hide it there, but put it nowhere else.
	Surfaces []models.Surface

	// A destructive, bulk or publish-adjacent tool on mcp needs Confirm, or a reason in Exempt.
	Bulk, PublishAdjacent bool
	Confirm               policy.Confirmation
	Exempt                string
	// Preview words a call from its checked arguments, for ConfirmLocal.
	Preview func(arguments jsontext.Value) (models.Preview, error)

	// NeedsPerson marks what a person must have seen. It stays off mcp, and high risk.
	NeedsPerson bool
	// AsksAfterCard marks the tool whose route answers with a card's outcome. It needs no delegation, and no rule applies to it.
	AsksAfterCard bool
	// Searches marks the tool that stands in for a list. As with a list, nothing can be set for it.
	Searches bool
	// Records names the list in the result whose length is the call's record count.
	Records string

	permission models.Permission
	ofPages    bool
	schema     *policy.Schema
}

// Route is what the route table declares about an API route.
type Route struct {
	Method, Path string
	Permission   models.Permission
	// OfPages marks a route that exists only in workspaces with Pages on.
	OfPages bool
	// Published marks a route that reads only published text.
	Published bool
}

// Registry holds the built-in tools, and assembles workspaces' states.
type Registry struct {
	builtIns []*BuiltIn
}

// New binds tools to their routes. It refuses a declaration that would leave a gap, which stops start-up.
func New(tools []BuiltIn, routes []Route) (*Registry, error) {
	for _, route := range routes {
		if route.Permission != models.AnyMember && !models.AllPermissions().Has(route.Permission) {
			return nil, fmt.Errorf("the route %s %s declares no permission", route.Method, route.Path)
		}
	}
	r := new(Registry)
	for _, tool := range tools {
		i := slices.IndexFunc(routes, func(route Route) bool { return route.Method+" "+route.Path == tool.Route })
		if i < 0 {
			return nil, fmt.Errorf("the built-in tool %s names the route %q, which does not exist", tool.Name, tool.Route)
		}
		tool.permission, tool.ofPages, tool.schema = routes[i].Permission, routes[i].OfPages, policy.NewSchema(tool.Schema)
		if r.BuiltIn(tool.Name) != nil {
			return nil, fmt.Errorf("two built-in tools are named %s", tool.Name)
		}
		if err := tool.check(routes[i]); err != nil {
			return nil, fmt.Errorf("the built-in tool %s: %w", tool.Name, err)
		}
		r.builtIns = append(r.builtIns, &tool)
	}
	return r, nil
}

func (b *BuiltIn) check(route Route) error {
	onMCP := slices.Contains(b.Surfaces, models.SurfaceMCP)
	grave := b.Effect == models.EffectDestructive || b.Bulk || b.PublishAdjacent
	switch {
	case onMCP && grave && b.Confirm == policy.ConfirmNone && strings.TrimSpace(b.Exempt) == "":
		return errors.New("it is destructive, bulk or publish-adjacent, so on mcp it needs a confirmation or a written exemption")
	case slices.Contains(b.Surfaces, models.SurfaceReader) && (!route.Published || b.Effect != models.EffectRead):
		return errors.New("only a read of published text can be on reader")
	case b.NeedsPerson && (onMCP || b.Risk != models.RiskHigh):
		return errors.New("it needs a person, so it must be high risk and cannot be on mcp")
	case b.Confirm == policy.ConfirmLocal && b.Preview == nil:
		return errors.New("a local confirmation needs a preview")
	}
	return errors.Join(models.OneOf("effect", b.Effect, models.Effects...), models.OneOf("risk", b.Risk, models.RiskLow, models.RiskHigh), b.schema.Err())
}

// BuiltIns returns the built-in tools in their declared order.
func (r *Registry) BuiltIns() []*BuiltIn { return r.builtIns }

// BuiltIn returns the built-in tool with this name, or nil.
func (r *Registry) BuiltIn(name string) *BuiltIn {
	for _, tool := range r.builtIns {
		if tool.Name == name {
			return tool
		}
	}
	return nil
}

// Permission is the one that the tool's route declares.
func (b *BuiltIn) Permission() models.Permission { return b.permission }

// Check validates a route's input against the tool's schema.
func (b *BuiltIn) Check(input jsontext.Value) error {
	_, _, err := b.schema.Check(input, false)
	return err
}

// PathParameter matches a parameter in a route's path, such as :pageId.
var PathParameter = regexp.MustCompile(`:(\w+)`)

// Endpoint splits the tool's route.
func (b *BuiltIn) Endpoint() (method, path string) {
	method, path, _ = strings.Cut(b.Route, " ")
	return method, path
}

// tool applies an admin's settings, within what the declaration allows.
func (b *BuiltIn) tool(settings models.ToolSettings) *policy.Tool {
	tool := &policy.Tool{
		ID: b.Name, Name: b.Name, UpstreamName: b.Name, Title: b.Title, Description: b.Description, State: models.ToolAccepted,
		Effect: b.Effect, Risk: b.Risk, Surfaces: b.Surfaces, Confirm: b.Confirm, Exempt: b.Exempt, Permission: b.permission, Schema: b.schema,
		Settings: settings, Possible: b.Surfaces, NeedsPerson: b.NeedsPerson, ReadPermission: b.permission,
		Ungated: b.AsksAfterCard || b.Searches, AsksAfterCard: b.AsksAfterCard,
		Masked: maskedNames(settings.Mask, b.Schema),
	}
	if b.ofPages {
		tool.ReadPermission = models.PagesRead
	}
	if settings.Surfaces != nil {
		tool.Surfaces = slices.DeleteFunc(slices.Clone(b.Surfaces), func(s models.Surface) bool { return !slices.Contains(*settings.Surfaces, s) })
	}
	if settings.Risk != "" && !b.NeedsPerson {
		tool.Risk = settings.Risk
	}
	tool.Listing = sync.OnceValue(func() jsontext.Value {
		hints := rawjson.Object{
			{Key: "readOnlyHint", Value: rawjson.Must(b.Effect == models.EffectRead)},
			{Key: "destructiveHint", Value: rawjson.Must(b.Effect == models.EffectDestructive)},
		}
		return definition{rawjson.Object{
			{Key: "name", Value: rawjson.String(b.Name)}, {Key: "title", Value: rawjson.String(b.Title)},
			{Key: "description", Value: rawjson.String(b.Description)}, {Key: "inputSchema", Value: b.Schema}, {Key: "annotations", Value: hints.JSON()},
		}}.listing(tool)
	})
	return tool
}

// CheckBuiltInSettings vets what an admin wants for a built-in tool: only where it is visible, its risk, and how its payloads are treated.
func (r *Registry) CheckBuiltInSettings(name string, settings models.ToolSettings) error {
	tool := r.BuiltIn(name)
	if tool == nil {
		return models.Invalid("", "there is no built-in tool named %q", models.Clip(name, 60))
	}
	if tool.Searches {
		return models.Invalid("", "nothing can be set for %s: it finds only the tools that its caller may use", name)
	}
	if settings.Effect != "" || settings.Confirm != nil || settings.Exempt != "" || settings.Headline != "" || settings.Before != nil {
		return models.Invalid("", "only surfaces, risk, untrusted, mask and redact can be set for a built-in tool")
	}
	if tool.AsksAfterCard && len(settings.Redact) > 0 {
		return models.Invalid("redact", "%s returns other tools' results: set redact on those tools", name)
	}
	if err := cmp.Or(checkMask(settings.Mask), checkRedaction(settings.Redact)); err != nil {
		return err
	}
	if settings.Surfaces != nil {
		for _, surface := range *settings.Surfaces {
			if !slices.Contains(tool.Surfaces, surface) {
				return models.Invalid("surfaces", "%s can never be put on %s", name, models.Clip(string(surface), 20))
			}
		}
	}
	if settings.Risk == "" {
		return nil
	}
	if tool.NeedsPerson && settings.Risk != models.RiskHigh {
		return models.Invalid("risk", "%s always needs a person, so its risk stays high", name)
	}
	return models.OneOf("risk", settings.Risk, models.RiskLow, models.RiskHigh)
}

// Over returns the built-in tool declared over a route, such as "GET /api/pages", or nil.
func (r *Registry) Over(route string) *BuiltIn {
	for _, tool := range r.builtIns {
		if tool.Route == route {
			return tool
		}
	}
	return nil
}
