package guard

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxPreviewedArguments = 20
	maxPreviewedValue     = 300
)

// digest identifies exactly this call: the tool as it is defined, where it goes, and its arguments.
func (c *call) digest() string {
	return models.Digest(c.decision.Tool.Binding() + rawjson.Digest(c.decision.Arguments))
}

// issuePermit permits one run of the call, for as long as its preview would have this stamp.
func (c *call) issuePermit(stamp string) audit.Condition {
	return func(ctx context.Context, tx bun.Tx) error {
		return approval.Issue(ctx, tx, c.Caller.WorkspaceID, c.Caller.GrantID, c.digest(), stamp)
	}
}

// localStamp leaves out the effects: they repeat the arguments, which the digest binds in any order.
func localStamp(preview models.Preview) string { return stampOf(nil, preview.Summary, "") }

// answerWithPreview answers an unconfirmed call with what it would do, and permits one run of it.
func (c *call) answerWithPreview(ctx context.Context) (Reply, error) {
	c.action.Preview = true
	if c.decision.Tool.Confirm == policy.ConfirmRoute {
		return c.recorded(ctx, recordedBeforeDryRun, nil, func(ctx context.Context) (outcome, audit.Condition) {
			ended := c.callRoute(ctx, true)
			if ended.failure != nil {
				return ended, nil
			}
			var preview models.Preview
			if err := json.Unmarshal(ended.body, &preview); err != nil {
				return c.failed(ctx, "The gateway could not finish the preview.", false), nil
			}
			return c.previewed(preview), c.issuePermit(stampOf(preview.Changes, "", ""))
		})
	}
	preview, err := c.localPreview()
	if err != nil {
		return c.record(c.refusedByRoute(policy.CodeInvalidArguments, models.Sentence(err.Error())), nil)
	}
	return c.record(c.previewed(preview), c.issuePermit(localStamp(preview)))
}

func (c *call) localPreview() (models.Preview, error) {
	tool := c.decision.Tool
	if tool.Connection == nil {
		return c.config.Registry.BuiltIn(tool.Name).Preview(c.decision.Arguments)
	}
	preview := models.Preview{
		Summary: fmt.Sprintf("Run %s in %s (%s). Its effect is %s.", tool.UpstreamName, tool.Connection.Name, tool.Connection.Environment, tool.Effect),
		Effects: []string{"Built from the arguments alone: " + tool.Connection.Name + " was not asked what would change"},
	}
	arguments, err := rawjson.ParseObject(c.redactor.Mask(c.decision.Arguments))
	for i, argument := range arguments {
		if i == maxPreviewedArguments {
			preview.Effects = append(preview.Effects, "and "+models.Plural(len(arguments)-i, "more argument"))
			break
		}
		preview.Effects = append(preview.Effects, models.Clip(argument.Key+": "+string(argument.Value), maxPreviewedValue))
	}
	return preview, err
}

func (c *call) previewed(preview models.Preview) outcome {
	tool := c.decision.Tool
	instruction := fmt.Sprintf("Nothing has changed. Show this preview to your user and wait. If they approve it, call %s again within %.0f minutes, with the same arguments and %s: true.",
		tool.Name, approval.PreviewLifetime.Minutes(), tool.Schema.ConfirmKey())
	if c.permit != nil {
		instruction = "This call was not run, because its earlier preview no longer holds. " + instruction
	} else if c.decision.Confirming {
		instruction = "This call was not run, because no preview of exactly these arguments came before it. " + instruction
	}
	body := rawjson.Must(struct {
		IsPreview bool   `json:"preview"`
		Action    string `json:"action"`
		models.Preview
		Instruction string `json:"instruction"`
		Ref         string `json:"ref"`
	}{true, tool.Name, models.Preview{Summary: preview.Summary, Effects: preview.Effects}, instruction, c.ref})
	return outcome{status: models.StatusAutoRun, result: textResult(body), body: body}
}

func replyPlace(ref string) string { return "reply of " + ref }

func (c *call) sealReply(ended outcome) []byte {
	return c.config.Key.Seal(ended.reply().Result.JSON(), replyPlace(c.ref))
}

// runConfirmed uses up the permit with the intent, and keeps the reply with the outcome.
// A preview that no longer holds is shown again instead.
func (c *call) runConfirmed(ctx context.Context) (Reply, error) {
	if !c.mayUsePermit() {
		return c.answerWithPreview(ctx)
	}
	use := func(ctx context.Context, tx bun.Tx) (bool, error) { return c.permit.Use(ctx, tx, c.ref) }
	reply, err := c.runPermitted(ctx, recordedBeforeRun, use)
	if isNotAsShown(reply.Failure) {
		c.ref = models.NewCallRef() // the attempt has its row, and the new preview gets another
		return Reply{}, audit.ErrStale
	}
	return reply, err
}

// mayUsePermit checks what can be known before the run. A route's preview is checked by the route.
func (c *call) mayUsePermit() bool {
	switch {
	case c.permit.IsVoid():
		return false
	case c.permit.IssuedAt().After(c.started):
		return false // it answered a twin of this call, whose sender cannot have seen it
	case c.decision.Tool.Confirm == policy.ConfirmRoute:
		return true
	}
	preview, err := c.localPreview()
	return err == nil && localStamp(preview) == c.permit.Stamp
}

func (c *call) runPermitted(ctx context.Context, detail string, take func(context.Context, bun.Tx) (bool, error)) (Reply, error) {
	use := func(ctx context.Context, tx bun.Tx) error {
		unused, err := take(ctx, tx)
		if err == nil && !unused {
			return audit.ErrStale // another confirmation came first, so this one will be its replay
		}
		return err
	}
	return c.recorded(ctx, detail, use, func(ctx context.Context) (outcome, audit.Condition) {
		ended := c.execute(ctx)
		if isNotAsShown(ended.failure) {
			return ended, func(ctx context.Context, tx bun.Tx) error { return c.permit.Void(ctx, tx) }
		}
		sealed := c.sealReply(ended)
		return ended, func(ctx context.Context, tx bun.Tx) error { return c.permit.KeepReply(ctx, tx, sealed) }
	})
}
