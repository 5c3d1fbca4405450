package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// ExplainTool is the built-in tool whose arguments hold those of another.
	ExplainTool = "explain_access"
	// ApprovalTool is the built-in tool that waits for a card.
	ApprovalTool = "check_approval"
)

// arguments is a closed object schema from name, schema pairs. A name that ends in ? is optional.
func arguments(pairs ...string) jsontext.Value {
	var properties rawjson.Object
	var required []string
	for i := 0; i < len(pairs); i += 2 {
		name, optional := strings.CutSuffix(pairs[i], "?")
		properties = properties.With(name, jsontext.Value(pairs[i+1]))
		if !optional {
			required = append(required, name)
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":%s,"required":%s,"additionalProperties":false}`, properties.JSON(), rawjson.Must(required))
}

func text(description string) string {
	return fmt.Sprintf(`{"type":"string","description":%q}`, description)
}

const (
	pageID     = `{"type":"string","minLength":1,"maxLength":80,"description":"The page's id, from list_pages."}`
	campaignID = `{"type":"integer","minimum":1,"description":"The campaign's id, from list_campaigns."}`
	idList     = `{"type":"array","items":{"type":"integer","minimum":1},"maxItems":1000}`
	version    = `{"type":"integer","minimum":1,"description":"Refuse if the page is no longer at this version."}`
	limit      = `{"type":"integer","minimum":1,"maximum":200,"description":"How many to return. Default 50."}`
	offset     = `{"type":"integer","minimum":0,"maximum":1000000,"description":"How many to skip."}`
)

var (
	title         = fmt.Sprintf(`{"type":"string","minLength":1,"maxLength":%d}`, content.MaxTitleLength)
	body          = fmt.Sprintf(`{"type":"string","maxLength":%d,"description":"The whole text, in Markdown."}`, content.MaxBodyLength)
	assistantOnly = []models.Surface{models.SurfaceAssistant}
)

func read(name, title, description, route string, schema jsontext.Value, records string) BuiltIn {
	return BuiltIn{
		Name: name, Title: title, Description: description, Route: route, Schema: schema, Records: records,
		Effect: models.EffectRead, Risk: models.RiskLow, Surfaces: memberSurfaces,
	}
}

// SearchDocs is the tool behind a site's search box.
const SearchDocs = "search_docs"

func forReaders(tool BuiltIn) BuiltIn {
	tool.Surfaces = []models.Surface{models.SurfaceReader}
	return tool
}

func needsPerson(name, title, description, route string, schema jsontext.Value, effect models.Effect) BuiltIn {
	return BuiltIn{
		Name: name, Title: title, Description: description, Route: route, Schema: schema,
		Effect: effect, Risk: models.RiskHigh, Surfaces: assistantOnly, NeedsPerson: true,
	}
}

// Tools declares Behalf's own tools.
var Tools = []BuiltIn{
	read("whoami", "Show who is calling", "Says which user you act for, in which workspace, and with which roles and permissions.",
		"GET /api/whoami", arguments(), ""),
	read("list_members", "List members", "Lists the workspace's members with their roles.",
		"GET /api/members", arguments("query?", text("Part of an email address."), "limit?", limit, "offset?", offset), "members"),
	read("list_connections", "List connections", "Lists the systems behind the gateway that your user may know of, with their access to each.",
		"GET /api/connections", arguments(), "connections"),
	read("get_connection", "Read a connection", "Describes one connection and its tools. It never returns an address or a secret.",
		"GET /api/connections/:name", arguments("name", `{"type":"string","minLength":1,"maxLength":40}`), ""),
	read(ExplainTool, "Explain access to a tool", "Says what each gate would make of a call, without running it. Use it to learn why a tool is missing or refused.",
		"POST /api/explain", arguments("tool", text("The tool's name."), "user?", text("Another member's email. Needs the access.read permission."),
			"arguments?", `{"type":"object","description":"The call's arguments, to check them too."}`), ""),
	findTools,
	{
		Name: ApprovalTool, Title: "Wait for a card",
		Description: "Waits up to 45 seconds for the card of a call that is awaiting approval. Returns that call's result once it has run, or why it will not run. Call it again while the card is still waiting.",
		Route:       "GET /api/approvals/:ref", Schema: arguments("ref", `{"type":"string","minLength":1,"maxLength":40,"description":"The ref from the awaiting_user_approval answer."}`),
		Effect: models.EffectRead, Risk: models.RiskLow, Surfaces: []models.Surface{models.SurfaceMCP}, AsksAfterCard: true,
	},
	read("search_audit", "Search the trail", "Finds recorded calls, newest first, and counts all that match by outcome, client and time: your user's own, or everyone's with the audit.read permission. It never returns or searches arguments or results.",
		"GET /api/audit", arguments("query?", text("Such as: tool:files_* -status:auto_run since:24h. Keys: user, client, grant, session, tool, connection, env, source, status, error, outcome, gate, ref, card, approver, since, until. Times are UTC unless they have an offset."),
			"limit?", limit, "before?", `{"type":"integer","minimum":1,"description":"From the previous page, for the next."}`), "calls"),
	read("list_pages", "List pages", "Lists pages and drafts, last edited first, without their text.",
		"GET /api/pages", arguments("status?", `{"type":"string","enum":["draft","approved","scheduled","published"]}`,
			"query?", text("Part of a title."), "limit?", limit, "offset?", offset), "pages"),
	read("get_page", "Read a page", "Returns a page's working copy, its published revision if it has one, and its open suggestions.",
		"GET /api/pages/:pageId", arguments("pageId", pageID), ""),
	{
		Name: "create_page_draft", Title: "Create a draft", Description: "Creates a draft page. It cannot go live until a person approves it.",
		Route: "POST /api/pages", Schema: arguments("title", title, "body?", body),
		Effect: models.EffectWrite, Risk: models.RiskLow, Surfaces: memberSurfaces,
	},
	{
		Name: "update_page_draft", Title: "Edit a draft",
		Description: "Changes a page's title, and suggests a new body for a person to accept or reject. Any edit voids the page's approval and schedule. What readers see does not change.",
		Route:       "PATCH /api/pages/:pageId", Schema: arguments("pageId", pageID, "title?", title, "body?", body, "version?", version),
		Effect: models.EffectWrite, Risk: models.RiskLow, Surfaces: memberSurfaces,
	},
	{
		Name: "schedule_pages", Title: "Schedule pages", Description: "Sets pages that a person has approved to go live at a time. Other pages are reported and left as they are.",
		Route: "POST /api/schedule", Records: "pages",
		Schema: arguments("pageIds", `{"type":"array","items":`+pageID+`,"minItems":1,"maxItems":100}`,
			"publishedAt", `{"type":"string","format":"date-time","description":"When they go live, with a time zone, such as 2030-01-15T09:00:00Z."}`),
		Effect: models.EffectWrite, Risk: models.RiskHigh, Surfaces: memberSurfaces, Bulk: true, PublishAdjacent: true, Confirm: policy.ConfirmRoute,
	},
	read("list_campaigns", "List campaigns", "Lists campaigns with their audiences, and every persona and account that one could target.",
		"GET /api/campaigns", arguments(), "campaigns"),
	read("get_campaign", "Read a campaign", "Returns a campaign with the personas and accounts that it targets.",
		"GET /api/campaigns/:campaignId", arguments("campaignId", campaignID), ""),
	{
		Name: "set_campaign_audience", Title: "Replace a campaign's audience", Description: "Replaces all the personas and accounts that a campaign targets.",
		Route: "PUT /api/campaigns/:campaignId/audience", Schema: arguments("campaignId", campaignID, "personaIds", idList, "accountIds", idList),
		Effect: models.EffectDestructive, Risk: models.RiskHigh, Surfaces: memberSurfaces, Bulk: true, Confirm: policy.ConfirmLocal, Preview: previewAudience,
	},

	needsPerson("approve_page", "Approve a page", "Approves a draft's present text, so that it can be scheduled.",
		"POST /api/pages/:pageId/approve", arguments("pageId", pageID, "version?", version), models.EffectWrite),
	needsPerson("reject_page", "Reject a page", "Sends a page back to draft and off the schedule, with a note.",
		"POST /api/pages/:pageId/reject", arguments("pageId", pageID, "reason?", text("For the page's author.")), models.EffectWrite),
	needsPerson("publish_page", "Publish a page", "Makes a page's working copy live now.",
		"POST /api/pages/:pageId/publish", arguments("pageId", pageID, "version?", version), models.EffectWrite),
	needsPerson("unpublish_page", "Unpublish a page", "Withdraws a page from readers, and makes it a draft.",
		"POST /api/pages/:pageId/unpublish", arguments("pageId", pageID), models.EffectDestructive),
	needsPerson("delete_page", "Delete a page", "Deletes a page for good, with its published revision.",
		"DELETE /api/pages/:pageId", arguments("pageId", pageID), models.EffectDestructive),
	needsPerson("ban_member", "Ban a member", "Bans a member and their agents from the workspace.",
		"POST /api/bans", arguments("email", text("The member's address."), "reason?", text("Shown to admins and support."),
			"for?", text("How long, such as 2h or 7d. Default: until lifted.")), models.EffectDestructive),
	forReaders(read(SearchDocs, "Search the docs", "Finds the published pages that hold every word of the query, best first, each with a snippet and its url. Use a few keywords.",
		"GET /api/docs-search", arguments("query", fmt.Sprintf(`{"type":"string","minLength":1,"maxLength":%d}`, content.MaxQueryLength)), "docs")),
	forReaders(read("list_docs", "List the docs", "Lists the published pages by title, each with its opening and its url.",
		"GET /api/docs", arguments("limit?", limit, "offset?", offset), "docs")),
	forReaders(read("get_doc", "Read a doc", "Returns one published page, in Markdown.",
		"GET /api/docs/:pageId", arguments("pageId", `{"type":"string","minLength":1,"maxLength":80,"description":"From search_docs or list_docs."}`), "")),
}

func previewAudience(input jsontext.Value) (models.Preview, error) {
	var audience content.Audience
	if err := json.Unmarshal(input, &audience); err != nil {
		return models.Preview{}, models.Invalid("", "every id must be a whole number, written without a fraction or an exponent")
	}
	audience.PersonaIDs = slices.Compact(slices.Sorted(slices.Values(audience.PersonaIDs)))
	audience.AccountIDs = slices.Compact(slices.Sorted(slices.Values(audience.AccountIDs)))
	return models.Preview{
		Summary: fmt.Sprintf("Replace the whole audience of campaign %d with %s and %s.",
			audience.CampaignID, models.Plural(len(audience.PersonaIDs), "persona"), models.Plural(len(audience.AccountIDs), "account")),
		Effects: []string{
			fmt.Sprintf("Campaign %d stops targeting every persona and account that is not listed here", audience.CampaignID),
			"Personas: " + content.JoinIDs(audience.PersonaIDs),
			"Accounts: " + content.JoinIDs(audience.AccountIDs),
		},
	}, nil
}
