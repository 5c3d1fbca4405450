package views

import (
	"fmt"
	"slices"
	"time"

	"github.com/a-h/templ"
	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/firstrun"
)

// FirstRun is what a new workspace's Overview leads its visitor to. At most one part is set.
type FirstRun struct {
	Checklist *Checklist
	Own       *OwnStart
}

// Checklist is for someone who can set the workspace up.
type Checklist struct {
	firstrun.Progress
	DataFolder string // empty on PostgreSQL
}

// OwnStart is for another member, until one of their clients has called.
type OwnStart struct {
	HasAccess, HasClient bool
	IsListed             bool // on some connection's access list
}

// setupStep is one line of the checklist.
type setupStep struct {
	title string
	done  bool
	// status says how far a begun step has come, and why what it is for.
	status, why  string
	button, href string
	command      string
	otherWay     Option // a link beside the button
}

func (f FirstRun) isShown() bool { return f.Checklist != nil || f.Own != nil }

func (f FirstRun) awaitsCall() bool {
	return f.Own != nil || f.Checklist != nil && !f.Checklist.HasCalled
}

// Stamp changes with the steps, and with the connections that are listed under them.
func (p OverviewPage) Stamp(workspace *models.Workspace) string {
	stamp := fmt.Sprint(workspace.Version, p.FirstRun.Own)
	if c := p.FirstRun.Checklist; c != nil {
		stamp += fmt.Sprint(c.Server, c.HasAccess, c.HasClient, c.HasCalled, c.Invited)
	}
	for _, connection := range p.Connections {
		stamp += fmt.Sprint(connection.Health != nil, connection.Health != nil && connection.Health.Healthy)
	}
	return models.Digest(stamp)
}

// attributes keep the Overview up to date until the first call has come.
func (p OverviewPage) attributes(s Shell) templ.Attributes {
	if !p.FirstRun.awaitsCall() {
		return templ.Attributes{"id": "overview"}
	}
	return live("overview", "/", p.Stamp(s.Workspace), 2*time.Second)
}

func (f FirstRun) steps(s Shell) []setupStep {
	if c := f.Checklist; c != nil {
		client := clientStep(c.HasClient, c.HasCalled)
		return []setupStep{c.serverStep(s), c.accessStep(s), client, c.teamStep(), c.approversStep()}
	} else if f.Own != nil {
		return []setupStep{f.Own.step(s)}
	}
	return nil
}

func nextOf(steps []setupStep) int {
	return slices.IndexFunc(steps, func(s setupStep) bool { return !s.done })
}

func countDone(steps []setupStep) int {
	return len(slices.DeleteFunc(slices.Clone(steps), func(s setupStep) bool { return !s.done }))
}

func (c Checklist) serverPath() string { return "/connections/" + c.Server.Name }

func (c Checklist) serverStep(s Shell) setupStep {
	name := c.Server.Name
	st := setupStep{title: "Add a server", button: "Open " + name, href: c.serverPath()}
	if s.CanOpen(ImportPath) {
		st.title = "Import or add a server"
	}
	switch c.Server.State {
	case firstrun.ServerReady:
		st.done = true
	case firstrun.ServerAwaitsReview:
		st.status, st.button = name+" has answered. Its tools wait for review.", "Review its tools"
	case firstrun.ServerAwaitsAccount:
		st.status = name + " is saved. Its tools are listed once a member with access has connected their account."
	case firstrun.ServerUnlisted:
		st.status = name + " is saved, but has not answered yet."
	case firstrun.ServerFailing:
		st.status, st.button = name+" is saved, but it is failing.", "See why"
	case firstrun.ServerEmpty:
		st.status = name + " has answered, but offers no tool that can be served."
	case firstrun.ServerDisabled:
		st.status = name + " is saved, but it is disabled."
	case firstrun.ServerNone:
		st.why = "Put an MCP server, an API or a database behind the gateway."
		st.button, st.href = "Add a connection", "/connections/_new"
		if s.CanOpen(ImportPath) {
			st.why = "Bring in the MCP servers that your client already uses."
			st.otherWay = Option{st.href, st.button}
			st.button, st.href, st.command = "Import a config", ImportPath, c.importCommand(s)
		}
	}
	return st
}

