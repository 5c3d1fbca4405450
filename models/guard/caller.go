package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Caller is who is asking, as proven by a token or a browser session.
type Caller struct {
	WorkspaceID    string
	UserID         string
	Surface        models.Surface
	GrantID        string
	SessionID      string
	TokenExpiresAt time.Time

	// A caller on reader is no user. They come through a part of the site, and may have a cookie or a grant.
	Via    models.ReaderSource
	Reader models.Reader
}

// holder is what previews, cards and allowances belong to: the grant, or on assistant the chat.
func (c Caller) holder() string { return cmp.Or(c.GrantID, c.SessionID) }

func (g *Guard) facts(ctx context.Context, snap *snapshot, caller Caller) (facts policy.Facts, err error) {
	facts = policy.Facts{State: snap.State, Now: time.Now(), Surface: caller.Surface, UserID: caller.UserID, TokenExpiresAt: caller.TokenExpiresAt, Holder: caller.holder()}
	if caller.GrantID != "" {
		facts.Grant, err = snap.grant(ctx, g.config.DB, caller.GrantID)
	}
	if facts.Reader = caller.Reader; facts.Grant != nil {
		facts.Reader = facts.Grant.AsReader()
	}
	return facts, err
}

func (g *Guard) currentFacts(ctx context.Context, caller Caller) (policy.Facts, error) {
	snap, err := g.current(ctx, caller.WorkspaceID)
	if err != nil {
		return policy.Facts{}, err
	}
	return g.facts(ctx, snap, caller)
}

// Admit passes a request that is not a call through gates 1 to 4. It returns nil if they admit it.
func (g *Guard) Admit(ctx context.Context, caller Caller) (*Failure, error) {
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return nil, err
	}
	facts.Question = policy.AskAdmission
	decision := policy.Decide(facts)
	if decision.Outcome == policy.Allow {
		return nil, nil
	}
	return &Failure{Code: decision.Code, Message: decision.Message, URL: g.home(facts), Gate: decision.Gate}, nil
}

// home is the first page of the dashboard, or for a reader of the site.
func (g *Guard) home(facts policy.Facts) string {
	if facts.Surface == models.SurfaceReader {
		return g.config.BaseURL + models.SitePath(facts.State.Workspace.Name)
	}
	return g.config.BaseURL + "/"
}

// Tools returns the tools that the caller could use.
func (g *Guard) Tools(ctx context.Context, caller Caller) ([]*policy.Tool, error) {
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return nil, err
	}
	return policy.Reach(facts), nil
}

// List returns their definitions, as MCP clients get them.
func (g *Guard) List(ctx context.Context, caller Caller) ([]jsontext.Value, error) {
	tools, err := g.Tools(ctx, caller)
	listed := make([]jsontext.Value, len(tools))
	for i, tool := range tools {
		listed[i] = tool.Listing()
	}
	return listed, err
}

// Question is a call that is only asked about.
type Question struct {
	WorkspaceID string
	UserID      string
	Surface     models.Surface
	Tool        string
	Arguments   jsontext.Value // may be nil
}

// Redecide says what the gates would make of a past call now, under its own grant. Arguments that were not stored whole are left out of the question.
func (g *Guard) Redecide(ctx context.Context, past *models.Action) (policy.Decision, error) {
	caller := Caller{WorkspaceID: past.WorkspaceID, UserID: past.UserID, Surface: past.Source, GrantID: past.GrantID, SessionID: past.SessionID}
	facts, err := g.currentFacts(ctx, caller)
	if err != nil {
		return policy.Decision{}, err
	}
	read, err := audit.UntrustedRead(ctx, g.config.DB, caller.GrantID, caller.SessionID)
	if facts.Question, facts.Tool, facts.ReadUntrusted = policy.AskTool, past.ToolName, read != ""; past.InputsExact {
		facts.Question, facts.Arguments = policy.AskCall, jsontext.Value(past.InputsJSON)
	}
	return policy.Decide(facts), err
}

// Explain decides a call as Call would, for a client with a full grant. It runs and records nothing.
func (g *Guard) Explain(ctx context.Context, question Question) (policy.Decision, error) {
	if err := models.OneOf("surface", question.Surface, models.SurfaceMCP, models.SurfaceAssistant, models.SurfaceReader); err != nil {
		return policy.Decision{}, err
	}
	state, err := g.State(ctx, question.WorkspaceID)
	if err != nil {
		return policy.Decision{}, err
	}
	facts := policy.FactsOf(state, question.UserID, question.Surface, time.Now())
	facts.Question, facts.Tool = policy.AskTool, question.Tool
	if question.Arguments != nil {
		if err := rawjson.CheckSyntax(question.Arguments, g.config.Limits.JSONDepth); err != nil {
			return policy.Decision{}, models.Invalid("args", "the arguments cannot be read: %s", err)
		}
		facts.Question, facts.Arguments = policy.AskCall, question.Arguments
	}
	return policy.Decide(facts), nil
}
