package dashboard

import (
	"cmp"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// ask shows the question, and does what the form asks only once the visitor has said yes to these very words.
func (v *Visit) ask(question views.Question, do func() error) error {
	if v.FormValue(views.ConfirmedField) == question.Stamp() {
		return do()
	}
	once.DidNothing(v)
	return v.render(views.Ask(v.shell(), question, v.Request().URL.RequestURI(), v.Request().PostForm))
}

// askToChange is ask for one change. That is tried first, so nobody is asked about, or told of, what they may not do.
func (v *Visit) askToChange(question views.Question, change func(*models.Change) error, done func() error) error {
	if v.FormValue(views.ConfirmedField) != question.Stamp() {
		if err := v.try(change); err != nil {
			return err
		}
	}
	return v.ask(question, func() error {
		if err := v.change(change); err != nil {
			return err
		}
		return done()
	})
}

// largeWorkspace is the members and tools from which a trial holds the write lock long enough for calls to notice.
const largeWorkspace = 1000

// try runs a change, and keeps nothing of it.
func (v *Visit) try(change func(*models.Change) error) error {
	if len(v.State.Roster)+len(v.State.Tools) >= largeWorkspace {
		return v.DB.Rehearse(v.ctx, v.State.Workspace.Name, v.Actor, change)
	}
	return models.IgnoreRollBack(v.change(func(c *models.Change) error { return cmp.Or(change(c), models.ErrRollBack) }))
}
