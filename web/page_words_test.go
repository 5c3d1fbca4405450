package web_test

import (
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// parkOwnCall makes a workspace's one call, which waits for its requester, the editor.
func parkOwnCall(app *App) (ref string) {
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`rules: [{name: ask, when: 'tool.effect != "read"', then: approve, approvers: requester}]`)
	return app.Client("editor").Call("up_write", `{}`).Refusal().Text("ref")
}

func TestPagesSayACountOnceAndInTheRightNumber(t *testing.T) {
	t.Parallel()
	app := New(t)
	parkOwnCall(app)
	editor := app.SignIn("editor")
	Contains(t, editor.Get("/").Words(), "1 Call 0 Refused", "1 Card waiting", "0 Connections failing")
	Contains(t, editor.Get("/connect").Words(), ". As a list, the tools come to")
}

func TestACardSpeaksToItsRequester(t *testing.T) {
	t.Parallel()
	app := New(t)
	path := "/approvals/" + parkOwnCall(app)
	Contains(t, app.SignIn("editor").Get(path).Words(), "Needs your approval", "It asks for your approval.")
	Contains(t, app.SignIn("admin").Get(path).Words(), "Needs the requester", "It asks for the requester.")
}
