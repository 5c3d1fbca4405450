package web_test

import (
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
}

type person struct {
	name      string
	role      string // empty once removed
	banned    bool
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
	case p.banned:
		return "user_banned"
	case p.role == "":
		return "no_cms_membership"
	case w.planless:
		return "mcp_ineligible_tier"
	case w.paused == "all" || w.paused == "writes" && writes && offered:
		return "workspace_paused"
	case !offered:
		return "unknown_tool"
	case p.lapsed || p.delegated != nil && !slices.Contains(p.delegated, a.tool) || a.through.readsOnly && writes:
		return "not_delegated"
	case max(w.access[p.name+"@example.com"], w.access["role:"+p.role]) < accessNeeded[a.tool]:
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
