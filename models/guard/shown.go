package guard

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// This file holds a call to what its preview or its card showed.

const codeConflict = policy.Code(models.CodeConflict)

var errNotAsShown = &models.Error{
	Code:    models.CodeConflict,
	Message: "What this call would change is no longer as it was shown, so nothing was changed.",
}

// isNotAsShown reports whether a route refused with errNotAsShown.
func isNotAsShown(failure *Failure) bool {
	return failure != nil && failure.Code == codeConflict && failure.Message == errNotAsShown.Message
}

// stampOf identifies what was found out about a call's effect: a dry run's changes, a read's text, or their problem.
func stampOf(changes []models.Transition, read, problem string) string {
	return models.Digest(string(rawjson.Must(changes)) + read + "\x00" + problem)[:16]
}

type shownKey struct{}

// withShown passes to a route the stamp of the dry run on whose strength it is called, if there was one.
func (c *call) withShown(ctx context.Context) context.Context {
	switch {
	case c.resumes != nil:
		return context.WithValue(ctx, shownKey{}, c.resumes.PreviewStamp)
	case c.permit != nil && c.decision.Tool.Confirm == policy.ConfirmRoute:
		return context.WithValue(ctx, shownKey{}, c.permit.Stamp)
	}
	return ctx
}

// CheckShown refuses a change that differs from the dry run that was confirmed or approved. A route asks inside its
// transaction, so that nothing can come between the check and the commit.
func CheckShown(ctx context.Context, done models.Preview) error {
	if shown, bound := ctx.Value(shownKey{}).(string); bound && shown != stampOf(done.Changes, "", "") {
		return errNotAsShown
	}
	return nil
}

// outdated says in what the card that is being resumed no longer describes its call, or returns "".
func (c *call) outdated() (string, error) {
	card, tool := c.resumes, c.decision.Tool
	switch {
	case c.snap.Members[card.UserID].JoinedAt.After(card.CreatedAt):
		return "Its requester was removed from the workspace after the call was parked.", nil
	case c.digest() != card.Digest || c.action.Connection != card.Connection:
		return "The tool, or where it goes, changed after the call was parked.", nil
	case c.action.Environment != card.Environment:
		return changedAfterParking("The environment of "+card.Connection, card.Environment, c.action.Environment), nil
	case tool.Risk != card.Risk:
		return changedAfterParking("The tool's risk", card.Risk, tool.Risk), nil
	case tool.Connection == nil:
		return "", nil // its headline is its dry run's
	}
	preview, err := c.openPreview(card)
	if err != nil || preview.Headline == registry.Headline(tool, c.redactor.Mask(c.decision.Arguments)) {
		return "", err
	}
	return "What the tool is said to do changed after the call was parked.", nil
}

func changedAfterParking[T ~string](what string, from, to T) string {
	return what + " changed from " + string(from) + " to " + string(to) + " after the call was parked."
}
