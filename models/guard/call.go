package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	maxStoredToolName = 200
	// readTimeout bounds the reads that a decision needs.
	readTimeout = 10 * time.Second
	// maxDecisions bounds how often a call is decided again because what it relied on changed.
	maxDecisions = 6
)

// Request is one tool call.
type Request struct {
	Caller    Caller
	Tool      string
	Arguments jsontext.Value // empty stands for {}
	// Malformed says what was wrong with the message around the call. It is then refused, on the record.
	Malformed  string
	OnProgress func(Progress) // may be nil
	Relay
}

// Progress is a running tool's report.
type Progress struct {
	Progress, Total float64
	Message         string
}

// call is a request on its way through the pipeline.
type call struct {
	*Guard
	Request
	ref     string
	started time.Time

	inquiry   inquiry
	waited    bool           // for the call that this one replays
	errand    *errand        // set if the gateway makes this call for a card
	resumes   *approval.Card // set if this is a card's own call
	preview   CardPreview
	previewOf string // the digest of the call that preview is of
	relayed   relayed
	cause     string // why the upstream failed, masked, for the log

	// These belong to the latest decision.
	snap     *snapshot
	version  int64 // that the row is conditional on
	decision policy.Decision
	permit   *approval.Permit // of a confirmed call
	card     *approval.Card   // that this call is a repeat of
	action   *models.Action
	redactor audit.Redactor
	reader   models.Reader
	siteURL  string // on reader
}

// Call passes a call through the gates, runs it if they allow, and records it either way.
func (g *Guard) Call(ctx context.Context, request Request) Reply {
	if len(request.Arguments) == 0 || request.Arguments.Kind() == 'n' {
		request.Arguments = jsontext.Value("{}")
	}
	return g.newCall(request).complete(ctx)
}

func (g *Guard) newCall(request Request) *call {
	asked := inquiry{caller: request.Caller, call: policy.Call{Tool: request.Tool, Arguments: request.Arguments, Malformed: request.Malformed}}
	if request.Mirrored != nil {
		asked.call.Headers = request.Mirrored.Values
	}
	return &call{Guard: g, Request: request, inquiry: asked, ref: models.NewCallRef(), started: models.Now()}
}

func (c *call) complete(ctx context.Context) Reply {
	// The first decision trusts the cache, and its row commits only if the cache was right.
	c.snap = c.slot(c.Caller.WorkspaceID).latest.Load()
	err := audit.ErrStale
	var reply Reply
	for attempt := 0; attempt < maxDecisions && errors.Is(err, audit.ErrStale); attempt++ {
		if err = c.decide(ctx); err == nil {
			reply, err = c.answer(ctx)
		}
		c.snap = nil
	}
	if err != nil {
		c.config.Log.Error("a call was refused because it could not be recorded", "ref", c.ref, "error", err)
		failure := c.failure(policy.CodeAuditUnavailable, "The call could not be recorded, so nothing ran. Try again shortly.")
		failure.URL = "" // there may be no row to link to
		reply = failure.reply()
	} else {
		reply.Ref, reply.Lacking = c.ref, c.relayed.lacking
	}
	c.report(ctx, reply)
	return reply
}

func (c *call) decide(ctx context.Context) (err error) {
	// A caller who hangs up is still decided and recorded.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	if c.snap != nil {
		c.version = c.snap.Workspace.Version
	} else if c.snap, err = c.current(ctx, c.Caller.WorkspaceID); err == nil {
		c.version = audit.AnyVersion
	} else {
		return err
	}
	ruled, err := c.decider.decide(ctx, c.snap, &c.inquiry)
	if err != nil {
		return err
	}
	c.decision, c.permit, c.card = ruled.Decision, ruled.permit, ruled.card
	c.describe(ruled.facts.Caller())
	return nil
}

// describe prepares the call's row from its decision.
func (c *call) describe(facts policy.Caller) {
	c.action = &models.Action{
		Ref: c.ref, WorkspaceID: c.Caller.WorkspaceID, CreatedAt: c.started, UserID: c.Caller.UserID,
		GrantID: c.Caller.GrantID, SessionID: c.Caller.SessionID, Source: c.Caller.Surface,
		RiskTier: models.RiskHigh,
	}
	if facts.Grant != nil {
		c.action.UserEmail, c.action.Client = facts.Grant.Email, facts.Grant.Client
	} else if member := c.snap.Members[c.Caller.UserID]; member != nil {
		c.action.UserEmail = member.User.Email
	}
	if c.Caller.Surface == models.SurfaceAssistant {
		c.action.Client = policy.AssistantClient
	}
	if allowance := c.decision.Allowance; allowance != nil {
		c.action.ApprovalRef = allowance.Ref
	}
	c.redactor = c.redactorFor(c.snap, c.Caller.UserID, c.decision.Tool)
	if c.Caller.Surface == models.SurfaceReader {
		c.describeReader(facts)
	}
	if c.errand != nil {
		c.redactor.Echoes = c.errand.echoes
	}
	if tool := c.decision.Tool; tool != nil {
		c.action.RiskTier = tool.Risk
		if connection := tool.Connection; connection != nil {
			c.action.Connection, c.action.Environment = connection.Name, connection.Environment
		}
	}
	admitted := c.decision.Outcome != policy.Refuse || !c.decision.Gate.JudgesCaller()
	c.action.ToolName = models.Clip(models.Storable(c.redactor.MaskText(c.Tool)), maxStoredToolName)
	if admitted && c.Malformed == "" {
		c.action.InputsJSON, c.action.InputsExact = c.storedArguments()
	}
}

