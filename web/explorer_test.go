package web_test

import (
	"bytes"
	"fmt"
	"net/url"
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
	terms := []string{
		"user:MEMBER1@example.com", "user:member*2@*", "-user:member3*", `client:"client 2"`, "grant:" + all[40].GrantID, all[700].SessionID, "tool:c1_*", "tool:c2_tool_1", "-connection:c3",
		"env:production", "-status:auto_run", "outcome:refused", "gate:6", all[300].Ref, "ref:" + all[500].Ref, "file77", "file7*", "reports/file12.md", "-reports", "tool_3", "since:30h", "until:5h",
	}
	rapid.Check(t, func(rt *rapid.T) {
		reader, text := rapid.SampledFrom([]models.Actor{Operator, Operator, member}).Draw(rt, "reader"), strings.Join(rapid.SliceOfN(rapid.SampledFrom(terms), 1, 2).Draw(rt, "terms"), " ")
		query, err := audit.ParseQuery(text)
		Must(rt, err)
		var exported bytes.Buffer
		Must(rt, audit.Export{WorkspaceID: app.WorkspaceID, Query: query, Reader: reader}.Stream(t.Context(), app.DB, &exported))
		var want, got []string
		for line := range bytes.Lines(exported.Bytes()) {
			row, _ := rawjson.ParseObject(line)
			want = append(want, row.Text("ref"))
		}
		for page := (audit.Page{Size: 400}); page.Size > 0; {
			calls, err := audit.SearchActions(t.Context(), app.DB, app.WorkspaceID, reader, query, page)
			Must(rt, err)
			for page.Size = len(calls); len(calls) > 0; calls = calls[1:] {
				got, page.Before = append(got, calls[0].Ref), calls[0].ID
			}
		}
		slices.Reverse(got)
		Equal(rt, text, fmt.Sprint(len(got), got), fmt.Sprint(len(want), want))
	})

	found, err := audit.Explore(t.Context(), app.DB, app.WorkspaceID, Operator, nil, 0, true)
	Must(t, err)
	var grouped audit.Tally
	for _, client := range found.Groups.Children {
		grouped = grouped.Plus(client.Tally)
	}
	Equal(t, "calls in the groups", grouped.Calls(), int64(len(all)))
	day, err := audit.Summarise(t.Context(), app.DB, app.WorkspaceID, Operator, 24*time.Hour)
	Must(t, err)
	today := slices.DeleteFunc(all, func(a *models.Action) bool { return a.CreatedAt.Before(day.Since) })
	Equal(t, "calls in the overview", day.Total.Calls(), int64(len(today)))
	Equal(t, "its refusals", day.Gates[0].Calls(), int64(len(slices.DeleteFunc(today, func(a *models.Action) bool { return a.Gate == 0 }))))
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
