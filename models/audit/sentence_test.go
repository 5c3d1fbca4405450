package audit

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestAnEventIsASentenceWithOnlyWhatChanged(t *testing.T) {
	type fields = models.Fields
	for _, c := range []struct {
		action, target string
		before, after  fields
		want           string
	}{
		{"user.sign_out", "a@x", nil, nil, "signed out."},
		{"ban.create", "b@x", nil, fields{"reason": "Lost laptop.", "scope": "server"}, "banned b@x from the server: reason Lost laptop."},
		{"workspace.pause", "demo", fields{"paused": "all"}, fields{"paused": "nothing"}, "resumed agents' calls in the workspace."},
		{"workspace.pause", "demo", fields{"paused": "nothing"}, models.PauseAll.Fields(), "paused all agents' calls in the workspace."},
		{"connection.pause", "crm", fields{"paused": "nothing"}, fields{"paused": "writes"}, "paused agents' writes to crm."},
		{"audit.export", "actions", nil, fields{"others' payloads": "true", "after": ""}, "exported the trail's log actions: with others' payloads."},
		{"audit.export", "actions", nil, fields{"others' payloads": "false"}, "exported the trail's log actions."},
		{"member.roles", "b@x", fields{"roles": "viewer"}, fields{"roles": "editor"}, "changed the roles of b@x: roles from viewer to editor."},
		{"member.remove", "b@x", fields{"roles": "viewer"}, nil, "removed the member b@x: roles was viewer."},
		{
			"role.update", "ops", fields{"name": "ops", "permissions": "a, b, c"}, fields{"name": "ops", "permissions": "a, c, d"},
			"changed the role ops: permissions gained d and lost b.",
		},
		{
			"connection.access", "crm", fields{"b@x": "view", "c@x": "own", "role:ops": "edit"}, fields{"c@x": "own", "d@x": "view", "role:ops": "view"},
			"changed access to crm: b@x lost view; d@x gained view; role:ops from edit to view.",
		},
		{"grant.revoke", "b@x", fields{"client": "100% {grant}", "grant": "g_1"}, nil, "revoked the grant g_1 that b@x gave 100% {grant}."},
		{"later.kind", "thing", nil, nil, "did later.kind to thing."},
	} {
		event := &models.AdminEvent{Actor: "a@x", Action: c.action, Target: c.target, Before: c.before, After: c.after}
		if got := SentenceOf(event).String(); got != "a@x "+c.want {
			t.Errorf("got %q, want %q", got, "a@x "+c.want)
		}
	}
}

func TestEveryActionThatIsRecordedHasAPhrase(t *testing.T) {
	recorded := regexp.MustCompile(`\(ctx, (?:[\w.(){}: ,]+, )?"([a-z]+\.[a-z_]+)"`)
	source, found := os.DirFS(".."), 0
	err := fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, name)
		for _, match := range recorded.FindAllStringSubmatch(string(text), -1) {
			found++
			if phrases[match[1]] == "" {
				t.Errorf("%s records %s, which has no phrase", name, match[1])
			}
		}
		return err
	})
	if err != nil || found < 60 {
		t.Fatalf("found only %d actions (%v)", found, err)
	}
}
