package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestRulesDecideCalls(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	many := `{"items":[` + strings.Repeat("1,", 3000) + `1]}`
	for _, c := range []struct{ when, arguments, want string }{
		{`args.id == 9007199254740993`, `{"id":9007199254740993}`, "denied_by_rule"},
		{`args.id == 9007199254740993`, `{"id":9007199254740992}`, "awaiting_user_approval"},
		{`args.id == 100`, `{"id":1e2}`, "denied_by_rule"},
		{`args.id < 5`, `{"id":123456789012345678901234567890}`, "denied_by_rule"},
		{`args.path == "x"`, `{}`, "denied_by_rule"},
		{`has(args.path) && args.path == "x"`, `{}`, "awaiting_user_approval"},
		{`args.flag`, `{"flag":"no"}`, "denied_by_rule"},
		{`args.items.exists(a, args.items.exists(b, a != b))`, many, "denied_by_rule"},
		{`"editor" in user.roles && client.name == "test-client" && surface == "mcp" && connection.environment == "staging"`, `{"n":1}`, "denied_by_rule"},
	} {
		app.Apply(fmt.Sprintf("rules: [{name: a, when: 'true', then: approve}, {name: b, when: '%s', then: deny}]", c.when))
		Equal(t, c.when, client.Call("up_wipe", c.arguments).Code(), c.want)
		Equal(t, "the tool is listed", client.List().Tools()["up_wipe"] != nil, true)
	}
	Equal(t, "runs", len(up.Calls()), 0)
}

func TestTheDefaultRuleParksDestructiveCallsInProduction(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	app.Apply("connections: [{name: up, environment: production}]")
	Equal(t, "a write", p.client.Call("up_write", `{}`).Code(), "ok")
	p.ref = p.parks("up_wipe", `{"confirm":true}`)
	Equal(t, "someone else", p.approve("admin").Status, http.StatusForbidden)
	p.approve("editor")
	Equal(t, "one hurdle, and the flag stays here", p.check().Text(), `{}`)
}

func TestSavingARuleNamesItsMistakes(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Client("editor").Call("up_echo", `{"path":"/etc"}`)
	admin := app.SignIn("admin")
	save := func(when string, more ...string) Response {
		return admin.Press("/rules/_new", "Review and save", append(more, "name", "mine", "when", when)...)
	}
	before := app.Domain()
	for when, message := range map[string]string{
		`tool.nmae == "x"`:    "There is no variable tool.nmae: did you mean tool.name?",
		`args.amount >`:       `A value is missing after ">".`,
		`tool.name`:           "true or false",
		`args.a.matches("(")`: "This regular expression has a ( that is never closed.",
	} {
		refused := save(when)
		Equal(t, when, refused.Status, http.StatusUnprocessableEntity)
		Contains(t, refused.Words(), message, when)
	}
	Contains(t, save("\r\ntrue &&\r\n\targs.a = 1").Body, "Line 2", "<code>args.a <mark>=</mark> 1</code>")
	Contains(t, fmt.Sprint(app.TryApply("rules:\n  - name: a\n    then: deny\n    when: args.amount >", false)),
		`line 4: a value is missing after ">"`)
	Contains(t, save(`args.path == "/etc"`, "then", "deny").Words(), "Write has(args.path) && in front", "1 call in the last 7 days would have been refused")
	Lacks(t, save(`has(args.path) && args.path == "/tmp"`).Words(), "in front", "would have been")
	Lacks(t, save(`tool.name == "get_page" && args.pageId == "x"`).Words(), "in front")
	Contains(t, save(`client.name == "Cursor"`, "then", "deny").Words(), "under another name it escapes the rule")
	Contains(t, save(`tool.effect == "destrutive"`).Words(), `is never "destrutive"`)
	Contains(t, admin.Press("/rules/_new?template=two+people+to+destroy", "Review and save").Words(), "the role has only 1 who could approve")
	Contains(t, fmt.Sprint(app.TryApply("rules:\n  - {name: a, when: 'true', then: approve, approvers: anyone}", false)), "line 2: approvers must be requester")
	Equal(t, "the data", app.Domain(), before)
	for _, template := range regexp.MustCompile(`/rules/_new\?template=[^"]+`).FindAllString(admin.Get("/rules").Body, -1) {
		review := admin.Press(template, "Review and save")
		Lacks(t, review.Words(), "client.name")
		admin.Save(review)
	}
	Equal(t, "templates saved", countEvents(app, "rule.create"), 10)
}

func TestAWriteAfterAnUntrustedReadIsParked(t *testing.T) {
	t.Parallel()
	app := New(t)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {echo: {untrusted: true}}"), client: app.Client("editor")}
	p.client.Call("up_write", `{}`)
	p.client.Call("up_echo", `{}`)
	read := app.LastAction().Ref
	for range 6 {
		p.client.Call("up_write", `{}`)
	}
	admin := app.SignIn("admin")
	review := admin.Press("/rules/_new?template=write+after+untrusted+content", "Review and save")
	Contains(t, review.Words(), "6 calls in the last 7 days would have gone differently")
	admin.Save(review)
	p.ref = p.parks("up_write", `{}`)
	Contains(t, app.SignIn("editor").Get(p.path()).Words(), "after untrusted content", "Read untrusted content in call "+read)
	Equal(t, "another grant", app.Client("editor").Call("up_write", `{}`).Code(), "ok")
	_, err := app.DB.WriteOne(t.Context(), "UPDATE ai_actions SET created_at = ? WHERE untrusted", time.Now().Add(-61*time.Minute))
	Must(t, err)
	Equal(t, "an hour later", p.client.Call("up_write", `{"n":2}`).Code(), "ok")
}
