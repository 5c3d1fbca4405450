package markdown

import (
	"strings"
	"testing"
)

func TestVisibleDropsWhatIsNotShown(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"a comment":          {"Before\n\n<!-- note -->\n\nAfter", "Before\n\nAfter"},
		"an inline comment":  {"a <!-- note --> **b**", "a **b**"},
		"marks in a comment": {"a <!-- ... --> b", "a b"},
		"a block":            {"<div>text</div>\n\nAfter", "After"},
		"a tag":              {"Hello <your name>", "Hello"},
		"an open comment":    {"Before\n\n<!-- note\n\nmore", "Before"},
		"an image":           {"a ![note](https://example.com/note.png) b", "a b"},
		"a link's title":     {`[a](https://example.com/ "note")`, "[a](https://example.com/)"},
		"an empty link":      {"a[](https://example.com/note)", "a"},
		"a refused link":     {"[a](javascript:note)", "a"},
		"a definition":       {"a\n\n[//]: # (note)", "a"},
		"a link's label":     {"[a][note]\n\n[note]: https://example.com/", "[a](https://example.com/)"},
		"a fence's info":     {"```go note\nx < y\n```", "```go\nx < y\n```"},
		"a made-up language": {"```note\nx\n```", "```\nx\n```"},
		"a surplus cell":     {"| a |\n|---|\n| b | note |", "| a |\n|---|\n| b |"},
		"tag characters":     {"a\U000E006E&#xE006F;b", "ab"},
		"zero-width runs":    {"a\u200b\u200c\u200b\u200cb", "ab"},
		"deep quotes":        {strings.Repeat(">", 600) + " a <!-- note -->", "a"},
	} {
		if got := strings.TrimSpace(Visible(c.source)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestVisibleKeepsASourceThatHidesNothing(t *testing.T) {
	for _, source := range []string{
		"",
		"Title\n=====\n\n_One_ and __two__,\nwrapped. snake_case, 1 < 2 > 0 & ~~three~~.\n",
		"See <https://example.com/a?b=c>.\n\n- [x] done\n\n```hcl\na = 1\n```\n",
		"1. a\n1. b\n   * c\n\n> quoted\n\n---\n",
		"`<!-- shown -->`\n\n```html\n<div>shown</div>\n```\n\n    <b>indented</b>\n",
		"| a | b |\n|:--|--:|\n| [c](https://example.com/c?d=e&f=g) | d |\n",
		"👨\u200d👩\u200d👧 ❤️\u200d🔥 می\u200cخواهم 日本語",
		strings.Repeat("[", maxBrackets+1) + "<!-- shown as typed -->",
	} {
		if got := Visible(source); got != source {
			t.Errorf("%.200q became %.200q", source, got)
		}
	}
}

func TestARewrittenSourceRendersTheSame(t *testing.T) {
	for _, source := range []string{
		"| a | b |\n|---|---|\n| `a\\|b` | c \\| d |\n| one<br>two | |",
		"Write &amp;lt; for `&lt;`, &amp;#60; or R&D.",
		"- [x] done\n- [a][b]\n\n[b]: https://example.com/",
		"one<br>two",
	} {
		withNote := source + "\n\n<!-- note -->"
		words := func(source string) string { return strings.Join(strings.Fields(HTML(source)), "") }
		if got := Visible(withNote); words(got) != words(source) || strings.Contains(got, "note") {
			t.Errorf("%q became %q", source, got)
		}
		if LeavesOut(source) || !LeavesOut(withNote) {
			t.Errorf("%q is said to leave something out: %t; with a note: %t", source, LeavesOut(source), LeavesOut(withNote))
		}
	}
}

func BenchmarkVisible(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": "Some *words* and <b>more</b>.\n\n", "list": "- a\n", "marks": "*a*_", "table": "|a|b|\n|-|-|\n", "escapes": `\*\#`,
	} {
		source := strings.Repeat(unit, 200_000/len(unit))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Visible(source)
			}
		})
	}
}
