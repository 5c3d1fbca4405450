package mcpconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// ToolRule allows or denies the tool with a name, all tools, or those that fit a pattern.
type ToolRule struct {
	Name    string // or models.OtherTools
	Pattern string // a regular expression for the whole of Prefix and a name
	Prefix  string
	Allow   bool
}

// ToolFilter is which of a server's tools the client offers. The last rule that fits decides, and with none it does.
type ToolFilter []ToolRule

// Allows reports whether the client would offer the tool.
func (f ToolFilter) Allows(tool string) bool {
	for _, rule := range slices.Backward(f) {
		if rule.Pattern == "" && (rule.Name == tool || rule.Name == models.OtherTools) {
			return rule.Allow
		}
		if rule.Pattern == "" {
			continue
		}
		// A pattern that is too long to compile denies.
		if fits, err := regexp.MatchString("^(?:"+rule.Pattern+")$", rule.Prefix+tool); fits || err != nil {
			return rule.Allow && err == nil
		}
	}
	return true
}

// HasPatterns reports whether it takes the server's list to tell which tools are meant.
func (f ToolFilter) HasPatterns() bool {
	return slices.ContainsFunc(f, func(rule ToolRule) bool { return rule.Pattern != "" })
}

func wildcards(pattern string) string {
	return strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
}

func (r *reader) readToolFilter() {
	allowKeys := []string{"includeTools", "enabled_tools", "enabledTools"}
	if r.entry.Get("tools").Kind() == '[' {
		allowKeys = append(allowKeys, "tools")
	}
	if r.entry.has(allowKeys...) {
		r.Tools = append(r.Tools, ToolRule{Name: models.OtherTools})
		r.addNames(r.entry.list(allowKeys...), true)
	}
	r.addNames(r.entry.list("excludeTools", "disabled_tools", "disabledTools"), false)
	around := fields{r.section.around, r.Server}
	if r.section.dialect == opencode {
		r.readOpencodeRules(around)
		return
	}
	for _, name := range append(around.list("excludeTools"), around.inner("tools").list("exclude")...) {
		name = strings.TrimPrefix(strings.TrimPrefix(name, r.Name+"__"), "mcp_"+r.Name+"_")
		r.addNames([]string{name}, false)
	}
}

func (r *reader) addNames(names []string, allow bool) {
	for _, name := range names {
		name, _, _ = strings.Cut(name, "(") // Gemini CLI lets arguments follow
		rule := ToolRule{Name: strings.TrimSpace(name), Allow: allow}
		// As a wildcard in a list of allowed names, it could allow more than the client does.
		if !allow && rule.Name != models.OtherTools && strings.Contains(rule.Name, "*") {
			rule = ToolRule{Pattern: wildcards(rule.Name)}
		}
		r.Tools = append(r.Tools, rule)
	}
}

var unsafeInOpencode = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// readOpencodeRules reads the top level's tools, permission and permissions, which name a tool as SERVER_TOOL.
func (r *reader) readOpencodeRules(root fields) {
	for _, member := range root.inner("tools").Object {
		r.addOpencodeRule(member.Key, member.Value.Kind() == 't')
	}
	if root.Text("permission") == "deny" {
		r.addOpencodeRule("*", false)
	}
	permission := root.inner("permission")
	for _, member := range permission.Object {
		action := permission.Text(member.Key) + permission.inner(member.Key).Text("*")
		if action != "" {
			r.addOpencodeRule(member.Key, action != "deny")
		}
	}
	for _, element := range rawjson.Elements(root.Get("permissions")) {
		rule := members(element)
		// A narrower resource is a path or a command, of one of opencode's own tools.
		if cmp.Or(rule.Text("resource"), "*") == "*" {
			r.addOpencodeRule(rule.Text("action"), rule.Text("effect") != "deny")
		}
	}
}

func (r *reader) addOpencodeRule(pattern string, allow bool) {
	prefix := unsafeInOpencode.ReplaceAllString(r.Name, "_") + "_"
	start := pattern
	if at := strings.IndexAny(pattern, "*?"); at >= 0 {
		start = pattern[:at]
	}
	spansPrefix := start != pattern && strings.HasPrefix(prefix, start)
	switch {
	case allow && len(r.Tools) == 0:
	case spansPrefix && pattern == start+"*":
		r.Tools = ToolFilter{{Name: models.OtherTools, Allow: allow}}
	case spansPrefix || strings.HasPrefix(start, prefix):
		// opencode has put _ in place of each odd character of a name.
		expression := strings.ReplaceAll(wildcards(pattern), "_", "[^A-Za-z0-9-]")
		r.Tools = append(r.Tools, ToolRule{Pattern: expression, Prefix: prefix, Allow: allow})
	}
}
