package policy

import (
	"strconv"

	"github.com/behalf-gateway/behalf/models"
)

// This file holds the gates that ask whether a caller may use their surface at all.

const reconnect = " Connect the client again to get a new token."

func checkToken(e *evaluation) {
	switch grant := e.caller.Grant; {
	case e.caller.Surface == models.SurfaceAssistant:
		e.note(Passed, "Signed in to the dashboard")
	case e.caller.Surface == models.SurfaceReader:
		checkSite(e)
	case grant == nil || grant.UserID != e.caller.UserID || grant.Reader != "" || grant.WorkspaceID != e.state.Workspace.ID:
		e.refuse(CodeInvalidToken, Reconnect, "The token names no grant of this user.").
			tell("This token has no grant.", reconnect)
	default:
		checkGrant(e)
	}
}

// checkSite stands in for token, bans and membership on reader.
func checkSite(e *evaluation) {
	switch workspace := e.state.Workspace; {
	case !workspace.PagesOn:
		e.refuse(CodeInvalidToken, OpenSite, "Pages is off.").tell("This site is closed.")
	case workspace.Site.Public:
		e.note(Passed, "The site is public")
	case !workspace.Site.Admits(e.caller.Reader):
		e.refuse(CodeInvalidToken, OpenSite, "The site is limited to its listed domains.").
			tell("This site is for readers at its listed email domains. Sign in with such an address.")
	case e.caller.Grant != nil:
		checkGrant(e)
	default:
		e.note(Passed, "Signed in at a listed domain")
	}
}

func checkGrant(e *evaluation) {
	grant, tokenEnd := e.caller.Grant, e.caller.TokenExpiresAt
	// A block comes first: while it stands, connecting again would not help.
	if barred := e.state.Listings.Bars(e.state.Workspace, grant.ClientID, grant.Client); barred != "" {
		e.refuse(CodeInvalidToken, AdmitClient, barred).tell(barred, " Ask an admin of the workspace.")
	}
	switch {
	case grant.RevokedFor != "":
		because := " because " + grant.RevokedFor.Reason() + "."
		refuseEnded(e, "The grant was revoked"+because, "This token was revoked"+because)
	case !grant.RevokedAt.IsZero() && grant.IsBot():
		detail, advice := e.state.whyBotGrantEnded(grant)
		refuseEnded(e, detail, detail+advice)
	case !grant.RevokedAt.IsZero():
		refuseEnded(e, "The grant was revoked.", "This token was revoked.")
	case !e.now.Before(grant.ExpiresAt):
		refuseEnded(e, "The grant has expired.", "This token has expired.")
	case !tokenEnd.IsZero() && !e.now.Before(tokenEnd):
		refuseEnded(e, "The token has expired.", "This token has expired.")
	case grant.ID == "":
		e.note(Passed, "Assuming a live grant")
	default:
		e.changesAt(grant.ExpiresAt)
		e.changesAt(tokenEnd)
		e.note(Passed, "Grant is live")
	}
}

// refuseEnded first names what keeps the user from signing in, since they must do that to connect again.
func refuseEnded(e *evaluation, detail, message string) {
	for _, ban := range e.state.activeBans(e.caller.UserID, e.now) {
		e.refuse(CodeInvalidToken, remedyFor(ban), detail)
	}
	if e.member == nil && e.caller.Surface == models.SurfaceMCP {
		e.refuse(CodeInvalidToken, Invite, detail)
	}
	advice := reconnect
	if e.caller.isBot() && e.caller.Grant.RevokedAt.IsZero() {
		advice = " Fetch a new one."
	} else if e.caller.isBot() {
		advice = "" // the message has it
	}
	e.refuse(CodeInvalidToken, Reconnect, detail).tell(message, advice)
}

func remedyFor(ban *models.Ban) RemedyKind {
	if ban.WorkspaceID == "" {
		return LiftServerBan
	}
	return LiftBan
}

