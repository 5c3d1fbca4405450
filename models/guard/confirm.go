package guard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxPreviewedArguments = 20
	maxPreviewedValue     = 300
)

// issuePermit permits one run of the call, for as long as its preview would have this stamp.
func (c *call) issuePermit(stamp string) audit.Condition {
	caller := c.request.Caller
	return func(ctx context.Context, tx bun.Tx) error {
		return approval.Issue(ctx, tx, caller.WorkspaceID, caller.GrantID, c.ruling.digest(), stamp)
	}
}

// localStamp leaves out the effects: they repeat the arguments, which the digest binds in any order.
func localStamp(preview models.Preview) string { return connector.Stamp(nil, preview.Summary, "") }

// preparePreview says what the call would do. For an agent, that permits one run of it.
func (c *call) preparePreview() task {
	c.action.Preview = true
	dryRun := task{send: (*fleet.Lease).Preview, detail: recordedBeforeDryRun}
	if c.parent != nil {
		return dryRun
	}
	if c.ruling.Tool.Confirm == policy.ConfirmRoute {
		dryRun.finish = c.permitDryRun
		return dryRun
	}
	preview, err := c.localPreview()
	if err != nil {
		return task{answer: errored(c.failure(policy.CodeInvalidArguments, models.Sentence(err.Error())))}
	}
	return task{answer: c.previewed(preview), withRow: c.issuePermit(localStamp(preview))}
}

func (c *call) permitDryRun(dryRun outcome) outcome {
	if dryRun.failure != nil {
		return dryRun
	}
	ended := c.previewed(dryRun.effect.Preview)
	ended.with = c.issuePermit(connector.Stamp(c.effect.Changes, "", ""))
	return ended
}

func (c *call) localPreview() (models.Preview, error) {
	tool := c.ruling.Tool
	if tool.Connection == nil {
		return c.guard.config.Registry.BuiltIn(tool.Name).Preview(c.ruling.Arguments)
	}
	preview := models.Preview{
		Summary: fmt.Sprintf("Run %s in %s (%s). Its effect is %s.", tool.UpstreamName, tool.Connection.Name, tool.Connection.Environment, tool.Effect),
		Effects: []string{"Built from the arguments alone: " + tool.Connection.Name + " was not asked what would change"},
	}
	arguments, err := rawjson.ParseObject(c.redactor.Mask(c.ruling.Arguments))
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
	tool := c.ruling.Tool
	listed, repeated := tool.Name, fmt.Sprintf("arguments and %s: true", tool.Schema.ConfirmKey())
	if wrapper := c.ruling.call.Wrapping.By; wrapper != nil {
		listed, repeated = wrapper.Name, "name and "+repeated+` added inside "arguments"`
	}
	instruction := fmt.Sprintf("Nothing has changed. Show this preview to your user and wait. "+
		"If they approve it, call %s again within %.0f minutes, with the same %s.", listed, approval.PreviewLifetime.Minutes(), repeated)
	if c.ruling.permit != nil {
		instruction = "This call was not run, because its earlier preview no longer holds. " + instruction
	} else if c.ruling.Confirming {
		instruction = "This call was not run, because no preview of exactly these arguments came before it. " + instruction
	}
	body := rawjson.Must(struct {
		IsPreview bool   `json:"preview"`
		Action    string `json:"action"`
		models.Preview
		Instruction string `json:"instruction"`
		Ref         string `json:"ref"`
	}{true, tool.Name, models.Preview{Summary: preview.Summary, Effects: preview.Effects}, instruction, c.ref})
	return outcome{status: models.StatusAutoRun, result: connector.TextResult(string(body)), body: body}
}

// errPermitUsed says that another confirmation came first. This one will be its replay.
var errPermitUsed = fmt.Errorf("the preview has been used: %w", audit.ErrUnmet)

// underPermit takes the permit with the run's intent, and keeps the reply with the outcome.
func (c *call) underPermit(run task, take func(context.Context, bun.Tx) (bool, error)) task {
	permit := c.ruling.permit
	if c.ruling.Tool.Confirm == policy.ConfirmRoute {
		run.shown = permit.Stamp
	}
	run.withRow = func(ctx context.Context, tx bun.Tx) error {
		if taken, err := take(ctx, tx); err != nil || !taken {
			return cmp.Or(err, errPermitUsed)
		}
		return nil
	}
	run.finish = func(ended outcome) outcome {
		if ended.notAsShown {
			ended.with = func(ctx context.Context, tx bun.Tx) error { return permit.Void(ctx, tx) }
			return ended
		}
		sealed := c.sealReply(ended)
		ended.with = func(ctx context.Context, tx bun.Tx) error { return permit.KeepReply(ctx, tx, sealed) }
		return ended
	}
	return run
}
