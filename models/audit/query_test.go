package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

func FuzzAQueryReadsBackAsItWasWritten(f *testing.F) {
	for _, seed := range []string{
		`user:editor@* -status:auto_run since:24h`, `client:"My \"editor\"" -"two words"`, `mcp:0123 chat:x`, `MCP:0123 Chat:x`, `--a -`, `a:"`, `tool:a*b* *`, "\x00\xff", `"a""b"`, `Since:2026-01-01 x:y`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := ParseQuery(text)
		if err != nil {
			if !models.HasCode(err, models.CodeInvalid) {
				t.Fatalf("%q: an error that cannot be shown: %v", text, err)
			}
			return
		}
		if again, err := ParseQuery(query.String()); len(query.String()) <= maxQueryLength && (err != nil || !slices.Equal(again, query)) {
			t.Fatalf("%q is written as %q, which reads as %#v (%v)", text, query, again, err)
		}
		if compiled, err := callSchema.compile(query); err == nil {
			compiled.words = func(*Call) []string { return summaryOf(text) }
			compiled.matches(&Call{Action: models.Action{CreatedAt: time.Now(), ToolName: text}})
		}
	})
}
