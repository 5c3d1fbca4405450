package redact_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/redact"
)

const (
	megabyte = 1 << 20
	prose    = "The quarterly report [draft] of 2030 is ready: see section 4, and reply by Friday.\n"
)

func fill(unit string) string { return strings.Repeat(unit, megabyte/len(unit)) }

func textResult(text string) jsontext.Value {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.String(text))
}

func BenchmarkResult(b *testing.B) {
	const row = `{"id":17,"name":"Ana Lima","email":"ana@example.com","note":"Asked for a refund"},`
	rows := textResult("[" + fill(row) + "{}]")
	run := func(name string, set *redact.Set, result jsontext.Value) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(result)))
			b.ReportAllocs()
			for b.Loop() {
				set.Result(result, new(redact.Tally))
			}
		})
	}
	set := compile(b, allKinds)
	run("prose", set, textResult(fill(prose)))
	run("rows", set, rows)
	run("pattern", compile(b, patterns(`\b\d{3}-\d{2}-\d{4}\b`)), textResult(fill(prose)))
	// Each of these would take minutes if a finder read the text again for every repeat.
	for _, unit := range []string{
		"a@", "a%40", "a@b.", "a@b.co ", "token=", `token="`, "token:",
		" token: [\n", ";token=a ", "DE89 ", "[", "://a:", "A_B=",
	} {
		run("repeated "+unit, set, textResult(fill(unit)))
	}
}

func BenchmarkFindMask(b *testing.B) {
	arguments := textResult(strings.Repeat(fill(prose), 4))
	b.SetBytes(int64(len(arguments)))
	b.ReportAllocs()
	for b.Loop() {
		redact.FindMask(arguments)
	}
}
