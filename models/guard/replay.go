package guard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/jobs"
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

// prepareReplay answers a repeated confirmation with the first one's outcome.
func (c *call) prepareReplay(ctx context.Context) (task, error) {
	permit := c.ruling.permit
	if permit.RunStatus == models.StatusRunning && !c.waited {
		c.waited = true
		c.awaitRun(ctx, permit)
		return task{}, errWaited
	}
	mark := rawjson.Must(struct {
		Replay  bool      `json:"replay"`
		Ref     string    `json:"ref"`
		RanAt   time.Time `json:"ranAt"`
		Message string    `json:"message"`
	}{true, permit.RunRef, permit.RunAt.UTC(), replayMessage})
	result, err := keptResult(c.guard.config, permit.RunRef, permit.SealedReply, c.filter)
	if err != nil {
		return task{}, err
	}
	if asksForInput(result) && !c.request.Rounds {
		result = c.failure(policy.CodeUpstreamError, "The confirmed call waits for input, which this caller cannot give.").reply().Result
	}
	ended, err := c.repeated(replayed(result, replayKey, mark), replayKey, permit.RunRef)
	c.action.ReplayOf, c.action.Untrusted = permit.RunRef, c.ruling.Tool.IsUntrusted()
	c.noteNotRun(policy.Skipped, "Not run again: a replay of "+permit.RunRef)
	return task{answer: ended}, err
}

func (c *call) awaitRun(ctx context.Context, permit *approval.Permit) {
	g := c.guard
	ctx, cancel := context.WithTimeout(ctx, g.config.Limits.CallTimeout)
	defer cancel()
	for permit.RunStatus == models.StatusRunning && jobs.Sleep(g.life, replayPollInterval) {
		if permit.Reload(ctx, g.config.DB) != nil {
			return
		}
	}
}

func replyPlace(ref string) string { return "reply of " + ref }

func (c *call) sealReply(ended outcome) []byte {
	return c.guard.config.Key.Seal(ended.reply().Result.JSON(), replyPlace(c.ref))
}

// keptResult opens the reply that was kept of an earlier run. It passes the filter again, which may since hide more.
func keptResult(config Config, runRef string, sealed []byte, exit *filter) (rawjson.Object, error) {
	if len(sealed) == 0 {
		failure := Failure{
			Code: policy.CodeUpstreamError, Ref: runRef, URL: config.actionURL(runRef),
			Message: "The call has no known outcome: it is still running, or was cut off. Check its effect before calling it again.",
		}
		return failure.reply().Result, nil
	}
	reply, err := config.Key.Open(sealed, replyPlace(runRef))
	if err != nil {
		return nil, err
	}
	return rawjson.ParseObject(exit.result(reply))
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
	content := append(rawjson.Elements(result.Get("content")), connector.TextItem(text))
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
	listed, _ := rawjson.ParseObject(c.ruling.Tool.Listing()) // the registry made it from an object
	schema, structured := listed.Get("outputSchema"), result.Get("structuredContent")
	if schema == nil || structured == nil {
		return true
	}
	_, _, err := policy.NewSchema(schema).Check(structured, false)
	return err == nil
}

// wroteSince reports whether the caller's grant has written to the tool's system after that run.
func (c *call) wroteSince(runRef string) (bool, error) {
	if c.request.Caller.GrantID == "" {
		return false, nil // a chat does nothing else while it waits for an outcome
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	names, err := approval.ToolsRunAfter(ctx, c.guard.config.DB, c.request.Caller.GrantID, c.action.Connection, runRef)
	return slices.ContainsFunc(names, func(name string) bool {
		tool := c.snap.ToolsByName[name]
		return tool == nil || tool.Effect != models.EffectRead
	}), err
}

// overtaken is an error with no structuredContent, which every client shows and no outputSchema applies to.
func (c *call) overtaken(earlier outcome, runRef string) outcome {
	failure := rawjson.Must(c.failure(policy.CodeConflict, fmt.Sprintf(
		"Nothing ran now. This call ran earlier, as %s, and you have made other changes since, which may have replaced "+
			"what it did. Its outcome from then follows. To run it again, repeat it once more.", runRef)))
	content := rawjson.Elements(earlier.result.Get("content"))
	if structured := earlier.result.Get("structuredContent"); structured != nil && len(content) == 1 {
		content = slices.Insert(content, 0, connector.TextItem(string(structured))) // the one item is the mark
	}
	content = slices.Insert(content, 0, connector.TextItem(string(failure)))
	result := earlier.result.Without("structuredContent").
		With("content", rawjson.Array(content)).With("isError", jsontext.Value("true"))
	return outcome{status: models.StatusErrored, result: result, body: failure, code: policy.CodeConflict}
}
