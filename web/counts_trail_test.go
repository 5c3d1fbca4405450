package web_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// realCalls makes a call of each kind through the gateway, and returns the rows of each.
func realCalls(app *App) (kinds [][]*models.Action) {
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`{retention: {payloads: forever}, rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver}}]}`)
	editor, approver := app.Client("editor"), app.SignIn("approver")
	park := func(note string) string {
		return editor.Call("up_write", `{"note":"`+note+`"}`).Refusal().Text("ref")
	}
	for _, flow := range []func(){
		func() { editor.Call("up_echo", `{"note":"plain"}`) },
		func() { editor.Call("whoami", `{}`) },
		func() { editor.Call("up_fail", `{}`) },
		func() { editor.Call("no_such_tool", `{}`) },
		func() { editor.Call("publish_page", `{}`) },
		func() { park("waits") },
		func() { approver.Press("/approvals/"+park("rejected"), "Reject", "reason", "No.") },
		func() {
			card := park("approved")
			park("approved")
			approver.Press("/approvals/"+card, "Approve")
			editor.Call("up_write", `{"note":"approved"}`)
			editor.Call("check_approval", `{"ref":"`+card+`"}`)
		},
	} {
		before := len(app.Actions())
		flow()
		kinds = append(kinds, app.Actions()[before:])
	}
	running := *kinds[0][0]
	running.Status = models.StatusRunning
	return append(kinds, []*models.Action{&running})
}

// generateTrail adds copies of real calls around a moment, by several callers, and indexes all but the last of them.
func generateTrail(app *App, random *rand.Rand, around time.Time, calls int) {
	kinds := realCalls(app)
	var rows []models.Action
	for range calls {
		reach := oneOf(random, 20*time.Minute, 3*time.Hour, 2*day, 20*day)
		at := around.Add(time.Duration(random.Int64N(2*int64(reach))) - reach).Truncate(oneOf(random, time.Microsecond, time.Minute, time.Hour))
		caller, refs := random.IntN(9), map[string]string{"": ""}
		session := fmt.Sprintf("mcp:%d-%d", caller, random.IntN(5))
		kind := kinds[max(0, random.IntN(len(kinds)+6)-6)]
		for _, real := range kind {
			refs[real.Ref] = models.NewRef()
		}
		for _, real := range kind {
			row := *real
			row.ID, row.CreatedAt = 0, at
			row.Ref, row.ApprovalRef, row.ReplayOf = refs[real.Ref], refs[real.ApprovalRef], refs[real.ReplayOf]
			row.UserEmail, row.UserID = fmt.Sprintf("member%d@example.com", caller%4), fmt.Sprint("u", caller%4)
			row.Client, row.GrantID, row.SessionID = []string{"Claude", "My *editor*", "cursor"}[caller%3], fmt.Sprint("g", caller), session
			if caller == 8 {
				row.Client, row.GrantID, row.Source = "Assistant", "", models.SurfaceAssistant
			}
			rows = append(rows, row)
			at = at.Add(time.Duration(random.IntN(40)) * time.Minute) // a card's steps may lie in another bar
		}
	}
	// The index is filled twice, so that some cards end after their first row has been seen.
	for _, part := range [][]models.Action{rows[:300], rows[300 : len(rows)-60], rows[len(rows)-60:]} {
		_, err := app.DB.NewInsert().Model(&part).Exec(app.T.Context())
		Must(app.T, err)
		Must(app.T, audit.Index(app.T.Context(), app.DB))
	}
}

// plainCall is a call as a reader of the export works it out, without the fields that the export derives.
type plainCall struct {
	audit.ActionRecord
	last    audit.ActionRecord
	outcome string
	rows    int
}

