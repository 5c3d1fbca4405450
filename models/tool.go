package models

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun"
)

// Effect is what a tool does to the system behind it.
type Effect string

// The effects.
const (
	EffectRead        Effect = "read"
	EffectWrite       Effect = "write"
	EffectDestructive Effect = "destructive"
)

// Effects lists them from mildest to gravest.
var Effects = []Effect{EffectRead, EffectWrite, EffectDestructive}

// Risk says whether the assistant may run a tool without asking.
type Risk string

// The risks.
const (
	RiskLow  Risk = "low"
	RiskHigh Risk = "high"
)

// ToolState is where a connection's tool stands in review.
type ToolState string

// The states. Only an accepted tool can be listed or called.
const (
	ToolNew      ToolState = "new"
	ToolAccepted ToolState = "accepted"
	ToolChanged  ToolState = "changed"  // its schema or hints differ from the accepted ones
	ToolUnusable ToolState = "unusable" // Problem says why
	ToolGone     ToolState = "gone"     // no longer offered; the row keeps its name and id
)

// Tool is one operation that a connection offers, or one of its resources or prompts.
type Tool struct {
	bun.BaseModel `bun:"table:tools"`

	ID           string `bun:",pk"`
	WorkspaceID  string
	ConnectionID string
	Kind         OfferKind
	UpstreamName string
	Name         string // as agents see it
	State        ToolState
	Accepted     string // the definition that an admin accepted, as JSON; may be empty
	Offered      string // the definition last seen upstream
	Problem      string
}

// ListTools returns the tools of the workspace's connections.
func ListTools(ctx context.Context, q Querier, workspaceID string) ([]*Tool, error) {
	var tools []*Tool
	err := q.NewSelect().Model(&tools).Where("workspace_id = ?", workspaceID).Order("name").Scan(ctx)
	return tools, err
}

// ToolsToReview returns the connection's tools that differ from what was accepted, or cannot be served.
func ToolsToReview(ctx context.Context, q Querier, connectionID string) (tools []*Tool, err error) {
	err = q.NewSelect().Model(&tools).Where("connection_id = ? AND state <> ? AND (offered <> accepted OR problem <> '')", connectionID, ToolGone).Order("name").Scan(ctx)
	return tools, err
}

// BuiltInSource stands where a connection's id would, for built-in tools.
const BuiltInSource = "builtin"

// OtherTools is the name whose settings hold for a connection's tools that have none of their own.
const OtherTools = "*"

// ToolSettings is what an admin decided about a tool. An unset field takes the proposed default.
type ToolSettings struct {
	Effect   Effect     `json:"effect,omitempty" yaml:"effect,omitempty"`
	Surfaces *[]Surface `json:"surfaces,omitempty" yaml:"surfaces,omitempty,flow"`
	Risk     Risk       `json:"risk,omitempty" yaml:"risk,omitempty"`
	Confirm  *bool      `json:"confirm,omitempty" yaml:"confirm,omitempty"`
	Exempt   string     `json:"exempt,omitempty" yaml:"exempt,omitempty"`

	// Untrusted marks a tool whose results strangers may have written.
	Untrusted bool `json:"untrusted,omitempty" yaml:"untrusted,omitempty"`
	// Mask names the keys, at any depth of its arguments and results, whose values the trail and cards hide.
	Mask []string `json:"mask,omitempty" yaml:"mask,omitempty,flow"`
	// Redact adds to what the connection hides from agents.
	Redact Redaction `json:"redact,omitempty" yaml:"redact,omitempty,flow"`
	// Headline is what a card says that the call does, with slots such as {path} for arguments.
	Headline string      `json:"headline,omitempty" yaml:"headline,omitempty"`
	Before   *BeforeRead `json:"before,omitempty" yaml:"before,omitempty"`
}

// BeforeRead is the read that shows a card's approvers what the call would replace.
type BeforeRead struct {
	Tool string            `json:"tool" yaml:"tool"`                     // of the same connection, by upstream name
	Args map[string]string `json:"args,omitempty" yaml:"args,omitempty"` // its arguments, with slots for the call's
	// After names the call's argument that holds the new text, if one does.
	After string `json:"after,omitempty" yaml:"after,omitempty"`
}

// Fields describes the settings for the trail.
func (s ToolSettings) Fields() Fields {
	fields := Fields{"effect": string(s.Effect), "risk": string(s.Risk), "exempt": s.Exempt, "surfaces": "", "confirm": ""}
	fields["headline"], fields["before"], fields["untrusted"] = s.Headline, "", ""
	fields["mask"] = strings.Join(s.Mask, ", ")
	fields["redact"] = s.Redact.String()
	if s.Untrusted {
		fields["untrusted"] = "true"
	}
	if s.Before != nil {
		fields["before"] = strings.TrimSpace(s.Before.Tool + " " + Fields(s.Before.Args).JSON() + " " + s.Before.After)
	}
	if s.Surfaces != nil {
		fields["surfaces"] = SurfaceNames(*s.Surfaces)
	}
	if s.Confirm != nil {
		fields["confirm"] = strconv.FormatBool(*s.Confirm)
	}
	return fields
}

// SurfaceNames lists surfaces in a fixed order, or says "none".
func SurfaceNames(surfaces []Surface) string {
	var names []string
	for _, surface := range []Surface{SurfaceMCP, SurfaceAssistant, SurfaceReader} {
		if slices.Contains(surfaces, surface) {
			names = append(names, string(surface))
		}
	}
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// ToolSettingsRow stores the settings of one tool, by its upstream name.
type ToolSettingsRow struct {
	bun.BaseModel `bun:"table:tool_settings"`

	WorkspaceID string `bun:",pk"`
	SourceID    string `bun:",pk"`
	Tool        string `bun:",pk"`
	Settings    ToolSettings
}

// ListToolSettings returns the workspace's tool settings by source id, then by upstream name.
func ListToolSettings(ctx context.Context, q Querier, workspaceID string) (map[string]map[string]ToolSettings, error) {
	var rows []ToolSettingsRow
	err := q.NewSelect().Model(&rows).Where("workspace_id = ?", workspaceID).Scan(ctx)
	bySource := map[string]map[string]ToolSettings{}
	for _, row := range rows {
		if bySource[row.SourceID] == nil {
			bySource[row.SourceID] = map[string]ToolSettings{}
		}
		bySource[row.SourceID][row.Tool] = row.Settings
	}
	return bySource, err
}
