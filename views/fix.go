package views

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// fix is what would get a refused call past its gate, and who may do that.
type fix struct{ change, who, path, button string }

// route is the section of the dashboard that the path is in.
func (f fix) route() string {
	if strings.HasPrefix(f.path, "/delegation/members") {
		return "/delegation/members"
	}
	end := strings.IndexAny(f.path[1:]+"/", "/?")
	return f.path[:end+1]
}

const namedFixers = 3

// whoCan names some of the members who are not banned and pass the test.
func whoCan(state *policy.State, test func(*policy.Member) bool) string {
	var emails []string
	for _, member := range state.Roster {
		if test(member) && state.ActiveBan(member.User.ID, time.Now()) == nil {
			emails = append(emails, member.User.Email)
		}
	}
	if len(emails) > namedFixers {
		return fmt.Sprintf("%s and %s more", strings.Join(emails[:namedFixers], ", "), number(len(emails)-namedFixers))
	}
	return cmp.Or(strings.Join(emails, ", "), "The operator, on the command line")
}

// fixOf knows the way past each refusal. The tool is nil if none has that name now.
func fixOf(state *policy.State, code policy.Code, tool *policy.Tool, userID, email string) fix {
	holders := func(permission models.Permission) string {
		return whoCan(state, func(m *policy.Member) bool { return m.Permissions.Has(permission) })
	}
	switch code {
	case policy.CodeInvalidToken:
		return fix{"Connect the client again, for a new token", email, "/connect", "Connect a client"}
	case policy.CodeUserBanned:
		return fix{"Lift the ban, or wait until it ends", holders(models.BansManage), link("/bans", "q", email), "Open bans"}
	case policy.CodeNoMembership:
		return fix{"Invite " + email + " to this workspace", holders(models.MembersManage), "/invites", "Open invites"}
	case policy.CodeUserSuspended:
		return fix{change: "Sign on through the provider again. The same tokens then work", who: email}
	case policy.CodeIneligibleTier, policy.CodeRateLimited:
		return fix{"Give the workspace a plan that allows this call, or for a rate limit wait a minute", "The operator", "/settings", "Open settings"}
	case policy.CodeWorkspacePaused:
		return fix{"Resume agents", holders(models.ClientsManage), "/clients", "Open pauses"}
	case policy.CodeNotDelegated:
		return delegationFix(state, userID, email, holders(models.DelegationManage))
	case policy.CodeDeniedByRule:
		return fix{"Change the call, or the rule that the trace names", holders(models.RulesManage), "/rules", "Open rules"}
	case policy.CodeTooManyCards:
		return fix{"Decide or withdraw some of the user's open cards", email + ", or their approvers", "/approvals?show=waiting", "Open approvals"}
	case policy.CodeAuditUnavailable:
		return fix{change: "Restore the database", who: "The operator"}
	}
	if tool == nil {
		return fix{"Check the tool's name. A built-in tool of Pages exists only while Pages is on", "The agent, or " + email, "/tools", "Open tools"}
	}
	return toolFix(state, code, tool, userID, email, holders)
}

func delegationFix(state *policy.State, userID, email, admins string) fix {
	f := fix{"Delegate the tool. If the client's grant is narrower than the list, connect the client again", email + " alone", "/delegation/members/" + userID, "Open the list"}
	if member := state.Members[userID]; member != nil && member.List().Locked {
		f.who = email + ", once the list is unlocked by " + admins
	}
	return f
}

func toolFix(state *policy.State, code policy.Code, tool *policy.Tool, userID, email string, holders func(models.Permission) string) fix {
	connection := tool.Connection
	switch {
	case code == policy.CodeForbidden && connection == nil:
		return fix{"Give " + email + " a role with the " + string(tool.Permission) + " permission", holders(models.MembersManage), "/members/" + userID, "Open the member"}
	case code == policy.CodeNotConnected && connection != nil:
		return fix{change: "Connect their own account to " + connection.Name + ", under Your accounts", who: email + " alone"}
	case code == policy.CodeNoConnectionAccess && connection != nil && cannotAssert(state, connection, userID):
		return fix{change: "Verify the address with `behalf user verify`, or change the connection's identity domain", who: "The operator"}
	case code == policy.CodeNoConnectionAccess && connection != nil:
		who := whoCan(state, func(m *policy.Member) bool {
			entry := connection.Access.Best(m.User.ID, m.Roles)
			return m.Permissions.Has(models.ConnectionsManage) || entry != nil && entry.Level == models.LevelOwn
		})
		return fix{fmt.Sprintf("Give %s %s on %s", email, tool.NeededLevel(), connection.Name), who, "/connections/" + connection.Name + "#access", "Open access list"}
	case code == policy.CodeUpstreamError && connection != nil:
		return fix{"Read the connection's last error, and test it", holders(models.ConnectionsManage), "/connections/" + connection.Name, "Open the connection"}
	case code != policy.CodeUnknownTool:
		return fix{change: "Correct the call as its message says", who: "The agent, or " + email}
	case connection != nil && connection.Disabled:
		return fix{"Enable " + connection.Name, holders(models.ConnectionsManage), "/connections/" + connection.Name, "Open the connection"}
	case connection != nil && tool.State != models.ToolAccepted:
		return fix{"Review and accept " + tool.Name, holders(models.ToolsManage), "/connections/" + connection.Name, "Open the review"}
	case tool.NeedsPerson && tool.VisibleOn(models.SurfaceAssistant):
		return fix{change: "Use the assistant or the dashboard: this tool can never be put on mcp", who: email}
	}
	return fix{"Make " + tool.Name + " visible on this surface", holders(models.ToolsManage), link("/tools", "q", tool.Name), "Open tools"}
}

func cannotAssert(state *policy.State, connection *policy.Connection, userID string) bool {
	member := state.Members[userID]
	if member == nil || connection.Identity.Mode != models.IdentityHeader {
		return false
	}
	_, problem := connection.Identity.Assert(member.User)
	return problem != ""
}
