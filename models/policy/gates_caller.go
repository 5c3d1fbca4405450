package policy

import (
	"strconv"

	"github.com/behalf-gateway/behalf/models"
)

// This file holds gates 1 to 4: may this caller use the surface at all?

func (e *evaluation) token() {
	switch grant := e.Grant; {
	case e.Surface == models.SurfaceAssistant:
		e.note(Passed, "Signed in to the dashboard")
	case e.Surface == models.SurfaceReader:
		e.site()
	case grant == nil || grant.UserID != e.UserID || grant.Reader != "" || grant.WorkspaceID != e.State.Workspace.ID:
		e.refuse(CodeInvalidToken, "The token names no grant of this user.").tell("This token has no grant.", reconnect)
	default:
		e.liveGrant()
	}
}

const reconnect = " Connect the client again to get a new token."

// site stands in for gates 1 to 3 on reader.
func (e *evaluation) site() {
	switch workspace := e.State.Workspace; {
	case !workspace.PagesOn:
		e.refuse(CodeInvalidToken, "Pages is off.").tell("This site is closed.")
	case workspace.Site.Public:
		e.note(Passed, "The site is public")
	case !workspace.Site.Admits(e.Reader):
		e.refuse(CodeInvalidToken, "The site is limited to its listed domains.").tell("This site is for readers at its listed email domains. Sign in with such an address.")
	case e.Grant != nil:
		e.liveGrant()
	default:
		e.note(Passed, "Signed in at a listed domain")
	}
}

func (e *evaluation) liveGrant() {
	switch grant := e.Grant; {
	case !grant.RevokedAt.IsZero():
		e.refuse(CodeInvalidToken, "The grant was revoked.").tell("This token was revoked.", reconnect)
	case !e.Now.Before(grant.ExpiresAt):
		e.refuse(CodeInvalidToken, "The grant has expired.").tell("This token has expired.", reconnect)
	case !e.TokenExpiresAt.IsZero() && !e.Now.Before(e.TokenExpiresAt):
		e.refuse(CodeInvalidToken, "The token has expired.").tell("This token has expired.", reconnect)
	case e.State.Listings.Bars(e.State.Workspace, grant.ClientID, grant.Client) != "":
		barred := e.State.Listings.Bars(e.State.Workspace, grant.ClientID, grant.Client)
		e.refuse(CodeInvalidToken, barred).tell(barred, " Ask an admin of the workspace.")
	case grant.ID == "":
		e.note(Passed, "Assuming a live grant")
	default:
		e.note(Passed, "Grant is live")
	}
}

func (e *evaluation) ban() {
	ban := e.State.ActiveBan(e.UserID, e.Now)
	if ban == nil {
		e.note(Passed, "None active")
		return
	}
	scope, until := "this workspace", ban.Until()
	if ban.WorkspaceID == "" {
		scope = "the whole server"
	}
	e.refuse(CodeUserBanned, "Banned from ", scope, " ", until, ".").tell("Your user is banned ", until, ". Ask an admin of the workspace.")
}

func (e *evaluation) membership() {
	switch {
	case e.member == nil:
		e.refuse(CodeNoMembership, "The user is not a member of this workspace.").
			tell("Your user is not a member of the workspace that this token is for. Ask an admin for an invite.")
	case e.member.Suspended:
		e.refuse(CodeUserSuspended, "Suspended until their next sign-on: the provider no longer vouches for them.").
			tell("Your user is suspended because their single sign-on has ended. ",
				"Ask them to sign on to Behalf again in a browser; this client then works as before.")
	case !e.Untraced:
		e.note(Passed, "Member, as ", models.RoleNames(e.member.Roles))
	}
}

func (e *evaluation) plan() {
	const resume = " Try again after an admin resumes them."
	workspace := e.State.Workspace
	if workspace.Plan != models.PlanStandard && workspace.Plan != models.PlanUnlimited {
		e.refuse(CodeIneligibleTier, "The workspace has no plan that admits agents.").
			tell("This workspace has no plan that admits agents. Ask the operator to set one.")
		return
	}
	if paused := e.paused(); paused != "" && !e.Unpaused {
		e.refuse(CodeWorkspacePaused, paused).tell(paused, resume)
		return
	}
	if e.RetryAfter > 0 {
		allowance, who := strconv.Itoa(models.StandardCallsPerMinute), "Your user"
		if e.Surface == models.SurfaceReader {
			who = "This site" // its readers share one allowance, which is no member's
		}
		e.refuse(CodeRateLimited, "Over the standard plan's ", allowance, " calls a minute.").
			tell(who, " is over the limit of ", allowance, " calls a minute. Wait, then try again.")
		return
	}
	e.note(Passed, string(workspace.Plan), ", not paused")
}

// paused names the pause that holds this call, or returns "".
func (e *evaluation) paused() string {
	workspace := e.State.Workspace
	if workspace.Pause == models.PauseAll {
		return "Agents are paused in this workspace."
	}
	// A partial pause must not reveal that a hidden tool exists.
	if e.Question == AskListing || e.hidden() != "" {
		return ""
	}
	tool := e.decision.Tool
	writes := tool.Effect != models.EffectRead
	switch {
	case workspace.Pause == models.PauseWrites && writes:
		return "Agents' writes are paused in this workspace."
	case tool.Connection == nil:
		return ""
	case tool.Connection.Pause == models.PauseAll:
		return "Agents are paused on " + tool.Connection.Name + "."
	case tool.Connection.Pause == models.PauseWrites && writes:
		return "Agents' writes are paused on " + tool.Connection.Name + "."
	}
	return ""
}
