package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// RemedyKind is a change that takes an objection away.
type RemedyKind string

// The remedies, in the order of the gates that name them. The last is for calls that failed past the gates.
const (
	Reconnect        RemedyKind = "reconnect"
	AdmitClient      RemedyKind = "admit client"
	OpenSite         RemedyKind = "open site"
	LiftBan          RemedyKind = "lift ban"
	LiftServerBan    RemedyKind = "lift server ban"
	Invite           RemedyKind = "invite"
	RenewRole        RemedyKind = "renew role"
	SignOn           RemedyKind = "sign on"
	SetPlan          RemedyKind = "set plan"
	Resume           RemedyKind = "resume"
	ResumeClient     RemedyKind = "resume client"
	ResumeMember     RemedyKind = "resume member"
	Wait             RemedyKind = "wait"
	CorrectName      RemedyKind = "correct name"
	ListAgain        RemedyKind = "list again"
	EnableConnection RemedyKind = "enable connection"
	AcceptTool       RemedyKind = "accept tool"
	ShowTool         RemedyKind = "show tool"
	UseOtherSurface  RemedyKind = "use other surface"
	RenewDelegation  RemedyKind = "renew delegation"
	Delegate         RemedyKind = "delegate"
	WidenGrant       RemedyKind = "widen grant"
	GiveAccess       RemedyKind = "give access"
	VerifyAddress    RemedyKind = "verify address"
	ConnectAccount   RemedyKind = "connect account"
	ConnectShared    RemedyKind = "connect shared account"
	CorrectCall      RemedyKind = "correct call"
	ChangeRule       RemedyKind = "change rule"
	WaitForLimit     RemedyKind = "wait for limit"
	GiveRole         RemedyKind = "give role"
	EndCards         RemedyKind = "end cards"
	TestConnection   RemedyKind = "test connection"
)

// Remedy is one thing that must change for a call to pass a gate.
type Remedy struct {
	Kind RemedyKind `json:"-"`
	// Subject names the rule to change, who paused a client, or the connection if the tool does not tell it.
	Subject string `json:"-"`
}

// Fix is a remedy in words: what to change, and who may.
type Fix struct {
	Remedy `json:"-"`
	Change string `json:"change"`
	Who    string `json:"who"`

	// These say where it is made. Tool and Connection may be empty.
	UserID, Email, Tool, Connection string `json:"-"`
	// Requestable is the level that the member can ask for themselves, if that would do.
	Requestable models.Level `json:"-"`
	// OfBot is true if it is made on a bot's page.
	OfBot bool `json:"-"`
}

// Fix words a remedy for the facts' caller, whose address is email.
func (f Facts) Fix(remedy Remedy, email string) Fix {
	w := fixWriter{Facts: f, remedy: remedy, email: email, tool: f.state.toolFor(f.call)}
	if w.tool != nil {
		w.connection = w.tool.Connection
	} else {
		w.connection = f.state.Connection(remedy.Subject)
	}
	for _, write := range []func() Fix{w.ofBot, w.ofCaller, w.ofCall, w.ofLimit, w.ofTool, w.ofConnection} {
		if fix := write(); fix.Change != "" {
			return fix
		}
	}
	change := "Check the tool's name"
	if f.state.Workspace.PagesOn || f.state.isUnoffered(f.call.Tool) {
		change += ". A built-in tool of Pages exists only while Pages is on"
	}
	return w.fix(change, "The agent, or "+email)
}

type fixWriter struct {
	Facts
	remedy     Remedy
	email      string
	tool       *Tool       // nil if none has the call's name
	connection *Connection // may be nil
}

func (w fixWriter) fix(change, who string) Fix {
	fix := Fix{Remedy: w.remedy, Change: change, Who: who, UserID: w.caller.UserID, Email: w.email}
	if w.tool != nil {
		fix.Tool = w.tool.Name
	}
	if w.connection != nil {
		fix.Connection = w.connection.Name
	}
	return fix
}

func (w fixWriter) ofCaller() Fix {
	switch w.remedy.Kind {
	case Reconnect:
		return w.fix("Connect the client again, for a new token", w.email)
	case AdmitClient:
		return w.fix("Unblock the client: allow it, under Clients", w.holders(models.ClientsManage))
	case OpenSite:
		return w.fix("Turn Pages on, and list the reader's domain or make the site public", w.holders(models.SettingsManage))
	case LiftBan:
		return w.fix("Lift the ban, or wait until it ends", w.holders(models.BansManage))
	case LiftServerBan:
		return w.fix("Lift the ban on the whole server with behalf unban --server, or wait until it ends", "The operator")
	case Invite:
		return w.fix("Invite "+w.email+" to this workspace", w.holders(models.MembersManage))
	case RenewRole:
		return w.fix("Give "+w.email+" a role again", w.holders(models.MembersManage))
	case SignOn:
		return w.fix("Sign on through the provider again. The same tokens then work", w.email)
	case SetPlan:
		return w.fix("Give the workspace a plan that admits agents", "The operator")
	case Resume:
		return w.fix("Resume agents on "+cmp.Or(w.remedy.Subject, "the workspace"), w.holders(models.ClientsManage))
	case ResumeClient:
		mayResume := func(m *Member) bool {
			return m.User.Email == w.remedy.Subject || m.Permissions.Has(models.ClientsManage)
		}
		return w.fix("Resume the client, under Approvals", w.whoCan(mayResume))
	case ResumeMember:
		return w.fix("Resume the agents of "+w.email, w.holders(models.ClientsManage))
	case Wait:
		return w.fix("Wait a minute, or move the workspace to the unlimited plan", "The agent, or the operator")
	}
	return Fix{}
}

