package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func page(app *App, id string) *content.Page {
	app.T.Helper()
	found, err := content.GetPage(app.T.Context(), app.DB, app.WorkspaceID, id)
	Must(app.T, err)
	return found
}

func scheduleAt(client *Client, id string, at time.Time) Answer {
	arguments := fmt.Sprintf(`{"pageIds":[%q],"publishedAt":%q}`, id, at.Format(time.RFC3339Nano))
	client.Call("schedule_pages", arguments)
	return client.Call("schedule_pages", confirmed(arguments))
}

func TestAnAgentsBodyIsASuggestion(t *testing.T) {
	t.Parallel()
	app := New(t)
	agent, editor := app.Client("editor"), app.SignIn("editor")
	original := page(app, "draft-post").Body
	suggest := func(body string) string {
		return agent.Call("update_page_draft", `{"pageId":"draft-post","body":"`+body+`"}`).JSON().Text("suggestionId")
	}
	first, second := suggest("First <b>idea</b>"), suggest("Second idea")
	Equal(t, "the same call again", suggest("Second idea"), second)
	Equal(t, "the body", page(app, "draft-post").Body, original)
	Contains(t, editor.Get("/pages/draft-post").Body, "<ins>First &lt;b&gt;idea&lt;/b&gt;", "<del>Notes towards", "an agent of editor@example.com")

	decide := func(who *Visitor, id, decision string) int {
		return who.Post("/pages/draft-post/suggestions/"+id, "decision", decision).Status
	}
	Equal(t, "a viewer accepts", decide(app.SignIn("viewer"), first, "accept"), http.StatusForbidden)
	Equal(t, "an editor accepts", decide(editor, first, "accept"), http.StatusSeeOther)
	Contains(t, editor.Get("/pages/draft-post").Words(), "Stale")
	Contains(t, agent.Call("get_page", `{"pageId":"draft-post"}`).Text(), `"stale":true`)
	Equal(t, "accepting the stale one", decide(editor, second, "accept"), http.StatusConflict)
	Equal(t, "rejecting it", decide(editor, second, "reject"), http.StatusSeeOther)
	Equal(t, "the body", page(app, "draft-post").Body, "First <b>idea</b>")
}

func TestAnyEditVoidsApprovalAndLeavesTheLiveRevision(t *testing.T) {
	t.Parallel()
	app := New(t)
	agent, editor := app.Client("editor"), app.SignIn("editor")
	live := page(app, "welcome")
	agent.Call("update_page_draft", `{"pageId":"launch-post","title":"Unreviewed"}`)
	agent.Call("update_page_draft", `{"pageId":"release-notes","body":"Unreviewed"}`)
	editor.Post("/pages/welcome", "title", "Hello", "body", "a\r\nb", "version", "1")
	for _, id := range []string{"launch-post", "release-notes", "welcome"} {
		edited := page(app, id)
		Equal(t, id, fmt.Sprint(edited.State, edited.ApprovedBy, edited.ScheduledAt.IsZero()), "drafttrue")
		Contains(t, scheduleAt(agent, id, time.Now()).Text(), `"scheduled":0,"failed":1`)
	}
	edited := page(app, "welcome")
	Equal(t, "the working copy", edited.Body, "a\nb")
	Equal(t, "the live revision", edited.LiveTitle+edited.LiveBody, live.LiveTitle+live.LiveBody)

	for _, action := range []string{"/approve", "/publish", ""} {
		response := editor.Post("/pages/launch-post"+action, "version", "1", "title", "Mine", "body", "Typed text")
		Equal(t, "acting on a version that was since changed: "+action, response.Status, http.StatusConflict)
		Equal(t, "what was typed is kept", strings.Contains(response.Body, "Typed text"), action == "")
	}
	Equal(t, "the page", fmt.Sprint(page(app, "launch-post").State, " ", page(app, "launch-post").Title), "draft Unreviewed")
}

func TestAScheduledPageGoesLiveAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	app := New(t)
	agent := app.Client("editor")
	at := time.Now().Add(time.Second).Truncate(time.Millisecond)
	Contains(t, scheduleAt(agent, "launch-post", at).Text(), `"scheduled":1,"failed":0`)
	app = app.Restart()
	Eventually(t, "the page is live", func() bool { return page(app, "launch-post").IsLive() })
	published := page(app, "launch-post")
	Equal(t, "too early", published.LiveAt.Before(at), false)
	Equal(t, "live text", published.LiveBody, published.Body)
	Equal(t, "a page that is due later", page(app, "release-notes").IsLive(), false)
	Equal(t, "events", countEvents(app, "server page.publish launch-post"), 1)
}

