package assistant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// The bounds of one turn: how often the model is asked, and how many calls it may make at once.
	maxSteps    = 15
	maxParallel = 20

	heartbeat = 150 * time.Millisecond
)

// turn is one runner's work on a chat.
type turn struct {
	*Assistant
	chat  *Chat
	draft atomic.Pointer[Draft]
}

func (a *Assistant) launch(known *Chat) {
	a.running.Go(func() {
		ctx, cancel := context.WithCancelCause(a.life)
		defer cancel(nil)
		chat, err := a.Open(context.WithoutCancel(ctx), known.WorkspaceID, known.UserID, known.ID)
		if err == nil {
			if chat.Stopping {
				cancel(errStopped)
			}
			t := &turn{Assistant: a, chat: chat}
			runner := chat.Runner
			a.running.Go(func() { t.keepLease(ctx, runner, cancel) })
			err = t.run(ctx)
		}
		if _, expected := errors.AsType[*models.Error](err); err != nil && !expected { // its user may have deleted it
			a.Log.Error("a chat's turn failed", "chat", known.ID, "error", err)
		}
	})
}

// keepLease stores the draft for the page, and cancels the turn when its user stops or deletes the chat.
func (t *turn) keepLease(ctx context.Context, runner string, cancel context.CancelCauseFunc) {
	var stored *Draft
	for renewed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeat):
		}
		if draft := t.draft.Load(); draft != stored || time.Since(renewed) > lease/5 {
			// A failed write is tried again, and the lease outlasts several.
			if _, err := t.DB.WriteOne(ctx, "UPDATE chats SET updated_at = ?, sealed_draft = ? WHERE id = ? AND runner = ? AND state = ?",
				models.Now(), sealed(t.Assistant, t.chat, *cmp.Or(draft, new(Draft))), t.chat.ID, runner, Working); err == nil {
				stored, renewed = draft, time.Now()
			}
		}
		if held, err := t.DB.NewSelect().Model((*Chat)(nil)).Where("id = ? AND runner = ? AND NOT stopping", t.chat.ID, runner).Exists(ctx); err == nil && !held {
			cancel(errStopped)
		}
	}
}

func (t *turn) add(ctx context.Context, entries ...Entry) error {
	t.draft.Store(new(Draft))
	return t.advance(ctx, t.chat, Chat{State: Working, Runner: t.chat.Runner}, entries...)
}

func (t *turn) run(ctx context.Context) (err error) {
	for err == nil && t.chat.State == Working {
		entries := t.chat.turn()
		last, calls := entries[len(entries)-1], t.chat.Unanswered()
		switch steps := len(slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Role != provider.Assistant })); {
		case ctx.Err() != nil:
			return t.close(ctx, t.chat, context.Cause(ctx))
		case len(calls) > 0:
			err = t.call(ctx, t.chat.toRun(calls[0]))
		case entries[0].Manual || last.Role == provider.Assistant:
			return t.close(ctx, t.chat, nil)
		case steps >= maxSteps:
			return t.close(ctx, t.chat, fmt.Errorf("this turn has reached the limit of %d steps. Send a message to go on", maxSteps))
		default:
			err = t.ask(ctx)
		}
	}
	return err
}

// close ends a turn. Every call gets an answer, which providers insist on, and the user is told why it ended early.
func (a *Assistant) close(ctx context.Context, chat *Chat, cause error, entries ...Entry) error {
	for _, call := range chat.Unanswered() {
		text := "The turn ended before this call had a result. If it had begun, it may have taken effect: check before calling it again."
		entries = append(entries, Entry{Message: provider.Message{Role: provider.Tool, CallID: call.ID, Text: text}, Failed: policy.CodeCancelled})
	}
	if cause != nil {
		entries = append(entries, Entry{Message: provider.Message{Role: Notice, Text: models.Sentence(cause.Error())}, Mild: errors.Is(cause, errStopped)})
	}
	return a.advance(ctx, chat, Chat{State: Idle}, entries...)
}

