package models

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// Verdict is what a rule does to the calls that it matches.
type Verdict string

// The verdicts. Neither lets anything through that the other gates would not.
const (
	VerdictApprove Verdict = "approve"
	VerdictDeny    Verdict = "deny"
)

// The life of a card: unless its rule says otherwise, and at most.
const (
	CardLifetime    = 60 * time.Minute
	MaxCardLifetime = 7 * 24 * time.Hour
)

// Rule is an admin's condition on calls.
type Rule struct {
	bun.BaseModel `bun:"table:rules"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Name        string
	Expression  string // in CEL
	Verdict     Verdict

	Over Over `bun:"embed:over_"`
	// CountID names the counts of its limit. A new one starts them afresh.
	CountID string

	RoleID    string // whose members approve; empty for the requester
	Approvals int
	Lifetime  time.Duration
	Channels  *[]string // where its cards are announced; nil for everywhere
	AllowHour bool      // its approvers may allow the tool for that grant for an hour
	Passkey   bool      // its approvers must sign with a passkey
}

// ListRules returns the workspace's rules, by name.
func ListRules(ctx context.Context, q Querier, workspaceID string) (rules []*Rule, err error) {
	err = q.NewSelect().Model(&rules).Where("workspace_id = ?", workspaceID).Order("name").Scan(ctx)
	return rules, err
}

func (c *Change) createDefaultRules(ctx context.Context) error {
	rules := []*Rule{{
		Name: "destructive in production", Verdict: VerdictApprove,
		Expression: `connection.environment == "production" && tool.effect == "destructive"`,
	}, {
		Name: "runaway writes", Verdict: VerdictDeny, Over: Over{60, time.Minute}, CountID: NewID("k"),
		Expression: `connection.environment == "production" && tool.effect != "read"`,
	}}
	for _, rule := range rules {
		rule.ID, rule.WorkspaceID, rule.Approvals, rule.Lifetime = NewID("l"), c.Workspace.ID, 1, CardLifetime
	}
	_, err := c.NewInsert().Model(&rules).Exec(ctx)
	return err
}

// Need is one rule's demand on a card, as it stood when the call parked.
type Need struct {
	Rule       string `json:"rule"` // empty for a high-risk call of the assistant
	Expression string `json:"when"`
	RoleID     string `json:"roleId"` // empty for the requester
	Role       string `json:"role"`
	Count      int    `json:"count"`
	AllowHour  bool   `json:"allowHour"`
	Passkey    bool   `json:"passkey,omitzero"`
	Over       string `json:"over,omitzero"` // the limit that the call was past, in words
	// Holds is set for a request for access, which has no rule: its approvers must have this. With no role, any who do.
	Holds Holding `json:"holds,omitzero"`

	Lifetime time.Duration `json:"-"`
	Channels *[]string     `json:"-"`
}

// Who says whose approval is needed.
func (n Need) Who() string {
	ofRole := Plural(n.Count, "member") + " of the " + n.Role + " role"
	switch {
	case n.IsOfRequester():
		return "the requester"
	case n.RoleID == "":
		return Plural(n.Count, "owner") + " of " + n.Holds.Connection
	case n.Holds.Level != LevelNone:
		return ofRole + " with " + string(n.Holds.Level) + " on " + n.Holds.Connection
	}
	return ofRole
}

// IsOfRequester reports whether the card's own requester must approve.
func (n Need) IsOfRequester() bool { return n.RoleID == "" && n.Holds.Level == LevelNone }

// Key is the same for the needs of requests that the same members meet.
func (n Need) Key() string {
	return n.Holds.ConnectionID + " " + string(n.Holds.Level) + " " + n.RoleID
}

// NeedPasskey reports whether any of the needs asks for a passkey. Every approval of their card must then be signed.
func NeedPasskey(needs []Need) bool {
	return slices.ContainsFunc(needs, func(need Need) bool { return need.Passkey })
}

// Allowance lets one grant call one tool without a card, for a while, on the word of a card's approvers.
type Allowance struct {
	bun.BaseModel `bun:"table:allowances"`

	Ref         string `bun:",pk"`
	WorkspaceID string
	Holder      string
	UserID      string
	UserEmail   string
	Client      string
	ToolName    string
	Binding     string // of the tool as it was defined
	Needs       []Need
	Approvers   []string // user ids
	ExpiresAt   time.Time
}

// Fields describes the allowance for the trail.
func (a *Allowance) Fields() Fields {
	return Fields{"card": a.Ref, "client": a.Client, "tool": a.ToolName, "expires": a.ExpiresAt.UTC().Format(time.RFC3339)}
}

// ListAllowances returns the workspace's allowances that have not run out.
func ListAllowances(ctx context.Context, q Querier, workspaceID string) (allowances []*Allowance, err error) {
	err = q.NewSelect().Model(&allowances).Where("workspace_id = ? AND expires_at > ?", workspaceID, Now()).Order("expires_at").Scan(ctx)
	return allowances, err
}
