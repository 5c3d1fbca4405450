package registry

import (
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/redact"
)

func checkRedaction(list models.Redaction) error {
	for _, pattern := range list.Patterns() {
		// The dashboard shows one pattern a line.
		if strings.ContainsAny(pattern, "\r\n") || models.Storable(pattern) != pattern {
			return models.Invalid("redact", `a pattern must be one line of text: write \n for a line break`)
		}
	}
	_, err := redact.Compile(list)
	return err
}

// setRedaction gives each tool its connection's list and its own. Tools with the same lists share one set.
func setRedaction(tools []*policy.Tool) {
	compiled := map[string]*redact.Set{}
	for _, tool := range tools {
		var inherited models.Redaction
		if tool.Connection != nil {
			inherited = tool.Connection.Redact
		}
		if len(inherited)+len(tool.Settings.Redact) == 0 {
			continue
		}
		key := slices.Concat(inherited, tool.Settings.Redact).String()
		if compiled[key] == nil {
			compiled[key] = compileStored(inherited, tool.Settings.Redact)
		}
		tool.Redact = compiled[key]
	}
}

// compileStored hides everything if a stored list is damaged. An error would also close the pages that can mend it.
func compileStored(lists ...models.Redaction) *redact.Set {
	set, err := redact.Compile(lists...)
	if err != nil {
		return redact.Everything()
	}
	return set
}
