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
	b.press("Role")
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
	b.toggle("Time range")
	b.press("Last hour")
	b.toggle("Outcome")
	b.press("Refused")
	b.press("Exclude tool publish_page")
	Equal(t, "the address", b.eval(`new URLSearchParams(location.search).get("q")`), "since:1h outcome:refused -tool:publish_page")
	b.press("Follow live")
	b.toggle("Their editor")
	s.client(s.token("viewer", "A late client")).Call("no_such_tool", `{}`)
	b.waitFor("A late client")
	const openClients = `[...document.querySelectorAll(".client[open] > summary > b")].map(b => b.textContent).join()`
	Contains(t, b.eval(openClients), "A late client")
	Lacks(t, b.eval(openClients), "Their editor")
	Lacks(t, b.eval(`[...document.querySelectorAll(".call")].find(row => row.textContent.includes("no_such_tool")).textContent`), "built in")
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
	b.open("/audit")
	b.sees("test-client", grant.ID+" · 2 sessions", "4 calls")
	b.press("One timeline of 4 calls")
	story := func() string {
		steps := regexp.MustCompile(`Preview|Approved by \S+|Approved, ran|Parked|Ran|another token`)
		return strings.Join(steps.FindAllString(b.eval(`document.querySelector(".timeline").innerText`), -1), "; ")
	}
	Equal(t, "the timeline", story(), "Ran; another token; Preview; Approved, ran; Ran")
	b.toggle("Its card: 2 steps")
	Equal(t, "with the card's steps", story(), "Ran; another token; Preview; Approved, ran; Approved by approver@example.com; Approved, ran; Ran")
	b.inspect("audit-timeline")
	b.press(app.LastAction().Ref)
	b.press("Reveal")
	b.open("/audit/" + app.LastAction().Ref)
	Equal(t, "reveals on record", strings.Count(strings.Join(app.Events(), "\n"), "audit.reveal"), 1)
	b.press("Revoke grant")
	b.press("Revoke it")
	b.sees("Revoked test-client", "Approved, ran")
	Equal(t, "both sessions", first.Call("up_echo", `{}`).Code()+" "+second.Call("up_echo", `{}`).Code(), "invalid_token invalid_token")
}
