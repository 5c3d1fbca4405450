package guard

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// roundLifetime is how long a caller has to answer an input_required result.
const roundLifetime = 15 * time.Minute

// round is what a caller holds, sealed, between an input_required result and its retry.
type round struct {
	Ref       string         `json:"ref"`
	ExpiresAt time.Time      `json:"expires"`
	PermitID  int64          `json:"permit,omitzero"`
	State     jsontext.Value `json:"state,omitzero"` // the upstream's own
}

// AsksForInput reports whether the reply is a request for input, and not yet the tool's result.
func (r Reply) AsksForInput() bool { return asksForInput(r.Result) }

func asksForInput(result rawjson.Object) bool { return result.Text("resultType") == "input_required" }

// roundPlace binds a round to its user, grant, tool and exact arguments: it opens for no other call.
func (c *call) roundPlace() string {
	return "round of " + c.Caller.UserID + " " + c.Caller.GrantID + " " + c.digest()
}

func (c *call) permitID() int64 {
	if c.permit == nil {
		return 0
	}
	return c.permit.ID
}

// endRound hands the caller an input_required result, with our state around the upstream's. That is taken unmasked, as it must go back whole.
func (c *call) endRound(ctx context.Context, result rawjson.Object, unmasked jsontext.Value) outcome {
	original, _ := rawjson.ParseObject(unmasked) // its masked form has been parsed
	state, err := json.Marshal(round{c.ref, time.Now().Add(roundLifetime), c.permitID(), original.Get("requestState")}, rawjson.Lenient)
	if err != nil || !c.Rounds {
		return c.failed(ctx, "The tool asked for input, which this caller cannot give.", false)
	}
	result = result.Without("requestState")
	sealed := c.config.Key.SealText(string(state), c.roundPlace())
	return outcome{status: models.StatusAutoRun, result: result.With("requestState", rawjson.String(sealed)), body: result.JSON()}
}

// continueRound answers a retry that no gate refused. It never previews or parks: the answers belong to a run that has begun.
func (c *call) continueRound(ctx context.Context) (Reply, error) {
	var last round
	state, err := c.config.Key.OpenText(c.RequestState, c.roundPlace())
	switch {
	case err != nil || json.Unmarshal([]byte(state), &last, rawjson.Lenient) != nil:
		return c.refuseRound("The requestState was not issued to this client for this tool and exactly these arguments.")
	case time.Now().After(last.ExpiresAt):
		return c.refuseRound("The requestState has expired.")
	case c.decision.Outcome != policy.Allow || c.card != nil || c.permitID() != last.PermitID:
		return c.refuseRound("The call now needs a confirmation or an approval that its requestState does not have.")
	case c.permit != nil && c.permit.RunRef != last.Ref:
		return c.replay(ctx) // this round has been answered before
	}
	c.relayed.continues = &last
	detail := recordedBeforeRun + ", as the round after " + last.Ref
	if c.permit != nil {
		return c.runPermitted(ctx, detail, func(ctx context.Context, tx bun.Tx) (bool, error) { return c.permit.Pass(ctx, tx, last.Ref, c.ref) })
	}
	return c.recorded(ctx, detail, nil, func(ctx context.Context) (outcome, audit.Condition) { return c.execute(ctx), nil })
}

func (c *call) refuseRound(reason string) (Reply, error) {
	return c.refuseRequest(reason, "Nothing more ran. Start the call again without it.")
}
