package models

import (
	"strings"
	"testing"
)

func TestGapsNameOnlyWhatIsMissing(t *testing.T) {
	for _, c := range []struct {
		held PermissionSet
		want string
	}{
		{PermissionSet{PagesWrite}, "pages.write needs pages.read to open a page"},
		{PermissionSet{PagesWrite, PagesRead}, ""},
		{PermissionSet{SettingsManage, AccessRead}, "settings.manage needs members.read, connections.manage to export the workspace"},
		{nil, ""},
	} {
		if got := strings.Join(c.held.Gaps(), "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.held, got, c.want)
		}
	}
	for _, role := range builtInRoles {
		if warning := role.Warning(); warning != "" {
			t.Error(warning)
		}
	}
}
