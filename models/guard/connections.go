package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/openapi"
	"github.com/behalf-gateway/behalf/models/guard/internal/sqldb"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// reaching does work on the call's connection, in its turn and as the caller.
func (c *call) reaching(ctx context.Context, work func(*reach) (jsontext.Value, error)) (jsontext.Value, *outcome) {
	connection := c.decision.Tool.Connection
	release := c.turns.take(ctx, connection.Connection, c.Caller.UserID)
	if release == nil {
		const busy = "%s is at its limit of %s at once, or you are at your share of them, so nothing ran. Try again shortly."
		return nil, new(c.failed(ctx, fmt.Sprintf(busy, connection.Name, models.Plural(connection.MaxCalls, "call")), false))
	}
	defer release()
	r, err := c.open(ctx, connection, c.snap.maskers[connection.ID], c.snap.Members[c.Caller.UserID].User)
	switch {
	case errors.Is(err, personal.ErrNotConnected):
		return nil, &outcome{status: models.StatusErrored, failure: c.failure(policy.CodeNotConnected, policy.NotConnected(connection.Name))}
	case models.HasCode(err, models.CodeConflict):
		return nil, new(c.failed(ctx, err.Error(), false))
	case err != nil:
		c.config.Log.Error("a connection's secrets cannot be read", "ref", c.ref, "connection", connection.Name, "error", err)
		return nil, new(c.failed(ctx, "The connection's secrets cannot be read. Ask an admin to enter them again.", false))
	}
	raw, err := work(r)
	if r.Kind != models.KindMCP && ctx.Err() == nil {
		c.observe(r, err) // the pool does this for MCP
	}
	if err != nil {
		fault := asFault(err)
		c.cause = r.masker.Text(cmp.Or(fault.Detail, fault.Message))
		if fault.Unauthorized && r.Identity.IsPersonal() {
			return nil, &outcome{status: models.StatusErrored, failure: c.failure(policy.CodeNotConnected, r.Name+" no longer accepts your user's own account. Give them the url to connect it again, then call again.")}
		}
		return nil, new(c.failed(ctx, r.masker.Text(fault.Message), fault.MayHaveRun))
	}
	return r.masker.JSON(raw), nil
}

func (c *call) callUpstream(ctx context.Context) outcome {
	var reset upstream.Reset
	ended := c.callConnector(ctx, func(why upstream.Reset) { reset = why })
	if reset != "" {
		return c.withResetNotice(ended, reset)
	}
	return ended
}

func (c *call) callConnector(ctx context.Context, onReset func(upstream.Reset)) outcome {
	tool := c.decision.Tool
	var unmasked jsontext.Value
	raw, ended := c.reaching(ctx, func(r *reach) (_ jsontext.Value, err error) {
		switch r.Kind {
		case models.KindOpenAPI:
			return c.callAPI(ctx, r)
		case models.KindSQL:
			options, target, err := c.database(r, c.application())
			if err != nil {
				return nil, err
			}
			return sqldb.Call(ctx, options, target, tool.UpstreamName, c.decision.Arguments)
		}
		unmasked, err = c.callMCP(ctx, r, onReset)
		return unmasked, err
	})
	if ended != nil {
		return *ended
	}
	result, err := rawjson.ParseObject(raw)
	if err != nil || result.CheckKeys() != nil {
		return c.failed(ctx, "The tool's answer is not a valid result.", true)
	}
	if asksForInput(result) {
		return c.endRound(ctx, result, unmasked)
	}
	if result.IsTrue("isError") {
		return outcome{status: models.StatusErrored, result: result, body: raw, code: policy.CodeToolError}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: raw, records: countRecords(result.Get("structuredContent"))}
}

func (c *call) callMCP(ctx context.Context, r *reach, onReset func(upstream.Reset)) (jsontext.Value, error) {
	tool := c.decision.Tool
	request := upstream.Call{Tool: tool.UpstreamName, Arguments: c.decision.Arguments, InputSchema: tool.Schema.JSON, ReadOnly: tool.Effect == models.EffectRead}
	request.Relay = c.relay(r.masker)
	if c.errand == nil { // an agent does not see the reads that are made for a card
		request.OnReset = onReset
	}
	if c.OnProgress != nil {
		request.OnProgress = func(p upstream.Progress) { c.OnProgress(Progress{p.Progress, p.Total, r.masker.Text(p.Message)}) }
	}
	return c.pool.Call(ctx, c.mcpTarget(r), request)
}

func (c *call) callAPI(ctx context.Context, r *reach) (jsontext.Value, error) {
	limit := c.config.Limits.CallTimeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := openapi.Call(ctx, c.apiTarget(r), c.decision.Tool.Operation, c.decision.Arguments)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = &upstream.Error{Message: fmt.Sprintf("The API did not answer within the time limit of %s.", limit), MayHaveRun: asFault(err).MayHaveRun}
	}
	return result, err
}

// application is how a database's own logs can name the call.
func (c *call) application() string { return "behalf " + c.ref + " " + c.action.UserEmail }

// estimateRows is a SQL write's dry run. Its result holds the planner's estimate, if there is one.
func (c *call) estimateRows(ctx context.Context) outcome {
	raw, ended := c.reaching(ctx, func(r *reach) (jsontext.Value, error) {
		options, target, err := c.database(r, c.application())
		if err != nil {
			return nil, err
		}
		arguments, _ := rawjson.ParseObject(c.decision.Arguments) // gate 8 has read them
		rows, known, err := sqldb.Estimate(ctx, options, target, arguments.Text("sql"))
		if !known {
			return jsontext.Value("null"), err
		}
		return rawjson.Must(rows), err
	})
	if ended != nil {
		return *ended
	}
	result := rawjson.Object{{Key: estimateKey, Value: raw}}
	return outcome{status: models.StatusAutoRun, result: result, body: result.JSON()}
}

const estimateKey = "estimatedRows"

func asFault(err error) *upstream.Error {
	if fault, ok := errors.AsType[*upstream.Error](err); ok {
		return fault
	}
	return &upstream.Error{Message: "The connection failed.", Detail: err.Error(), MayHaveRun: true}
}

// observe saves a change in the health of an API or a database. What goes wrong with one request, or one member's account, is none.
func (g *Guard) observe(r *reach, err error) {
	if err != nil && (asFault(err).MayHaveRun || asFault(err).Detail == "" || r.Identity.IsPersonal()) {
		return
	}
	if worked, known := g.working.Load(r.ID); !known || worked != (err == nil) {
		g.saveHealth(r.ID, r.masked(err))
	}
}

// masked is a failure as the connection's managers may read it.
func (r *reach) masked(err error) error {
	if err == nil {
		return nil
	}
	return &upstream.Error{Detail: r.masker.Text(cmp.Or(asFault(err).Detail, asFault(err).Message))}
}

func (g *Guard) saveHealth(connectionID string, failure error) {
	detail := ""
	if g.working.Store(connectionID, failure == nil); failure != nil {
		detail = asFault(failure).Detail
		g.config.Log.Warn("a connection failed", "connection", connectionID, "error", detail)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	if err := g.config.DB.SaveHealth(ctx, connectionID, detail, notify.ConnectionFailed); err != nil {
		g.config.Log.Error("a connection's health could not be saved", "connection", connectionID, "error", err)
	}
}
