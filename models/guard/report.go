package guard

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ending is the status and the error code of an answered call.
func (c *call) ending(reply Reply) (models.Status, policy.Code) {
	status, code := models.StatusErrored, policy.Code("")
	if reply.Failure != nil {
		code = reply.Failure.Code
	}
	// Otherwise the call has no row of its own that says how it ended.
	if code != policy.CodeAuditUnavailable && c.action.Status != "" {
		status, code = c.action.Status, policy.Code(c.action.Error)
	}
	return status, code
}

// report counts and logs an answered call. What went wrong here or upstream is a warning; a refusal is the trail's business.
func (c *call) report(ctx context.Context, reply Reply) {
	status, code := c.ending(reply)
	c.endSpan(status, code)
	c.guard.config.Metrics.Call(c.request.Caller.Surface, status, string(code), c.started)

	level, message := slog.LevelDebug, "a call was answered"
	switch {
	case code == policy.CodeCancelled:
		level, message = slog.LevelInfo, "a call was cancelled"
	case code == policy.CodeToolError:
		level, message = slog.LevelInfo, "a tool answered with an error"
	case code == policy.CodeUpstreamError || c.cause != "":
		level, message = slog.LevelWarn, "a call failed"
	}
	if !c.guard.config.Log.Enabled(ctx, level) {
		return
	}
	fields := []slog.Attr{
		slog.String("ref", c.ref), slog.String("surface", string(c.request.Caller.Surface)), slog.String("status", string(status)),
		slog.String("code", string(code)), slog.Int64("ms", time.Since(c.started).Milliseconds()),
	}
	if tool := c.ruling.Tool; tool != nil {
		fields = append(fields, slog.String("tool", tool.Name), slog.String("connection", c.action.Connection))
	}
	if level > slog.LevelDebug && reply.Failure != nil {
		// An upstream's words may repeat the arguments, so the log keeps no more of them than the trail does.
		cause := "left out: this connection does not record results"
		if c.cause == "" || c.redactor.KeepsResults() {
			cause = c.redactor.MaskText(cmp.Or(c.cause, reply.Failure.Message))
		}
		fields = append(fields, slog.String("error", cause))
	}
	c.guard.config.Log.LogAttrs(ctx, level, message, fields...)
}
