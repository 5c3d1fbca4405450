package fleet

import (
	"context"
	"errors"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/personal"
)

// useToken gives the target the account's latest token.
func (f *Fleet) useToken(a *access, opened personal.Opened) {
	a.token = f.config.Personal.Live(opened)
	latest := a.token.Latest()
	a.account, a.Token, a.Masker = &latest, a.token, a.Masker.With(latest.Masker)
	a.Headers = with(a.Headers, "Authorization", "Bearer "+latest.Secret)
	if a.Identity.SignsIn() {
		a.Stamp = latest.ID + " token"
	}
}

// isRefused reports whether the system turned the credential down before anything ran.
func isRefused(failure *connector.Error) bool {
	return failure != nil && failure.Unauthorized && !failure.MayHaveRun
}

// withRenewal sends a request, and once more with a new token if the system refuses the one that it got.
func withRenewal[T connector.Result | connector.Offer](ctx context.Context, f *Fleet, a *access, send func(connector.Target) (T, error)) (T, error) {
	answer, err := send(a.Target)
	if a.token == nil || !isRefused(connector.AsError(err)) {
		return answer, err
	}
	renewed, renewErr := f.config.Personal.Renew(ctx, a.Connection, *a.account)
	switch {
	case errors.Is(renewErr, personal.ErrNotRenewable):
		return answer, err
	case renewErr != nil:
		return answer, f.openFailure(ctx, a.Connection, renewErr)
	}
	f.useToken(a, renewed)
	a.isRenewed = true
	return send(a.Target)
}
