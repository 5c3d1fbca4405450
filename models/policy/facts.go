package policy

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/httpargs"
)

// Caller is who asks.
type Caller struct {
	Surface models.Surface
	UserID  string
	Grant   *models.Grant // on mcp, and on reader if a client has one
	Reader  models.Reader // on reader, unless Grant names one
	// Holder is what allowances belong to: the grant's id, or the chat's.
	Holder string
	// TokenExpiresAt is when the caller's token ends. It is zero when only the grant is in question.
	TokenExpiresAt time.Time
}

// AnyClient stands for a user rather than for one of their clients. On mcp it has a live grant that narrows nothing.
func (s *State) AnyClient(userID string, surface models.Surface, now time.Time) Caller {
	caller := Caller{Surface: surface, UserID: userID}
	switch member := s.Members[userID]; {
	case surface == models.SurfaceMCP:
		caller.Grant = &models.Grant{
			WorkspaceID: s.Workspace.ID, UserID: userID, Scope: models.Everything(), ExpiresAt: now.Add(time.Hour),
		}
	case surface == models.SurfaceReader && member != nil:
		caller.Reader = models.Reader{Email: member.User.Email, ProvenAt: now}
	}
	return caller
}

// Call is what a caller sent.
type Call struct {
	Tool string
	// Method is how the caller asked. It is empty for a question, and for a call that was decided before.
	Method models.Method
	// Choices is the qualified URIs, if the caller gave one that several of their connections have.
	Choices   []string
	Arguments jsontext.Value
	// Checked is true when the arguments are known to fit the schema, as those of an earlier decision may be.
	Checked bool
	// Malformed says why the request around the call could not be trusted.
	Malformed string
	// Headers is set if the caller must repeat marked arguments in headers.
	Headers  httpargs.Headers
	Wrapping Wrapping
}

// History is what the caller's earlier calls have left behind. Its zero value is that of a first call.
type History struct {
	// RetryAfter is positive when the user has used up the plan's calls.
	RetryAfter time.Duration
	// Rejected is true when a person has lately rejected exactly this call. No allowance then stands in for a card.
	Rejected bool
	// ReadUntrusted is true when the holder has lately read untrusted content.
	ReadUntrusted bool
	// Previewed is true when this grant was shown a preview of exactly this call.
	Previewed bool
	// Card is set when the call is a card's, and holds its approvals so far.
	Card *Clearance
	// CardLimit is the limit of open cards, if the user has reached it and this call would open another.
	CardLimit int
	// Full is the rules' limits that have no room for another of the user's calls.
	Full FullLimits
}

// question is how much of the table a decision covers.
type question int

const (
	askCall      question = iota // every gate
	askTool                      // the same, for arguments that are not known
	askListing                   // the gates that shape lists
	askAdmission                 // those that judge the caller
	askEntry                     // the first, which alone guards a site's pages
)

func (q question) covers(row *gate) bool {
	switch q {
	case askEntry:
		return row.stage == stageEntry
	case askAdmission:
		return row.stage <= stageCaller
	case askListing:
		return row.shapesLists
	}
	return row.stage <= stageCall
}

// Facts is all that a decision depends on. Only NewFacts makes them.
type Facts struct {
	History History
	// Unpaused asks what happens once agents are resumed.
	Unpaused bool
	// Untraced leaves out the trace, the message and the remedies, for deciding in bulk.
	Untraced bool

	state     *State
	now       time.Time
	madeAt    time.Time // of a past call
	madeBy    string    // the id of its client
	caller    Caller
	call      Call
	question  question
	confirmed bool
}

// NewFacts asks whether the caller may use their surface at all. The About methods ask more.
func NewFacts(state *State, caller Caller, now time.Time) Facts {
	if caller.Grant != nil {
		caller.Reader = caller.Grant.AsReader()
	}
	return Facts{state: state, now: now, caller: caller, question: askAdmission}
}

// Caller is whom the facts are about.
func (f Facts) Caller() Caller { return f.caller }

// Search is the tools of search in the facts' state.
func (f Facts) Search() Search { return f.state.Search }

// AboutCall asks what becomes of this call.
func (f Facts) AboutCall(call Call) Facts {
	f.question, f.call = askCall, call
	return f
}

// AboutTool is AboutCall for arguments that are not known.
func (f Facts) AboutTool(name string) Facts {
	f.question, f.call = askTool, Call{Tool: name}
	return f
}

// Within asks about the call as it comes in a wrapper.
func (f Facts) Within(wrapping Wrapping) Facts {
	f.call.Wrapping = wrapping
	return f
}

// AboutListing asks whether the caller is shown the tool.
// A partial pause does not hide tools, since clients keep their lists for hours.
func (f Facts) AboutListing(name string) Facts {
	f.question, f.call = askListing, Call{Tool: name}
	return f
}

// WithFreshToken asks what would be once the caller's client has refreshed its token.
func (f Facts) WithFreshToken() Facts {
	f.caller.TokenExpiresAt = time.Time{}
	return f
}

// AfterPreview asks what becomes of the call once its preview is confirmed.
func (f Facts) AfterPreview() Facts {
	f.confirmed = true
	return f
}
