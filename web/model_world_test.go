package web_test

import (
	"maps"
	"slices"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// world is an independent model of the gates. It shares no code with package policy.
type world struct {
	planless bool
	paused   string          // "", "writes" or "all"
	confirms bool            // up_put needs a preview
	hidden   map[string]bool // by tool
	blocked  map[string]bool // by client name
	access   map[string]int  // by subject: 0 none, 1 view, 2 edit
	// rules holds, for "deny" and "approve", the condition of that rule.
	rules  map[string]string
	people map[string]*person
	// hour is the model's clock. What has an end holds while the clock is before it.
	hour      int
	timed     map[string]loan // the list's lines that end, by subject
	requested []loan
}

// loan is a level that ends.
type loan struct {
	subject    string
	level, end int
	ref        string // of a request
}

type person struct {
	name      string
	roles     map[string]int // each with its end, or standing if it has none; nil once removed
	banEnd    int
	delegated []string // nil for everything
	lapsed    bool     // the delegation has expired
	agents    map[string]*agent
}

// agent is one client of one person, under its newest grant.
type agent struct {
	*Client
	name, grantID      string
	revoked, readsOnly bool
}

// attempt is a call that the model is asked about. An empty path stands for one of the wrong type.
type attempt struct {
	who        *person
	through    *agent
	tool, path string
}

const (
	standing  = 1 << 20
	never     = "false"
	onWrites  = `tool.effect != "read"`
	onPathB   = `args.path == "b"`
	aMask     = "[redacted:card]"
	awaitsYes = "awaiting_user_approval"
)

var (
	accessNeeded = map[string]int{"up_get": 1, "up_put": 2}
	clientNames  = []string{"chat", "ide"}
)

func (w *world) predict(a attempt) string {
	writes, offered := a.tool == "up_put", accessNeeded[a.tool] > 0 && !w.hidden[a.tool]
	matches := func(verdict string) bool {
		return w.rules[verdict] == onWrites && writes || w.rules[verdict] == onPathB && a.path == "b"
	}
	switch p := a.who; {
	case a.through.revoked || w.blocked[a.through.name]:
		return "invalid_token"
	case w.hour < p.banEnd:
		return "user_banned"
	case w.rolesOf(p) == nil:
		return "no_cms_membership"
	case w.planless:
		return "mcp_ineligible_tier"
	case w.paused == "all" || w.paused == "writes" && writes && offered:
		return "workspace_paused"
	case !offered:
		return "unknown_tool"
	case p.lapsed || p.delegated != nil && !slices.Contains(p.delegated, a.tool) || a.through.readsOnly && writes:
		return "not_delegated"
	case w.levelOf(p) < accessNeeded[a.tool]:
		return "no_connection_access"
	case a.path == "" || a.path == aMask && writes:
		return "invalid_arguments"
	case matches("deny"):
		return "denied_by_rule"
	case matches("approve"):
		return awaitsYes
	case w.confirms && writes:
		return "preview"
	}
	return "ok"
}

func (w *world) rolesOf(p *person) (held []string) {
	for _, role := range slices.Sorted(maps.Keys(p.roles)) {
		if w.hour < p.roles[role] {
			held = append(held, role)
		}
	}
	return held
}

func (w *world) levelOf(p *person) (level int) {
	subjects := []string{p.name + "@example.com"}
	for _, role := range w.rolesOf(p) {
		subjects = append(subjects, "role:"+role)
	}
	for _, subject := range subjects {
		level = max(level, w.access[subject])
	}
	for _, l := range slices.AppendSeq(slices.Clone(w.requested), maps.Values(w.timed)) {
		if w.hour < l.end && slices.Contains(subjects, l.subject) {
			level = max(level, l.level)
		}
	}
	return level
}

// lists reports whether the attempt's tool is in its agent's list. Neither rules nor a pause of writes hide one.
func (w *world) lists(a attempt) bool {
	calm := *w
	calm.rules, calm.confirms, a.path = nil, false, "a"
	if calm.paused == "writes" {
		calm.paused = ""
	}
	return calm.predict(a) == "ok"
}

func isRefusal(prediction string) bool {
	return prediction != "ok" && prediction != "preview" && prediction != awaitsYes
}
