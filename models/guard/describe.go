package guard

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	maxStoredToolName = 200
	// maxReaderInputs bounds what a stranger can have stored by one call. The reader tools' arguments are shorter.
	maxReaderInputs = 1024
)

// describe prepares the call's row from its decision.
func (c *call) describe() {
	caller, r := c.request.Caller, c.ruling
	c.action = &models.Action{
		Ref: c.ref, WorkspaceID: caller.WorkspaceID, CreatedAt: c.started, UserID: caller.UserID,
		GrantID: caller.GrantID, SessionID: caller.SessionID, Source: caller.Surface, RiskTier: models.RiskHigh,
	}
	c.redactor = trailRedactor(c.guard.config, c.snap, caller.UserID, r.Tool)
	c.describeCaller()
	if r.Allowance != nil {
		c.action.ApprovalRef = r.Allowance.Ref
	}
	if c.parent != nil {
		c.action.Preview, c.action.ApprovalRef = true, c.parent.cardRef()
		c.redactor.Echoes = c.parent.redactor.Echoes // a read may take the card's masked arguments under other names
	}
	if r.Tool != nil {
		c.action.RiskTier = r.Tool.Risk
		if connection := r.Tool.Connection; connection != nil {
			c.action.Connection, c.action.Environment = connection.Name, connection.Environment
		}
	}
	c.action.ToolName = models.Clip(models.Storable(c.redactor.MaskText(c.storedName())), maxStoredToolName)
	if !r.Gate.JudgesCaller() && c.request.Malformed == "" && r.call.Wrapping.Fault == nil {
		c.action.InputsJSON, c.action.InputsExact = c.storedArguments()
	}
	if r.Outcome == policy.Refuse {
		last := &r.Trace[len(r.Trace)-1]
		last.Detail = c.redactor.MaskText(last.Detail) // it may name a key that the caller chose
	}
}

// storedName keeps a tool call that is named like a prompt or a resource from passing for a use of that.
func (c *call) storedName() string {
	if c.request.Method == models.MethodCall && models.KindOfName(c.request.Tool) != models.OfferTool {
		return "tool:" + c.request.Tool
	}
	return c.request.Tool
}

func (c *call) describeCaller() {
	caller := c.request.Caller
	if grant := c.ruling.facts.Caller().Grant; grant != nil {
		c.action.UserEmail, c.action.Client = grant.Email, grant.Client
	} else if member := c.snap.Members[caller.UserID]; member != nil {
		c.action.UserEmail = member.User.Email
	}
	switch caller.Surface {
	case models.SurfaceAssistant:
		c.action.Client = policy.AssistantClient
	case models.SurfaceReader:
		c.action.Via, c.action.UserEmail = caller.Via, c.reader().Email
		c.redactor.Limit = min(c.redactor.Limit, maxReaderInputs)
	}
}

// cardRef is the ref of the card that the call is running for, or would open.
func (c *call) cardRef() string {
	if c.inquiry.card != nil {
		return c.inquiry.card.Ref
	}
	return c.ref
}

// trailRedactor masks the long secrets of every connection and of the user's own accounts, and all those of the
// tool's own. The tool may be nil.
func trailRedactor(config Config, snap *snapshot.Snapshot, userID string, tool *policy.Tool) audit.Redactor {
	redactor := audit.Redactor{Masker: snap.AnySecret, Limit: config.Limits.TrailPayloadBytes}
	if tool != nil && len(snap.Maskers[tool.SourceID()]) > 0 {
		redactor.Masker = snap.Maskers[tool.SourceID()].With(snap.AnySecret)
	}
	for _, connection := range snap.Connections {
		if account := connection.AccountFor(userID); account != nil {
			own, _ := config.Personal.Masker(account) // if it cannot be opened, neither can the secret
			if tool == nil || tool.SourceID() != connection.ID {
				own = own.Unguessable()
			}
			redactor.Masker = redactor.Masker.With(own)
		}
	}
	useSettings(&redactor, tool)
	return redactor
}

// useSettings makes a redactor mask and leave out what the tool and its connection ask for. The tool may be nil.
func useSettings(redactor *audit.Redactor, tool *policy.Tool) {
	if tool == nil {
		return
	}
	redactor.Names = tool.Masked()
	if tool.Connection != nil {
		redactor.Record = tool.Connection.Record
	}
}
