package web_test

import (
	"bytes"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheIndexFindsWhatAFullReadDoes(t *testing.T) {
	t.Parallel()
	app := New(t)
	crowd(app, 6, 20)
	fillTrail(app, 3000, 2)
	all := app.Actions()
	member, err := models.LoadActor(t.Context(), app.DB, app.WorkspaceID, all[9].UserID, models.SurfaceBrowser)
	Must(t, err)
	// An age would name one moment for the full read, and a later one for the index.
	ago := func(age time.Duration) string { return time.Now().Add(-age).UTC().Format(time.RFC3339) }
	terms := []string{
		"user:MEMBER1@example.com", "user:member*2@*", "-user:member3*", `client:"client 2"`, "grant:" + all[40].GrantID, all[700].SessionID, "tool:c1_*", "tool:c2_tool_1", "-connection:c3",
		"env:production", "-status:auto_run", "outcome:refused", "gate:6", all[300].Ref, "ref:" + all[500].Ref, "file77", "file7*", "*le77", "f*7*d", "r*7", "ref:" + all[9].Ref[:2] + "*", `card:""`, "-card:z*", "reports/file12.md", "-reports", "tool_3",
		"since:" + ago(30*time.Hour), "until:" + ago(5*time.Hour),
	}
	rapid.Check(t, func(rt *rapid.T) {
		reader, text := rapid.SampledFrom([]models.Actor{Operator, Operator, member}).Draw(rt, "reader"), strings.Join(rapid.SliceOfN(rapid.SampledFrom(terms), 1, 2).Draw(rt, "terms"), " ")
		query, err := audit.ParseQuery(text)
		Must(rt, err)
		var exported bytes.Buffer
		_, err = audit.Export{WorkspaceID: app.WorkspaceID, Query: query, Reader: reader}.Stream(t.Context(), app.DB, &exported)
		Must(rt, err)
		var want, got []string
		for line := range bytes.Lines(exported.Bytes()) {
			row, _ := rawjson.ParseObject(line)
			want = append(want, row.Text("ref"))
		}
		search := audit.Search{WorkspaceID: app.WorkspaceID, Reader: reader, Query: query}
		for page, more := (audit.Page{Size: 400}), true; more; {
			found, err := search.Explore(t.Context(), app.DB, audit.View{Page: page})
			Must(rt, err)
			for _, call := range found.Calls {
				got, page.Before = append(got, call.Ref), call.ID
			}
			more = found.HasOlder
		}
		slices.Sort(got)
		slices.Sort(want)
		Equal(rt, text, fmt.Sprint(len(got), got), fmt.Sprint(len(want), want))
	})
}

func TestNoSearchOrExportLeaksAPayload(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Client("editor").Call("up_echo", `{"note":"Caf\u00e9 merger","password":"swordfish"}`)
	ref := app.LastAction().Ref
	finds := func(name, query string) bool {
		return strings.Contains(app.SignIn(name).Get("/audit?q="+url.QueryEscape(query)).Body, ref)
	}
	Equal(t, "its user, by a word", finds("editor", "CAFÉ"), true)
	Equal(t, "by a masked word", finds("admin", "swordfish"), false)
	Equal(t, "support, by a word", finds("support", "merger"), false)
	Equal(t, "support, by excluding it", finds("support", "-merger"), true)
	Equal(t, "another member", finds("viewer", "tool:up_echo"), false)
	admin := app.Client("admin")
	Lacks(t, admin.Call("search_audit", `{"query":"merger"}`).Body, ref)
	found := admin.Call("search_audit", `{"query":"tool:up_*"}`).Body
	Contains(t, found, ref)
	Lacks(t, found, "merger")
	Contains(t, admin.Call("search_audit", `{"query":"staus:x"}`).Text(), "there is no key staus")

	export := func(name, query string) string { return app.SignIn(name).Press("/audit?q="+query, "As CSV").Body }
	Contains(t, export("admin", "merger"), "merger")
	Contains(t, export("support", "tool:up_echo"), ref)
	Lacks(t, export("support", "tool:up_echo")+export("viewer", ""), "merger")
	Equal(t, "exports on record", countEvents(app, "audit.export"), 4)
	Lacks(t, strings.Join(app.Events(), "\n"), "merger")
}

// countsOf is what the explorer and the overview say of the whole trail.
func countsOf(app *App) (grouped, summed audit.Tally) {
	all := audit.Search{WorkspaceID: app.WorkspaceID, Reader: Operator}
	found, err := all.Explore(app.T.Context(), app.DB, audit.View{Counting: audit.CountAlways, Zone: time.UTC})
	Must(app.T, err)
	summary, err := all.Summarise(app.T.Context(), app.DB)
	Must(app.T, err)
	return found.Counts.Groups.Tally, summary.Total
}

func search(app *App, text string) []*audit.Call {
	query, err := audit.ParseQuery(text)
	Must(app.T, err)
	calls, err := audit.Search{WorkspaceID: app.WorkspaceID, Reader: Operator, Query: query}.Newest(app.T.Context(), app.DB, 5000)
	Must(app.T, err)
	return calls
}

// agedTrail has calls over four days. It leaves out the new call that fillTrail starts with, at which a purge would stop.
func agedTrail(t *testing.T) *App {
	source := New(t)
	crowd(source, 6, 20)
	fillTrail(source, 2000, 4)
	app, calls := New(t), source.Actions()[1:]
	for _, a := range calls {
		a.ID, a.WorkspaceID = 0, app.WorkspaceID
	}
	_, err := app.DB.NewInsert().Model(&calls).Exec(t.Context())
	Must(t, err)
	Must(t, audit.Index(t.Context(), app.DB))
	return app
}

func TestAPurgedArgumentLeavesNoWordBehind(t *testing.T) {
	t.Parallel()
	app := agedTrail(t)
	app.Apply("retention: {payloads: 2d}")
	Must(t, purgeIn(app, 0))
	var kept []*models.Action
	for _, a := range app.Actions() {
		if a.InputsJSON != "" {
			kept = append(kept, a)
		}
	}
	Equal(t, "some are kept, and some not", len(kept) > 900 && len(kept) < 1100, true)
	Equal(t, "found by a word that all had", len(search(app, "reports")), len(kept))
	lastPurged := fmt.Sprint(2000 - len(kept) - 1) // its argument n
	Equal(t, "the last purged call's word", countRows(app, "call_index WHERE words LIKE '% "+lastPurged+" %'"), 0)

	Must(t, purgeIn(app, 3))
	Equal(t, "found after all are purged", len(search(app, "reports"))+len(search(app, "file7*")), 0)
	Equal(t, "words in the index", countRows(app, "call_words"), 0)
	Lacks(t, app.Dump(), "reports", "file7")
}

func TestCountsAgreeWithTheRowsAfterAPurge(t *testing.T) {
	t.Parallel()
	app := agedTrail(t)
	app.Apply("retention: {rows: 2d}")
	Must(t, purgeIn(app, 0))
	left := len(app.Actions())
	Equal(t, "some are kept, and some not", left > 900 && left < 1100, true)
	refused := int64(len(search(app, "outcome:refused")))
	grouped, summed := countsOf(app)
	Equal(t, "the groups", fmt.Sprint(grouped.Calls(), grouped.Refused), fmt.Sprint(left, refused))
	Equal(t, "the overview", summed, grouped)
	Equal(t, "found by the index", len(search(app, "source:mcp source:assistant")), left)

	Must(t, purgeIn(app, 3))
	for _, table := range []string{"ai_actions", "call_index", "call_labels", "call_counts", "call_words", "call_pending", "grant_rows"} {
		Equal(t, "rows of "+table, countRows(app, table), 0)
	}
	Equal(t, "the chain", verdict(app, nil), "intact")
}

func TestAPastedErrorOpensItsCallInItsTimeline(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("viewer")
	client.Call("up_echo", `{}`)
	earlier := app.LastAction()
	failure := client.Call("up_write", `{}`).Text()
	ref, support := app.LastAction().Ref, app.SignIn("support")
	paste := func(who *Visitor, place, text string) string {
		return who.Get(who.Get("/audit?" + place + "&q=" + url.QueryEscape(text)).Header.Get("Location")).Body
	}
	for _, text := range []string{
		ref, "ref: " + ref, `"ref":"` + ref + `",`, app.URL + "/audit/" + ref, failure,
		"`" + ref + "`", ref + ".", "(" + ref + ")", "Reference ID: " + ref, "It said " + strings.ToUpper(ref) + ", I think.",
	} {
		Contains(t, support.Get("/audit?q="+url.QueryEscape(text)).Body, "Refused at gate 7")
		for _, place := range []string{"with=", "with=user:nobody", "log=admin&with="} {
			page := paste(support, place, text)
			Contains(t, page, "Refused at gate 7", earlier.Ref, "Remove grant:"+earlier.GrantID)
		}
		Lacks(t, paste(app.SignIn("editor"), "with=", text), "Refused at gate 7", earlier.Ref)
	}
	for _, text := range []string{"-ref:" + ref, "-" + ref, "card:" + ref} {
		Lacks(t, paste(support, "with=", text), "Refused at gate 7")
	}
	Contains(t, support.Get("/audit?q=ref:"+ref).Body, "Refused at gate 7", earlier.Ref)
}

func TestEveryGroupCanBeReached(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Client("editor").Call("up_echo", `{}`)
	calls := make([]models.Action, 22*6*4)
	for i := range calls {
		calls[i] = *app.LastAction()
		calls[i].ID, calls[i].Ref, calls[i].Client, calls[i].SessionID = 0, models.NewRef(), fmt.Sprint("Agent ", i%22), fmt.Sprint("mcp:", i)
		calls[i].GrantID = fmt.Sprint("g", i%(22*6))
	}
	_, err := app.DB.NewInsert().Model(&calls).Exec(t.Context())
	Must(t, err)
	admin := app.SignIn("admin")
	reached := map[string]bool{}
	links := regexp.MustCompile(`href="([^"]+)">(?:Next \w+|All \d+ \w+)</a>`)
	for waiting, seen := []string{"/audit?q=env:staging"}, map[string]bool{}; len(waiting) > 0; waiting = waiting[1:] {
		page := admin.Get(waiting[0]).Body
		for _, session := range regexp.MustCompile(`<code>(mcp:\d+)</code>`).FindAllStringSubmatch(page, -1) {
			reached[session[1]] = true
		}
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			if address := html.UnescapeString(link[1]); !seen[address] {
				waiting, seen[address] = append(waiting, address), true
			}
		}
	}
	for _, call := range calls {
		Equal(t, call.SessionID+" is reached", reached[call.SessionID], true)
	}
}
