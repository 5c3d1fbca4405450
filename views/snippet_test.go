package views

import (
	"strings"
	"testing"
)

func TestASnippetKeepsItsFlagsWholeAndIsEscaped(t *testing.T) {
	var page strings.Builder
	if err := snippet("behalf import <b>a-b --access x\n").Render(t.Context(), &page); err != nil {
		t.Fatal(err)
	}
	const want = `<pre class="code">behalf import &lt;b&gt;a-b <span class="unbroken">--access</span> x` + "\n</pre>"
	if !strings.Contains(page.String(), want) {
		t.Errorf("got %s", page.String())
	}
}
