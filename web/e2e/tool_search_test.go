package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/toolsearch"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// request is a query with the operations of Gitea's that would answer it. Both are a model's work.
type request struct {
	query      string
	operations []string
}

func labelledRequests(t testing.TB, name string) (requests []request) {
	text, err := os.ReadFile("testdata/" + name + ".tsv")
	Must(t, err)
	for line := range strings.Lines(string(text)) {
		query, operations, _ := strings.Cut(strings.TrimSpace(line), "\t")
		requests = append(requests, request{query, strings.Split(operations, ",")})
	}
	Equal(t, "the requests in "+name, len(requests), 100)
	return requests
}

// withGitea connects all of a real Gitea's operations so many times over.
func withGitea(t testing.TB, copies int) *App {
	app, g := New(t), startGitea(t)
	for i := range copies {
		app.Connect(fmt.Sprint("gitea", i), "kind: openapi", "spec: "+g.url+"/swagger.v1.json", "url: "+g.url+"/api/v1")
	}
	return app
}

func (r request) send(client *Client) Answer {
	answer := client.Call("find_tools", `{"query":`+string(rawjson.String(r.query))+`}`)
	Equal(client.T, r.query, answer.Code(), "ok")
	return answer
}

// foundInFirstFive counts the requests for which a right tool is among those that come with their schemas.
func foundInFirstFive(app *App, requests []request) (count int) {
	state, err := app.Guard.State(app.T.Context(), app.WorkspaceID)
	Must(app.T, err)
	client := app.Searcher("editor")
	for _, r := range requests {
		tools := rawjson.Elements(r.send(client).JSON().Get("tools"))
		Equal(app.T, "at most five", len(tools) <= 5, true)
		for _, raw := range tools {
			if tool, _ := rawjson.ParseObject(raw); slices.Contains(r.operations, state.ToolsByName[tool.Text("name")].UpstreamName) {
				count++
				break
			}
		}
	}
	return count
}

func TestSearchFindsGiteasOperations(t *testing.T) {
	t.Parallel()
	if found := foundInFirstFive(withGitea(t, 1), labelledRequests(t, "agent_queries")); found < 90 {
		t.Errorf("a right tool is in the first five for %d of 100 queries", found)
	}
}

func BenchmarkSearchQuality(b *testing.B) {
	app := withGitea(b, 1)
	app.Apply("plan: unlimited")
	for _, name := range []string{"agent_queries", "user_requests"} {
		b.Run(name, func(b *testing.B) {
			requests := labelledRequests(b, name)
			for b.Loop() {
				b.ReportMetric(float64(foundInFirstFive(app, requests)), "%-in-first-five")
			}
		})
	}
}

// BenchmarkSearchSpeed has over 5,000 tools, each in eleven copies, so that every word has many matches.
func BenchmarkSearchSpeed(b *testing.B) {
	app := withGitea(b, 11)
	app.Apply("plan: unlimited")
	requests := slices.Concat(labelledRequests(b, "agent_queries"), labelledRequests(b, "user_requests"))
	client, asker := app.Searcher("editor"), guard.Origin{WorkspaceID: app.WorkspaceID, UserID: app.User("editor").ID, Surface: models.SurfaceBrowser}
	Equal(b, "over 5,000 tools", len(app.Client("editor").List().Tools()) > 5000, true)
	requests[0].send(client)
	b.Run("search", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, err := app.Guard.Find(b.Context(), asker, requests[i%len(requests)].query)
			Must(b, err)
		}
	})
	b.Run("whole call", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			requests[i%len(requests)].send(client)
		}
	})
	state, err := app.Guard.State(b.Context(), app.WorkspaceID)
	Must(b, err)
	b.Run("deciding on every tool", func(b *testing.B) {
		for b.Loop() {
			policy.ListFor(state, asker.UserID, models.SurfaceMCP, time.Now())
		}
	})
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			toolsearch.New(state.Tools)
		}
	})
}
