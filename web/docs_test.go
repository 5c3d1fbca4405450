package web_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// manualPage is what links need to know of a Markdown file.
type manualPage struct{ anchors, links []string }

var notInAnchor = regexp.MustCompile(`[^\w\- ]`)

func readManualPage(t *testing.T, path string) (page manualPage) {
	source, err := os.ReadFile(path)
	Must(t, err)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	Must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			words := notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			page.anchors = append(page.anchors, strings.ReplaceAll(words, " ", "-"))
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
		case *ast.Image:
			page.links = append(page.links, string(node.Destination))
		}
		return ast.WalkContinue, nil
	}))
	return page
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	const readme = "../README.md"
	reference, err := filepath.Glob("../docs/*.*")
	Must(t, err)
	guides, err := filepath.Glob("../docs/guides/*.*")
	Must(t, err)
	files := slices.Concat(reference, guides)
	pages := map[string]manualPage{readme: readManualPage(t, readme)}
	for _, path := range files {
		if filepath.Ext(path) == ".md" {
			pages[path] = readManualPage(t, path)
		}
	}

	linked := map[string]bool{}
	for path, page := range pages {
		for _, link := range page.links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			name, anchor, hasAnchor := strings.Cut(link, "#")
			target := path
			if name != "" {
				target = filepath.Join(filepath.Dir(path), name)
			}
			if _, err := os.Stat(target); err != nil || hasAnchor && !slices.Contains(pages[target].anchors, anchor) {
				t.Errorf("%s links to %s, which is not there", path, link)
			}
			// A page must be in the README's tables. Any page may show a picture or a file.
			linked[target] = linked[target] || path == readme || filepath.Ext(target) != ".md"
		}
	}
	for _, path := range files {
		Equal(t, path+" can be found", linked[path], true)
	}
}
