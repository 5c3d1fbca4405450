package policy

import (
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// This file holds the gates that ask whether a caller may use a tool, whatever its arguments.

func checkTool(e *evaluation) {
	tool, surface := e.decision.Tool, e.caller.Surface
	search, wrapping := e.state.Search, e.call.Wrapping
	isOfSearch := tool != nil && tool == search.Find || tool == nil && search.wrapperNamed(e.call.Tool) != nil
	switch {
	case e.call.Malformed != "":
		e.refuse(CodeInvalidRequest, CorrectCall, "The request was malformed, so no tool was looked up.").
			tell(e.call.Malformed)
	case e.call.Choices != nil:
		e.refuse(CodeInvalidArguments, CorrectCall, "Several of the member's connections have this URI.").
			tell("Several connections have this URI, so nothing was read. Use one of: ", strings.Join(e.call.Choices, " "))
	case wrapping.Fault != nil:
		refuseWrapping(e, wrapping.By, wrapping.Fault)
	case isOfSearch && surface == models.SurfaceMCP && !e.caller.MaySearch():
		e.refuse(CodeUnknownTool, ListAgain, "The client's grant has a list of tools, and no search.").
			tell(e.call.unknown(), ". This client has a list of its tools, and no search: if you do not see them, ask your user to restart it.")
	case isOfSearch && tool == nil && e.caller.MaySearch():
		refuseWrapping(e, search.wrapperNamed(e.call.Tool), errNoInnerTool)
	case tool == nil || !tool.isOfferedOn(surface):
		refuseHidden(e)
		// To an agent, hidden and absent are the same.
		if wrapping.By != nil {
			e.tell(e.call.unknown(), ". Use a name that ", search.Find.Name, " has given you.")
		}
		e.tell(e.call.unknown())
	default:
		e.note(Passed, "Accepted, visible on ", string(surface))
	}
}

func (c Call) unknown() string {
	kind := models.KindOfName(c.Tool)
	switch {
	case c.Method == models.MethodCall || kind == models.OfferTool:
		return "unknown tool: " + models.Clip(c.Tool, 200)
	case kind == models.OfferPrompt:
		return "unknown prompt: " + models.Clip(strings.TrimPrefix(c.Tool, kind.Name("")), 200)
	}
	return "unknown resource"
}

func (t *Tool) isOfferedOn(surface models.Surface) bool {
	return t.State == models.ToolAccepted && t.VisibleOn(surface) && (t.Connection == nil || !t.Connection.Disabled)
}

func refuseHidden(e *evaluation) {
	tool := e.decision.Tool
	if tool == nil {
		refuseAbsent(e)
		return
	}
	if tool.Connection != nil && tool.Connection.Disabled {
		e.refuse(CodeUnknownTool, EnableConnection, "The tool's connection is disabled.")
	}
	if tool.State == models.ToolChanged {
		e.refuse(CodeUnknownTool, AcceptTool, "The tool changed upstream and waits for an admin's review.")
	} else if tool.State != models.ToolAccepted {
		e.refuse(CodeUnknownTool, AcceptTool, "An admin has not accepted the tool.")
	}
	if tool.VisibleOn(e.caller.Surface) {
		return
	}
	remedy := ShowTool
	if !slices.Contains(tool.Possible, e.caller.Surface) {
		remedy = UseOtherSurface
	}
	e.refuse(CodeUnknownTool, remedy, "The tool is hidden from this surface.")
}

// refuseAbsent looks for the cause in a connection of the member's that has the name's prefix, and no tools yet.
func refuseAbsent(e *evaluation) {
	if e.call.Tool == UnknownResource {
		e.refuse(CodeUnknownTool, CorrectCall, "No connection lists this URI, has a template for it, or has given it to the member as a link.")
		return
	}
	for _, c := range e.state.Connections {
		isMeant := len(c.Tools) == 0 && c.Prefix != "" && strings.HasPrefix(e.call.Tool, c.Prefix+"_")
		if !isMeant || e.member == nil || c.Access.Best(e.caller.UserID, e.member.Roles) == nil {
			continue
		}
		remedy := TestConnection
		if c.Identity.IsPersonal() && len(c.UsableAccounts()) == 0 {
			remedy = ConnectAccount
		} else if c.LacksSharedAccount() {
			remedy = ConnectShared
		}
		e.refuse(CodeUnknownTool, remedy, "No tools of ", c.Name, " have been listed yet.").of(c.Name)
		return
	}
	e.refuse(CodeUnknownTool, CorrectName, "No tool has this name.")
}

func checkDelegation(e *evaluation) {
	tool, list, grant := e.decision.Tool, e.member.Delegation, e.caller.Grant
	if tool.Ungated {
		e.note(Skipped, "Needs none")
		return
	}
	covers := tool.isCoveredBy
	if list != nil {
		e.changesAt(list.ExpiresAt)
		if list.ExpiredAt(e.now) {
			e.refuse(CodeNotDelegated, RenewDelegation, "The user's delegation has expired.").
				tell("Your user's delegation has expired, so ", tool.Name, " is not delegated to agents. Ask your user to renew it.")
		}
		if !covers(list.Scope) {
			e.refuse(CodeNotDelegated, Delegate, "The tool is not on the user's delegation list.").
				tell("Your user has not delegated ", tool.Name, " to agents. Ask your user to delegate it, or use another tool.")
		}
	}
	switch {
	case grant == nil:
		e.note(Passed, "By the user")
	case covers(grant.Scope):
		e.note(Passed, "By the user and by the grant")
	case grant.IsBot():
		e.refuse(CodeNotDelegated, WidenGrant, "The user delegates the tool, but it is not on this bot's list.").
			tell(tool.Name, " is not on this bot's list. Ask the bot's owner to add it, or use another tool.")
	default:
		detail := "The user delegates the tool, but not to this client."
		if grant.Scope.Reads {
			detail = "The user delegates the tool, but this client's grant is for reads only."
		}
		e.refuse(CodeNotDelegated, WidenGrant, detail).
			tell("Your user has not delegated ", tool.Name, " to this client: its grant leaves the tool out. ",
				"Ask your user to connect this client again with it, or use another tool.")
	}
}

// isCoveredBy takes a server's instructions to come with anything else of that server's.
func (t *Tool) isCoveredBy(scope models.Scope) bool {
	covers := func(tool *Tool) bool { return scope.Covers(tool.SourceID(), tool.ID, tool.Effect) }
	return covers(t) || t.Kind == models.OfferInstructions && slices.ContainsFunc(t.Connection.Tools, covers)
}

func checkConnection(e *evaluation) {
	tool := e.decision.Tool
	if tool.Connection == nil {
		e.note(Skipped, "Built in")
		return
	}
	entry := tool.Connection.Access.Best(e.caller.UserID, e.member.Roles)
	if entry == nil || !entry.Level.Includes(tool.NeededLevel()) {
		refuseLevel(e, entry)
	}
	checkIdentity(e, tool.Connection)
	if !e.ended && !e.Untraced {
		end, _ := tool.Connection.Access.HeldUntil(e.member.onLists(), entry.Level)
		e.note(Passed, models.WithEnd(string(entry.Level)+" on "+tool.Connection.Name, end))
	}
}

// refuseLevel takes the member's best entry on the access list, which may be nil.
func refuseLevel(e *evaluation, entry *models.AccessEntry) {
	tool := e.decision.Tool
	name, needed := tool.Connection.Name, string(tool.NeededLevel())
	has, through, role := "no access", "", ""
	if entry != nil {
		has = string(entry.Level)
		if roleName, isRole := strings.CutPrefix(entry.Subject, models.RolePrefix); isRole {
			through, role = ", through the role ", roleName
		}
	}
	advice := "Your user can request access for a time: give them the url, where they choose Request access."
	if tool.Connection.Requests.Off {
		advice = "Ask an owner of the connection, or an admin."
	}
	e.refuse(CodeNoConnectionAccess, GiveAccess, "This tool needs ", needed, " on ", name, ". The member has ", has, through, role, ".").
		tell(tool.Name, " needs ", needed, " access to ", name, ", and your user has ", has, ". ", advice)
}

// checkIdentity refuses a member as whom the connection cannot call.
func checkIdentity(e *evaluation, c *Connection) {
	switch {
	case c.Identity.Mode == models.IdentityHeader:
		if _, problem := c.Identity.Assert(e.member.User); problem != "" {
			e.refuse(CodeNoConnectionAccess, VerifyAddress, c.Name, " is told the member's address, which ", problem, ".").
				tell(c.Name, " is told your user's address, which ", problem, ". Ask the operator.")
		}
	case e.question == askListing: // the tools stay listed, since their refusal leads to the link
	case c.LacksSharedAccount():
		problem := SharedAccountProblem(c.Name, c.AccountFor("") != nil)
		e.refuse(CodeNotConnected, ConnectShared, problem).tell(problem, SharedAccountAdvice)
	case !c.Identity.IsPersonal():
	case c.Accounts[e.caller.UserID] == nil:
		e.refuse(CodeNotConnected, ConnectAccount, "The member has not connected their own account to ", c.Name, ".").
			tell(NotConnected(c.Name))
	case !c.Accounts[e.caller.UserID].IsUsable():
		e.refuse(CodeNotConnected, ConnectAccount, "The member's own account was rejected by ", c.Name, ". They must reconnect it.").
			tell(AccountRejected(c.Name))
	}
}

// NotConnected tells an agent what to do about a missing account.
func NotConnected(connection string) string {
	return connection + " is called with your user's own account, which is not connected. Give them the url, then call again."
}

// AccountRejected tells it what to do about one that the system has turned down.
func AccountRejected(connection string) string {
	return connection + " does not accept your user's own account. Give them the url to connect it again, then call again."
}

func checkConfirmation(e *evaluation) {
	tool := e.decision.Tool
	switch {
	case e.decision.Needs != nil:
		e.note(Skipped, "Its card is the one hurdle")
	case e.History.Card != nil:
		e.note(Skipped, "It has a card")
	case e.caller.Surface == models.SurfaceAssistant && tool.Risk != models.RiskLow:
		e.note(Held, "High risk: waits for its user")
		e.decision.Needs = []models.Need{highRisk}
	case e.caller.Surface != models.SurfaceMCP || tool.Confirm == ConfirmNone:
		e.note(Skipped, "None needed")
	case e.confirmed || e.decision.Confirming && e.History.Previewed:
		e.note(Passed, "Confirmed after a preview")
	default:
		e.note(Held, "Returns a preview until confirmed")
		e.decision.Outcome = Confirm
		// A dry run reads real data, so the role is checked before it. A local preview reads nothing.
		e.ended = e.question == askCall && tool.Confirm == ConfirmLocal
	}
}

func checkRole(e *evaluation) {
	tool := e.decision.Tool
	permission := string(tool.Permission)
	switch {
	case tool.Connection != nil:
		e.note(Skipped, "Connection access was the check")
	case tool.Permission == models.AnyMember:
		e.note(Passed, "Open to every member")
	case e.member.Permissions.Has(tool.Permission):
		e.note(Passed, "Holds ", permission)
	default:
		e.refuse(CodeForbidden, GiveRole, "None of the member's roles has the ", permission, " permission.").
			tell("403: ", tool.Name, " needs the ", permission, " permission, which your user's role lacks. Ask an admin.")
	}
}
