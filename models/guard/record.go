package guard

import (
	"context"
	"errors"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// rowKind is how a call that reaches no tool is recorded.
type rowKind int

const (
	ownRow    rowKind = iota
	sharedRow         // one row a minute stands for all the refusals that are alike
	noRow
)

// recordAnswer writes a call that reaches no tool as one finished row.
func (c *call) recordAnswer(t task) (Reply, error) {
	if t.row == noRow {
		return t.answer.reply(), nil
	}
	c.enter(telemetry.RecordOutcome)
	c.action.Trace = c.ruling.Trace.String()
	c.settle(t.answer)
	err := c.guard.config.Trail.Insert(c.action, c.version, c.withLimitNotices(t.withRow))
	if err != nil && t.row == sharedRow {
		c.guard.repeats.release(c.likeness())
	}
	return t.answer.reply(), err
}

// recordIntent writes the row of a call that is about to reach its tool.
func (c *call) recordIntent(t task) error {
	c.enter(telemetry.RecordIntent)
	c.action.Status = models.StatusRunning
	c.action.Untrusted = c.ruling.Tool.IsUntrusted() && c.parent == nil
	c.action.Trace = c.traceWith(policy.Passed, t.detail)
	condition := c.withLimitNotices(t.withRow)
	err := c.guard.config.Trail.Insert(c.action, c.version, condition, t.counts...)
	if errors.Is(err, models.ErrUnconfirmed) {
		c.endUnconfirmed(condition != nil)
	}
	return err
}

// endUnconfirmed ends an intent that may be there. Nothing else would, while this replica lives.
func (c *call) endUnconfirmed(hadCondition bool) {
	const message = "The database did not confirm the call's record, so nothing ran."
	c.action.Untrusted = false
	c.settle(errored(c.failure(policy.CodeAuditUnavailable, message)))
	if hadCondition {
		c.finishLater(nil) // which waits for that commit, since it holds the trail's lock
		return
	}
	g, action := c.guard, c.action
	g.writeLater(func() error { return g.config.Trail.Supply(g.life, action) })
}

// recordOutcome finishes that row. The reply leaves only if it could.
func (c *call) recordOutcome(ctx context.Context, t task, ended outcome) (Reply, error) {
	c.enter(telemetry.RecordOutcome)
	// If the result cannot be masked, nobody gets it.
	if jobs.Run(func() { c.settle(ended) }) != nil {
		with := ended.with
		ended = c.failed(ctx, "The gateway failed while recording the result.", !c.action.Preview)
		ended.with = with
		c.settle(ended)
	}
	c.endTrace(t.detail, ended)
	if err := c.guard.config.Trail.Finish(c.action, ended.with); err != nil {
		c.guard.config.Log.Error("a call's outcome could not be recorded", "ref", c.ref, "error", err)
		c.finishLater(ended.with)
		const withheld = "The tool was called, but its outcome could not be recorded, so the result is withheld. " +
			"Check the effect before calling it again."
		return c.failure(policy.CodeAuditUnavailable, withheld).reply(), nil
	}
	if ended.notAsShown && c.ruling.permit != nil {
		c.span.Leave(c.ref)
		c.ref = models.NewCallRef() // this attempt has its row, and the new preview gets another
		return Reply{}, errPreviewVoid
	}
	return ended.reply(), nil
}

// endTrace says in the run's step what was redacted and what went wrong, for people who may not see the result.
func (c *call) endTrace(detail string, ended outcome) {
	if hidden := c.filter.hidden.String(); hidden != "" {
		detail += ". Redacted " + hidden
		c.action.Trace = c.traceWith(policy.Passed, detail)
	}
	if ended.cause == "" {
		return
	}
	verdict := policy.Failed
	if c.action.Gate != 0 {
		verdict = policy.Refused
	}
	c.action.Trace = c.traceWith(verdict, detail+". "+models.Sentence(c.redactor.MaskText(ended.cause)))
}

func (c *call) traceWith(verdict policy.Verdict, detail string) string {
	return append(c.ruling.Trace, policy.Step{Gate: policy.GateRun, Verdict: verdict, Detail: detail}).String()
}

// noteNotRun ends the trace of a call that the gates allowed, and that reaches no tool all the same.
func (c *call) noteNotRun(verdict policy.Verdict, detail string) {
	c.ruling.Trace = append(c.ruling.Trace, policy.Step{Gate: policy.GateRun, Verdict: verdict, Detail: detail})
}

// settle writes the outcome into the call's row.
func (c *call) settle(ended outcome) {
	result := audit.Result{Client: c.action.Client, RecordCount: ended.records, Body: c.withAnswers(ended), Code: ended.code}
	result.Redacted = c.filter.hidden.Counts()
	if ended.failure != nil {
		result.Code, result.Message = ended.failure.Code, ended.failure.Message
		c.action.Gate, result.Refused = int(ended.failure.Gate), ended.failure.Gate != 0
	}
	c.action.Status, c.action.Error, c.action.RecordCount = ended.status, string(result.Code), ended.records
	if ended.status == models.StatusAwaiting {
		c.action.Error = "" // waiting is no failure
	} else if ended.status == models.StatusAutoRun && c.wasApproved() {
		c.action.Status = models.StatusApproved
	}
	c.action.ResultJSON = c.redactor.Result(result)
	c.action.DurationMS = time.Since(c.started).Milliseconds()
}

// wasApproved reports whether the call runs on a card or an allowance.
func (c *call) wasApproved() bool {
	return c.inquiry.card != nil || c.ruling.Allowance != nil && c.ruling.card == nil && c.parent == nil
}

// finishLater keeps offering the call's outcome to the trail. If the server stops first, the row becomes unknown.
func (c *call) finishLater(with audit.Condition) {
	g, action := c.guard, c.action
	g.writeLater(func() error { return g.config.Trail.Finish(action, with) })
}

func (g *Guard) writeLater(write func() error) {
	g.unwritten.Go(func() {
		for jobs.Sleep(g.life, time.Second) {
			if write() == nil {
				return
			}
		}
	})
}

// unrecorded is the reply to a call for which no row could be written.
func (c *call) unrecorded(cause error) Reply {
	c.guard.config.Log.Error("a call was refused because it could not be recorded", "ref", c.ref, "error", cause)
	const message = "The call could not be recorded, so nothing ran. Try again shortly."
	return (&Failure{Code: policy.CodeAuditUnavailable, Message: message, Ref: c.ref}).reply() // there may be no row to link to
}
