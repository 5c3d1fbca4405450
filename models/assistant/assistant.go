package assistant

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	// MaxMessage is the longest message that a user can send, in characters.
	MaxMessage = 20_000
	maxEntries = 1000
	maxWorking = 3
	// lease is how long a runner may be silent before its turn counts as lost.
	lease = 15 * time.Second
)

// Config is what an Assistant needs.
type Config struct {
	DB           *models.DB
	Key          *secrets.Key
	Guard        *guard.Guard
	Limits       models.Limits
	AllowPrivate []netip.Prefix
	Log          *slog.Logger
}

// Assistant keeps chats and runs their turns.
type Assistant struct {
	Config
	life    context.Context
	stop    context.CancelCauseFunc
	running jobs.Group
}

// New returns an assistant. A server calls Tend at a short interval; everyone calls Close.
func New(config Config) *Assistant {
	a := &Assistant{Config: config}
	a.life, a.stop = context.WithCancelCause(context.Background())
	return a
}

var (
	errInterrupted = errors.New("the server stopped during this turn. Nothing is retried: send a message to go on")
	errStopped     = errors.New("stopped")
)

// Close ends the turns that are running, and waits until their chats say so.
func (a *Assistant) Close() {
	a.stop(errInterrupted)
	a.running.Wait()
}

// Model returns the client of the workspace's model, which may not be set.
func (a *Assistant) Model(ctx context.Context, workspaceID string) (provider.Client, error) {
	settings, err := provider.Load(ctx, a.DB, workspaceID)
	return provider.Client{Settings: settings, Key: a.Key, AllowPrivate: a.AllowPrivate, Patience: a.Limits.CallTimeout}, err
}

var errNoModel = models.Invalid("message", "no model is set for this workspace: an admin sets one under Settings")

// Send starts a turn with the user's message, in one of their chats or, with no id, a new one.
func (a *Assistant) Send(ctx context.Context, workspaceID, userID, chatID, text string) (string, error) {
	text, err := models.CleanText("message", strings.ReplaceAll(text, "\r\n", "\n"), MaxMessage)
	if err != nil || text == "" {
		return "", cmp.Or(err, models.Invalid("message", "type a message first"))
	}
	if model, err := a.Model(ctx, workspaceID); err != nil || !model.Settings.IsSet() {
		return "", cmp.Or(err, errNoModel)
	}
	return a.begin(ctx, workspaceID, userID, chatID, Entry{Message: provider.Message{Role: provider.User, Text: text}})
}

// RunTool starts a chat whose one turn is this call, with no model.
func (a *Assistant) RunTool(ctx context.Context, workspaceID, userID, tool string, arguments jsontext.Value) (string, error) {
	keys, err := a.secretKeys(ctx, workspaceID, tool)
	if err != nil {
		return "", err
	}
	return a.begin(ctx, workspaceID, userID, "",
		Entry{Message: provider.Message{Role: provider.User, Text: "Run " + tool}, Manual: true, SecretKeys: keys},
		Entry{Message: provider.Message{Role: provider.Assistant, Calls: []provider.Call{{ID: models.NewID("call"), Tool: tool, Arguments: string(arguments)}}}})
}

func (a *Assistant) begin(ctx context.Context, workspaceID, userID, chatID string, entries ...Entry) (_ string, err error) {
	chat := &Chat{ID: models.NewRef(), WorkspaceID: workspaceID, UserID: userID, State: Idle, UpdatedAt: models.Now()}
	if chatID == "" {
		chat.SealedTitle = sealed(a, chat, models.Clip(strings.Join(strings.Fields(entries[0].Text), " "), 80))
	} else if chat, err = a.Open(ctx, workspaceID, userID, chatID); err != nil {
		return "", err
	}
	if chat.State != Idle {
		return "", errTaken
	} else if len(chat.Entries) >= maxEntries {
		return "", models.Conflict("this chat has reached the limit of %d messages: start a new one", maxEntries)
	}
	runner := models.NewRef()
	err = a.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		working, err := tx.NewSelect().Model((*Chat)(nil)).Where("workspace_id = ? AND user_id = ? AND state = ?", workspaceID, userID, Working).Count(ctx)
		if err != nil || working >= maxWorking {
			return cmp.Or(err, models.Conflict("%d of your chats are working already: wait for one, or stop it", maxWorking))
		}
		if chatID == "" {
			if _, err := tx.NewInsert().Model(chat).Exec(ctx); err != nil {
				return err
			}
		}
		return a.write(ctx, tx, chat, Chat{State: Working, Runner: runner}, entries...)
	})
	if err == nil {
		a.launch(chat)
	}
	return chat.ID, err
}

