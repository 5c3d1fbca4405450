package importer

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/mcpconfig"
)

func TestEachServerGetsAValidNameOfItsOwn(t *testing.T) {
	cases := []struct{ name, project, url, want string }{
		{"a.b", "", "1", "a-b-2"},
		{"a-b", "", "2", "a-b"},
		{"My Files!", "", "3", "My-Files"},
		{"db", "", "4", "db"},
		{"DB", "/srv/shop", "5", "DB-shop"},
		{"db", "/srv/other", "4", "db skipped"},
		{"_new", "", "6", "new"},
		{"文档", "", "7", "server-"},
		{strings.Repeat("x", 60), "", "8", strings.Repeat("x", 33) + "-"},
	}
	var servers []*mcpconfig.Server
	for _, c := range cases {
		servers = append(servers, &mcpconfig.Server{Name: c.name, Project: c.project, URL: c.url})
	}
	for i, entry := range newEntries(servers) {
		got, want := strings.TrimSpace(entry.Name+" "+string(entry.Outcome)), cases[i].want
		if strings.HasSuffix(want, "-") { // a digest follows
			got = got[:len(got)-6]
		}
		if got != want || !isValidName(entry.Name) {
			t.Errorf("%q: got %q, want %q", cases[i].name, entry.Name, want)
		}
	}
}
