package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/sso"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// expireSignOns has the provider answer invalid_grant about everyone who has signed on.
func expireSignOns(app *App, issuer *Issuer) {
	issuer.RevokeAll()
	app.AgeSignOns()
	Must(app.T, app.SSO.FindLeavers(app.T.Context()))
}

func TestAnExpiredSignOnSuspendsUntilTheNext(t *testing.T) {
	t.Parallel()
	p, held := park(t, writesNeedAnApprover), NewHeld(t)
	p.Connect("held", "url: "+held.URL)
	p.Apply(strings.Replace(writesNeedAnApprover, "when: '", `when: 'tool.name == "up_write" && `, 1))
	other := p.Another("other")
	other.AddMember("editor", "viewer")
	elsewhere, issuer, admin := other.Client("editor"), p.UseIssuer(), p.SignIn("admin")
	browser := issuer.SignOn(p.App, Person("editor@example.com"))
	running := p.client.Start(t.Context(), "held_write", `{"held":1}`)
	held.Await(t, 1)

	expireSignOns(p.App, issuer)
	Equal(t, "the running call", (<-running).Code(), "cancelled")
	Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
	refused := p.client.Call("up_echo", `{}`)
	Equal(t, "status", refused.Status, http.StatusForbidden)
	Contains(t, refused.Body, "user_suspended", "sign on to Behalf again")
	Contains(t, admin.Get("/audit/"+p.LastAction().Ref).Words(), "Suspended until their next sign-on", "Sign on through the provider again")
	Equal(t, "in their other workspace", elsewhere.Call("whoami", `{}`).Code(), "user_suspended")
	Equal(t, "calls that ran", len(p.up.Calls()), 0)
	Equal(t, "their browser", browser.Get("/").Status, http.StatusSeeOther)
	_, err := models.LoadActor(t.Context(), p.DB, p.WorkspaceID, p.User("editor").ID, models.SurfaceBrowser)
	Equal(t, "they have no rights", models.HasCode(err, models.CodeForbidden), true)
	Contains(t, admin.Get("/members/"+p.User("editor").ID).Words(), "Suspended until sign-on")

	issuer.SignOn(p.App, Person("editor@example.com"))
	Equal(t, "the same tokens", p.client.Call("up_echo", `{}`).Code()+" "+elsewhere.Call("whoami", `{}`).Code(), "ok ok")
	Equal(t, "the card", p.card().State, approval.Cancelled)
	Lacks(t, admin.Get("/members").Words(), "Suspended")
	Equal(t, "events", countEvents(p.App, "user.sign_on_ended")+countEvents(p.App, "user.sign_on_resumed"), 2)
}

func TestGivingUpAProviderRevivesNoSuspendedToken(t *testing.T) {
	t.Parallel()
	for name, giveUp := range map[string]func(*App) error{
		"off": func(app *App) error { return app.SSO.TurnOff(app.T.Context(), Operator) },
		"another": func(app *App) error {
			spec := sso.Spec{Issuer: NewIssuer(app.T).URL, ClientID: IssuerClient, Secret: IssuerSecret}
			return app.SSO.SetProvider(app.T.Context(), Operator, spec)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			issuer, leaver, stayer := app.UseIssuer(), app.Client("editor"), app.Client("viewer")
			issuer.SignOn(app, Person("editor@example.com"))
			expireSignOns(app, issuer)
			issuer.SignOn(app, Person("viewer@example.com"))
			Must(t, giveUp(app))
			Equal(t, "their tokens", leaver.Call("whoami", `{}`).Code()+" "+stayer.Call("whoami", `{}`).Code(), "invalid_token ok")
			Equal(t, "a new one", app.Client("editor").Call("whoami", `{}`).Code(), "ok")
		})
	}
}

func TestASuspendedMembersApprovalDoesNotCount(t *testing.T) {
	t.Parallel()
	p := park(t, `rules: [{name: two, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver, count: 2}}]`)
	p.AddMember("ana", "approver")
	p.approve("approver")
	issuer := p.UseIssuer()
	issuer.SignOn(p.App, Person("approver@example.com"))
	expireSignOns(p.App, issuer)

	p.approve("ana")
	Equal(t, "the card", p.card().State, approval.Open)
	Equal(t, "calls that ran", len(p.up.Calls()), 0)
	Contains(t, p.SignIn("admin").Get("/rules").Words(), "only 1 who could approve")
}
