package registry

import (
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestNames(t *testing.T) {
	const suffix = "_[0-9a-f]{6}"
	long := strings.Repeat("x", 42)
	for name, test := range map[string]struct {
		prefix, upstream string
		want             string // a pattern
	}{
		"prefixed":              {"files", "read", "files_read"},
		"no prefix":             {"", "read", "read"},
		"unsafe characters":     {"my-files", "a.b/c é", "my_files_a_b_c__"},
		"48 characters":         {"files", long, "files_x{42}"},
		"49 characters":         {"files", long + "x", "files_x{35}" + suffix},
		"alike once cut":        {"files", long + "1," + long + "2", "files_x{35}" + suffix + ",files_x{35}" + suffix},
		"a built-in tool's":     {"", "whoami", "whoami" + suffix},
		"another connection's":  {"crm", "find", "crm_find" + suffix},
		"the sound name stays":  {"", "a.b,a_b", "a_b" + suffix + ",a_b"},
		"whatever the ordering": {"", "a.b,a-b", "a_b" + suffix + ",a_b"},
	} {
		var tools []*models.Tool
		for upstream := range strings.SplitSeq(test.upstream, ",") {
			tools = append(tools, &models.Tool{UpstreamName: upstream})
		}
		taken := takenNames([]*models.Tool{{Name: "crm_find"}})
		before := len(taken)
		assignNames(&models.Connection{Name: "files", Prefix: test.prefix}, tools, taken)

		var names []string
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		if got := strings.Join(names, ","); !regexp.MustCompile("^" + test.want + "$").MatchString(got) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
		equal(t, name+": distinct new names", len(taken)-before, len(tools))
	}
}

func TestANameStaysUntilThePrefixChanges(t *testing.T) {
	run(t, "stored names", func(t *testing.T, f fixture) {
		files := f.connect(define("a.b"))
		f.Change(offer(files, define("a_b"), define("a.b")))
		first := f.state().ToolsByName["files_a_b"]
		equal(t, "who holds the name", first.UpstreamName, "a.b")

		f.Change(f.save(ConnectionSpec{Name: "files", Prefix: new("")}))
		equal(t, "under the old name", f.state().ToolsByName["files_a_b"], nil)
		equal(t, "who holds the new name", f.state().ToolsByName["a_b"].UpstreamName, "a_b")
		renamed := f.state().Connection("files").ToolNamed("a.b")
		equal(t, "id", renamed.ID, first.ID)
		equal(t, "state", renamed.State, models.ToolAccepted)
	})
}
