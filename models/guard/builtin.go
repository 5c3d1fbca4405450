package guard

import (
	"context"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/dispatch"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Session is whom one in-process API request acts for.
type Session = dispatch.Session

// UseAPI gives the guard the routes that built-in tools dispatch to. Call it before any call.
func (g *Guard) UseAPI(api http.Handler) { g.dispatcher.API = api }

// Redeem returns the session that the guard minted for this request to this route. It works once.
func (g *Guard) Redeem(request *http.Request, route string) (Session, bool) {
	return g.dispatcher.Redeem(request, route)
}

// callRoute runs a built-in tool, or with dryRun asks its route what it would do.
func (c *call) callRoute(ctx context.Context, dryRun bool) outcome {
	tool := c.config.Registry.BuiltIn(c.decision.Tool.Name)
	session := Session{
		WorkspaceID: c.Caller.WorkspaceID, UserID: c.Caller.UserID, Reader: c.reader, Surface: c.Caller.Surface,
		Client: c.action.Client, GrantID: c.Caller.GrantID, Ref: c.ref, DryRun: dryRun,
	}
	if !dryRun {
		ctx = c.withShown(ctx)
	}
	status, body, err := c.dispatcher.Call(ctx, session, tool, c.decision.Arguments)
	answer, parseErr := rawjson.ParseObject(body)
	switch {
	case err != nil || parseErr != nil || status >= http.StatusInternalServerError:
		return c.failed(ctx, "The gateway could not finish the call.", err == nil && !dryRun)
	case status >= http.StatusBadRequest:
		return c.refusedByRoute(policy.Code(answer.Text("error")), answer.Text("message"))
	case tool.AsksAfterCard:
		return c.relayCard(answer)
	case len(body) > c.config.Limits.ResultBytes:
		return c.failed(ctx, "The result is larger than the limit of "+models.ByteSize(c.config.Limits.ResultBytes).String()+".", !dryRun)
	}
	ended := outcome{status: models.StatusAutoRun, result: textResult(body).With("structuredContent", body), body: body, records: 1}
	if tool.Records != "" {
		ended.records = countRecords(answer.Get(tool.Records))
	}
	return ended
}

func (c *call) refusedByRoute(code policy.Code, message string) outcome {
	switch models.Code(code) {
	case models.CodeInvalid:
		code = policy.CodeInvalidArguments
	case models.CodeForbidden:
		message = "403: " + message
	}
	return outcome{status: models.StatusErrored, failure: c.failure(code, message)}
}