func (t *turn) ask(ctx context.Context) error {
	next, err := t.prepare(ctx)
	if err != nil {
		return t.close(ctx, t.chat, cmp.Or(context.Cause(ctx), err))
	}
	reply, err := next.model.Complete(ctx, historyOf(t.chat.Entries), next.tools, provider.Listener{
		Text: func(soFar string) {
			if draft := (Draft{Text: soFar}); draft != *cmp.Or(t.draft.Load(), new(Draft)) {
				t.draft.Store(&draft)
			}
		},
		Waiting: func(wait time.Duration) {
			t.draft.Store(&Draft{Status: "The provider is busy. Trying again in " + wait.String()})
		},
	})
	if err == nil && len(reply.Calls) > maxParallel {
		reply.Calls, err = nil, fmt.Errorf("the model asked for more than %d calls at once, so none ran", maxParallel)
	} else if err == nil && len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "" {
		err = errors.New("the model answered with nothing")
	}
	switch {
	case err == nil:
		return t.add(ctx, t.entryOf(reply, next.search))
	case reply.Text == "":
		return t.close(ctx, t.chat, cmp.Or(context.Cause(ctx), err))
	}
	return t.close(ctx, t.chat, cmp.Or(context.Cause(ctx), err), Entry{Message: reply})
}

// step is what one request to the model needs.
type step struct {
	model  provider.Client
	tools  []*policy.Tool
	search policy.Search
}

// prepare checks, at every step, that the user may still use the surface. Its errors are for the chat.
func (t *turn) prepare(ctx context.Context) (step, error) {
	model, modelErr := t.Model(ctx, t.chat.WorkspaceID)
	refusal, admitErr := t.Guard.Admit(ctx, t.chat.caller())
	state, stateErr := t.Guard.State(ctx, t.chat.WorkspaceID)
	switch err := errors.Join(modelErr, admitErr, stateErr); {
	case err != nil:
		return step{}, t.unreadable(err)
	case refusal != nil:
		return step{}, errors.New(refusal.Message)
	case !model.Settings.IsSet():
		return step{}, errNoModel
	}
	tools, err := t.offer(ctx, model.Settings, state.Search)
	if err != nil {
		return step{}, t.unreadable(err)
	}
	return step{model, tools, state.Search}, nil
}

func (t *turn) unreadable(err error) error {
	t.Log.Error("a chat could not read its workspace", "chat", t.chat.ID, "error", err)
	return errors.New("the gateway cannot reach its database; try again shortly")
}

func (a *Assistant) argumentsOf(call provider.Call) jsontext.Value {
	arguments := jsontext.Value(strings.TrimSpace(call.Arguments))
	if len(arguments) > 0 && rawjson.CheckSyntax(arguments, a.Limits.JSONDepth) != nil {
		return rawjson.String(call.Arguments) // gate 8 refuses it, on the record
	}
	return arguments
}

func (t *turn) call(ctx context.Context, call provider.Call) error {
	reply := t.Guard.Call(ctx, guard.Request{Caller: t.chat.caller(), Tool: call.Tool, Arguments: t.argumentsOf(call)})
	if reply.Failure == nil || reply.Failure.Code != policy.CodeAwaiting {
		return t.add(ctx, resultOf(call, reply))
	}
	err := t.advance(ctx, t.chat, Chat{State: Waiting, Runner: t.chat.Runner, CardRef: reply.Failure.Ref})
	ctx = context.WithoutCancel(ctx)
	if chat, openErr := t.Open(ctx, t.chat.WorkspaceID, t.chat.UserID, t.chat.ID); openErr != nil || chat.Stopping {
		// Stop or Delete came while the card was being made, and found none to withdraw.
		user, actorErr := models.LoadActor(ctx, t.DB, t.chat.WorkspaceID, t.chat.UserID, models.SurfaceBrowser)
		return cmp.Or(actorErr, t.withdraw(ctx, t.chat.WorkspaceID, user, reply.Failure.Ref))
	}
	return err
}

func resultOf(call provider.Call, reply guard.Reply) Entry {
	entry := Entry{Message: provider.Message{Role: provider.Tool, CallID: call.ID, Text: ResultText(reply)}, Ref: reply.Ref}
	entry.Found = foundIn(reply)
	if reply.Failure != nil {
		entry.Failed = reply.Failure.Code
	} else if reply.Result.IsTrue("isError") {
		entry.Failed = policy.CodeToolError
	}
	return entry
}
