package once

import (
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models/forms"
	"github.com/behalf-gateway/behalf/views"
)

// doubleClick is how long after the first answer a repeat counts as part of the same press.
const doubleClick = 10 * time.Second

// Repeat is a request whose form was sent before.
type Repeat struct {
	forms    *Forms
	c        echo.Context
	first    answer
	hasEnded bool
	isPrompt bool
}

func (f *Forms) repeatOf(c echo.Context, first *forms.Submission) (*Repeat, error) {
	repeat := &Repeat{forms: f, c: c, hasEnded: !first.EndedAt.IsZero()}
	if first.Answer == nil {
		return repeat, nil
	}
	err := json.Unmarshal(first.Answer, &repeat.first)
	// A later form may have undone this one. Strangers share a sender, so theirs says nothing.
	isStillSo := first.IsLatest || repeat.first.ByStranger
	cameBack := c.Request().PostForm.Has(views.ReturnedField)
	repeat.isPrompt = time.Since(first.EndedAt) < doubleClick && isStillSo && !cameBack
	return repeat, err
}

// IsRedirect reports whether the first answer only led to another page.
func (r *Repeat) IsRedirect() bool { return r.first.Status == http.StatusSeeOther }

// CanReplay reports whether the first answer is for this browser and still true. A page is, for as long as the
// session that saw it. A redirect says that something has just been done, so it is only for a double click.
func (r *Repeat) CanReplay() bool {
	session := r.forms.sessionCookie(r.c)
	switch {
	case r.first.Status == 0:
		return false
	case r.isPrompt:
		return session == r.first.SessionBefore || session == r.first.SessionAfter
	default:
		return !r.IsRedirect() && session == r.first.SessionAfter
	}
}

// Replay gives the first answer again. The browser may never have got it, with its cookie and its message.
func (r *Repeat) Replay() error {
	response, header := r.c.Response(), r.first.Header.Clone()
	if r.forms.sessionCookie(r.c) == r.first.SessionAfter {
		header.Del("Set-Cookie")
		r.restoreSession()
	}
	maps.Copy(response.Header(), header)
	response.WriteHeader(r.first.Status)
	_, err := response.Write(r.first.Page)
	return err
}

func (r *Repeat) restoreSession() {
	if !r.isPrompt {
		return
	}
	for key, text := range r.first.Put {
		r.forms.sessions.Put(r.c.Request().Context(), key, text)
	}
}

// Explanation is for a repeat that cannot be replayed.
func (r *Repeat) Explanation() string {
	if !r.hasEnded {
		return "This form was sent before, and how that ended is not known. Nothing was done again: check whether it took effect."
	}
	if r.first.HeldSecret {
		return "This form was sent before, so nothing was done again. Its secret is shown only once: if you lack it, rotate it."
	}
	return "This form was sent before, so nothing was done again."
}