func (c Checklist) importCommand(s Shell) string {
	flags := []string{"--access", s.Actor.Email + "=edit", "--workspace", s.Workspace.Name}
	if c.DataFolder != "" {
		flags = append(flags, "--data", c.DataFolder)
	}
	return "behalf import ~/.cursor/mcp.json " + shellquote.Join(flags...)
}

func (c Checklist) accessStep(s Shell) setupStep {
	st := setupStep{
		title: "Give access", done: c.HasAccess, button: "Give access to " + c.Server.Name, href: c.serverPath() + "#access",
		why: "Nobody can use a connection until they are on its access list, not even an admin. To write, they need edit.",
	}
	if c.HasAccess || !c.IsListed {
		return st
	}
	st.status = "Someone is on an access list, but their agents cannot use any of its tools yet."
	st.why = "Explain names the gate that refuses a call, and what to change."
	st.button, st.href = "Explain why", "/explain"
	if s.HasAccounts {
		st.why, st.button, st.href = "A connection takes each member's own account.", "Connect your account", "/accounts"
	}
	return st
}

func clientStep(hasClient, hasCalled bool) setupStep {
	st := setupStep{
		title: "Connect a client and see its first call", done: hasCalled, button: "Connect a client", href: "/connect",
		why: "Give your client Behalf's address. Remove the same servers from its own config, or it can go around Behalf.",
	}
	if hasClient && !hasCalled {
		st.status, st.button = "A client is connected, with no call yet.", "See what your agents can use"
		st.why = "Ask your agent to use one of its tools. The call will appear here."
	}
	return st
}

func (c Checklist) teamStep() setupStep {
	st := setupStep{
		title: "Invite people", done: c.HasTeam, button: "Invite people", href: "/invites",
		why: "Each member connects their own client, and their agents borrow only their rights.",
	}
	switch {
	case c.HasTeam:
	case c.HasInactive:
		st.status = "Every other member is banned, suspended or without a role."
		if c.Invited > 0 {
			st.status += " " + count(c.Invited, "invite") + " pending."
		}
	case c.Invited > 0:
		st.status, st.button = count(c.Invited, "invite")+" pending. Nobody has joined yet.", "See the invites"
	}
	return st
}

func (c Checklist) approversStep() setupStep {
	st := setupStep{
		title: "Name approvers", done: c.Approvers.AreEnough, button: "Add a rule", href: "/rules/_new",
		why: "A rule can make a call wait until other people have approved it.",
	}
	switch rule := c.Approvers.Rule; {
	case rule == nil || st.done:
	case rule.Role == nil:
		st.why = fmt.Sprintf("Under the rule “%s”, people approve their own agents' calls. "+
			"Have a role approve them instead, and give someone that role.", rule.Name)
		st.button, st.href = "Edit the rule", "/rules/"+rule.ID
	default:
		st.status = fmt.Sprintf("The rule “%s” needs %s besides the requester, and there are too few.",
			rule.Name, rule.Need().Who())
		st.why, st.button, st.href = "", "Give someone the role", "/members"
	}
	return st
}

func (o OwnStart) step(s Shell) setupStep {
	switch {
	case o.HasAccess:
		return clientStep(o.HasClient, false)
	case o.IsListed && s.HasAccounts:
		const why = "A connection that you have access to takes your own account."
		return setupStep{title: "Connect your account", why: why, button: "Your accounts", href: "/accounts"}
	case o.IsListed:
		const why = "You are on an access list, but your agents cannot use any of its tools yet."
		return setupStep{title: "See what is missing", why: why, button: "Explain why", href: "/explain"}
	}
	const why = "Your agents can use a connection once you are on its access list. Ask for access, or wait for an admin."
	return setupStep{title: "Get access to a connection", why: why, button: "Request access", href: RequestPath}
}
