package views

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// fixLink leads to the page on which a fix is made.
type fixLink struct{ path, button string }

// route is the section of the dashboard that the path is in.
func (l fixLink) route() string {
	if strings.HasPrefix(l.path, "/delegation/members") {
		return "/delegation/members"
	}
	end := strings.IndexAny(l.path[1:]+"/", "/?")
	return l.path[:end+1]
}

// fixLinks returns the pages on which the visitor can make the fix, or ask for it.
func fixLinks(s Shell, fix policy.Fix, callRef string) (links []fixLink) {
	if fix.Requestable != models.LevelNone && fix.UserID == s.Actor.UserID {
		path := link(RequestPath, "connection", fix.Connection, "level", string(fix.Requestable), "call", callRef)
		links = append(links, fixLink{path, "Request access"})
	}
	if to := fixLinkOf(s, fix); to.path != "" && s.CanOpen(to.route()) {
		links = append(links, to)
	}
	return links
}

// fixLinkOf returns no path for a fix that is made outside the dashboard, or that only its member can make.
func fixLinkOf(s Shell, fix policy.Fix) fixLink {
	own := fix.UserID == s.Actor.UserID
	connection := "/connections/" + fix.Connection
	if fix.OfBot {
		return fixLink{"/bots", "Open bots"}
	}
	switch fix.Kind {
	case policy.Reconnect, policy.WidenGrant, policy.ListAgain:
		if own {
			return fixLink{"/connect", "Connect a client"}
		}
	case policy.ConnectAccount:
		if own {
			return fixLink{"/accounts/" + fix.Connection, "Open your account"}
		}
	case policy.ConnectShared:
		if s.Actor.Can(models.ConnectionsManage) {
			return fixLink{"/accounts/" + fix.Connection, "Open the shared account"}
		}
	case policy.AdmitClient:
		return fixLink{"/clients", "Open clients"}
	case policy.Resume:
		return fixLink{"/clients", "Open pauses"}
	case policy.ResumeClient:
		return fixLink{"/approvals", "Open approvals"}
	case policy.ResumeMember:
		return fixLink{"/members/" + fix.UserID + "#pause", "Open the member"}
	case policy.LiftBan:
		return fixLink{link("/bans", "q", fix.Email), "Open bans"}
	case policy.Invite:
		return fixLink{"/invites", "Open invites"}
	case policy.SetPlan, policy.Wait:
		return fixLink{"/settings", "Open settings"}
	case policy.CorrectName:
		return fixLink{"/tools", "Open tools"}
	case policy.ShowTool:
		return fixLink{link("/tools", "q", fix.Tool), "Open tools"}
	case policy.EnableConnection, policy.TestConnection:
		return fixLink{connection, "Open the connection"}
	case policy.AcceptTool:
		return fixLink{connection, "Open the review"}
	case policy.GiveAccess:
		return fixLink{connection + "#access", "Open access list"}
	case policy.Delegate, policy.RenewDelegation:
		if own {
			return fixLink{"/delegation", "Open the list"}
		}
		return fixLink{"/delegation/members/" + fix.UserID, "Open the list"}
	case policy.ChangeRule, policy.WaitForLimit:
		return fixLink{"/rules", "Open rules"}
	case policy.GiveRole, policy.RenewRole:
		return fixLink{"/members/" + fix.UserID, "Open the member"}
	case policy.EndCards:
		return fixLink{"/approvals?show=waiting", "Open approvals"}
	}
	return fixLink{}
}
