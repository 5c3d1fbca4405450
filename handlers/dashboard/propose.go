package dashboard

import (
	"errors"
	"net/url"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// stateChange makes a change, given the state as it is under the workspace's lock.
type stateChange = func(*models.Change, *policy.State) error

// proposal is a change to access, which is shown with its impact before it is saved.
type proposal struct {
	title      string
	next, done string // where to go once it is saved, and what to say there
	change     stateChange
	form       func(views.Form) error // shows the form that it came from
}

// propose saves the change if the form says that exactly this was reviewed. Otherwise it shows the review.
func (v *Visit) propose(p proposal) error {
	return v.proposeCarrying(p, v.Request().PostForm, func() error { return v.done(p.next, p.done) })
}

// proposeCarrying is propose with the fields that the review sends again, and with what follows the save.
func (v *Visit) proposeCarrying(p proposal, fields url.Values, saved func() error) error {
	// Going back is rehearsed too: the form comes with fresh stamps, so a conflict must be shown now or never.
	review, err := v.rehearse(p.change, v.FormValue(views.ReviewedField))
	switch {
	case err != nil:
		return v.retry(err, p.form)
	case review == nil:
		return saved()
	}
	once.DidNothing(v)
	switch {
	case v.values().Has(views.BackField):
		return p.form(views.Form{Values: v.values(), Returned: true})
	case len(review.Events) == 0:
		return v.done(p.next, "There was nothing to change.")
	}
	review.Title, review.Action, review.Fields = p.title, v.Request().URL.RequestURI(), fields
	return v.render(views.Review(v.shell(), *review))
}

// maxTrials bounds how often a save is tried again because the workspace changed while its impact was measured.
const maxTrials = 5

// rehearse makes the change, and keeps it only if its impact has the reviewed digest. If it was kept, there is no review.
func (v *Visit) rehearse(change stateChange, reviewed string) (*views.ReviewPage, error) {
	for range maxTrials {
		trial, err := v.makeTrial(change)
		if err != nil {
			return nil, err
		} else if len(trial.Events) == 0 {
			return new(views.ReviewPage), nil
		}
		switch saved, err := v.saveIfReviewed(trial, change, reviewed); {
		case errors.Is(err, impact.ErrOvertaken):
			continue
		case err != nil || saved:
			return nil, err
		}
		report, err := v.reviewer().Measure(v.ctx, trial)
		if err != nil {
			return nil, err
		}
		events := trial.After.ShownEvents(trial.Events)
		return &views.ReviewPage{Events: events, Impact: report, Digest: report.Digest(), Outdated: reviewed != ""}, nil
	}
	return nil, models.Conflict("the workspace kept changing while this was being saved, so nothing was saved: submit it again")
}

func (v *Visit) reviewer() impact.Reviewer {
	return impact.Reviewer{
		DB: v.DB, Key: v.Key, Registry: v.Registry, Chain: v.Chain,
		WouldCancel: v.Guard.Cards.WouldCancel, Foresee: v.Guard.Connections.Foresee,
	}
}

// makeTrial makes the change and rolls it back.
func (v *Visit) makeTrial(change stateChange) (trial *impact.Trial, err error) {
	err = v.try(v.withState(func(c *models.Change, state *policy.State) (err error) {
		trial, err = v.reviewer().Try(v.ctx, c, state, func() error { return change(c, state) })
		return err
	}))
	return trial, err
}

func (v *Visit) saveIfReviewed(trial *impact.Trial, change stateChange, reviewed string) (bool, error) {
	if reviewed == "" {
		return false, nil
	}
	if same, err := v.reviewer().Confirms(v.ctx, trial, reviewed); !same {
		return false, err
	}
	err := v.changeWithState(func(c *models.Change, state *policy.State) error {
		return trial.Repeat(v.ctx, c, func() error { return change(c, state) })
	})
	return err == nil, err
}

// changeWithState is change for a function that needs the state as it is under the workspace's lock.
func (v *Visit) changeWithState(fn stateChange) error { return v.change(v.withState(fn)) }

func (v *Visit) withState(fn stateChange) func(*models.Change) error {
	return func(c *models.Change) error {
		state, err := v.Registry.Within(v.ctx, c, v.State)
		if err != nil {
			return err
		}
		v.State = state
		return fn(c, v.State)
	}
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
