package guard

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	replayPollInterval = 25 * time.Millisecond

	replayMessage = "Nothing ran again. This is the outcome of the first confirmed call, and later changes may have " +
		"replaced what it did. To run it again, start with a new preview."
)

// replayKey marks the outcome of a confirmed call, which ran earlier.
const replayKey = "behalf/replay"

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
	if err := c.awaitRoomForKept(ctx, permit.SealedReply); err != nil {
		return task{}, err
	}
	result, err := keptResult(c.guard.config, permit.RunRef, permit.SealedReply, c.filter)
	if err != nil {
		return task{}, err
	}
	if asksForInput(result) && !c.request.Rounds {
		result = c.failure(policy.CodeUpstreamError, "The confirmed call waits for input, which this caller cannot give.").reply().Result
	}
	c.action.ReplayOf, c.action.Untrusted = permit.RunRef, c.ruling.Tool.IsUntrusted()
	c.noteNotRun(policy.Skipped, "Not run again: a replay of "+permit.RunRef)
	return task{answer: replayed(result, replayKey, mark)}, nil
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

// replayed hands over an earlier run's result, with a mark that says so.
func replayed(result rawjson.Object, key string, mark jsontext.Value) outcome {
	result = withMark(result, key, mark)
	if result.IsTrue("isError") {
		return outcome{status: models.StatusErrored, result: result, body: mark, code: policy.CodeToolError}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: mark}
}