func recordsIn(t T, export string) (records []audit.ActionRecord) {
	for line := range strings.Lines(export) {
		var record audit.ActionRecord
		Must(t, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}

func plainCalls(records []audit.ActionRecord) (calls []*plainCall) {
	byRef := map[string]*plainCall{}
	for _, row := range records {
		call := byRef[row.ApprovalRef]
		if call == nil {
			call = &plainCall{ActionRecord: row, last: row}
			calls, byRef[row.Ref] = append(calls, call), call
		} else if call.last.Status == models.StatusAwaiting && row.ToolName == call.ToolName {
			call.last = row
		}
		call.rows++
	}
	for _, call := range calls {
		byStatus := map[models.Status]string{
			"auto_run": "ran", "approved": "ran", "errored": "failed", "rejected": "refused", "awaiting_user_approval": "parked", "running": "running",
		}
		call.outcome = byStatus[call.last.Status]
		if call.last.Gate > 0 {
			call.outcome = "refused"
		}
	}
	return calls
}

type plainCondition func(*plainCall) bool

func where(calls []*plainCall, holds plainCondition) []*plainCall {
	return slices.DeleteFunc(slices.Clone(calls), func(c *plainCall) bool { return !holds(c) })
}

// plainValues reads the keys that pickers and groups count by.
var plainValues = map[string]func(*plainCall) string{
	"user":       func(c *plainCall) string { return c.User },
	"client":     func(c *plainCall) string { return c.Client },
	"grant":      func(c *plainCall) string { return c.GrantID },
	"session":    func(c *plainCall) string { return c.SessionID },
	"source":     func(c *plainCall) string { return string(c.Source) },
	"tool":       func(c *plainCall) string { return c.ToolName },
	"connection": func(c *plainCall) string { return c.Connection },
	"outcome":    func(c *plainCall) string { return c.outcome },
	"gate":       func(c *plainCall) string { return fmt.Sprint(c.last.Gate) },
}

// plainTerms are the terms that filters are made of, each with what it means.
var plainTerms = map[string]plainCondition{
	"user:MEMBER1@example.com": func(c *plainCall) bool { return c.User == "member1@example.com" },
	"user:member2*":            func(c *plainCall) bool { return c.User == "member2@example.com" },
	"-user:member3@*":          func(c *plainCall) bool { return c.User != "member3@example.com" },
	`client:"my **editor**"`:   func(c *plainCall) bool { return c.Client == "My *editor*" },
	"-client:claude":           func(c *plainCall) bool { return c.Client != "Claude" },
	"-grant:g4":                func(c *plainCall) bool { return c.GrantID != "g4" },
	"session:mcp:1-*":          func(c *plainCall) bool { return strings.HasPrefix(c.SessionID, "mcp:1-") },
	"source:assistant":         func(c *plainCall) bool { return c.Source == "assistant" },
	"tool:up_*":                func(c *plainCall) bool { return strings.HasPrefix(c.ToolName, "up_") },
	"tool:up_write":            func(c *plainCall) bool { return c.ToolName == "up_write" },
	"-tool:up_echo":            func(c *plainCall) bool { return c.ToolName != "up_echo" },
	"connection:up":            func(c *plainCall) bool { return c.Connection == "up" },
	"outcome:failed":           func(c *plainCall) bool { return c.outcome == "failed" },
	"outcome:parked":           func(c *plainCall) bool { return c.outcome == "parked" },
	"-outcome:ran":             func(c *plainCall) bool { return c.outcome != "ran" },
	"status:rejected":          func(c *plainCall) bool { return c.last.Status == "rejected" },
	"-gate:0":                  func(c *plainCall) bool { return c.last.Gate != 0 },
	"approver:approver@*":      func(c *plainCall) bool { return c.last.Status == "approved" },
	"plain":                    func(c *plainCall) bool { return strings.Contains(c.InputsJSON, "plain") },
	"-waits":                   func(c *plainCall) bool { return !strings.Contains(c.InputsJSON, "waits") },
}

// plainMeaning reads a query of a page's link. Terms with the same key are alternatives.
func plainMeaning(t T, query audit.Query) plainCondition {
	alternatives := map[string][]plainCondition{}
	for _, term := range query {
		group := term.Key
		if term.Negated || term.Key == "" {
			group = term.String()
		}
		alternatives[group] = append(alternatives[group], plainTerm(t, term))
	}
	return func(c *plainCall) bool {
		for _, conditions := range alternatives {
			if !slices.ContainsFunc(conditions, func(holds plainCondition) bool { return holds(c) }) {
				return false
			}
		}
		return true
	}
}

func plainTerm(t T, term audit.Term) plainCondition {
	if known := plainTerms[term.String()]; known != nil {
		return known
	}
	if !term.IsTime() {
		return func(c *plainCall) bool { return plainValues[term.Key](c) == strings.ReplaceAll(term.Value, "**", "*") }
	}
	at := timeIn(t, term.Value)
	return func(c *plainCall) bool { return c.CreatedAt.Before(at) == (term.Key == "until") }
}

// timeIn reads a time that must have its offset.
func timeIn(t T, text string) time.Time {
	at, err := time.Parse("2006-01-02T15:04Z07:00", text)
	if err != nil {
		at, err = time.Parse(time.RFC3339, text)
	}
	Must(t, err)
	return at
}