// Stop ends the chat's turn: it cancels what is running, and withdraws a card that is open.
func (a *Assistant) Stop(ctx context.Context, workspaceID string, actor models.Actor, chatID string) error {
	if _, err := a.DB.WriteOne(ctx, "UPDATE chats SET stopping = TRUE WHERE id = ? AND workspace_id = ? AND user_id = ? AND state <> ?", models.Storable(chatID), workspaceID, actor.UserID, Idle); err != nil {
		return err
	}
	chat, err := a.Open(ctx, workspaceID, actor.UserID, chatID)
	if err != nil || chat.State != Waiting {
		return err
	}
	return a.withdraw(ctx, workspaceID, actor, chat.CardRef)
}

func (a *Assistant) withdraw(ctx context.Context, workspaceID string, actor models.Actor, ref string) error {
	_, err := a.Guard.Cards.Withdraw(ctx, workspaceID, actor, guard.Verdict{Cards: []guard.Shown{{Ref: ref}}})
	if !models.HasCode(err, models.CodeConflict) {
		return err
	}
	return nil // it has ended by itself
}

// Delete stops a chat and erases it. Its calls stay in the trail.
func (a *Assistant) Delete(ctx context.Context, workspaceID string, actor models.Actor, chatID string) error {
	if err := a.Stop(ctx, workspaceID, actor, chatID); err != nil {
		return err
	}
	_, err := a.DB.WriteOne(ctx, "DELETE FROM chats WHERE id = ?", chatID)
	return err
}

// Tend takes up the chats whose card has ended, and closes the turns whose runner was lost.
func (a *Assistant) Tend(ctx context.Context) error {
	var due []*Chat
	err := a.DB.NewSelect().Model(&due).Column("id", "workspace_id", "user_id").Where("state <> 'idle'").
		Where("state = ? AND updated_at < ? OR state = ? AND NOT EXISTS (SELECT 1 FROM approvals WHERE ref = card_ref AND ended_at IS NULL)", Working, models.Now().Add(-lease), Waiting).Scan(ctx)
	for _, found := range due {
		chat, failure := a.Open(ctx, found.WorkspaceID, found.UserID, found.ID)
		if failure == nil {
			failure = a.takeUp(ctx, chat)
		}
		if _, expected := errors.AsType[*models.Error](failure); !expected { // another replica, or its user, came first
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (a *Assistant) takeUp(ctx context.Context, chat *Chat) error {
	if chat.State == Working && time.Since(chat.UpdatedAt) > lease {
		return a.close(ctx, chat, errInterrupted)
	} else if chat.State != Waiting || a.life.Err() != nil {
		return nil //nolint:nilerr // A server that is stopping leaves the chat to the next.
	}
	card, err := approval.Get(ctx, a.DB, chat.WorkspaceID, chat.CardRef)
	if err != nil || card.EndedAt.IsZero() {
		return err
	}
	reply, err := a.Guard.Cards.Collect(ctx, card)
	if err != nil {
		return err
	}
	result := resultOf(chat.Unanswered()[0], reply)
	result.Ref, result.CardRef = cmp.Or(card.RunRef, card.Ref), card.Ref
	// The runner's name is new at each wait, so a slow replica cannot answer a later card with this one's outcome.
	if err := a.advance(ctx, chat, Chat{State: Working, Runner: models.NewRef()}, result); err != nil {
		return err
	}
	a.launch(chat)
	return nil
}
