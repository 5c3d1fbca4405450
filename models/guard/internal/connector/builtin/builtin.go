// Package builtin runs a built-in tool: it calls the tool's API route in process, under a session minted for that one request.
package builtin

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Connector holds the sessions of the requests in flight. They exist only in its memory.
type Connector struct {
	Registry       *registry.Registry
	API            http.Handler
	MaxResultBytes int

	sessions sync.Map // token → Session
}

// List offers nothing: built-in tools are declared in the registry, and not discovered.
func (*Connector) List(context.Context, connector.Target) (connector.Offer, error) {
	return connector.Offer{}, nil
}

// Call runs the tool's route.
func (c *Connector) Call(ctx context.Context, _ connector.Target, request connector.Request) (connector.Result, error) {
	if request.Shown != "" {
		ctx = context.WithValue(ctx, shownKey{}, request.Shown)
	}
	return c.answer(ctx, request, false)
}

// Accuracy is Exact for a write, whose route does the work and rolls it back.
func (*Connector) Accuracy(tool *policy.Tool) connector.Accuracy {
	if tool.Effect == models.EffectRead {
		return connector.NoPreview
	}
	return connector.Exact
}

// Preview has the route do a dry run.
func (c *Connector) Preview(ctx context.Context, _ connector.Target, request connector.Request) (connector.Result, error) {
	result, err := c.answer(ctx, request, true)
	if err != nil {
		return result, err
	}
	members, _ := rawjson.ParseObject(result.JSON) // it was just written
	if json.Unmarshal(members.Get("structuredContent"), &result.Effect.Preview) != nil {
		return connector.Result{}, &connector.Error{Message: "The gateway could not finish the dry run."}
	}
	return result, nil
}

func (c *Connector) answer(ctx context.Context, request connector.Request, dryRun bool) (connector.Result, error) {
	tool := c.Registry.BuiltIn(request.Tool.ID)
	status, body, err := c.dispatch(ctx, Session{Origin: request.Origin, DryRun: dryRun}, tool, request.Arguments)
	answer, parseErr := rawjson.ParseObject(body)
	switch {
	case err != nil || parseErr != nil || status >= http.StatusInternalServerError:
		return connector.Result{}, &connector.Error{Message: "The gateway could not finish the call.", MayHaveRun: err == nil && !dryRun}
	case status >= http.StatusBadRequest:
		return connector.Result{}, refusal(models.Code(answer.Text("error")), answer.Text("message"))
	case len(body) > c.MaxResultBytes && !tool.AsksAfterCard: // a card's result was held to the limit when it ran
		message := "The result is larger than the limit of " + models.ByteSize(c.MaxResultBytes).String() + "."
		return connector.Result{}, &connector.Error{Message: message, MayHaveRun: !dryRun}
	}
	result := connector.Result{JSON: dataResult(body), IsData: true, Records: 1}
	if tool.Records != "" {
		result.Records = connector.CountRecords(answer.Get(tool.Records))
	}
	return result, nil
}

func dataResult(data jsontext.Value) jsontext.Value {
	return connector.TextResult(string(data)).With("structuredContent", data).JSON()
}

func refusal(code models.Code, message string) *connector.Error {
	refused := &connector.Error{Code: policy.Code(code), Message: message}
	switch code {
	case models.CodeInvalid:
		refused.Code = policy.CodeInvalidArguments
	case models.CodeForbidden:
		refused.Message = "403: " + message
	case models.CodeConflict:
		refused.NotAsShown = message == errNotAsShown.Message
	}
	refused.Summary = "The tool itself answered " + string(refused.Code)
	return refused
}

var errNotAsShown = &models.Error{
	Code:    models.CodeConflict,
	Message: "What this call would change is no longer as it was shown, so nothing was changed.",
}

type shownKey struct{}

// CheckShown refuses a change that differs from the dry run that was confirmed or approved.
func CheckShown(ctx context.Context, done models.Preview) error {
	if shown, bound := ctx.Value(shownKey{}).(string); bound && shown != connector.Stamp(done.Changes, "", "") {
		return errNotAsShown
	}
	return nil
}