func TestMarkdownStaysInert(t *testing.T) {
	t.Parallel()
	app := New(t)
	body := `**bold** <script>alert(1)</script> [link](javascript:alert(1)) ![pixel](https://tracker.example/p.png) <img src=x onerror=alert(1)>`
	id := app.Client("editor").Call("create_page_draft", fmt.Sprintf(`{"title":"<i>Launch</i> post","body":%q}`, body)).JSON().Text("id")
	shown := app.SignIn("viewer").Get("/pages/" + id).Body
	Contains(t, shown, "<strong>bold</strong>", "&lt;i&gt;Launch")
	Lacks(t, shown, "<script>alert", "<img", `href="javascript`, "<i>")
}

// A person approves now and then; an admin's agent calls whatever it likes. Only text that the person saw may be live.
func TestNoSequenceOfMCPCallsMakesUnapprovedTextLive(t *testing.T) {
	t.Parallel()
	base, wentLive := New(t), 0
	rapid.Check(t, func(t *rapid.T) {
		app := base.Another(models.NewRef())
		app.AddMember("admin", models.RoleAdmin)
		app.Apply("{plan: unlimited, settings: {pages: true}}")
		agent, approved, writes := app.Client("admin"), map[string]bool{}, 0
		fresh := func() string { writes++; return fmt.Sprint("text ", writes) }
		ids := []string{agent.Call("create_page_draft", `{"title":"First"}`).JSON().Text("id")}
		anyPage := func(t *rapid.T) string { return rapid.SampledFrom(ids).Draw(t, "page") }

		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) {
				if len(ids) == 2 {
					t.Skip("enough pages")
				}
				ids = append(ids, agent.Call("create_page_draft", fmt.Sprintf(`{"title":%q,"body":%q}`, fresh(), fresh())).JSON().Text("id"))
			},
			"edit": func(t *rapid.T) {
				field := rapid.SampledFrom([]string{`"title":%q`, `"body":%q`, `"title":%[1]q,"body":%[1]q`, `"title":%q,"status":"approved"`}).Draw(t, "field")
				agent.Call("update_page_draft", fmt.Sprintf(`{"pageId":"`+anyPage(t)+`",`+field+`}`, fresh()))
			},
			"schedule": func(t *rapid.T) {
				scheduleAt(agent, anyPage(t), time.Now().Add(rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "delay")))
			},
			"guess a tool": func(t *rapid.T) {
				agent.Call(rapid.SampledFrom(assistantOnly).Draw(t, "tool"), `{"pageId":"`+anyPage(t)+`"}`)
			},
			"a person approves": func(t *rapid.T) {
				seen := page(app, anyPage(t))
				if seen.State != content.Draft {
					t.Skip("not a draft")
				}
				app.Change(func(ctx context.Context, c *models.Change) error {
					_, err := content.Approve(ctx, c, content.Verdict{PageID: seen.ID, Seen: seen.Version})
					return err
				})
				approved[seen.Title+"\n"+seen.Body] = true
			},
			"an hour passes": func(t *rapid.T) {
				_, err := app.DB.WriteOne(t.Context(), "UPDATE pages SET scheduled_at = ? WHERE workspace_id = ? AND scheduled_at IS NOT NULL", models.Now(), app.WorkspaceID)
				Must(t, err)
			},
			"": func(t *rapid.T) {
				Must(t, content.PublishDue(t.Context(), app.DB))
				for _, id := range ids {
					if now := page(app, id); now.IsLive() {
						wentLive++
						Equal(t, id+" is live with approved text", approved[now.LiveTitle+"\n"+now.LiveBody], true)
					}
				}
			},
		})
	})
	Equal(t, "some page went live", wentLive > 0, true)
}

func TestAnOldFormCannotApproveAPageThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	agent, editor := app.Client("editor"), app.SignIn("editor")
	Equal(t, "id", agent.Call("create_page_draft", `{"title":"Überblick","body":"seen"}`).JSON().Text("id"), "uberblick")
	seen := editor.Get("/pages/uberblick").Field("version")
	editor.Form(editor.Post("/pages/uberblick/delete", "version", seen), "Delete for good").Submit()
	agent.Call("create_page_draft", `{"title":"Überblick","body":"never seen"}`)
	before := app.Domain()
	Equal(t, "status", editor.Post("/pages/uberblick/approve", "version", seen).Status, http.StatusConflict)
	Contains(t, agent.Call("schedule_pages", `{"pageIds":["launch-post"],"publishedAt":"9999-12-31T23:59:59-12:00"}`).Text(), "more than 100 years ahead")
	Equal(t, "stored data", app.Domain(), before)
}
