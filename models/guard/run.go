package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// outcome is how a call ended.
type outcome struct {
	status  models.Status
	result  rawjson.Object // what the caller gets, unless failure is set
	body    jsontext.Value // what the trail keeps of the result
	records int64
	code    policy.Code // of a tool that answered with an error
	failure *Failure
}

func (o outcome) reply() Reply {
	if o.failure != nil {
		return o.failure.reply()
	}
	return Reply{Result: o.result}
}

const (
	recordedBeforeRun    = "Recorded before it ran"
	recordedBeforeDryRun = "Recorded before its dry run"
)

func (c *call) run(ctx context.Context) (Reply, error) {
	return c.recorded(ctx, recordedBeforeRun, nil, func(ctx context.Context) (outcome, audit.Condition) { return c.execute(ctx), nil })
}

// work is what a call does once its intent is on record. It may return something to commit with the outcome.
type work func(context.Context) (outcome, audit.Condition)

// recorded is gate 13: record the intent, do the work, record the outcome, reply.
func (c *call) recorded(ctx context.Context, detail string, withIntent audit.Condition, do work) (Reply, error) {
	ctx, finished := c.running.add(ctx, c.whileRunning(), validity{c.snap.Workspace.Version, c.decision.Until})
	defer finished()
	c.action.Status, c.action.Untrusted = models.StatusRunning, c.decision.Tool.IsUntrusted() && c.errand == nil
	c.action.Trace = append(c.decision.Trace, policy.Step{Gate: policy.GateRun, Verdict: policy.Passed, Detail: detail}).String()
	if err := c.trail.Insert(c.action, c.version, withIntent); err != nil {
		if errors.Is(err, audit.ErrUnconfirmed) {
			// If the row is there, nothing else would end it while this replica lives.
			c.action.Untrusted = false
			c.settle(outcome{status: models.StatusErrored, failure: c.failure(policy.CodeAuditUnavailable, "The database did not confirm the call's record, so nothing ran.")})
			c.finishLater(c.action, nil)
		}
		return Reply{}, err
	}
	ended, withOutcome := c.safely(ctx, do)
	ended = c.settleSafely(ctx, ended)
	if err := c.trail.Finish(c.action, withOutcome); err != nil {
		c.config.Log.Error("a call's outcome could not be recorded", "ref", c.ref, "error", err)
		c.finishLater(c.action, withOutcome)
		return c.failure(policy.CodeAuditUnavailable, "The tool was called, but its outcome could not be recorded, so the result is withheld. Check the effect before calling it again.").reply(), nil
	}
	return ended.reply(), nil
}

// record writes a call that reaches no tool as one finished row.
func (c *call) record(ended outcome, with audit.Condition) (Reply, error) {
	c.action.Trace = c.decision.Trace.String()
	c.settle(ended)
	return ended.reply(), c.trail.Insert(c.action, c.version, with)
}

// safely turns a panic into the call's outcome, so that its row does not stay running.
func (c *call) safely(ctx context.Context, do work) (ended outcome, withOutcome audit.Condition) {
	err := jobs.Run(func() { ended, withOutcome = do(ctx) })
	if err != nil {
		c.config.Log.Error("a call panicked", "ref", c.ref)
		ended = c.failed(ctx, "The gateway failed while running the tool.", !c.action.Preview)
	}
	return ended, withOutcome
}

// settleSafely is settle for a call whose tool has run. If its result cannot be masked, nobody gets it.
func (c *call) settleSafely(ctx context.Context, ended outcome) outcome {
	err := jobs.Run(func() { c.settle(ended) })
	if err != nil {
		ended = c.failed(ctx, "The gateway failed while recording the result.", !c.action.Preview)
		c.settle(ended)
	}
	return ended
}

func (c *call) execute(ctx context.Context) outcome {
	switch {
	case ctx.Err() != nil:
		return c.failed(ctx, "", false)
	case c.decision.Tool.Connection == nil:
		return c.callRoute(ctx, false)
	}
	return c.callUpstream(ctx)
}

// failed is the outcome of a call that got no answer. A write that may have run is unknown, and is never retried.
func (c *call) failed(ctx context.Context, message string, mayHaveRun bool) outcome {
	status, code := models.StatusErrored, policy.CodeUpstreamError
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		status, code, message = models.StatusCancelled, policy.CodeCancelled, "The client cancelled the call."
	} else if cause != nil {
		status, code, message = models.StatusCancelled, policy.CodeCancelled, fmt.Sprintf("The call was cancelled: %s", cause)
	}
	if mayHaveRun && c.decision.Tool.Effect != models.EffectRead {
		status = models.StatusUnknown
		message = models.Sentence(message) + " It is not known whether it took effect: check before calling it again."
	}
	return outcome{status: status, failure: c.failure(code, models.Sentence(message))}
}

// settle writes the outcome into the call's row.
func (c *call) settle(ended outcome) {
	result := audit.Result{Client: c.action.Client, RecordCount: ended.records, Body: c.withAnswers(ended), Code: ended.code}
	if ended.failure != nil {
		result.Code, result.Message = ended.failure.Code, ended.failure.Message
		c.action.Gate, result.Refused = int(ended.failure.Gate), ended.failure.Gate != 0
	}
	c.action.Status, c.action.Error, c.action.RecordCount = ended.status, string(result.Code), ended.records
	if ended.status == models.StatusAwaiting {
		c.action.Error = "" // waiting is no failure
	} else if ended.status == models.StatusAutoRun && (c.resumes != nil || c.decision.Allowance != nil && c.card == nil && c.errand == nil) {
		c.action.Status = models.StatusApproved
	}
	c.action.ResultJSON = c.redactor.Result(result)
	c.action.DurationMS = time.Since(c.started).Milliseconds()
}

// finishLater keeps offering an outcome to the trail. If the server stops first, the row becomes unknown.
func (g *Guard) finishLater(action *models.Action, with audit.Condition) {
	g.background.Go(func() {
		for g.pause(time.Second) {
			if g.trail.Finish(action, with) == nil {
				return
			}
		}
	})
}
