package assistant

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	purgeStep = 50
	// purgedPayload stands for arguments and results. Providers insist that arguments are an object.
	purgedPayload = `{"purged":true}`
)

// Purger takes the arguments and results of purged calls out of chats. What people and the model wrote stays.
type Purger struct {
	Key *secrets.Key
}

// storedEntry is a message with what a purge needs of its chat.
type storedEntry struct {
	ID        int64
	ChatID    string
	Sealed    []byte
	State     State
	UpdatedAt time.Time
}

// chatPurge is one walk along a workspace's messages, in the order in which they were written.
type chatPurge struct {
	*Assistant
	workspaceID string
	lastCallID  int64
	cutoff      time.Time
	// settle does with the due messages what the walk is for.
	settle func(context.Context) error

	// undated is the messages with payloads, already without them, that no later one has yet shown to be old enough.
	undated []messageRow
	// due is those that are, and doneID the message up to which nothing will be left once they are stored.
	due    []messageRow
	doneID int64
	held   bool
}

// Purge follows a purge of the trail that has reached the call with this id, and the time cutoff.
// Messages carry no time. One is old enough if a later one answers a purged call, or is in a chat unused since the cutoff.
func (p Purger) Purge(ctx context.Context, db *models.DB, workspaceID string, lastCallID int64, cutoff time.Time) error {
	walk := p.walk(db, workspaceID, lastCallID, cutoff)
	walk.settle = func(ctx context.Context) error { return db.Write(ctx, walk.store) }
	return walk.run(ctx)
}

// Count counts the messages that Purge would change, and changes none.
func (p Purger) Count(
	ctx context.Context, db *models.DB, workspaceID string, lastCallID int64, cutoff time.Time,
) (count int64, err error) {
	walk := p.walk(db, workspaceID, lastCallID, cutoff)
	walk.settle = func(context.Context) error {
		count += int64(len(walk.due))
		return nil
	}
	err = walk.run(ctx)
	return count, err
}

func (p Purger) walk(db *models.DB, workspaceID string, lastCallID int64, cutoff time.Time) *chatPurge {
	return &chatPurge{
		Assistant:   &Assistant{Config: Config{DB: db, Key: p.Key}},
		workspaceID: workspaceID, lastCallID: lastCallID, cutoff: cutoff,
	}
}

func (p *chatPurge) run(ctx context.Context) error {
	const progress = "SELECT COALESCE(MAX(blanked_id), 0) FROM purge_progress WHERE workspace_id = ? AND log = 'chats'"
	err := p.DB.NewRaw(progress, p.workspaceID).Scan(ctx, &p.doneID)
	for after, more := p.doneID, true; more && err == nil; {
		after, more, err = p.step(ctx, after)
	}
	return err
}

func (p *chatPurge) step(ctx context.Context, after int64) (last int64, more bool, err error) {
	var page []storedEntry
	err = p.DB.NewRaw(`SELECT m.id, m.chat_id, m.sealed, c.state, c.updated_at FROM chat_messages m CROSS JOIN chats c
		WHERE c.id = m.chat_id AND c.workspace_id = ? AND m.id > ? ORDER BY m.id LIMIT ?`,
		p.workspaceID, after, purgeStep).Scan(ctx, &page)
	if err != nil || len(page) == 0 {
		return 0, false, err
	}
	doneBefore := p.doneID
	for _, stored := range page {
		if more, err = p.take(ctx, stored); err != nil {
			return 0, false, err
		} else if !more {
			break
		}
	}
	if len(p.due) > 0 || p.doneID > doneBefore {
		err = p.settle(ctx)
		p.due = nil
	}
	return page[len(page)-1].ID, more, err
}

// take reports whether to go on, which it does up to the first call that is kept.
func (p *chatPurge) take(ctx context.Context, stored storedEntry) (bool, error) {
	chat := &Chat{ID: stored.ChatID}
	var entry Entry
	if err := unseal(p.Assistant, chat, stored.Sealed, &entry); err != nil {
		return false, err
	}
	if entry.Ref != "" {
		kept, err := p.DB.NewSelect().Table("ai_actions").Where("ref = ? AND id > ?", entry.Ref, p.lastCallID).Exists(ctx)
		if err != nil || kept {
			return false, err
		}
	}
	if len(entry.Calls) > 0 && stored.State != Idle {
		p.held = true // these calls may be yet to run, so they are left for a later purge
	} else if entry.dropPayloads() {
		p.undated = append(p.undated, messageRow{ID: stored.ID, Sealed: sealed(p.Assistant, chat, entry)})
	}
	if entry.Ref != "" || stored.UpdatedAt.Before(p.cutoff) {
		p.due = append(p.due, p.undated...)
		p.undated = nil
		if !p.held {
			p.doneID = stored.ID
		}
	}
	return true, nil
}

// dropPayloads reports whether the entry had any.
func (e *Entry) dropPayloads() (had bool) {
	if e.Role == provider.Tool {
		had = e.Text != purgedPayload
		e.Text = purgedPayload
	}
	// A model's reasoning repeats arguments and results, and no page shows it.
	had = had || e.Reasoning != ""
	e.Reasoning = ""
	for i := range e.Calls {
		had = had || e.Calls[i].Arguments != purgedPayload || e.Calls[i].Reasoning != ""
		e.Calls[i].Arguments, e.Calls[i].Reasoning = purgedPayload, ""
	}
	return had
}

func (p *chatPurge) store(ctx context.Context, tx bun.Tx) error {
	for _, row := range p.due {
		if _, err := tx.ExecContext(ctx, "UPDATE chat_messages SET sealed = ? WHERE id = ?", row.Sealed, row.ID); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO purge_progress (workspace_id, log, blanked_id) VALUES (?, 'chats', ?)
		ON CONFLICT (workspace_id, log) DO UPDATE SET blanked_id = excluded.blanked_id`, p.workspaceID, p.doneID)
	return err
}
