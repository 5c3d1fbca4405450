package guard

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// beginSpan returns the context under which the reads for the call's card are its children.
func (c *call) beginSpan(ctx context.Context) context.Context {
	isRequest := c.inquiry.purpose == forCaller && c.request.Caller.Surface != models.SurfaceAssistant
	ctx, c.span = c.guard.config.Tracer.Begin(ctx, isRequest)
	return ctx
}

func (c *call) enter(stage telemetry.Stage) { c.span.Enter(stage, c.ref) }

// enterFilter ends the run's span.
func (c *call) enterFilter(answered toolAnswer) {
	if answered.failure != nil {
		c.span.FailStage()
	}
	c.enter(telemetry.Filter)
}

// endSpan names only a tool that exists. Any other name is the agent's text, and so is a resource's URI.
func (c *call) endSpan(status models.Status, code policy.Code) {
	if c.span == nil {
		return
	}
	caller := c.request.Caller
	call := telemetry.Call{
		Ref: c.ref, WorkspaceID: caller.WorkspaceID, Surface: caller.Surface,
		Method: cmp.Or(c.request.Method, models.MethodCall),
		Step:   string(c.step), Status: status, Code: string(code),
	}
	if c.action != nil {
		call.Connection, call.Gate, call.Card = c.action.Connection, c.action.Gate, c.action.ApprovalRef
	}
	if tool := c.ruling.Tool; tool != nil {
		call.Method = c.method()
		switch tool.Kind {
		case models.OfferTool:
			call.Tool = tool.Name
		case models.OfferPrompt:
			call.Prompt = strings.TrimPrefix(tool.Name, models.OfferPrompt.Name(""))
		}
	}
	c.span.End(call)
}

// attemptForCard is attempt for an approved card's run, which no caller waits for.
func (c *call) attemptForCard(ctx context.Context) error {
	reply, err := c.attempt(c.beginSpan(ctx))
	switch {
	case err == nil:
		c.endSpan(c.ending(reply))
	case mustDecideAgain(err) || errors.Is(err, errNotCleared):
		c.endSpan("", "") // nothing failed, and no row was written
	default:
		c.endSpan(models.StatusErrored, policy.CodeAuditUnavailable)
	}
	return err
}
