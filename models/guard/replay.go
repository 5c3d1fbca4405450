package guard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	replayPollInterval = 25 * time.Millisecond

	replayMessage = "Nothing ran again. This is the outcome of the first confirmed call, and later changes may have " +
		"replaced what it did. To run it again, start with a new preview."
)

// The keys under which a result says that it is an earlier run's.
const (
	replayKey   = "behalf/replay"
	approvalKey = "behalf/approval"
)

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
	}{true, permit.RunRef, permit.RunAt.UTC(), replayMessage})
	result, err := c.keptResult(permit.RunRef, permit.SealedReply)
	if err != nil {
		return Reply{}, err
	}
	if asksForInput(result) && !c.Rounds {
		result = c.failure(policy.CodeUpstreamError, "The confirmed call waits for input, which this caller cannot give.").reply().Result
	}
	ended, err := c.repeated(replayed(result, replayKey, mark), replayKey, permit.RunRef)
	if err != nil {
		return Reply{}, err
	}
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
	result = withMeta(withText(result, string(mark)), metaKey, mark)
	if result.IsTrue("isError") {
		return outcome{status: models.StatusErrored, result: result, body: mark, code: policy.CodeToolError}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: mark}
}

func withText(result rawjson.Object, text string) rawjson.Object {
	content := append(rawjson.Elements(result.Get("content")), textItem(text))
	return result.With("content", rawjson.Array(content))
}

func withMeta(result rawjson.Object, key string, value jsontext.Value) rawjson.Object {
	return result.With("_meta", result.Object("_meta").With(key, value).JSON())
}

// markStructured repeats a result's mark in structuredContent, which is all that some clients show.
func markStructured(result rawjson.Object, key string) rawjson.Object {
	mark := result.Object("_meta").Get(key)
	structured := result.Get("structuredContent")
	if mark == nil || structured == nil {
		return result
	}
	members, err := rawjson.ParseObject(structured)
	if err != nil {
		members = rawjson.Object{{Key: "result", Value: structured}}
	}
	marked := append(rawjson.Object{{Key: key, Value: mark}}, members.Without(key)...)
	return result.With("structuredContent", marked.JSON())
}

// repeated makes sure that whoever repeats a call can tell that its marked outcome is an earlier run's.
//
// Clients check structuredContent against a listed outputSchema, which may leave no room for the mark. The unmarked
// outcome is then true enough as the answer to a retry. After another write it is not: the caller may mean to restore
// what that replaced.
func (c *call) repeated(earlier outcome, key, runRef string) (outcome, error) {
	if marked := markStructured(earlier.result, key); c.fitsListing(marked) {
		earlier.result = marked
		return earlier, nil
	}
	overtaken, err := c.wroteSince(runRef)
	if err != nil || !overtaken {
		return earlier, err
	}
	return c.overtaken(earlier, runRef), nil
}

func (c *call) fitsListing(result rawjson.Object) bool {
	listed, _ := rawjson.ParseObject(c.decision.Tool.Listing()) // the registry made it from an object
	schema, structured := listed.Get("outputSchema"), result.Get("structuredContent")
	if schema == nil || structured == nil {
		return true
	}
	_, _, err := policy.NewSchema(schema).Check(structured, false)
	return err == nil
}

// wroteSince reports whether the caller's grant has written to the tool's system after that run.
func (c *call) wroteSince(runRef string) (bool, error) {
	if c.Caller.GrantID == "" {
		return false, nil // a chat does nothing else while it waits for an outcome
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	names, err := approval.ToolsRunAfter(ctx, c.config.DB, c.Caller.GrantID, c.action.Connection, runRef)
	return slices.ContainsFunc(names, func(name string) bool {
		tool := c.snap.ToolsByName[name]
		return tool == nil || tool.Effect != models.EffectRead
	}), err
}

// overtaken is an error with no structuredContent, which every client shows and no outputSchema applies to.
func (c *call) overtaken(earlier outcome, runRef string) outcome {
	failure := rawjson.Must(c.failure(codeConflict, fmt.Sprintf(
		"Nothing ran now. This call ran earlier, as %s, and you have made other changes since, which may have replaced "+
			"what it did. Its outcome from then follows. To run it again, repeat it once more.", runRef)))
	content := rawjson.Elements(earlier.result.Get("content"))
	if structured := earlier.result.Get("structuredContent"); structured != nil && len(content) == 1 {
		content = slices.Insert(content, 0, textItem(string(structured))) // the one item is the mark
	}
	content = slices.Insert(content, 0, textItem(string(failure)))
	result := earlier.result.Without("structuredContent").
		With("content", rawjson.Array(content)).With("isError", jsontext.Value("true"))
	return outcome{status: models.StatusErrored, result: result, body: failure, code: codeConflict}
}
