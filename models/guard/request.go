package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// Request is one call: of a tool, or for a resource or a prompt.
type Request struct {
	Caller Caller
	// Method is tools/call unless it is set.
	Method models.Method
	// Tool is the name of the tool, or of the prompt with its kind. It is empty if the request is for a URI.
	Tool string
	// URI is a resource's, or for a completion a template's, as the caller was given it.
	URI       string
	Arguments jsontext.Value // empty stands for {}
	// Completing is the one of the arguments that a completion is for.
	Completing string
	// Malformed says what was wrong with the message around the call. It is then refused, on the record.
	Malformed  string
	OnProgress func(Progress) // may be nil
	Relay
}

// call is a request on its way through the pipeline.
type call struct {
	guard   *Guard
	request Request
	inquiry inquiry
	ref     string
	started time.Time
	span    *telemetry.Span // nil unless the call is traced

	// parent is the call for whose card this one is a read or a dry run, or nil.
	parent *call
	// effect is what this call's dry run found, unfiltered.
	effect connector.Effect
	// status is the system's own code for a result that is an error.
	status string
	// preview is for the card that the call will open. It is kept from one decision to the next.
	preview    CardPreview
	previewOf  string // the digest of the call that it is of
	waited     bool   // for the call that this one replays
	relayed    relayed
	subscriber connector.Subscriber
	cause      string // why the upstream failed, filtered, for the log

	// These belong to the latest decision.
	snap     *snapshot.Snapshot
	version  int64 // that the row is conditional on
	ruling   ruling
	step     step
	action   *models.Action
	redactor audit.Redactor // of what the trail keeps
	filter   *filter        // of what the caller gets
}

func newCall(g *Guard, request Request, why purpose) *call {
	if len(request.Arguments) == 0 || request.Arguments.Kind() == 'n' {
		request.Arguments = jsontext.Value("{}")
	}
	sent := policy.Call{Tool: request.Tool, Method: request.Method, Arguments: request.Arguments, Malformed: request.Malformed}
	in := inquiry{purpose: why, caller: request.Caller, isLaterRound: request.RequestState != ""}
	if request.Tool == "" && request.Method != models.MethodCall && request.Method != "" {
		sent.Tool, in.uri = policy.UnknownResource, request.URI
	}
	if request.Method.NamesURI() {
		sent.Arguments = policy.URIArguments(request.URI)
	}
	if request.Mirrored != nil {
		sent.Headers = request.Mirrored.Values
	}
	in.call = sent
	return &call{guard: g, request: request, ref: models.NewCallRef(), started: models.Now(), inquiry: in}
}

// method is how the decided call uses its tool. A card's own calls do not say.
func (c *call) method() models.Method { return cmp.Or(c.request.Method, c.ruling.Tool.Kind.Method()) }

// readTimeout bounds the reads that a decision needs.
const readTimeout = 10 * time.Second

// decide asks the gates, under the call's snapshot or else the current one, and prepares its row.
func (c *call) decide(ctx context.Context) (err error) {
	c.enter(telemetry.Decide)
	// A caller who hangs up is still decided and recorded.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	c.version = audit.AnyVersion
	if c.snap != nil {
		c.version = c.snap.Workspace.Version
	} else if c.snap, err = c.guard.states.Current(ctx, c.request.Caller.WorkspaceID); err != nil {
		return err
	}
	if c.ruling, err = c.guard.decider.decide(ctx, c.snap, &c.inquiry); err != nil {
		return err
	}
	c.request.Tool, c.request.Arguments = c.ruling.call.Tool, c.ruling.call.Arguments
	c.filter = newFilter(c.ruling.Tool)
	c.describe()
	return nil
}

// reader is who is calling on reader, as far as that is known.
func (c *call) reader() models.Reader { return c.ruling.facts.Caller().Reader }
