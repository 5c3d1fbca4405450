package registry

import (
	"context"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func named(ids ...string) models.Scope { return models.Scope{Tools: ids} }

func ofFiles(reach models.Reach) models.Scope {
	return models.Scope{Sources: map[string]models.Reach{"c1": reach}}
}

// twoTools is a connection with a tool that reads and one that writes.
func twoTools() *policy.State {
	files := &policy.Connection{Connection: &models.Connection{ID: "c1", Name: "files"}}
	get := &policy.Tool{ID: "get", Name: "files_get", Connection: files, Effect: models.EffectRead}
	put := &policy.Tool{ID: "put", Name: "files_put", Connection: files, Effect: models.EffectWrite}
	return &policy.State{
		Connections: []*policy.Connection{files}, Tools: []*policy.Tool{get, put},
		ToolsByName: map[string]*policy.Tool{get.Name: get, put.Name: put},
	}
}

func TestNarrowingCountsToolsThatArriveLater(t *testing.T) {
	scopes := map[string]models.Scope{
		"everything": models.Everything(), "reads": {Reads: true}, "nothing": {},
		"files": ofFiles(models.ReachAll), "files' reads": ofFiles(models.ReachReads),
		"get": named("get"), "get and put": named("get", "put"),
	}
	// Each scope also narrows to itself and to nothing.
	narrower := map[string]map[string]bool{
		"everything":   {"reads": true, "files": true, "files' reads": true, "get": true, "get and put": true},
		"reads":        {"files' reads": true, "get": true},
		"files":        {"files' reads": true, "get": true, "get and put": true},
		"files' reads": {"get": true},
		"get and put":  {"get": true},
	}
	for from, old := range scopes {
		for to, scope := range scopes {
			got := narrows(twoTools(), &models.Delegation{Scope: old}, &models.Delegation{Scope: scope}, time.Time{})
			equal(t, from+" narrows to "+to, got, from == to || to == "nothing" || narrower[from][to])
		}
	}
}

func TestNarrowingCountsTime(t *testing.T) {
	now := time.Date(2030, 1, 15, 9, 0, 0, 0, time.UTC)
	past, soon, later, never := now.Add(-time.Hour), now.Add(time.Hour), now.Add(week), time.Time{}
	for name, test := range map[string]struct {
		from, to time.Time
		want     bool
	}{
		"a first expiry": {never, soon, true},
		"sooner":         {later, soon, true},
		"the same":       {soon, soon, true},
		"later":          {soon, later, false},
		"no expiry":      {soon, never, false},
		"revived":        {past, soon, false},
		"still expired":  {past, now, true},
	} {
		old := &models.Delegation{Scope: models.Everything(), ExpiresAt: test.from}
		list := &models.Delegation{Scope: named("get"), ExpiresAt: test.to}
		equal(t, name, narrows(twoTools(), old, list, now), test.want)
	}
}

func TestScopesInWords(t *testing.T) {
	state := twoTools()
	both, err := ScopeOfTools(state, []string{"files_put", "files_get", "files_put"})
	must(t, err)
	for want, scope := range map[string]models.Scope{
		"everything": models.Everything(), "nothing": named("deleted"), "files_get, files_put": both,
		"all of files": ofFiles(models.ReachAll), "reads of files": ofFiles(models.ReachReads),
		"every tool that reads, files_put": {Reads: true, Tools: []string{"put"}},
	} {
		equal(t, "scope", DescribeScope(state, scope), want)
	}
	_, err = ScopeOfTools(state, []string{"files_get", "get"})
	equal(t, "an unknown tool", refusal(err), "tools")
}

func TestWhoMayChangeAList(t *testing.T) {
	wider, same, narrower := models.Everything(), models.Scope{Reads: true}, models.Scope{}
	run(t, "of the editor", func(t *testing.T, f fixture) {
		editor, admin, state := f.Actor("editor"), f.Actor("admin"), f.state()
		set := func(scope models.Scope, locked bool) change {
			list := &models.Delegation{UserID: editor.UserID, Scope: scope, Locked: locked}
			return func(ctx context.Context, c *models.Change) error { return SetDelegation(ctx, c, state, list) }
		}
		for name, test := range map[string]struct {
			actor             models.Actor
			scope             models.Scope
			wasLocked, locked bool
			allowed           bool
		}{
			"its member widens":          {editor, wider, false, false, true},
			"its member widens, locked":  {editor, wider, true, true, false},
			"its member narrows, locked": {editor, narrower, true, true, true},
			"its member unlocks":         {editor, same, true, false, false},
			"an admin narrows and locks": {admin, narrower, false, true, true},
			"an admin unlocks":           {admin, same, true, false, true},
			"an admin widens":            {admin, wider, false, false, false},
			"a colleague narrows":        {f.Actor("viewer"), narrower, false, false, false},
			"the command line widens":    {operator, wider, true, true, true},
		} {
			f.Change(set(same, test.wasLocked))
			if !test.allowed {
				f.refuse(name, test.actor, set(test.scope, test.locked), "forbidden")
				continue
			}
			must(t, f.Try(test.actor, set(test.scope, test.locked)))
			list := f.state().Members[editor.UserID].List()
			equal(t, name+": tools", DescribeScope(state, list.Scope), DescribeScope(state, test.scope))
			equal(t, name+": locked", list.Locked, test.locked)
		}
	})
}

func TestAGrantOnlyNarrows(t *testing.T) {
	run(t, "by its member, while it lives", func(t *testing.T, f fixture) {
		editor, state, reads := f.Actor("editor"), f.state(), models.Scope{Reads: true}
		grant := &models.Grant{
			ID: "g1", WorkspaceID: f.ID, UserID: editor.UserID, Scope: models.Everything(),
			CreatedAt: models.Now(), ExpiresAt: models.Now().Add(time.Hour),
		}
		_, err := f.DB.NewInsert().Model(grant).Exec(t.Context())
		must(t, err)
		narrow := func(scope models.Scope, until time.Time) change {
			return func(ctx context.Context, c *models.Change) error {
				return NarrowGrant(ctx, c, state, grant.ID, scope, until)
			}
		}
		f.refuse("an admin", f.Actor("admin"), narrow(reads, time.Time{}), "not_found")
		must(t, f.Try(editor, narrow(reads, time.Time{})))
		stored, err := models.GetGrant(t.Context(), f.DB, f.ID, grant.ID)
		must(t, err)
		equal(t, "tools", DescribeScope(state, stored.Scope), "every tool that reads")
		equal(t, "time left", time.Until(stored.ExpiresAt), time.Hour)

		f.refuse("more tools", editor, narrow(models.Everything(), time.Time{}), "forbidden")
		f.refuse("more time", editor, narrow(models.Scope{}, models.Now().Add(week)), "expires")
		must(t, f.Try(editor, narrow(reads, models.Now().Add(time.Minute))))
		time.Sleep(time.Minute)
		f.refuse("once expired", editor, narrow(models.Scope{}, time.Time{}), "not_found")
	})
}