func (w fixWriter) ofCall() Fix {
	switch w.remedy.Kind {
	case CorrectCall:
		return w.fix("Correct what the gate objects to, and call again", "The agent, or "+w.email)
	case ListAgain:
		return w.fix("Restart the client, so that it lists its tools again, or give its grant search", w.email)
	case ChangeRule:
		rule := "that the trace names"
		if w.remedy.Subject != "" {
			rule = `"` + w.remedy.Subject + `"`
		}
		return w.fix("Change the call, or the rule "+rule, w.holders(models.RulesManage))
	case EndCards:
		return w.fix("Decide or withdraw some of the user's open cards", w.email+", or their approvers")
	}
	return Fix{}
}

func (w fixWriter) ofTool() Fix {
	tool := w.tool
	if tool == nil {
		return Fix{}
	}
	switch w.remedy.Kind {
	case ShowTool:
		return w.fix("Make "+tool.Name+" visible on "+string(w.caller.Surface), w.holders(models.ToolsManage))
	case UseOtherSurface:
		const never = "Call it from %s: this tool can never be put on %s"
		return w.fix(fmt.Sprintf(never, models.SurfaceNames(tool.Possible), w.caller.Surface), w.email)
	case RenewDelegation:
		return w.fix("Give the delegation a later expiry, or none", w.delegator())
	case Delegate:
		return w.fix("Delegate "+tool.Name, w.delegator())
	case WidenGrant:
		return w.fix("Connect the client again, with a grant that includes "+tool.Name+". A grant cannot be widened", w.email+" alone")
	case GiveRole:
		change := "Give " + w.email + " a role with the " + string(tool.Permission) + " permission"
		return w.fix(change, w.holders(models.MembersManage))
	}
	return Fix{}
}

func (w fixWriter) ofConnection() Fix {
	connection := w.connection
	if connection == nil {
		return Fix{}
	}
	switch w.remedy.Kind {
	case EnableConnection:
		return w.fix("Enable "+connection.Name, w.holders(models.ConnectionsManage))
	case AcceptTool:
		return w.fix("Review and accept "+w.tool.Name, w.holders(models.ToolsManage))
	case GiveAccess:
		who := w.whoCan(func(m *Member) bool {
			entry := connection.Access.Best(m.User.ID, m.Roles)
			return m.Permissions.Has(models.ConnectionsManage) || entry != nil && entry.Level == models.LevelOwn
		})
		change := fmt.Sprintf("Give %s %s on %s", w.email, w.tool.NeededLevel(), connection.Name)
		fix := w.fix(change, who)
		if !connection.Requests.Off {
			fix.Requestable = w.tool.NeededLevel()
		}
		return fix
	case VerifyAddress:
		return w.fix("Verify the address with behalf user verify, or change the connection's identity domain", "The operator")
	case ConnectAccount:
		verb := "Connect"
		if connection.Accounts[w.caller.UserID] != nil {
			verb = "Reconnect"
		}
		return w.fix(verb+" their own account to "+connection.Name+", under Your accounts", w.email+" alone")
	case ConnectShared:
		return w.fix("Sign in to the shared account of "+connection.Name, w.holders(models.ConnectionsManage))
	case TestConnection:
		return w.fix("Read the connection's last error, and test it", w.holders(models.ConnectionsManage))
	}
	return Fix{}
}

func (w fixWriter) delegator() string {
	if member := w.state.Members[w.caller.UserID]; member != nil && member.List().Locked {
		return w.email + ", once the list is unlocked by " + w.holders(models.DelegationManage)
	}
	return w.email + " alone"
}

func (w fixWriter) holders(permission models.Permission) string {
	return w.whoCan(func(m *Member) bool { return m.Permissions.Has(permission) })
}

// whoCan names some of the members who pass the test and can sign in.
func (w fixWriter) whoCan(test func(*Member) bool) string {
	const named = 3
	var emails []string
	for _, member := range w.state.Roster {
		if test(member) && w.state.IsActive(member, w.now) {
			emails = append(emails, member.User.Email)
		}
	}
	if len(emails) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(emails[:named], ", "), len(emails)-named)
	}
	return cmp.Or(strings.Join(emails, ", "), "The operator, on the command line")
}
