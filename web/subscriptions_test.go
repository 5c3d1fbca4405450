package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// announceUntil has the server say that a resource changed until something comes of it: streams open in the background.
func (l *library) announceUntil(t *testing.T, uri, what string, holds func() bool) {
	t.Helper()
	Eventually(t, what, func() bool {
		Must(t, l.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri}))
		return holds()
	})
}

func TestASubscriptionLastsWhileItsResourceMayBeRead(t *testing.T) {
	t.Parallel()
	for _, eras := range [][2]string{{Legacy, Legacy}, {Legacy, Modern}, {Modern, Legacy}, {Modern, Modern}} {
		t.Run(eras[0]+" to "+eras[1], func(t *testing.T) {
			t.Parallel()
			app := New(t)
			lib := connectLibrary(app, "lib", eras[1])
			const followed = "behalf://lib/" + handbook
			var updates, resourceLists, promptLists atomic.Int32
			session := app.SDK("viewer", eras[0], &mcp.ClientOptions{
				ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) {
					Equal(t, "the updated URI", r.Params.URI, followed)
					updates.Add(1)
				},
				ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { resourceLists.Add(1) },
				PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) { promptLists.Add(1) },
			})
			Must(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: followed}))
			lib.announceUntil(t, handbook, "the client hears", func() bool { return updates.Load() > 0 })
			Contains(t, app.LastAction().ToolName+app.LastAction().Trace, "resource:lib_handbook", "resources/subscribe")

			app.Apply("connections: [{name: lib, tools: {'resource " + handbook + "': {surfaces: []}}}]")
			Eventually(t, "the server is left", func() bool { return strings.HasSuffix(lib.requests(), "unsubscribe "+handbook) })
			Eventually(t, "the list has changed", func() bool { return resourceLists.Load() == 1 })
			Equal(t, "changes of the prompts", promptLists.Load(), 0)
			Equal(t, "rows", len(app.Actions()), 1)
		})
	}
}

func TestASubscriptionIsRenewedWhenItsSessionEnds(t *testing.T) {
	t.Parallel()
	app := New(t)
	lib, client := connectLibrary(app, "lib", Legacy), initialized(app.Client("viewer"))
	Equal(t, "subscribed", sendRequest(client, "resources/subscribe", "", `"uri":"`+handbook+`"`).Code(), "ok")
	_, next := openStream(t, client, http.MethodGet, "")
	app.Apply("connections: [{name: lib, headers: {X-Key: another-key-0123456789}}]")
	Equal(t, "the client is told to read it again", next().Object("params").Text("uri"), handbook)
	Equal(t, "subscriptions upstream", strings.Count(" "+lib.requests(), " subscribe"), 2)

	sendRequest(client, "resources/unsubscribe", "", `"uri":"`+handbook+`"`)
	Eventually(t, "the server is left", func() bool { return strings.HasSuffix(lib.requests(), "unsubscribe "+handbook) })
}

func TestAUserFollowsOnlySoManyResources(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("plan: unlimited")
	lib, client := connectLibrary(app, "lib", Legacy), initialized(app.Client("viewer"))
	follow := func(client *Client, page int) string {
		return sendRequest(client, "resources/subscribe", "", fmt.Sprintf(`"uri":"doc://shelf/%d"`, page)).Code()
	}
	for page := range guard.MaxSubscriptions {
		Equal(t, "within the limit", follow(client, page), "ok")
	}
	Equal(t, "over it", follow(app.Client("viewer"), -1), "invalid_request")
	Lacks(t, lib.requests(), "shelf/-1")
	Equal(t, "another user", follow(app.Client("editor"), 1), "ok")
	sendRequest(client, "resources/unsubscribe", "", `"uri":"doc://shelf/0"`)
	Equal(t, "once one has ended", follow(client, -1), "ok")
}
