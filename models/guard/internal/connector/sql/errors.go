package sql

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
)

// rejection is a statement's own fault. Nothing was committed, and the agent gets it as a tool error.
type rejection string

const errOneStatement = rejection("sql must be exactly one statement")

func (r rejection) Error() string { return string(r) }

func (r rejection) result() jsontext.Value {
	return jsontext.Value(`{"content":[{"type":"text","text":` + string(jsonString(shorten(string(r)))) + `}],"isError":true}`)
}

// failure is a fault of the connection. Only summary is for the agent.
type failure struct {
	summary string
	// advice is for those who manage the connection. It is the gateway's own text, and quotes no secret.
	advice       string
	cause        error
	mayHaveRun   bool
	unauthorized bool
}

func (f *failure) Error() string {
	if f.cause == nil {
		return f.summary
	}
	return f.summary + ": " + f.cause.Error()
}

func uncertainCommit(cause error) *failure {
	return &failure{summary: "the database did not confirm the commit, so the change may have been made", cause: cause, mayHaveRun: true}
}

type timeLimit time.Duration

func (l timeLimit) Error() string { return "the time limit of " + time.Duration(l).String() }

// interrupted blames err on the end of ctx, unless it has something graver to say.
func interrupted(ctx context.Context, err error) error {
	if f, ok := errors.AsType[*failure](err); ok && f.mayHaveRun {
		return err
	}
	if limit, ok := errors.AsType[timeLimit](context.Cause(ctx)); ok {
		return &failure{summary: "the call was stopped at " + limit.Error() + ", and nothing was committed", cause: err}
	}
	return &failure{summary: "the call was cancelled: its statement was stopped, and nothing was committed"}
}

// present masks first and shortens last: a password cut in two would no longer be recognised.
func (t Target) present(err error) *connector.Error {
	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = &failure{summary: "the database failed", cause: err}
	}
	detail := f.Error()
	for _, secret := range []string{t.DSN.Password, t.DSN.Parameters["sslpassword"]} {
		if secret != "" {
			detail = strings.ReplaceAll(detail, secret, "[password]")
		}
	}
	if f.advice != "" {
		detail = f.summary + ".\n" + f.advice
	}
	return &connector.Error{Message: f.summary, Detail: shorten(detail), MayHaveRun: f.mayHaveRun, Unauthorized: f.unauthorized}
}

func shorten(text string) string {
	const maxErrorText = 2000
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}
