package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	replayPollInterval    = 25 * time.Millisecond
)

// digest identifies exactly this call: the tool as it is defined, where it goes, and its arguments.
func (c *call) digest() string {
	return models.Digest(c.decision.Tool.Binding() + rawjson.Digest(c.decision.Arguments))
}

func (c *call) issuePermit(ctx context.Context, tx bun.Tx) error {
	return approval.Issue(ctx, tx, c.Caller.WorkspaceID, c.Caller.GrantID, c.digest())
}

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
			return c.previewed(preview), c.issuePermit
		})
	}
	preview, err := c.localPreview()
	if err != nil {
		return c.record(c.refusedByRoute(policy.CodeInvalidArguments, models.Sentence(err.Error())), nil)
	}
	return c.record(c.previewed(preview), c.issuePermit)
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
	if c.decision.Confirming {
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
func (c *call) runConfirmed(ctx context.Context) (Reply, error) {
	return c.runPermitted(ctx, recordedBeforeRun, func(ctx context.Context, tx bun.Tx) (bool, error) { return c.permit.Use(ctx, tx, c.ref) })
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
		sealed := c.sealReply(ended)
		return ended, func(ctx context.Context, tx bun.Tx) error { return c.permit.KeepReply(ctx, tx, sealed) }
	})
}

// replay answers a repeated confirmation with the first one's outcome.
func (c *call) replay(ctx context.Context) (Reply, error) {
	permit := c.permit
	if permit.RunStatus == models.StatusRunning && !c.waited {
		// The gates must hold when the outcome is handed over, not only when the wait began.
		c.waited = true
		c.awaitRun(ctx)
		return Reply{}, audit.ErrStale
	}
	mark := rawjson.Must(struct {
		Replay  bool      `json:"replay"`
		Ref     string    `json:"ref"`
		RanAt   time.Time `json:"ranAt"`
		Message string    `json:"message"`
	}{true, permit.RunRef, permit.RunAt.UTC(), "This is the outcome of the first confirmed call. Nothing ran again. To run it again, start with a new preview."})
	result, err := c.keptResult(permit.RunRef, permit.SealedReply)
	if err != nil {
		return Reply{}, err
	}
	if asksForInput(result) && !c.Rounds {
		result = c.failure(policy.CodeUpstreamError, "The confirmed call waits for input, which this caller cannot give.").reply().Result
	}
	ended := replayed(result, "behalf/replay", mark)
	c.action.ReplayOf, c.action.Untrusted = permit.RunRef, c.decision.Tool.IsUntrusted()
	c.decision.Trace = append(c.decision.Trace, policy.Step{Gate: policy.GateRun, Verdict: policy.Skipped, Detail: "Not run again: a replay of " + permit.RunRef})
	return c.record(ended, nil)
}

func (c *call) awaitRun(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Limits.CallTimeout)
	defer cancel()
	for c.permit.RunStatus == models.StatusRunning && c.pause(replayPollInterval) {
		if c.permit.Reload(ctx, c.config.DB) != nil {
			return
		}
	}
}

// keptResult opens the reply that was kept of an earlier run.
func (g *Guard) keptResult(runRef string, sealed []byte) (rawjson.Object, error) {
	if len(sealed) == 0 {
		failure := Failure{
			Code: policy.CodeUpstreamError, Ref: runRef, URL: g.actionURL(runRef),
			Message: "The call has no known outcome: it is still running, or was cut off. Check its effect before calling it again.",
		}
		return failure.reply().Result, nil
	}
	reply, err := g.config.Key.Open(sealed, replyPlace(runRef))
	if err != nil {
		return nil, err
	}
	return rawjson.ParseObject(reply)
}

// replayed hands over an earlier run's result. The mark goes in a last text item, which models read, and in _meta, which programs do.
func replayed(result rawjson.Object, metaKey string, mark jsontext.Value) outcome {
	content := append(rawjson.Elements(result.Get("content")), textItem(string(mark)))
	result = result.With("content", rawjson.Array(content)).With("_meta", result.Object("_meta").With(metaKey, mark).JSON())
	if result.IsTrue("isError") {
		return outcome{status: models.StatusErrored, result: result, body: mark, code: policy.CodeToolError}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: mark}
}
