package guard

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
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

func requestStateOf(result jsontext.Value) jsontext.Value {
	members, _ := rawjson.ParseObject(result) // anything else has none
	return members.Get("requestState")
}

// roundPlace binds a round to its user, grant, tool and exact arguments: it opens for no other call.
func (c *call) roundPlace() string {
	return "round of " + c.request.Caller.UserID + " " + c.request.Caller.GrantID + " " + c.ruling.digest()
}

// endRound hands the caller an input_required result, with our state around the upstream's.
func (c *call) endRound(ctx context.Context, result rawjson.Object, upstreamState jsontext.Value) outcome {
	state, err := json.Marshal(round{c.ref, time.Now().Add(roundLifetime), idOf(c.ruling.permit), upstreamState}, rawjson.Lenient)
	if err != nil || !c.request.Rounds {
		return c.failed(ctx, "The tool asked for input, which this caller cannot give.", false)
	}
	result = result.Without("requestState")
	sealed := c.guard.config.Key.SealText(string(state), c.roundPlace())
	return outcome{status: models.StatusAutoRun, result: result.With("requestState", rawjson.String(sealed)), body: result.JSON()}
}

// openRound returns the round that the call's requestState holds, or nil if that was not issued for this call.
func (c *call) openRound() *round {
	last := new(round)
	state, err := c.guard.config.Key.OpenText(c.request.RequestState, c.roundPlace())
	if err != nil || json.Unmarshal([]byte(state), last, rawjson.Lenient) != nil {
		return nil
	}
	return last
}

// prepareRound runs the round after the one that the call answers. A permit passes from one round to the next.
func (c *call) prepareRound() task {
	last, permit := c.relayed.continues, c.ruling.permit
	run := task{send: (*fleet.Lease).Call, detail: recordedBeforeRun + policy.AsRoundAfter + last.Ref}
	if permit == nil {
		return run
	}
	return c.underPermit(run, func(ctx context.Context, tx bun.Tx) (bool, error) { return permit.Pass(ctx, tx, last.Ref, c.ref) })
}
