package web_test

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestCampaignsPersonasAndAccountsAreRenamedButNotToATakenName(t *testing.T) {
	t.Parallel()
	app := New(t)
	editor := app.SignIn("editor")
	events := len(app.Events())
	for _, name := range []string{"Spring launch", " spring  LAUNCH", "Spring\u200b launch"} {
		refused := editor.Press("/campaigns", "Add", "kind", "campaign", "name", name)
		Contains(t, refused.Words(), `The campaign "Spring launch" already exists.`)
	}
	refused := editor.Press("/campaigns", "Rename Example Bank", "name", "example health")
	Contains(t, refused.Words(), `The account "Example Health" already exists.`)
	Equal(t, "what was typed", editor.Form(refused, "Rename Example Bank").Get("name"), "example health")
	Equal(t, "the form that adds", editor.Form(refused, "Add").Get("name"), "")
	Contains(t, editor.Press("/campaigns", "Rename Spring launch", "name", " ").Words(), "needs a name")
	viewer := app.SignIn("viewer")
	events++ // the sign-in
	for _, act := range []string{"rename", "delete"} {
		Equal(t, act, viewer.Post("/campaigns/items/campaign/42/"+act, "name", "x").Status, http.StatusForbidden)
		for _, item := range []string{"campaign/7/", "page/42/", "persona/x/"} {
			Equal(t, item+act, editor.Post("/campaigns/items/"+item+act, "name", "x").Status, http.StatusNotFound)
		}
	}
	Equal(t, "events", len(app.Events()), events)

	stale := editor.Form(editor.Get("/campaigns"), "Rename Spring launch")
	editor.Follow(editor.Press("/campaigns", "Rename Spring launch", "name", "Spring Launch"))
	Equal(t, "a stale form", stale.With("name", "Mine").Submit().Status, http.StatusConflict)
	editor.Follow(editor.Press("/campaigns", "Add", "kind", "persona", "name", "Spring Launch"))
	editor.Follow(editor.Press("/campaigns", "Save audience", "persona", "7", "persona", "9"))
	Contains(t, strings.Join(app.Events(), "\n"),
		"campaign.rename Spring launch (name: Spring launch → Spring Launch)",
		"persona.create Spring Launch",
		"campaign.audience Spring Launch (personas: Platform engineers → Platform engineers, Security leads)")
}

func TestDeletingFromCampaignsAsksAndFreesNoID(t *testing.T) {
	t.Parallel()
	app := New(t)
	editor := app.SignIn("editor")
	catalogue := func() string { return editor.Get("/api/campaigns").Body }

	question := editor.Press("/campaigns", "Delete Support managers")
	Contains(t, question.Words(), "No campaign targets it.")
	editor.Follow(editor.Press("/campaigns", "Save audience", "persona", "11"))
	question = editor.Form(question, "Delete the persona").Submit()
	Contains(t, question.Words(), "leaves the audience of 1 campaign: Spring launch.")
	Contains(t, catalogue(), "Support managers")

	stale := editor.Form(editor.Get("/campaigns"), "Save audience")
	editor.Follow(editor.Form(question, "Delete the persona").Submit())
	Contains(t, catalogue(), `"personas":[],"accounts":[{"id":101`)
	editor.Follow(editor.Press("/campaigns", "Add", "kind", "persona", "name", "Support managers"))
	Contains(t, catalogue(), `{"id":12,"name":"Support managers"}`)
	Contains(t, stale.Submit().Words(), "There is no persona 11")

	question = editor.Press("/campaigns", "Delete Spring launch")
	Contains(t, question.Words(), "with its choice of audience: Example Bank.")
	editor.Follow(editor.Form(question, "Delete the campaign").Submit())
	Contains(t, catalogue(), `"campaigns":[]`, "Example Bank")
	Contains(t, strings.Join(app.Events(), "\n"),
		"persona.delete Support managers (targeted by: was Spring launch)",
		"campaign.delete Spring launch (audience: was Example Bank)")
}
