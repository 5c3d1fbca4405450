package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// proposal is a change to access, which is shown with its impact before it is saved.
type proposal struct {
	title      string
	next, done string // where to go once it is saved, and what to say there
	change     func(*models.Change, *policy.State) error
	form       func(views.Form) error // shows the form that it came from
}

// propose saves the change if the form says that exactly this was reviewed. Otherwise it shows the review.
func (v *Visit) propose(p proposal) error {
	// Going back is rehearsed too: the form comes with fresh stamps, so a conflict must be shown now or never.
	review, err := v.rehearse(p.change, v.FormValue(views.ReviewedField))
	switch {
	case err != nil:
		return v.retry(err, p.form)
	case review != nil && v.values().Has(views.BackField):
		return p.form(views.Form{Values: v.values(), Returned: true})
	case review == nil:
		return v.done(p.next, p.done)
	case len(review.Events) == 0:
		return v.done(p.next, "There was nothing to change.")
	}
	review.Title, review.Action, review.Fields = p.title, v.Request().URL.RequestURI(), v.Request().PostForm
	return v.render(views.Review(v.shell(), *review))
}

// rehearse makes the change, and keeps it only if its events have the reviewed digest. If it was kept, there is no review.
func (v *Visit) rehearse(change func(*models.Change, *policy.State) error, reviewed string) (*views.ReviewPage, error) {
	var review views.ReviewPage
	var before, after *policy.State
	err := v.changeWithState(func(c *models.Change, state *policy.State) (err error) {
		if err := change(c, state); err != nil {
			return err
		}
		if review.Events, review.Digest = c.Events, digestOf(c.Events); review.Digest == reviewed {
			return nil
		}
		if before, after = state, state; len(c.Events) > 0 {
			after, err = v.Registry.Load(v.ctx, c, c.Workspace.ID)
		}
		return cmp.Or(err, c.KeepsAdmin(v.ctx), models.ErrRollBack)
	})
	if !errors.Is(err, models.ErrRollBack) {
		return nil, err
	}
	if review.Outdated = reviewed != ""; len(review.Events) > 0 {
		review.Impact, err = impact.Measure(v.ctx, v.DB, before, after, v.Actor)
	}
	return &review, models.IgnoreRollBack(err)
}

func digestOf(events []*models.AdminEvent) string {
	var text strings.Builder
	for _, event := range events {
		fmt.Fprintln(&text, event.Action, event.Target, event.Before.JSON(), event.After.JSON())
	}
	return models.Digest(text.String())
}

// changeWithState is change for a function that needs the state as it is under the workspace's lock.
func (v *Visit) changeWithState(fn func(*models.Change, *policy.State) error) error {
	return v.change(func(c *models.Change) (err error) {
		if c.Workspace.Version != v.State.Workspace.Version {
			if v.State, err = v.Registry.Load(v.ctx, c, c.Workspace.ID); err != nil {
				return err
			}
		}
		return fn(c, v.State)
	})
}

// unchanged refuses a form whose author saw the thing in another state than it has now.
func (v *Visit) unchanged(what string, now models.Fields) error {
	if v.FormValue(views.SeenField) != now.Stamp() {
		return errEditedMeanwhile(what)
	}
	return nil
}

func errEditedMeanwhile(what string) error {
	return models.Conflict("someone else changed %s while you were editing, so nothing was saved. Your entries are kept: check them, then submit again", what)
}
