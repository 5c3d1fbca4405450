package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ExplainInput is a call that is only asked about.
type ExplainInput struct {
	Tool      string         `json:"tool"`
	User      string         `json:"user"`
	Arguments jsontext.Value `json:"arguments"`
}

// Explain says what the gates would make of a call.
func Explain(r *Request, in ExplainInput) (policy.Explanation, error) {
	answers, err := r.Guard.Explain(r.ctx, r.Actor, guard.Question{
		WorkspaceID: r.Session.WorkspaceID, Email: in.User, Tool: in.Tool, Arguments: in.Arguments, Origin: r.Session.Origin,
	})
	return answers.Explain(), err
}
