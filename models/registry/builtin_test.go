package registry

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

var testRoutes = []Route{
	{Method: "GET", Path: "/drafts", Permission: models.PagesRead, OfPages: true},
	{Method: "GET", Path: "/docs", Permission: models.AnyMember, Published: true},
}

func TestADeclarationMustLeaveNoGap(t *testing.T) {
	const unconfirmed = "needs a confirmation"
	reader, assistant := *on("reader"), *on("assistant")
	for name, test := range map[string]struct {
		edit func(*BuiltIn)
		want string
	}{
		"a read":              {func(*BuiltIn) {}, ""},
		"an unknown route":    {func(b *BuiltIn) { b.Route = "POST /docs" }, "does not exist"},
		"a name in use":       {func(b *BuiltIn) { b.Name = "first" }, "two built-in tools"},
		"no effect":           {func(b *BuiltIn) { b.Effect = "" }, "effect"},
		"no risk":             {func(b *BuiltIn) { b.Risk = "" }, "risk"},
		"destructive":         {func(b *BuiltIn) { b.Effect = "destructive" }, unconfirmed},
		"bulk":                {func(b *BuiltIn) { b.Bulk = true }, unconfirmed},
		"publish-adjacent":    {func(b *BuiltIn) { b.PublishAdjacent = true }, unconfirmed},
		"a blank exemption":   {func(b *BuiltIn) { b.Bulk, b.Exempt = true, " " }, unconfirmed},
		"bulk, exempt":        {func(b *BuiltIn) { b.Bulk, b.Exempt = true, "it can be undone" }, ""},
		"bulk, confirmed":     {func(b *BuiltIn) { b.Bulk, b.Confirm = true, "route" }, ""},
		"bulk, off mcp":       {func(b *BuiltIn) { b.Bulk, b.Surfaces = true, assistant }, ""},
		"no local preview":    {func(b *BuiltIn) { b.Confirm = "local" }, "needs a preview"},
		"docs for readers":    {func(b *BuiltIn) { b.Surfaces = reader }, ""},
		"drafts for readers":  {func(b *BuiltIn) { b.Surfaces, b.Route = reader, "GET /drafts" }, "published text"},
		"a write for readers": {func(b *BuiltIn) { b.Surfaces, b.Effect = reader, "write" }, "published text"},
		"a person, on mcp":    {func(b *BuiltIn) { b.NeedsPerson, b.Risk = true, "high" }, "needs a person"},
		"a person, low risk":  {func(b *BuiltIn) { b.NeedsPerson, b.Surfaces = true, assistant }, "needs a person"},
	} {
		first := read("first", "", "", "GET /drafts", arguments(), "")
		second := read("second", "", "", "GET /docs", arguments(), "")
		test.edit(&second)
		_, err := New([]BuiltIn{first, second}, testRoutes)
		errorHas(t, name, err, test.want)
	}
	_, err := New(nil, []Route{{Method: "GET", Path: "/open"}})
	errorHas(t, "a route without a permission", err, "declares no permission")
}

// declared binds Behalf's own tools to routes of their own.
func declared(t *testing.T) *Registry {
	var routes []Route
	for _, tool := range Tools {
		method, path := tool.Endpoint()
		routes = append(routes, Route{Method: method, Path: path, Permission: models.PagesWrite, Published: true})
	}
	registry, err := New(Tools, routes)
	must(t, err)
	return registry
}

func TestSettingsStayWithinADeclaration(t *testing.T) {
	const person = "destructive high none on assistant"
	registry := declared(t)
	for name, test := range map[string]struct {
		tool     string
		settings settings
		// row is what holds even if the settings were stored unchecked.
		refusal, row string
	}{
		"hidden":             {"whoami", settings{Surfaces: on("mcp")}, "", "read low none on mcp"},
		"a higher risk":      {"whoami", settings{Risk: "high"}, "", "read high none on mcp, assistant"},
		"for readers":        {"whoami", settings{Surfaces: on("reader")}, "surfaces", "read low none on none"},
		"a person's, on mcp": {"delete_page", settings{Surfaces: on("mcp", "assistant")}, "surfaces", person},
		"a person's, low":    {"delete_page", settings{Risk: "low"}, "risk", person},
		"another effect":     {"delete_page", settings{Effect: "read"}, "invalid", person},
		"no confirmation": {
			"schedule_pages", settings{Confirm: new(false), Exempt: "x"}, "invalid",
			"write high preview on mcp, assistant",
		},
	} {
		equal(t, name, refusal(registry.CheckBuiltInSettings(test.tool, test.settings)), test.refusal)
		equal(t, name, row(registry.BuiltIn(test.tool).tool(test.settings)), test.row)
	}
	equal(t, "an unknown tool", refusal(registry.CheckBuiltInSettings("unknown", settings{})), "invalid")
}

func TestABulkEditLeavesWhatIsLocked(t *testing.T) {
	tool := declared(t).BuiltIn("delete_page").tool(settings{})
	for edit, changes := range map[string]bool{
		"show:mcp": false, "risk:low": false, "effect:read": false, "confirm": false, "hide:assistant": true,
	} {
		choice, err := ChoiceOf(tool).Bulk(tool, edit)
		must(t, err)
		equal(t, edit+" changes it", choice.Fields().JSON() != ChoiceOf(tool).Fields().JSON(), changes)
	}
}

func TestABuiltInToolFollowsItsRoute(t *testing.T) {
	run(t, "in its permission, and in needing Pages", func(t *testing.T, f fixture) {
		drafts := read("drafts", "", "", "GET /drafts", arguments(), "")
		docs := read("docs", "", "", "GET /docs", arguments(), "")
		registry, err := New([]BuiltIn{drafts, docs}, testRoutes)
		must(t, err)
		for _, pagesOn := range []bool{false, true} {
			_, err := f.DB.WriteOne(t.Context(), "UPDATE workspaces SET pages_on = ?", pagesOn)
			must(t, err)
			state, err := registry.Load(t.Context(), f.DB, f.ID)
			must(t, err)
			equal(t, "the tool of Pages exists", state.ToolsByName["drafts"] != nil, pagesOn)
			equal(t, "the other's permission", state.ToolsByName["docs"].Permission, models.AnyMember)
		}
		equal(t, "permission", registry.Over("GET /drafts").Permission(), models.PagesRead)
	})
}

func TestAnAudiencesPreviewCountsEachIDOnce(t *testing.T) {
	preview, err := previewAudience(jsontext.Value(`{"campaignId":4,"personaIds":[2,1,2],"accountIds":[7]}`))
	must(t, err)
	equal(t, preview.Summary, strings.HasSuffix(preview.Summary, "campaign 4 with 2 personas and 1 account."), true)
}
