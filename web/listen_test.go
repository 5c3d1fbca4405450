package web_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAnUpstreamsChangeReachesClientsOnceAccepted(t *testing.T) {
	t.Parallel()
	for _, era := range []string{Legacy, Modern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			up := connectAsking(app, era)
			var told atomic.Int32
			session := app.SDK("editor", era, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Add(1) }})
			Equal(t, "advertised", session.InitializeResult().Capabilities.Tools.ListChanged, true)
			Eventually(t, "the new tool waits for review", func() bool {
				state, err := app.Guard.State(t.Context(), app.WorkspaceID)
				Must(t, err)
				if state.ToolsByName["up_arrives"] == nil {
					up.add("arrives", true) // again, in case the gateway's stream was not yet open
					time.Sleep(50 * time.Millisecond)
				}
				return state.ToolsByName["up_arrives"] != nil
			})
			Equal(t, "told of a withheld tool", told.Load(), 0)
			admin := app.SignIn("admin")
			admin.Save(admin.Press("/connections/up", "Accept selected"))
			Eventually(t, "the client is told", func() bool { return told.Load() == 1 })
		})
	}
}

// listenAs opens the stream of the client's era.
func listenAs(t *testing.T, client *Client) (status int, next func() rawjson.Object) {
	t.Helper()
	if client.Version == Legacy {
		return openStream(t, client, http.MethodGet, "")
	}
	client.Header.Set("Mcp-Method", "subscriptions/listen")
	status, next = openStream(t, client, http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen",`+
		`"params":{"notifications":{"toolsListChanged":true},"_meta":{%q:%q,%q:{}}}}`, mcp.MetaKeyProtocolVersion, Modern, mcp.MetaKeyClientCapabilities))
	if status == http.StatusOK {
		Equal(t, "first", next().Text("method"), "notifications/subscriptions/acknowledged")
	}
	return status, next
}

func TestAStreamFollowsOnlyItsCallersListAndAdmission(t *testing.T) {
	t.Parallel()
	for _, era := range []string{Legacy, Modern} {
		app := New(t)
		editor, viewer := app.Client("editor"), app.Client("viewer")
		editor.Version, viewer.Version = era, era
		_, toEditor := listenAs(t, editor)
		_, toViewer := listenAs(t, viewer)
		app.Delegate("editor")
		Equal(t, "the editor hears", toEditor().Text("method"), "notifications/tools/list_changed")
		app.Ban("viewer")
		Equal(t, "the viewer hears before the end", toViewer().Text("method"), "")
		status, _ := listenAs(t, viewer)
		Equal(t, "the viewer listens again", status, http.StatusForbidden)

		for range guard.MaxListeners - 1 {
			status, _ = listenAs(t, editor)
			Equal(t, "within the limit", status, http.StatusOK)
		}
		status, _ = listenAs(t, editor)
		Equal(t, "over the limit", status, http.StatusTooManyRequests)
		status, _ = listenAs(t, app.Client("admin"))
		Equal(t, "another user", status, http.StatusOK)
		app.Guard.EndListeners()
		Equal(t, "the editor hears at shutdown", toEditor().Text("method"), "")
	}
}

func TestListenersWhoSharedAListAreToldApart(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("twin", "editor")
	app.ConnectHTTP("up", upstreamtest.Options{})
	_, toEditor := listenAs(t, app.Client("editor"))
	_, toTwin := listenAs(t, app.Client("twin"))
	app.Apply("connections: [{name: up, access: {twin@example.com: own}}]")
	Equal(t, "the editor hears", toEditor().Text("method"), "notifications/tools/list_changed")

	// The twin's list is as it was, and the editor's now changes by the clock alone.
	app.Exec(fmt.Sprintf("INSERT INTO delegations (workspace_id, user_id, scope, expires_at, locked) "+
		`VALUES ('%s', '%s', '{"all":true}', '%s', FALSE)`, app.WorkspaceID, app.User("editor").ID, soon()))
	app.AddMember("another", "viewer")
	Equal(t, "the editor hears again", toEditor().Text("method"), "notifications/tools/list_changed")
	app.Guard.EndListeners()
	Equal(t, "the twin hears before the end", toTwin().Text("method"), "")
}

func soon() string {
	return time.Now().Add(time.Second).UTC().Format("2006-01-02 15:04:05.999999-07:00")
}

func TestAStreamEndsWithItsOwnTokenAndFreesItsPlace(t *testing.T) {
	t.Parallel()
	app := New(t)
	session, err := app.Tokens.Verify(app.Token("editor"))
	Must(t, err)
	caller := guard.Caller{
		WorkspaceID: app.WorkspaceID, UserID: session.UserID, Surface: models.SurfaceMCP, GrantID: session.GrantID,
	}
	var lasting *guard.Listener
	for range guard.MaxListeners - 1 {
		lasting, err = app.Guard.Listen(t.Context(), caller)
		Must(t, err)
	}
	brief := caller
	brief.TokenExpiresAt = time.Now().Add(time.Second)
	ending, err := app.Guard.Listen(t.Context(), brief)
	Must(t, err)
	Eventually(t, "the stream ends", func() bool { return hasEnded(ending) })
	Equal(t, "one of the same grant has ended", hasEnded(lasting), false)
	ending.Close() // as its handler does, which must not free a second place
	_, err = app.Guard.Listen(t.Context(), caller)
	Must(t, err)
	_, err = app.Guard.Listen(t.Context(), caller)
	Equal(t, "over the limit", err, guard.ErrTooManyListeners)
}

func hasEnded(listener *guard.Listener) bool {
	select {
	case <-listener.Ended:
		return true
	default:
		return false
	}
}
