package web_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// manyMembers is more than a change looks up by name.
const manyMembers = 1100

const keptAdmin = "members:\n  - {email: admin@example.com, roles: [admin]}\n"

func randomMembers(random *rand.Rand) (lines []string) {
	const timed = "{role: support, until: 2099-01-15T18:00:00Z}"
	for i := range manyMembers {
		roles := []string{"editor", "viewer", "viewer, approver", timed, "editor, " + timed}[random.IntN(5)]
		lines = append(lines, fmt.Sprintf("  - {email: \"o'%d@example.com\", roles: [%s]}\n", i, roles))
	}
	return lines
}

// membersAndHistory is what files leave, without ids and times.
func membersAndHistory(app *App) string {
	ctx := app.T.Context()
	members, err := models.ListMembers(ctx, app.DB, app.WorkspaceID)
	Must(app.T, err)
	var lines []string
	Must(app.T, app.DB.NewRaw(`SELECT u.email || ' ' || r.name || ' ' || h.ends_at || ' ' || h.opened_by ||
		CASE WHEN h.closed_at = 0 THEN ' open' ELSE ' closed' END FROM access_history h
		JOIN users u ON u.id = h.owner_id JOIN roles r ON r.id = h.subject_id`).Scan(ctx, &lines))
	for _, member := range members {
		lines = append(lines, fmt.Sprint(member.User.Email, member.User.Verified, member.Fields()))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestALargeFileDoesWhatItsPartsDo(t *testing.T) {
	t.Parallel()
	whole, inParts, random := New(t), New(t), rand.New(rand.NewPCG(1, 2))
	for round := range 2 {
		lines := randomMembers(random)
		whole.Apply("members:\n" + strings.Join(lines, ""))
		for part := range slices.Chunk(lines, 100) {
			inParts.Apply("members:\n" + strings.Join(part, ""))
		}
		isSame := membersAndHistory(whole) == membersAndHistory(inParts)
		Equal(t, fmt.Sprint("the same members in round ", round), isSame, true)
	}
	ofMembers := func(event string) bool { return !strings.Contains(event, " o'") }
	events := slices.DeleteFunc(whole.Events(), ofMembers)
	Equal(t, "events", len(events) > manyMembers, true)
	Equal(t, "the same events", slices.Equal(events, slices.DeleteFunc(inParts.Events(), ofMembers)), true)
}

func TestManyMembersLeaveAndReturnInOneCommitEach(t *testing.T) {
	t.Parallel()
	app := New(t)
	lines := strings.Join(randomMembers(rand.New(rand.NewPCG(3, 4))), "")
	app.Apply(keptAdmin + lines)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`connections: [{name: up, access: {"o'7@example.com": edit}}]`)
	client, before := app.Client("o'7"), membersAndHistory(app)
	Equal(t, "a call", client.Call("up_echo", `{}`).Code(), "ok")

	Contains(t, fmt.Sprint(app.TryApply("members:\n"+lines, true)), "the last admin must stay")
	Contains(t, fmt.Sprint(app.TryApply(keptAdmin+lines+"  - {email: z@example.com, roles: [boss]}", false)),
		fmt.Sprintf(`line %d: there is no role "boss"`, manyMembers+3))
	Equal(t, "unchanged by refused files", membersAndHistory(app) == before, true)

	Must(t, app.TryApply(keptAdmin+"connections: [{name: up, access: {}}]", true))
	Equal(t, "a call once removed", client.Call("up_echo", `{}`).Code(), "no_cms_membership")
	Contains(t, strings.Join(app.Events(), "\n"), "member.remove o'7@example.com (access: was edit on up")
	Equal(t, "open facts", countRows(app, "access_history WHERE closed_at = 0 AND kind IN ('role', 'entry')"), 1)

	app.Apply(keptAdmin + lines)
	Equal(t, "the old token after the return", client.Call("whoami", `{}`).Code(), "invalid_token")
	Equal(t, "those still removed", countRows(app, "removed_members WHERE user_id IN (SELECT user_id FROM members)"), 0)

	// A workspace of this size is reviewed on a copy.
	admin := app.SignIn("admin")
	review := admin.Press("/members/"+app.User("o'7").ID, "Review and save", "roles", "admin")
	Lacks(t, models.RoleNames(app.Member("o'7").Roles), "admin")
	admin.Save(review)
	Contains(t, models.RoleNames(app.Member("o'7").Roles), "admin")
}

func TestAnUnchangedFileNeedsNoLockAndTakesOnNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: a-long-secret-value}",
		"tools: {echo: {surfaces: []}}")
	app.Apply(`
roles: [{name: analyst, permissions: [audit.read]}]
members: [{email: ana@example.com, roles: [analyst, {role: support, until: 2099-01-15T18:00:00Z}]}]
rules: [{name: none, when: 'tool.name == "x"', then: deny}]
webhooks: [{name: chat, url: "https://chat.example.com/hook"}]
bots: [{name: nightly, owner: ana@example.com, tools: [whoami]}]
paused_members: {ana@example.com: writes}
builtin_tools: {whoami: {surfaces: [mcp]}}`)
	state, err := app.Guard.State(t.Context(), app.WorkspaceID)
	Must(t, err)
	apply := func(file *config.File, prune bool) error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		return app.DB.ChangeIfNeeded(ctx, state.Workspace.Name, Operator, func(c *models.Change) error {
			return file.Apply(ctx, c, app.Key, app.Registry, prune)
		})
	}
	exported, err := config.Parse(strings.NewReader(app.SignIn("admin").Get("/settings/export").Body), nil)
	Must(t, err)
	for _, prune := range []bool{false, true} {
		if !models.IsPostgres(app.DB) { // whose calls wait for no change
			app.Change(func(context.Context, *models.Change) error { return apply(exported, prune) })
		}
	}

	silent, err := config.Parse(strings.NewReader("connections: [{name: up, tools: {echo: {}}}]"), nil)
	Must(t, err)
	Must(t, apply(silent, false))
	app.Apply("connections: [{name: up, tools: {echo: {surfaces: [mcp]}}}]")
	Must(t, apply(silent, false))
	Equal(t, "a tool that was hidden at the file's first run", app.Client("editor").Call("up_echo", `{}`).Code(), "ok")
}
