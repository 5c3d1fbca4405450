package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const benchmarkBytes = 4 << 20

// nested wraps JSON in a string, again and again. \u escapes keep it from doubling at each level.
func nested(core string, levels int) jsontext.Value {
	escape := strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`)
	for range levels {
		core = `["` + escape.Replace(core) + `"]`
	}
	return jsontext.Value(core)
}

func rowsOf(row string) jsontext.Value {
	var rows strings.Builder
	for i := 0; rows.Len() < benchmarkBytes; i++ {
		fmt.Fprintf(&rows, row+",", i)
	}
	return jsontext.Value(`{"rows":[` + rows.String() + `{}]}`)
}

// BenchmarkRedact reports, as B/op, all that masking 4 MB allocates.
func BenchmarkRedact(b *testing.B) {
	padding := strings.Repeat("x", benchmarkBytes)
	padded := `{"password":"hunter2-hunter2","text":"` + padding + `"}`
	const row = `{"id":%d,"name":"Ana Example","at":"2030-01-15T18:00:00Z","note":"Paid 120.50 for order 1736963999123`
	for _, c := range []struct {
		name    string
		payload jsontext.Value
	}{
		{"500 levels", nested(`{"text":"`+padding[:benchmarkBytes*2/3]+`"}`, 500)},
		{"2 levels", nested(padded, 2)},
		{"a long password", jsontext.Value(`{"password":"` + strings.Repeat("a& ", benchmarkBytes/3) + `"}`)},
		{"prose", jsontext.Value(`{"text":"` + strings.Repeat(`She said so, and asked for 12 more.\n`, benchmarkBytes/37) + `"}`)},
		{"rows", rowsOf(row + `"}`)},
		{"rows with cards", rowsOf(row + ` by 4242 4242 4242 4242"}`)},
		{"near misses", jsontext.Value(`["` + strings.Repeat("sk-a://b:1-", benchmarkBytes/11) + `"]`)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.payload)))
			b.ReportAllocs()
			for b.Loop() {
				redactor := Redactor{Limit: 64 << 10}
				redactor.Inputs(c.payload)
			}
		})
	}
}
