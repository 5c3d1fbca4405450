package policy

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestATemplateMatchesWhatItLeadsTo(t *testing.T) {
	for _, c := range []struct {
		template, uri string
		want          bool
	}{
		{"db://{table}/rows", "db://people/rows", true},
		{"db://{table}/rows", "db://a/b/rows", false},
		{"db://{table}/rows", "db://people/rows/1", false},
		{"db://{table}", "db://two words", true},
		{"repo://{path}", "repo://src/a.ts", true},
		{"file:///{+path}", "file:///a/b.txt", true},
		{"file:///{path*}", "file:///a/b.txt", true},
		{"repo://{owner}{/path*}", "repo://ana", true},
		{"repo://{owner}{/path*}", "repo://ana/a/b", true},
		{"find://all{?q,limit}", "find://all?q=a/b", true},
		{"find://all{?q,limit}", "find://allowed", false},
		{"a.b://{x}", "axb://1", false},
	} {
		if got := compileTemplate(c.template).MatchString(c.uri); got != c.want {
			t.Errorf("%s and %s: got %t", c.template, c.uri, got)
		}
	}
}

// addResources takes entries as "kind key", with "hidden " or "new " before them.
func (s *scene) addResources(connection *Connection, entries ...string) {
	for _, entry := range entries {
		tool := s.addTool(connection.Name+" "+entry, connection, models.EffectRead)
		if rest, isHidden := strings.CutPrefix(entry, "hidden "); isHidden {
			entry, tool.Surfaces = rest, nil
		}
		if rest, isNew := strings.CutPrefix(entry, "new "); isNew {
			entry, tool.State = rest, models.ToolNew
		}
		kind, key, _ := strings.Cut(entry, " ")
		tool.Kind, tool.Key = models.OfferKind(kind), key
		connection.Tools = append(connection.Tools, tool)
	}
	connection.IndexResources()
}

func TestAURILeadsToItsNarrowestEntry(t *testing.T) {
	s := newScene()
	wiki := &Connection{Connection: &models.Connection{ID: "c2", Name: "wiki"}, Access: s.files.Access}
	closed := &Connection{Connection: &models.Connection{ID: "c3", Name: "closed"}}
	s.state.Connections = append(s.state.Connections, wiki, closed)
	s.addResources(s.files, "template file:///{+path}", "hidden template file:///etc/{name}", "hidden resource file:///key",
		"resource file:///readme", "new resource file:///fresh", "resource doc://both", "resource doc://mine", "links")
	s.addResources(wiki, "resource doc://both", "resource ui://view", "new template new://{id}", "links")
	s.addResources(closed, "resource doc://mine", "resource doc://theirs")
	directory := NewFacts(s.state, s.state.AnyClient("ana", models.SurfaceMCP, noon), noon).Directory()

	for _, c := range []struct{ uri, giver, want string }{
		{"file:///readme", "", "files resource file:///readme"},
		{"file:///a/b", "", "files template file:///{+path}"},
		{"file:///fresh", "", "files template file:///{+path}"},
		{"file:///key", "c", "files hidden resource file:///key"},
		{"file:///KEY?x=1", "", "files hidden resource file:///key"},
		{"file:///a/%2e%2e/key", "", "files hidden resource file:///key"},
		{"file:///etc/hosts", "", "files hidden template file:///etc/{name}"},
		{"file:////etc/./hosts", "", "files hidden template file:///etc/{name}"},
		{"doc://mine", "", "files resource doc://mine"},
		{"doc://theirs", "", "closed resource doc://theirs"},
		{"doc://both", "", "behalf://files/doc://both behalf://wiki/doc://both"},
		{"behalf://wiki/doc://both", "", "wiki resource doc://both"},
		{"ui://behalf/wiki/view", "", "wiki resource ui://view"},
		{"behalf://nowhere/doc://both", "", ""},
		{"new://1", "", "wiki new template new://{id}"},
		{"tmp://1", "", ""},
		{"tmp://1", "c2", "wiki links"},
		{"behalf://files/tmp://1", "c2", ""},
	} {
		found := directory.Locate(c.uri, c.giver)
		got := strings.Join(found.Choices, " ")
		if found.Tool != nil {
			got = found.Tool.Name
		}
		if got != c.want {
			t.Errorf("%s given by %q: got %q, want %q", c.uri, c.giver, got, c.want)
		}
	}
	for uri, want := range map[string]string{
		"doc://mine": "doc://mine", "doc://both": "behalf://files/doc://both",
		"ui://view": "ui://behalf/files/view", "behalf://wiki/doc://both": "behalf://files/behalf://wiki/doc://both",
	} {
		if got := directory.PublicURI(s.files, uri); got != want {
			t.Errorf("the public form of %s: got %s, want %s", uri, got, want)
		}
	}

	// A card or a subscription keeps the name of the entry that first governed it.
	stored := Call{Tool: "files template file:///{+path}", Arguments: []byte(`{"uri":"file:///key"}`)}
	if got := s.state.toolFor(stored).Name; got != "files hidden resource file:///key" {
		t.Errorf("a stored read is decided by %s", got)
	}
}
