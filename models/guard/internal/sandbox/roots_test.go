//go:build unix

package sandbox

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
)

func TestRootsAreThePathsAfterTheFoldersOfTheCommand(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "docs/x", "code/x", "out/x", "ref/x", "data/x", "file")
	fields := func(text string) []string {
		words, err := shellquote.Split(strings.ReplaceAll(text, "@", root+"/"))
		must(t, err)
		return words
	}
	for _, test := range []struct {
		command, write, read string
		unconfined           bool
		want                 string
	}{
		{command: "server @docs"},
		{command: "server @docs", write: "@file @missing @data"},
		{command: "server", write: "@out", read: "@ref", want: "@out @ref"},
		{command: "server", write: "@out", read: "@ref", unconfined: true, want: "@out"},
		{command: "npx -y server @docs @out @file", write: "@out", read: "@ref", want: "@docs @out @ref"},
		{command: "node @code @docs", write: "@out", want: "@docs @out"},
		{command: "uv --directory @code run server -- @docs", write: "@out", want: "@docs @out"},
		{command: "sh -c 'exec server @docs'", write: "@out", want: "@docs @out"},
	} {
		run := Run{
			confined: !test.unconfined, server: Server{Paths: models.Paths{Write: fields(test.write), Read: fields(test.read)}},
			access: access{Homes: root + "/homes", Private: fields("@data")},
		}
		got := strings.ReplaceAll(strings.Join(run.roots(fields(test.command)), " "), root+"/", "@")
		if got != test.want {
			t.Errorf("%+v has the roots %q", test, got)
		}
	}
}
