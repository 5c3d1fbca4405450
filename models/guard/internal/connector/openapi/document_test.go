package openapi

import (
	"fmt"
	"strings"
	"testing"
)

func TestADenseDocumentIsRefused(t *testing.T) {
	const head = "openapi: 3.0.0\npaths: {/a: {get: {}}}\n"
	var wide strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&wide, "k%d: 0, ", i)
	}
	for name, document := range map[string]string{
		"a YAML list": head + "x-list:\n" + strings.Repeat("- 0\n", 300_000),
		"a JSON list": `{"openapi":"3.0.0","paths":{"/a":{"get":{}}},"x-list":[` + strings.Repeat("0,", 300_000) + `0]}`,
		"merges":      head + "x-wide: &wide {" + wide.String() + "}\nx-list:\n" + strings.Repeat("- <<: *wide\n", 250),
	} {
		if err := Check([]byte(document)); err == nil || !strings.Contains(err.Error(), "a file of its size may hold 200000") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
