package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// toolAnswer is what came back from a connector.
type toolAnswer struct {
	connector.Result
	failure *connector.Error
	// reset is why the member's earlier process or session is gone, if it is.
	reset string
	// unfiltered is only for an input_required result's requestState, which must go back whole.
	unfiltered jsontext.Value
}

// outcome is how a call ended.
type outcome struct {
	status  models.Status
	result  rawjson.Object // what the caller gets, unless failure is set
	body    jsontext.Value // what the trail keeps of the result
	records int64
	code    policy.Code // of a tool that answered with an error
	failure *Failure
	// cause says in the trace what went wrong. It holds no data.
	cause string
	// notAsShown is true if the tool did nothing, because its effect was no longer the one that was shown.
	notAsShown bool
	// effect is what a dry run found.
	effect connector.Effect
	// with commits with the outcome.
	with audit.Condition
}

func (o outcome) reply() Reply {
	if o.failure != nil {
		return o.failure.reply()
	}
	return Reply{Result: o.result}
}

func errored(failure *Failure) outcome {
	return outcome{status: models.StatusErrored, failure: failure}
}

// run reaches the tool. Only now are credentials decrypted.
func (c *call) run(ctx context.Context, t task) (answered toolAnswer) {
	c.enter(telemetry.Run)
	if t.first != nil {
		t.first(ctx)
	}
	if ctx.Err() != nil {
		return toolAnswer{failure: &connector.Error{Message: "The call was cancelled."}}
	}
	caller := c.request.Caller
	lease, err := c.guard.fleet.Open(ctx, c.snap, c.ruling.Tool, caller.UserID)
	if err != nil {
		return toolAnswer{failure: connector.AsError(err)}
	}
	defer lease.Close()
	c.filter.secrets = lease.Secrets
	request := connector.Request{
		Tool: c.ruling.Tool, Arguments: c.ruling.Arguments, Shown: t.shown,
		Method: c.method(), Completing: c.request.Completing, Subscriber: c.subscriber,
		Origin: Origin{
			Ref: c.ref, WorkspaceID: caller.WorkspaceID, UserID: caller.UserID, Email: c.action.UserEmail, Reader: c.reader(),
			Surface: caller.Surface, Client: c.action.Client, GrantID: caller.GrantID, SessionID: caller.SessionID,
		},
		OnProgress: c.request.OnProgress, Relay: c.relay(), Traceparent: c.span.Traceparent(), Memory: c.memory(ctx, lease),
	}
	// An agent does not see the reads that are made for a card, and only a tool's result has room for a notice.
	if c.parent == nil && request.Method == models.MethodCall {
		request.OnReset = func(why string) { answered.reset = why }
	}
	result, err := t.send(lease, ctx, c.filter.listening(request))
	answered.Result, answered.failure = result, connector.AsError(err)
	c.effect, c.status = result.Effect, result.Status
	answered.unfiltered = result.JSON
	c.makeRoom(ctx, len(result.JSON))
	return answered
}

// conclude makes the call's outcome of the tool's filtered answer.
func (c *call) conclude(ctx context.Context, t task, answered toolAnswer) outcome {
	ended := c.outcomeOf(ctx, answered)
	if ended.result != nil && c.parent == nil {
		ended.result = c.withReadableLinks(ctx, ended.result)
	}
	if answered.reset != "" {
		ended = c.withResetNotice(ended, answered.reset)
	}
	if t.finish != nil {
		ended = t.finish(ended)
	}
	return ended
}

func (c *call) outcomeOf(ctx context.Context, answered toolAnswer) outcome {
	if answered.failure != nil {
		return c.outcomeOfFailure(ctx, answered.failure)
	}
	result, err := answered.Members()
	data := result.Get("structuredContent")
	switch {
	case err != nil || result.CheckKeys() != nil:
		return c.failed(ctx, "The tool's answer is not a valid result.", true)
	case asksForInput(result):
		return c.endRound(ctx, result, requestStateOf(answered.unfiltered))
	case result.IsTrue("isError"):
		cause := strings.TrimSuffix("The tool answered with an error: "+answered.Status, ": ")
		return outcome{status: models.StatusErrored, result: result, body: answered.JSON, code: policy.CodeToolError, cause: cause}
	case c.ruling.Tool.AsksAfterCard:
		return c.relayCard(result.Object("structuredContent"))
	case answered.IsData:
		return outcome{status: models.StatusAutoRun, result: result, body: data, records: answered.Records, effect: answered.Effect}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: answered.JSON, records: connector.CountRecords(data)}
}

func (c *call) outcomeOfFailure(ctx context.Context, failure *connector.Error) outcome {
	c.cause = failure.Detail
	ended := errored(c.failure(failure.Code, failure.Message))
	if failure.Code == "" {
		ended = c.failed(ctx, failure.Message, failure.MayHaveRun)
	}
	if failure.Summary != "" && ended.failure.Code != policy.CodeCancelled {
		ended.cause = failure.Summary
	}
	if failure.Code == policy.CodeNotConnected {
		ended.failure.Gate = policy.GateRun
	}
	ended.failure.RPCCode = failure.RPCCode
	if failure.RPCCode == CodeURLRequired {
		ended.failure.addElicitations(failure.RPCData)
	}
	ended.notAsShown = failure.NotAsShown
	return ended
}

// failed is the outcome of a call that got no answer. A write that may have run is unknown, and is never retried.
func (c *call) failed(ctx context.Context, message string, mayHaveRun bool) outcome {
	status, code := models.StatusErrored, policy.CodeUpstreamError
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		status, code, message = models.StatusCancelled, policy.CodeCancelled, "The client cancelled the call."
	} else if cause != nil {
		status, code, message = models.StatusCancelled, policy.CodeCancelled, fmt.Sprintf("The call was cancelled: %s", cause)
	}
	message = models.Sentence(message)
	ended := outcome{status: status, failure: c.failure(code, message), cause: message}
	if mayHaveRun && c.ruling.Tool.Effect != models.EffectRead {
		ended.status = models.StatusUnknown
		ended.failure.Message += " It is not known whether it took effect: check before calling it again."
	}
	return ended
}

// contained turns a panic into the call's outcome, so that its row does not stay running.
func (c *call) contained(ctx context.Context, work func() outcome) (ended outcome) {
	if jobs.Run(func() { ended = work() }) != nil {
		c.guard.config.Log.Error("a call panicked", "ref", c.ref)
		return c.failed(ctx, "The gateway failed while running the tool.", !c.action.Preview)
	}
	return ended
}

// withResetNotice tells an agent that it cannot count on what its earlier calls left behind.
func (c *call) withResetNotice(ended outcome, why string) outcome {
	notice := fmt.Sprintf("Behalf: your state on %s was reset before this call, because its process or session is a new one: %s. "+
		"Whatever earlier calls opened, chose or signed in to may be gone.", c.ruling.Tool.Connection.Name, why)
	switch {
	case ended.failure != nil:
		ended.failure.Message += " " + notice
	case asksForInput(ended.result):
		ended.result = withMeta(ended.result, registry.ResetKey, rawjson.String(notice))
	case ended.result != nil:
		ended.result = withMark(ended.result, registry.ResetKey, rawjson.String(notice))
	}
	return ended
}
