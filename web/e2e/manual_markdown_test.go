package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// markdown is the parts of a Markdown file that can be checked, in order.
type markdown struct {
	path     string
	blocks   []excerpt
	pictures []excerpt // the text of each is its file's name
}

type excerpt struct{ place, language, text string }

func readMarkdown(t *testing.T, path string) markdown {
	t.Helper()
	source, err := os.ReadFile(path)
	Must(t, err)
	p := markdown{path: path}
	code := func(node ast.Node, language string) excerpt {
		lines := node.Lines()
		if lines.Len() == 0 {
			t.Fatalf("%s has an empty block", path)
		}
		line := bytes.Count(source[:lines.At(0).Start], []byte("\n"))
		return excerpt{fmt.Sprintf("%s:%d", path, line), language, string(lines.Value(source))}
	}
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	Must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, code(node, string(node.Language(source))))
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, code(node, ""))
		case *ast.Image:
			Equal(t, string(node.Destination)+" has alt text", node.HasChildren(), true)
			p.pictures = append(p.pictures, excerpt{place: path, text: string(node.Destination)})
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// variation is something in shown output that differs from run to run, and the pattern of what may stand there.
type variation struct {
	shown  *regexp.Regexp
	actual string
}

const timePattern = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`

// idsAndTimes takes a word for a ref only if it starts with a digit or has one second, so "production" is none.
var idsAndTimes = []variation{
	{regexp.MustCompile(`…`), `.*`},
	{regexp.MustCompile(timePattern), timePattern},
	{regexp.MustCompile(`\b[a-z]+_[0-9][a-z0-9]{11}\b`), `[a-z]+_[a-z0-9]{12}`},
	{regexp.MustCompile(`\b([0-9][a-z0-9]|[a-z][0-9])[a-z0-9]{8}\b`), `[a-z0-9]{10}`},
}

// outputPattern matches the whole of an output that a page shows. A line of only "…" stands for any lines.
func outputPattern(shown string, varying []variation) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(linePattern(line, varying))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

func linePattern(line string, varying []variation) string {
	if len(varying) == 0 {
		return regexp.QuoteMeta(line)
	}
	parts := varying[0].shown.Split(line, -1)
	for i, part := range parts {
		parts[i] = linePattern(part, varying[1:])
	}
	return strings.Join(parts, "(?:"+varying[0].actual+")")
}

func TestShownOutputMayDifferOnlyInIdsTimesAndGaps(t *testing.T) {
	for _, test := range []struct {
		shown, printed string
		matches        bool
	}{
		{"Made 1 change.", "Made 1 change.", true},
		{"Made 1 change.", "Made 2 change.", false},
		{"Made 1 change.", "Made 1 change!", false},
		{"Made 1 change.", "Made 1 change.\nbehalf: warning", false},
		{"Made 1 change.", "behalf: warning\nMade 1 change.", false},
		{"a\n…\nd", "a\nb\nc\nd", true},
		{"a\n…\nd", "a\nd", true},
		{"a\n…\nd", "d\na", false},
		{"token=… ends", "token=ABC ends", true},
		{"token=… ends", "token=A\nB ends", false},
		{"ref 7kq2m9xdtc", "ref wcdqwgbhde", true},
		{"ref 7kq2m9xdtc", "ref ", false},
		{"in production", "in connection", false},
		{"bot_7k2m9qwx4hfe", "bot_rfz24ngt7k6y", true},
		{"until 2030-01-15T16:00:00Z", "until 2027-01-02T00:59:39.79Z", true},
		{"until 2030-01-15T16:00:00Z", "until null", false},
	} {
		matches := outputPattern(test.shown+"\n", idsAndTimes).MatchString(test.printed + "\n")
		Equal(t, fmt.Sprintf("%q matches %q", test.shown, test.printed), matches, test.matches)
	}
}

func TestOnlyTheTestsOwnAddressesAreRun(t *testing.T) {
	for script, refused := range map[string]bool{
		"SITE=behalf.example.com":         true,
		"curl https://example.com/mcp":    true,
		"curl http://127.0.0.1:8080/mcp":  true,
		"BIND=0.0.0.0":                    true,
		"curl http://127.0.0.1:40123/mcp": false,
		"OWNER=ana@example.com":           false,
	} {
		Equal(t, script, notTheTests.MatchString(script), refused)
	}
}