func checkBans(e *evaluation) {
	for _, ban := range e.state.activeBans(e.caller.UserID, e.now) {
		scope := "this workspace"
		if ban.WorkspaceID == "" {
			scope = "the whole server"
		}
		e.changesAt(ban.ExpiresAt)
		e.refuse(CodeUserBanned, remedyFor(ban), "Banned from ", scope, " ", ban.Until(), ".").
			tell("Your user is banned ", ban.Until(), ". Ask an admin of the workspace.")
	}
	e.note(Passed, "None active")
}

func checkMembership(e *evaluation) {
	switch {
	case e.member == nil && e.caller.isBot():
		e.refuse(CodeNoMembership, Invite, "The bot's owner is no longer a member of this workspace.").
			tell(BotOwnerless.Explain())
	case e.member == nil:
		e.refuse(CodeNoMembership, Invite, "The user is not a member of this workspace.").
			tell("Your user is not a member of the workspace that this token is for. Ask an admin for an invite.")
		if e.caller.Grant != nil {
			e.also(Reconnect) // a token does not come back with its member
		}
	case e.member.Suspended:
		e.refuse(CodeUserSuspended, SignOn, "Suspended until their next sign-on: the provider no longer vouches for them.").
			tell("Your user is suspended because their single sign-on has ended. ",
				"Ask them to sign on to Behalf again in a browser; this client then works as before.")
	case e.member.HasLapsed():
		e.refuse(CodeNoMembership, RenewRole, "All of the member's roles have ended.").
			tell("Your user's roles in this workspace have ended. Ask an admin for one.")
	case !e.Untraced:
		e.note(Passed, "Member, as ", models.DescribeRoles(e.member.Roles, e.member.RoleEnds))
	}
}

func checkPlan(e *evaluation) {
	plan := e.state.Workspace.Plan
	if plan != models.PlanStandard && plan != models.PlanUnlimited {
		e.refuse(CodeIneligibleTier, SetPlan, "The workspace has no plan that admits agents.").
			tell("This workspace has no plan that admits agents. Ask the operator to set one.")
	}
	if !e.Unpaused {
		checkPauses(e)
	}
	if wait := e.History.RetryAfter; wait > 0 {
		allowance, who := strconv.Itoa(models.StandardCallsPerMinute), "Your user"
		if e.caller.Surface == models.SurfaceReader {
			who = "This site" // its readers share one allowance, which is no member's
		}
		e.changesAt(e.now.Add(wait))
		if e.decision.Outcome != Refuse {
			e.decision.RetryAfter = wait
		}
		e.refuse(CodeRateLimited, Wait, "Over the standard plan's ", allowance, " calls a minute.").
			tell(who, " is over the limit of ", allowance, " calls a minute. Wait, then try again.")
	}
	e.note(Passed, string(plan), ", not paused")
}

func checkPauses(e *evaluation) {
	const resume = " Try again after an admin resumes them."
	pause := func(paused, connection string) {
		e.refuse(CodeWorkspacePaused, Resume, paused).of(connection).tell(paused, resume)
	}
	if e.state.Workspace.Pause == models.PauseAll {
		pause("Agents are paused in this workspace.", "")
	}
	checkMemberPause(e, models.PauseAll)
	// A partial pause must not reveal that a hidden tool exists.
	tool := e.decision.Tool
	if e.question == askListing || tool == nil || !tool.isOfferedOn(e.caller.Surface) {
		return
	}
	// The agent can still ask what became of its cards.
	if grant := e.caller.Grant; grant != nil && grant.PausedBy != "" && !tool.AsksAfterCard {
		e.refuse(CodeWorkspacePaused, ResumeClient, grant.PausedBy, " paused this client.").of(grant.PausedBy).
			tell(grant.PausedBy, " paused this client. Stop, and have your user ask them, or an admin, to resume it.")
	}
	writes := tool.Effect != models.EffectRead
	if e.state.Workspace.Pause == models.PauseWrites && writes {
		pause("Agents' writes are paused in this workspace.", "")
	}
	if writes {
		checkMemberPause(e, models.PauseWrites)
	}
	switch connection := tool.Connection; {
	case connection == nil:
	case connection.Pause == models.PauseAll:
		pause("Agents are paused on "+connection.Name+".", connection.Name)
	case connection.Pause == models.PauseWrites && writes:
		pause("Agents' writes are paused on "+connection.Name+".", connection.Name)
	}
}
