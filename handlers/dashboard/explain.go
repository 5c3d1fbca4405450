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
	page := views.ExplainPage{Form: views.Form{Values: v.QueryParams()}}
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
	question := guard.Question{
		WorkspaceID: v.workspaceID(), Email: form.Get("user"), Surface: models.Surface(form.Get("surface")),
		Tool: strings.TrimSpace(form.Get("tool")), GrantID: form.Get("grant"),
	}
	if arguments := strings.TrimSpace(form.Get("args")); arguments != "" {
		question.Arguments = jsontext.Value(arguments)
	}
	answers, err := v.Guard.Explain(v.ctx, v.Actor, question)
	if err == nil && question.Tool != "" {
		page.Answers = &answers
	}
	return err
}
