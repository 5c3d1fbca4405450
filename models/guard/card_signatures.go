package guard

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
)

// SignatureReport is what a workspace's signed approvals hold, if all of them verify.
type SignatureReport struct {
	Signatures int
	Approvals  int // the cards that they name
	// Compared is the calls that ran on them, and whose exact arguments the trail still has. Those are the signed ones.
	Compared int
	// ByUnannouncedKeys is the signatures by a key that the admin log does not show their member adding.
	ByUnannouncedKeys int
}

const signaturesPerPage = 100

// signedVote is what a statement says of one card.
type signedVote struct{ event, card, approver string }

// ownedKey is a passkey's fingerprint, and the address of its member.
type ownedKey struct{ email, fingerprint string }

type signatureWalk struct {
	*Cards
	SignatureReport
	tx          bun.Tx
	workspaceID string
	announced   map[ownedKey]bool
	proven      map[signedVote]bool
	compared    map[string]bool // by the ref of the call, which may have several signatures
}

// VerifySignatures checks each assertion in the workspace's admin log, and each approval that claims one.
// It needs no stored passkey. The first thing that is wrong is a Conflict.
func (cs *Cards) VerifySignatures(ctx context.Context, workspaceID string) (SignatureReport, error) {
	w := &signatureWalk{
		Cards: cs, workspaceID: workspaceID,
		announced: map[ownedKey]bool{}, proven: map[signedVote]bool{}, compared: map[string]bool{},
	}
	err := cs.db.Read(ctx, func(ctx context.Context, tx bun.Tx) error {
		w.tx = tx
		if err := w.checkEvents(ctx); err != nil {
			return err
		}
		return w.checkVotes(ctx)
	})
	w.Compared = len(w.compared)
	return w.SignatureReport, err
}

func (w *signatureWalk) checkEvents(ctx context.Context) error {
	for after := int64(0); ; {
		var events []*models.AdminEvent
		err := w.tx.NewSelect().Model(&events).Where("workspace_id = ? AND id > ?", w.workspaceID, after).
			Where("action IN (?, 'passkey.add')", models.SignEvent).Order("id").Limit(signaturesPerPage).Scan(ctx)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, event := range events {
			after = event.ID
			if event.Action != models.SignEvent {
				w.announced[ownedKey{event.Target, event.After["key"]}] = true
			} else if err := w.checkEvent(ctx, event); err != nil {
				return err
			}
		}
	}
}

func (w *signatureWalk) checkEvent(ctx context.Context, event *models.AdminEvent) error {
	statement, err := approval.CheckSignature(event)
	if err != nil {
		return err
	}
	w.Signatures++
	if !w.announced[ownedKey{event.Actor, event.After["key"]}] {
		w.ByUnannouncedKeys++
	}
	for _, signed := range statement.Cards {
		w.Approvals++
		w.proven[signedVote{event.Ref, signed.Ref, statement.Approver}] = true
		if err := w.compareRun(ctx, event, signed); err != nil {
			return err
		}
	}
	return nil
}

// compareRun holds the call that ran on a signature against it, if what that takes has not been purged or masked.
func (w *signatureWalk) compareRun(ctx context.Context, event *models.AdminEvent, signed approval.SignedCard) error {
	card, err := approval.Get(ctx, w.tx, w.workspaceID, signed.Ref)
	if err != nil {
		return unlessNotFound(err)
	}
	// An approval of a preview that was since replaced has been dropped.
	if card.RunRef == "" || len(card.SealedPreview) == 0 || !card.IsSignedIn(event.Ref) {
		return nil
	}
	preview, err := w.openPreview(card)
	if err != nil {
		return err
	}
	run, err := audit.ActionByRef(ctx, w.tx, card.RunRef)
	if err != nil || !run.InputsExact || preview.Salt == "" {
		return unlessNotFound(err)
	}
	if run.ToolName != signed.Tool || approval.SaltedDigest(preview.Salt, jsontext.Value(run.InputsJSON)) != signed.Arguments {
		return models.Conflict("the call %s is not the one that was signed for in row %s of the admin log", run.Ref, event.Ref)
	}
	w.compared[run.Ref] = true
	return nil
}

func unlessNotFound(err error) error {
	if models.HasCode(err, models.CodeNotFound) {
		return nil
	}
	return err
}

// checkVotes passes over an approval that is older than what retention has left of the admin log.
func (w *signatureWalk) checkVotes(ctx context.Context) error {
	var oldest time.Time
	const first = "SELECT created_at FROM admin_events WHERE workspace_id = ? ORDER BY id LIMIT 1"
	if err := w.tx.NewRaw(first, w.workspaceID).Scan(ctx, &oldest); err != nil {
		return unlessNotFound(models.OrNotFound(err, "the admin log is empty"))
	}
	votes, err := approval.SignedVotes(ctx, w.tx, w.workspaceID, oldest)
	for _, vote := range votes {
		if !w.proven[signedVote{vote.Signature, vote.Ref, vote.Email}] {
			return models.Conflict("the card %s is marked as signed by %s, and the admin log has no such signature", vote.Ref, vote.Email)
		}
	}
	return err
}
