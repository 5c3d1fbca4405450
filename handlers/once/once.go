// Package once makes a form act once, however often a browser sends it and whichever replica gets it.
//
// Each rendering of a form has a random key. The first request with that key and those fields claims them in the
// database, and is worked on to its end even if the browser hangs up. A repeat waits for it and gets its answer.
package once

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/alexedwards/scs/v2"
	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/forms"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/views"
)

const (
	// A tab may stay open for weeks before it is reloaded.
	userLifetime     = 30 * 24 * time.Hour
	strangerLifetime = time.Hour
	// strangersPerMinute bounds the rows that one machine can write without signing in.
	strangersPerMinute = 60

	// longestWork is more than any form takes. One without an answer by then was cut off by a stop of the server.
	longestWork  = 3 * time.Minute
	longestPause = 500 * time.Millisecond

	minKeyLength    = 26
	didNothingFlag  = "the form did nothing"
	holdsSecretFlag = "the answer holds a secret"
)

// Forms serves the forms of one kind of session.
type Forms struct {
	db        *models.DB
	sessions  *scs.SessionManager
	log       *slog.Logger
	strangers *ratelimit.Window
}

// New returns the mechanism for the forms that are sent with this manager's cookie.
func New(db *models.DB, sessions *scs.SessionManager, log *slog.Logger) *Forms {
	return &Forms{db: db, sessions: sessions, log: log, strangers: ratelimit.New(strangersPerMinute, time.Minute)}
}

// Request is one request, which may or may not be a form.
type Request struct {
	echo.Context
	// UserID is empty for a stranger.
	UserID string
	// Act does what the request asks, under the request's context as it then is, and answers it.
	Act func() error
	// BeforeWaiting, if set, runs before a repeat waits for the first request.
	BeforeWaiting func()
}

// DidNothing marks an answer that only shows something, such as a question. The same form is then worked on anew.
func DidNothing(c echo.Context) { c.Set(didNothingFlag, true) }

// HasDoneNothing reports whether the request was marked so.
func HasDoneNothing(c echo.Context) bool { return c.Get(didNothingFlag) != nil }

// HoldsSecret marks an answer that must not be stored. A repeat is told that the form was sent before.
func HoldsSecret(c echo.Context) { c.Set(holdsSecretFlag, true) }

// secretOf is "" for a request that is no form of ours. The fields are part of it, so an edited form is a new one.
func secretOf(c echo.Context) forms.Secret {
	request := c.Request()
	if request.Method != http.MethodPost || len(request.PostFormValue(views.OnceField)) < minKeyLength {
		return ""
	}
	fields := maps.Clone(request.PostForm)
	// These differ when Back shows the page again.
	fields.Del(views.AuthorField)
	fields.Del(views.ReturnedField)
	return forms.Secret(models.Digest(request.URL.RequestURI() + " " + fields.Encode()))
}

// Do acts, unless this very form was sent before. Then it returns the repeat, for the caller to answer.
func (f *Forms) Do(r Request) (*Repeat, error) {
	secret := secretOf(r)
	if secret == "" {
		return nil, r.Act()
	}
	sender, lifetime := r.UserID, userLifetime
	if sender == "" {
		machine := ratelimit.Machine(r.RealIP())
		// Refusing would let one stranger lock an office out. Their forms have throttles of their own.
		if f.strangers.Take(machine, time.Now()) > 0 {
			return nil, r.Act()
		}
		sender, lifetime = models.Digest(machine), strangerLifetime
	}
	for {
		// A second click cancels the first request, which must not leave a claim and no work.
		ctx := context.WithoutCancel(r.Request().Context())
		isFirst, err := forms.Claim(ctx, f.db, secret, sender, lifetime)
		if err != nil {
			return nil, err
		}
		if isFirst {
			r.SetRequest(r.Request().WithContext(ctx))
			return nil, f.act(r, secret, sender)
		}
		if r.BeforeWaiting != nil {
			r.BeforeWaiting()
		}
		if repeat, err := f.Find(r); repeat != nil || err != nil {
			return repeat, err
		}
	}
}

func (f *Forms) act(r Request, secret forms.Secret, sender string) error {
	recording := f.record(r)
	// Deferred, so that repeats stop waiting after a panic too.
	defer func() {
		var err error
		ctx, answer := r.Request().Context(), recording.finish()
		answer.ByStranger = r.UserID == ""
		if HasDoneNothing(r) || answer.isRefusal() {
			err = forms.Release(ctx, f.db, secret)
		} else {
			err = forms.End(ctx, f.db, secret, sender, answer.encode())
		}
		if err != nil {
			f.log.Error("a form's answer could not be kept", "route", r.Path(), "error", err)
		}
	}()
	return r.Act()
}

// Find waits for the end of the form's first request. It returns nil if there was none, or that one did nothing.
func (f *Forms) Find(c echo.Context) (*Repeat, error) {
	ctx, secret := c.Request().Context(), secretOf(c)
	if secret == "" {
		return nil, nil
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		first, err := forms.Find(ctx, f.db, secret)
		if first == nil || err != nil {
			return nil, err
		}
		if !first.EndedAt.IsZero() || time.Since(first.SentAt) > longestWork {
			return f.repeatOf(c, first)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
