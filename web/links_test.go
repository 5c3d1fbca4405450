package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestALinkLeadsIntoItsWorkspace(t *testing.T) {
	t.Parallel()
	demo := New(t)
	other := demo.Another("other")
	for _, role := range []string{"editor", "approver", "viewer", "admin"} {
		other.AddMember(role, role)
	}
	other.ConnectHTTP("up", upstreamtest.Options{})
	other.Apply(writesNeedAnApprover)
	ref := other.Client("editor").Call("up_write", `{}`).Refusal().Text("ref")
	card, call := "/approvals/"+ref, "/audit/"+ref
	const switched = "This link took you to the workspace other."
	workspaceOf := func(v *Visitor) string {
		v.Header = http.Header{}
		return v.Get("/connect").Field(views.WorkspaceField)
	}

	for path, name := range map[string]string{card: "approver", call: "editor", "/connections/up?in=other": "admin"} {
		v := demo.SignIn(name)
		page := v.Get(path)
		Equal(t, path, page.Status, http.StatusOK)
		Contains(t, page.Words(), switched, "up_write")
		Lacks(t, v.Get(path).Words(), switched)
		Equal(t, "the workspace after "+path, workspaceOf(v), other.WorkspaceID)

		v = demo.Stranger()
		login, err := url.Parse(v.Get(path).Header.Get("Location"))
		Must(t, err)
		signedIn := v.Post("/login", "email", name+"@example.com", "password", Password,
			"next", login.Query().Get("next"))
		Contains(t, v.Follow(signedIn).Words(), switched, "up_write")
	}

	for _, header := range []http.Header{{"Hx-Request": {"true"}}, {"Sec-Fetch-Dest": {"image"}}} {
		v := demo.SignIn("approver")
		v.Header = header
		v.Get(card)
		v.Get("/approvals?in=other")
		Equal(t, "the workspace after requests that no person made", workspaceOf(v), demo.WorkspaceID)
	}
	tab := demo.SignIn("approver")
	tab.Header = http.Header{"Hx-Request": {"true"}, "Hx-Current-Url": {demo.URL + "/settings?in=other"}}
	poll := tab.Get("/settings")
	Equal(t, "a left tab's poll", poll.Status, http.StatusNoContent)
	Equal(t, "its order to reload", poll.Header.Get("HX-Refresh"), "")

	twoTabs := demo.SignIn("approver")
	reject := twoTabs.Form(twoTabs.Get("/approvals/"+other.Client("editor").Call("up_write", `{"n":2}`).Refusal().Text("ref")), "Reject")
	twoTabs.Get("/approvals?in=demo")
	Contains(t, twoTabs.Follow(reject.Submit()).Words(), "Rejected the card")

	other.Ban("approver")
	for name, status := range map[string]int{"support": http.StatusNotFound, "approver": http.StatusForbidden} {
		v := demo.SignIn(name)
		Equal(t, name+" names the workspace", v.Get("/connect?in=other").Status, status)
		Equal(t, "the workspace of "+name, workspaceOf(v), demo.WorkspaceID)
	}
	outsider := demo.SignIn("support")
	Equal(t, "another's workspace and none", outsider.Get("/?in=other").Words(), outsider.Get("/?in=none").Words())
	for _, name := range []string{"support", "approver", "viewer"} { // no member, banned, and no party to the call
		v := demo.SignIn(name)
		for _, path := range []string{card, call} {
			const unknown = "2222222222"
			seen := strings.ReplaceAll(v.Get(path).Words(), ref, unknown)
			Equal(t, name+" at "+path, seen, v.Get(strings.Replace(path, ref, unknown, 1)).Words())
		}
		Equal(t, "the workspace of "+name, workspaceOf(v), demo.WorkspaceID)
	}
}
