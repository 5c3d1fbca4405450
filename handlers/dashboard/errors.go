package dashboard

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// showError turns an error into a page. Only coded errors show their text.
func (v *Visit) showError(err error) error {
	if err == nil || v.Response().Committed {
		return nil
	}
	if v.isPoll() && v.Request().Method == http.MethodGet {
		return v.NoContent(http.StatusNoContent) // the page keeps what it shows, and asks again
	}
	if errors.Is(err, passkey.ErrRequired) {
		return v.showError(v.toStepUp())
	}
	var message string
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		v.Response().Status, message = refusal.Code.Status(), refusal.Message
	} else if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		v.Response().Status, message = refusal.Code, fmt.Sprint(refusal.Message)
	} else {
		ref := models.NewRef()
		v.Log.Error("a page failed", "ref", ref, "route", v.Path(), "error", err)
		v.Response().Status, message = http.StatusInternalServerError, "the server could not finish this request. Its log has the cause, under "+ref
	}
	return v.render(views.Problem(v.shell(), v.Response().Status, models.Sentence(message)))
}

// HandleError shows an error that arose before any page's handler ran.
func (s *Services) HandleError(err error, c echo.Context) {
	if err := s.visit(c).showError(err); err != nil {
		s.Log.Error("an error page failed", "error", err)
	}
}

// NotFound answers a path that no route has, inside the visitor's own frame if they have one.
func NotFound(v *Visit) error {
	_ = v.admit(Needs{models.AnyMember}) // without a session the page just has no sidebar
	return errNoPage
}

var errNoPage = models.NotFound("there is no page at this address")
