package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Explain shows what each gate would make of a call.
func Explain(v *Visit) error {
	page := views.ExplainPage{State: v.State, Form: views.Form{Values: v.QueryParams()}}
	page.Form.Set("user", cmp.Or(strings.TrimSpace(page.Form.Get("user")), v.Actor.Email))
	known := v.State.ConnectionsKnownTo(v.Actor)
	page.Tools = only(v.State.Tools, func(tool *policy.Tool) bool { return tool.Connection == nil || slices.Contains(known, tool.Connection) })
	if err := v.explain(&page); err != nil {
		return v.retry(err, func(form views.Form) error {
			page.Form.Field, page.Form.Problem = form.Field, form.Problem
			return v.render(views.Explain(v.shell(), page))
		})
	}
	return v.render(views.Explain(v.shell(), page))
}

func (v *Visit) explain(page *views.ExplainPage) error {
	form := page.Form
	question := guard.Question{WorkspaceID: v.workspaceID(), Surface: models.Surface(cmp.Or(form.Get("surface"), "mcp")), Tool: strings.TrimSpace(form.Get("tool"))}
	if !strings.EqualFold(form.Get("user"), v.Actor.Email) {
		if err := v.Actor.Require(models.AccessRead); err != nil {
			return err
		}
	}
	member := v.State.MemberAt(form.Get("user"))
	if member == nil {
		return models.Invalid("user", "%s is not a member of this workspace, so gate 3 refuses all their calls", models.Clip(form.Get("user"), 80))
	}
	if question.UserID = member.User.ID; question.Tool == "" {
		return nil
	}
	if arguments := strings.TrimSpace(form.Get("args")); arguments != "" {
		question.Arguments = jsontext.Value(arguments)
	}
	decision, err := v.Guard.Explain(v.ctx, question)
	if err == nil {
		page.Decision, page.User = &decision, member.User
	}
	return err
}
