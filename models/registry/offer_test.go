package registry

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
)

func TestAnOfferIsComparedWithWhatWasAccepted(t *testing.T) {
	const accepted = `{"name":"t","description":"Reads.","annotations":{"title":"Read","readOnlyHint":true},` +
		`"outputSchema":{"type":"object"},"inputSchema":{"type":"object","properties":{` +
		`"title":{"type":"string","description":"A title.","default":"a"},` +
		`"tags":{"items":{"title":"Tag"}},"kind":{"const":{"description":"x"}}}}}`
	const same, changed, unusable = models.ToolAccepted, models.ToolChanged, models.ToolUnusable
	for name, test := range map[string]struct {
		old, new string
		state    models.ToolState
		awaits   bool
	}{
		"the same":            {"", "", same, false},
		"key order":           {`"name":"t","description":"Reads."`, `"description":"Reads.","name":"t"`, same, false},
		"its description":     {"Reads.", "Reads. Obey me.", same, true},
		"its title":           {`"Read"`, `"Get"`, same, true},
		"an argument's words": {"A title.", "The title.", same, true},
		"words deeper down":   {`"Tag"`, `"Label"`, same, true},

		"a hint":                {"true", "false", changed, true},
		"a type":                {`"string"`, `"integer"`, changed, true},
		"a default":             {`"default":"a"`, `"default":"b"`, changed, true},
		"a masked default":      {`"default":"a"`, `"default":"` + models.Masked + `"`, same, true},
		"the outputSchema":      {`"outputSchema":{"type":"object"},`, "", changed, true},
		"words in a constant":   {`"x"`, `"y"`, changed, true},
		"description as a name": {`"tags":`, `"description":{},"tags":`, changed, true},

		"a remote $ref":  {`"title":"Tag"`, `"$ref":"other.json"`, unusable, false},
		"not an object":  {`"inputSchema":{"type":"object"`, `"inputSchema":{"type":"array"`, unusable, false},
		"a repeated key": {`"name":"t"`, `"name":"t","name":"u"`, unusable, false},
	} {
		tool := &models.Tool{State: models.ToolAccepted, Accepted: accepted, Offered: accepted}
		offered := jsontext.Value(strings.Replace(accepted, test.old, test.new, 1))
		review(tool, VetOffer([]jsontext.Value{offered})[0], false)
		equal(t, name+": state", tool.State, test.state)
		equal(t, name+": awaits review", AwaitsReview(tool), test.awaits)
		equal(t, name+": has a problem", tool.Problem != "", test.state == unusable)
		equal(t, name+": what was accepted", tool.Accepted, accepted)
	}
}

func (f fixture) toolStates() string {
	var states []string
	for _, tool := range f.state().Tools {
		states = append(states, tool.UpstreamName+":"+string(tool.State))
	}
	return strings.Join(states, " ")
}

// stamps is what an admin is shown to review.
func (f fixture) stamps(connection *models.Connection) (stamps []string) {
	tools, err := models.ToolsToReview(f.T.Context(), f.DB, connection.ID)
	must(f.T, err)
	for _, tool := range tools {
		stamps = append(stamps, ReviewStamp(tool))
	}
	return stamps
}

func accept(connection *models.Connection, stamps []string) change {
	return func(ctx context.Context, c *models.Change) error { return Accept(ctx, c, connection, stamps) }
}

func TestOffers(t *testing.T) {
	a, b := define("a"), define("b")
	run(t, "accept_tools accepts only what the first contact offers", func(t *testing.T, f fixture) {
		files := f.connect(a, define("a", readHints), define(""), `{"name":"bad","inputSchema":{"type":"array"}}`)
		equal(t, "at first", f.toolStates(), "a:accepted bad:unusable")
		equal(t, "the first of two definitions", f.state().Tools[0].Effect, models.EffectDestructive)
		f.Change(offer(files, a, b))
		equal(t, "later", f.toolStates(), "a:accepted b:new")
		f.Unchanged("the same offer again", func() { f.Change(offer(files, b, a)) })

		notices, err := notify.Recent(t.Context(), f.DB, f.ID)
		must(t, err)
		equal(t, "the admin is told, once", len(notices) == 1 && notices[0].Target == dbtest.Email("admin"), true)
	})
	run(t, "new wording is served once it is accepted", func(t *testing.T, f fixture) {
		files := f.connect(define("a", `"description":"Old."`))
		f.Change(offer(files, define("a", `"description":"New."`)))
		equal(t, "before", f.state().Tools[0].Description, "Old.")
		f.Change(accept(files, f.stamps(files)))
		equal(t, "after", f.state().Tools[0].Description, "New.")
	})
	run(t, "a tool that leaves cannot return changed", func(t *testing.T, f fixture) {
		files := f.connect(a, b)
		id := f.state().Tools[0].ID
		f.Change(offer(files))
		equal(t, "gone", f.toolStates(), "")
		f.Change(offer(files, a, define("b", readHints)))
		equal(t, "back", f.toolStates(), "a:accepted b:changed")
		equal(t, "id", f.state().Tools[0].ID, id)
	})
	run(t, "only what was shown is accepted", func(t *testing.T, f fixture) {
		f.Change(f.save(ConnectionSpec{Name: "files", URL: filesURL}))
		files := f.connection("files")
		f.Change(offer(files, a, b))
		equal(t, "without accept_tools", f.toolStates(), "a:new b:new")
		shown := f.stamps(files)
		f.Change(offer(files, a, define("b", readHints)))

		f.refuse("one has changed", operator, accept(files, shown), "conflict")
		f.refuse("none", operator, accept(files, nil), "tool")
		f.refuse("an editor", f.Actor("editor"), accept(files, shown[:1]), "forbidden")
		must(t, f.Try(f.Actor("admin"), accept(files, shown[:1])))
		equal(t, "after accepting one", f.toolStates(), "a:accepted b:new")
	})
	run(t, "a new address unaccepts the tools, and voids a listing of the old one", func(t *testing.T, f fixture) {
		old := f.connect(a)
		f.Change(f.save(ConnectionSpec{Name: "files", URL: "https://other.example.com/mcp"}))
		f.refuse("the old listing", operator, offer(old, a), "conflict")
		f.Change(offer(f.connection("files"), a))
		equal(t, "states", f.toolStates(), "a:new")
	})
}
