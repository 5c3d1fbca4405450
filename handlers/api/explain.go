package api

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ExplainInput is a call that is only asked about.
type ExplainInput struct {
	Tool      string         `json:"tool"`
	User      string         `json:"user"`
	Arguments jsontext.Value `json:"arguments"`
}

// toolSurface is the only surface that an agent is told about: its own.
func (r *Request) toolSurface() models.Surface {
	if r.Actor.IsAgent() {
		return r.Actor.Surface
	}
	return models.SurfaceMCP
}

// Explain says what the gates would make of a call.
func Explain(r *Request, in ExplainInput) (policy.Explanation, error) {
	question := guard.Question{WorkspaceID: r.Session.WorkspaceID, UserID: r.Actor.UserID, Surface: r.toolSurface(), Tool: in.Tool, Arguments: in.Arguments}
	if in.User != "" && !strings.EqualFold(strings.TrimSpace(in.User), r.Actor.Email) {
		if err := r.Actor.Require(models.AccessRead); err != nil {
			return policy.Explanation{}, err
		}
		member, err := models.FindMember(r.ctx, r.DB, r.Session.WorkspaceID, in.User)
		if err != nil {
			return policy.Explanation{}, err
		}
		question.UserID = member.User.ID
	}
	decision, err := r.Guard.Explain(r.ctx, question)
	if decision.Code == policy.CodeUnknownTool && r.Actor.IsAgent() {
		// To an agent, hidden and absent are the same.
		decision.Trace[len(decision.Trace)-1].Detail = "No tool of this name is available on this surface."
	}
	return decision.Explain(), err
}
