package api

import "github.com/behalf-gateway/behalf/models/guard"

// ToolQuery says in words what a tool is wanted for.
type ToolQuery struct {
	Query string `json:"query"`
}

// FindTools searches the tools that the caller could use.
func FindTools(r *Request, in ToolQuery) (guard.Found, error) {
	return r.Guard.Find(r.ctx, r.Session.Origin, in.Query)
}
