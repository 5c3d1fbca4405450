package policy

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// This file holds gates 5 to 8, 10 and 11: may the caller make this call of this tool?

func (e *evaluation) tool() {
	if e.Malformed != "" {
		e.refuse(CodeInvalidRequest, "The request was malformed, so no tool was looked up.").tell(e.Malformed)
	} else if reason := e.hidden(); reason != "" {
		e.refuse(CodeUnknownTool, reason).tell("unknown tool: ", models.Clip(e.Tool, 200))
	} else {
		e.note(Passed, "Accepted, visible on ", string(e.Surface))
	}
}

// hidden says why the surface cannot see the tool, or returns "".
func (e *evaluation) hidden() string {
	tool := e.decision.Tool
	switch {
	case tool == nil:
		return "No tool has this name."
	case tool.Connection != nil && tool.Connection.Disabled:
		return "The tool's connection is disabled."
	case tool.State == models.ToolChanged:
		return "The tool changed upstream and waits for an admin's review."
	case tool.State != models.ToolAccepted:
		return "An admin has not accepted the tool."
	case !tool.VisibleOn(e.Surface):
		return "The tool is hidden from this surface."
	}
	return ""
}

func (e *evaluation) delegation() {
	const ask = " Ask your user to delegate it, or use another tool."
	tool, list := e.decision.Tool, e.member.Delegation
	covers := func(scope models.Scope) bool { return scope.Covers(tool.SourceID(), tool.ID, tool.Effect) }
	switch {
	case tool.Ungated:
		e.note(Skipped, "Needs none")
	case list != nil && list.ExpiredAt(e.Now):
		e.refuse(CodeNotDelegated, "The user's delegation has expired.").
			tell("Your user's delegation has expired, so ", tool.Name, " is not delegated to agents.", ask)
	case list != nil && !covers(list.Scope):
		e.refuse(CodeNotDelegated, "The tool is not on the user's delegation list.").
			tell("Your user has not delegated ", tool.Name, " to agents.", ask)
	case e.Grant == nil:
		e.note(Passed, "By the user")
	case !covers(e.Grant.Scope):
		e.refuse(CodeNotDelegated, "The user delegates the tool, but not to this client.").
			tell("Your user has not delegated ", tool.Name, " to this client.", ask)
	default:
		e.note(Passed, "By the user and by the grant")
	}
}

func (e *evaluation) connection() {
	tool := e.decision.Tool
	if tool.Connection == nil {
		e.note(Skipped, "Built in")
		return
	}
	name, needed := tool.Connection.Name, string(tool.NeededLevel())
	entry := tool.Connection.Access.Best(e.UserID, e.member.Roles)
	if entry != nil && entry.Level.Includes(tool.NeededLevel()) {
		if e.hasIdentity(tool.Connection) {
			e.note(Passed, string(entry.Level), " on ", name)
		}
		return
	}
	has, through, role := "no access", "", ""
	if entry != nil {
		has = string(entry.Level)
		if roleName, isRole := strings.CutPrefix(entry.Subject, models.RolePrefix); isRole {
			through, role = ", through the role ", roleName
		}
	}
	e.refuse(CodeNoConnectionAccess, "This tool needs ", needed, " on ", name, ". The member has ", has, through, role, ".").
		tell(tool.Name, " needs ", needed, " access to ", name, ", and your user has ", has, ". Ask an owner of the connection, or an admin.")
}

// hasIdentity refuses a member as whom the connection cannot call. One who has yet to connect is still shown its tools, which lead to the link.
func (e *evaluation) hasIdentity(c *Connection) bool {
	if c.Identity.Mode == models.IdentityHeader {
		if _, problem := c.Identity.Assert(e.member.User); problem != "" {
			e.refuse(CodeNoConnectionAccess, c.Name, " is told the member's address, which ", problem, ".").
				tell(c.Name, " is told your user's address, which ", problem, ". Ask the operator.")
		}
	} else if c.Identity.IsPersonal() && c.Accounts[e.UserID] == nil && e.Question != AskListing {
		e.refuse(CodeNotConnected, "The member has not connected their own account to ", c.Name, ".").tell(NotConnected(c.Name))
	}
	return !e.ended
}

// NotConnected tells an agent what to do about a missing account.
func NotConnected(connection string) string {
	return connection + " is called with your user's own account, which is not connected. Give them the url, then call again."
}

func (e *evaluation) arguments() {
	if e.Question == AskTool {
		e.note(Skipped, "No arguments given")
		return
	}
	tool := e.decision.Tool
	if e.Checked && tool.Confirm == ConfirmNone {
		e.decision.Arguments = e.Arguments
		e.note(Passed, "Fit the schema")
		return
	}
	checked, confirming, err := tool.Schema.Check(e.Arguments, tool.Confirm != ConfirmNone)
	if err != nil {
		e.refuse(CodeInvalidArguments, "The arguments do not fit the tool's schema.").
			tell("The arguments were refused: ", err.Error(), ". Correct them and call again.")
		return
	}
	e.decision.Arguments, e.decision.Confirming = checked, confirming
	e.note(Passed, "Fit the schema")
}

func (e *evaluation) confirmation() {
	tool := e.decision.Tool
	switch {
	case e.decision.Needs != nil:
		e.note(Skipped, "Its card is the one hurdle")
	case e.Card != nil:
		e.note(Skipped, "It has a card")
	case e.Surface == models.SurfaceAssistant && tool.Risk != models.RiskLow:
		e.note(Held, "High risk: waits for its user")
		e.decision.Needs = []models.Need{highRisk}
	case e.Surface != models.SurfaceMCP || tool.Confirm == ConfirmNone:
		e.note(Skipped, "None needed")
	case e.decision.Confirming && e.Previewed:
		e.note(Passed, "Confirmed after a preview")
	default:
		e.note(Held, "Returns a preview until confirmed")
		e.decision.Outcome = Confirm
		// A dry run reads real data, so the role is checked before it. A local preview reads nothing.
		e.ended = e.Question == AskCall && tool.Confirm == ConfirmLocal
	}
}

func (e *evaluation) role() {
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
		e.refuse(CodeForbidden, "None of the member's roles has the ", permission, " permission.").
			tell("403: ", tool.Name, " needs the ", permission, " permission, which your user's role lacks. Ask an admin.")
	}
}
