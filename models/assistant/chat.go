// Package assistant is the chat in the dashboard: a model that calls tools as its user, through the guard.
//
// A chat is idle, working or waiting. One runner at a time holds a working chat, by a lease, and
// appends to it. A call that parks leaves the chat waiting, with no runner; whichever replica sees
// its card end takes it up again. A turn whose runner was lost is closed, and none of its calls is repeated.
package assistant

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// State is what a chat is doing.
type State string

// The states of a chat.
const (
	Idle    State = "idle"
	Working State = "working"
	Waiting State = "waiting"
)

// Notice is the role of what Behalf itself says in a chat. The model never sees it.
const Notice provider.Role = "notice"

// Chat is one conversation. It is private to its user, and stored encrypted.
type Chat struct {
	bun.BaseModel `bun:"table:chats"`

	ID          string `bun:",pk"`
	WorkspaceID string
	UserID      string
	SealedTitle []byte
	State       State
	Runner      string
	CardRef     string
	Stopping    bool
	SealedDraft []byte
	UpdatedAt   time.Time // while it works, its lease

	Title   string  `bun:"-"`
	Draft   Draft   `bun:"-"`
	Entries []Entry `bun:"-"`

	typed typedSecrets
}

// Draft is the reply that is being made.
type Draft struct {
	Text   string `json:"text"`
	Status string `json:"status"`
}

// Entry is a message with what the page shows beside it.
type Entry struct {
	provider.Message
	// Of a tool's message: its row in the trail, its card if it had one, and the code if it failed.
	Ref     string      `json:"ref,omitempty"`
	CardRef string      `json:"cardRef,omitempty"`
	Failed  policy.Code `json:"failed,omitempty"`
	// Wrapped names, by their index, the tools of the calls that came in a wrapper. Found names those of a search.
	Wrapped map[int]string `json:"wrapped,omitempty"`
	Found   []string       `json:"found,omitempty"`
	// Manual marks the user's message of a turn that runs one tool and asks no model.
	Manual bool `json:"manual,omitzero"`
	// SecretKeys are those that the tool of such a turn masked then. It may be gone when the chat is read.
	SecretKeys rawjson.Names `json:"secretKeys,omitempty"`
	// Mild marks a notice that is no failure.
	Mild bool `json:"mild,omitzero"`
}

type messageRow struct {
	bun.BaseModel `bun:"table:chat_messages"`

	ID     int64 `bun:",pk,autoincrement"`
	ChatID string
	Sealed []byte
}

// SessionID is the chat as the trail names it.
func (c *Chat) SessionID() string { return "chat:" + c.ID }

func (c *Chat) caller() guard.Caller {
	return guard.Caller{WorkspaceID: c.WorkspaceID, UserID: c.UserID, Surface: models.SurfaceAssistant, SessionID: c.SessionID()}
}

func (c *Chat) place() string { return "chat " + c.ID }

func sealed[T Draft | Entry | string](a *Assistant, chat *Chat, value T) []byte {
	return a.Key.Seal(rawjson.Must(value), chat.place())
}

func unseal[T Draft | Entry | string](a *Assistant, chat *Chat, data []byte, into *T) error {
	if len(data) == 0 {
		return nil
	}
	plain, err := a.Key.Open(data, chat.place())
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into, rawjson.Lenient)
}

// Recent returns a page of the member's own chats, last used first, without their messages.
func (a *Assistant) Recent(ctx context.Context, workspaceID, userID string, offset, limit int) ([]*Chat, int, error) {
	var chats []*Chat
	total, err := a.DB.NewSelect().Model(&chats).Where("workspace_id = ? AND user_id = ?", workspaceID, userID).
		OrderExpr("updated_at DESC").Offset(int64(offset)).Limit(int64(limit)).ScanAndCount(ctx)
	for i := 0; err == nil && i < len(chats); i++ {
		err = unseal(a, chats[i], chats[i].SealedTitle, &chats[i].Title)
	}
	return chats, int(total), err
}

// Open returns one of the member's own chats, with the secrets of a tool's form masked. Nobody opens another's.
func (a *Assistant) Open(ctx context.Context, workspaceID, userID, id string) (*Chat, error) {
	chat := new(Chat)
	var rows []messageRow
	err := a.DB.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := tx.NewSelect().Model(chat).Where("id = ? AND workspace_id = ? AND user_id = ?", models.Storable(id), workspaceID, userID).Scan(ctx); err != nil {
			return models.OrNotFound(err, "you have no such chat; chats are private to their user")
		}
		return tx.NewSelect().Model(&rows).Where("chat_id = ?", chat.ID).Order("id").Scan(ctx)
	})
	if err != nil {
		return nil, err
	}
	chat.Entries = make([]Entry, len(rows))
	err = cmp.Or(unseal(a, chat, chat.SealedTitle, &chat.Title), unseal(a, chat, chat.SealedDraft, &chat.Draft))
	for i := 0; err == nil && i < len(rows); i++ {
		err = unseal(a, chat, rows[i].Sealed, &chat.Entries[i])
	}
	if err != nil {
		return nil, err
	}
	return chat, a.conceal(ctx, chat)
}

// errTaken says that a chat is no longer as its writer knew it.
var errTaken = models.Conflict("this chat is still busy with its last message: wait, decide its card, or press Stop")

// write appends entries and moves the chat to next, if nobody has moved it since it was read.
func (a *Assistant) write(ctx context.Context, tx bun.Tx, chat *Chat, next Chat, entries ...Entry) error {
	moved, err := models.RowsChanged(tx.ExecContext(ctx, `UPDATE chats SET state = ?, runner = ?, card_ref = ?, sealed_draft = NULL, updated_at = ?, stopping = stopping AND ?
		WHERE id = ? AND state = ? AND runner = ?`, next.State, next.Runner, next.CardRef, models.Now(), next.State != Idle, chat.ID, chat.State, chat.Runner))
	if err != nil || moved == 0 {
		return cmp.Or(err, errTaken)
	}
	for _, entry := range entries {
		if _, err := tx.NewInsert().Model(&messageRow{ChatID: chat.ID, Sealed: sealed(a, chat, entry)}).Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *Assistant) advance(ctx context.Context, chat *Chat, next Chat, entries ...Entry) error {
	err := a.DB.Write(context.WithoutCancel(ctx), func(ctx context.Context, tx bun.Tx) error { return a.write(ctx, tx, chat, next, entries...) })
	if err == nil {
		chat.State, chat.Runner, chat.CardRef = next.State, next.Runner, next.CardRef
		chat.Entries = append(chat.Entries, chat.typed.mask(entries)...)
	}
	return err
}

// Unanswered returns the calls of the model's last message that have no result yet.
func (c *Chat) Unanswered() []provider.Call {
	answered := 0
	for _, entry := range slices.Backward(c.Entries) {
		switch entry.Role {
		case provider.Tool:
			answered++
		case provider.Assistant:
			return entry.Calls[min(answered, len(entry.Calls)):]
		}
	}
	return nil
}

// turn returns the user's last message and what has followed it.
func (c *Chat) turn() []Entry {
	start := len(c.Entries) - 1
	for start > 0 && c.Entries[start].Role != provider.User {
		start--
	}
	return c.Entries[start:]
}
