package registry

import (
	"strings"
	"testing"
)

func TestABotsListIsReadAndWrittenBack(t *testing.T) {
	run(t, "entries", func(t *testing.T, f fixture) {
		files := f.connect(define("read"), define("away"))
		f.Change(offer(files, define("read")))
		f.Change(f.save(ConnectionSpec{Name: "later", URL: filesURL}))
		catalogue, err := LoadCatalogue(t.Context(), f.DB, f.ID)
		must(t, err)
		const refused = "refused"
		for given, want := range map[string]string{
			"whoami files_read whoami": "files_read whoami",
			"files_away":               "files_away",
			"files/* files/reads":      "files/*",
			"files/reads files/*":      "files/*",
			"_builtin/* */reads":       "*/reads _builtin/*",
			"later_tool prompt:later_": "later_tool prompt:later_",
			"files_absent":             refused,
			"later_a.b":                refused,
			"*/*":                      refused,
			"*":                        refused,
		} {
			got := refused
			if tools, err := catalogue.ParseAwaiting(strings.Fields(given)); err == nil {
				got = strings.Join(catalogue.Entries(tools), " ")
			}
			equal(t, given, got, want)
		}
		_, err = catalogue.Parse([]string{"later_tool"})
		equal(t, "awaiting outside a file", refusal(err), "tools")
	})
}