// redactorFor masks the long secrets of every connection and of the user's own accounts, and all those of the tool's own. The tool may be nil.
func (g *Guard) redactorFor(snap *snapshot, userID string, tool *policy.Tool) audit.Redactor {
	redactor := audit.Redactor{Masker: snap.anySecret, Limit: g.config.Limits.TrailPayloadBytes}
	if tool != nil && len(snap.maskers[tool.SourceID()]) > 0 {
		redactor.Masker = snap.maskers[tool.SourceID()].With(snap.anySecret)
	}
	for _, connection := range snap.Connections {
		if account := connection.Accounts[userID]; account != nil {
			own, _ := g.config.Personal.Masker(account) // if it cannot be opened, neither can the secret
			if tool == nil || tool.SourceID() != connection.ID {
				own = own.Unguessable()
			}
			redactor.Masker = redactor.Masker.With(own)
		}
	}
	useSettings(&redactor, tool)
	return redactor
}

// useSettings makes a redactor mask and leave out what the tool and its connection ask for. The tool may be nil.
func useSettings(redactor *audit.Redactor, tool *policy.Tool) {
	if tool == nil {
		return
	}
	if redactor.Names = tool.Masked(); tool.Connection != nil {
		redactor.Record = tool.Connection.Record
	}
}

// recordingOf is how much may be kept of a card's call. With its connection gone, that is the least.
func (g *Guard) recordingOf(card *approval.Card) models.Recording {
	if card.Connection == "" {
		return models.RecordEverything
	}
	if snap := g.slot(card.WorkspaceID).latest.Load(); snap != nil {
		if connection := snap.Connection(card.Connection); connection != nil {
			return connection.Record
		}
	}
	return models.RecordMetadata
}

// answer acts on the decision. It returns an error only if nothing was recorded and nothing ran.
func (c *call) answer(ctx context.Context) (Reply, error) {
	switch {
	case c.decision.Outcome != policy.Refuse && c.errand != nil:
		return c.runErrand(ctx)
	case c.decision.Outcome != policy.Refuse && c.RequestState != "":
		return c.continueRound(ctx)
	case c.card != nil:
		return c.join()
	case c.decision.Outcome == policy.Approve && c.permit == nil:
		return c.park(ctx)
	case c.decision.Outcome == policy.Allow && c.permit == nil:
		return c.run(ctx)
	case c.decision.Outcome == policy.Allow && c.permit.RunRef == "":
		return c.runConfirmed(ctx)
	case c.decision.Outcome != policy.Refuse && c.permit != nil:
		return c.replay(ctx) // also if a rule has since marked it: it has run, and must not get a card to run again
	case c.decision.Outcome == policy.Confirm:
		return c.answerWithPreview(ctx)
	case c.isStrangerAtDoor() && c.version != audit.AnyVersion:
		return Reply{}, audit.ErrStale // with no row to commit, nothing else would check the cache
	case c.isStrangerAtDoor():
		c.ref = ""
		return c.refusal().reply(), nil
	case c.decision.Gate.JudgesCaller():
		return c.throttle()
	default:
		return c.refuse()
	}
}

func (c *call) failure(code policy.Code, message string) *Failure {
	failure := &Failure{Code: code, Message: message, Ref: c.ref, URL: cmp.Or(c.siteURL, c.actionURL(c.ref))}
	if code == policy.CodeNotConnected {
		failure.URL = c.config.BaseURL + c.decision.Tool.Connection.AccountPath()
	}
	return failure
}

func (g *Guard) actionURL(ref string) string { return g.config.BaseURL + "/audit/" + ref }

func (c *call) refusal() *Failure {
	failure := c.failure(c.decision.Code, c.decision.Message)
	failure.Gate, failure.RetryAfter = c.decision.Gate, c.inquiry.retryAfter
	failure.HeaderMismatch = c.decision.Gate == policy.GateHeaders
	return failure
}

func (c *call) refuse() (Reply, error) {
	return c.record(outcome{status: models.StatusErrored, failure: c.refusal()}, nil)
}

// throttle refuses a call that no allowance counts, and that can so be repeated without end. One row a minute
// stands for all that are alike, and they all carry its ref.
func (c *call) throttle() (Reply, error) {
	if c.version != audit.AnyVersion {
		return Reply{}, audit.ErrStale // with no row to commit, nothing else would check the cache
	}
	key := c.likeness()
	ref, first := c.throttled.claim(key, c.ref, c.started)
	if c.ref = ref; !first {
		return c.refusal().reply(), nil
	}
	reply, err := c.refuse()
	if err != nil {
		c.throttled.release(key)
	}
	return reply, err
}

// likeness is what the refusals that share a row have in common.
func (c *call) likeness() likeness {
	like := likeness{caller: c.Caller.userKey(), code: c.decision.Code}
	if c.decision.Code == policy.CodeRateLimited {
		return like
	}
	like.version, like.reason = c.snap.Workspace.Version, c.decision.Message
	if c.isStrangerAtPlan() {
		return like
	}
	like.holder = c.Caller.holder() + c.reader.Email
	if c.decision.Code == policy.CodeWorkspacePaused && c.decision.Tool != nil {
		like.tool = c.decision.Tool.Name // a pause may hold only some tools
	}
	return like
}
