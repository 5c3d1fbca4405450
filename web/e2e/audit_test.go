package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestSupportGoesFromARefToItsFixInOneStep(t *testing.T) {
	t.Parallel()
	s, _ := withUpstream(t, upstreamtest.Options{})
	ref := s.client(s.token("viewer", "Their editor")).Call("up_write", `{"note":"confidential"}`).Refusal().Text("ref")
	b := signIn(t, s.url, "support")
	b.inspect("overview-busy")
	b.press("11 Role")
	b.sees("gate:11", "create_page_draft")
	b.fill("Search the trail", " "+strings.ToUpper(ref))
	b.press("Search")
	b.sees("Refused at gate 7", "This tool needs edit on up. The member has view, through the role viewer.", "Give viewer@example.com edit on up", "Who can admin@example.com", "No, refused at gate 7")
	Lacks(t, b.text(), "confidential", "Revoke grant")
	s.feed(`connections: [{name: up, access: {"role:viewer": edit}}]`, "apply", "-")
	b.open("/audit/" + ref)
	b.sees("Would it pass now? Yes")
	b.inspect("audit-ref")

	b.open("/audit")
	b.inspect("audit-grouped")
	b.fill("Outcome", "refused")
	b.fill("Time range", "1h")
	b.press("Search")
	b.press("Exclude tool publish_page")
	Equal(t, "the address", b.eval(`new URLSearchParams(location.search).get("q")`), "since:1h outcome:refused -tool:publish_page")
	b.press("Follow live")
	s.client(s.token("viewer", "A late client")).Call("no_such_tool", `{}`)
	b.waitFor("A late client")
	b.press("Live. Pause")
	b.fill("Search the trail", "stauts:errored")
	b.press("Search")
	b.sees(`At "stauts:errored": there is no key stauts`)
}

func TestAGrantIsBrowsedAcrossItsSessions(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver}}]`)
	first := app.Client("editor")
	first.Call("up_echo", `{}`)
	grant, err := models.GetGrant(t.Context(), app.DB, app.WorkspaceID, app.LastAction().GrantID)
	Must(t, err)
	second := *first
	second.Token, err = app.Tokens.Sign(grant, time.Hour)
	Must(t, err)
	second.Call("up_wipe", `{}`)
	card := second.Call("up_write", `{}`).Refusal().Text("url")
	second.Call("up_wipe", `{"confirm":true}`)
	app.SignIn("approver").Press(strings.TrimPrefix(card, app.URL), "Approve")

	b := signIn(t, app.URL, "admin")
	b.open("/audit?q=grant:" + grant.ID)
	b.sees("test-client", grant.ID+" · 2 sessions", "1 parked 5 calls")
	b.press("Open the session's timeline")
	steps := regexp.MustCompile(`Preview|Approved by \S+|Approved, ran|Parked|Ran`).FindAllString(b.eval(`document.querySelector(".timeline").innerText`), -1)
	Equal(t, "the timeline", strings.Join(steps, "; "), "Preview; Ran; Parked; Approved by approver@example.com; Approved, ran")
	b.inspect("audit-timeline")
	b.press(app.LastAction().Ref)
	b.press("Revoke grant")
	Equal(t, "both sessions", first.Call("up_echo", `{}`).Code()+" "+second.Call("up_echo", `{}`).Code(), "invalid_token invalid_token")
}
