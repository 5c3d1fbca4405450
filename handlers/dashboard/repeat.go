package dashboard

import (
	"errors"
	"net/http"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
)

// serve runs the handler for a visitor who was admitted. A form that was sent before does not reach it.
func (v *Visit) serve(handle func(*Visit) error) error {
	if v.isPoll() { // scripts only read
		return handle(v)
	}
	request := once.Request{Context: v.Context, Act: func() error {
		v.ctx = v.Request().Context()
		return v.showError(handle(v))
	}}
	if v.User != nil {
		request.UserID = v.User.ID
	}
	repeat, err := v.Forms.Do(request)
	switch {
	case repeat == nil || err != nil:
		return err
	case repeat.CanReplay():
		return repeat.Replay()
	case v.State == nil:
		return models.Conflict("%s", repeat.Explanation())
	default:
		return v.warn(v.back("/"), repeat.Explanation())
	}
}

// refuse answers a visitor who was not admitted. They may be so because of this very form, sent a moment ago:
// one that signs out, changes the password or gives a role up.
func (v *Visit) refuse(refusal error) error {
	if v.isPoll() {
		return v.reloadPage()
	}
	repeat, err := v.Forms.Find(v.Context)
	switch {
	case err != nil:
		return err
	case repeat != nil && repeat.CanReplay() && repeat.IsRedirect():
		return repeat.Replay()
	case !errors.Is(refusal, errSignedOut):
		return refusal
	case repeat != nil:
		return v.Redirect(http.StatusSeeOther, loginPath(v.back("/")))
	default:
		return v.toLogin()
	}
}
