package personal

import (
	"errors"
	"net/url"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
)

// ProviderError says why no provider was found or no token was had, and what to change. It is a Conflict.
type ProviderError struct {
	// Cause is for anyone: it names no address and quotes nobody.
	Cause string
	// Detail is for the connection's managers. It may be empty.
	Detail string

	code string // the provider's own, if it refused
	// isPassing is true if the same request may well work later.
	isPassing bool
	// mayBeOfStyle is true if the provider may want the client's secret in another place.
	mayBeOfStyle bool
}

func (e *ProviderError) Error() string {
	if e.Detail == "" {
		return e.Cause
	}
	return e.Cause + " (" + e.Detail + ")"
}

func (e *ProviderError) Unwrap() error { return models.Conflict("%s", e.Error()) }

// toldTo words a failure of a sign-in for the person who tried it.
func toldTo(actor models.Actor, connection string, err error) error {
	failure, ok := errors.AsType[*ProviderError](err)
	switch {
	case !ok:
		return err
	case actor.Can(models.ConnectionsManage):
		return models.Conflict("%s cannot be connected: %s", connection, failure)
	}
	return models.Conflict("%s cannot be connected: %s. Tell an admin", connection, failure.Cause)
}

// quoted makes a stranger's words fit in a sentence.
func quoted(text string) string { return models.Clip(models.OneLine(text), 300) }

// unreachable explains a request that got no answer.
func unreachable(what string, err error) *ProviderError {
	failure := &ProviderError{Cause: what + " could not be reached: " + netguard.ExplainConnection(err)}
	if request, ok := errors.AsType[*url.Error](err); ok {
		address, _, _ := strings.Cut(request.URL, "?")
		failure.Detail = "asked at " + quoted(address)
		failure.isPassing = request.Timeout()
	}
	return failure
}

const checkClient = "check the connection's client_id and client_secret"

// refusal explains a provider's error code. Its description is only quoted.
func refusal(code, description string) *ProviderError {
	advice := map[string]string{
		"invalid_client":         checkClient,
		"unauthorized_client":    "at the provider, allow the client this kind of grant",
		"unsupported_grant_type": "it does not offer this kind of grant, so the connection needs another identity",
		"invalid_scope":          "set the connection's scopes to ones that the client may have",
		"invalid_target":         "set the connection's resource to one that the provider knows, or to none",
		"invalid_grant":          "sign in again",
	}
	known := code
	// Microsoft Entra refuses the parameter under codes of its own.
	if strings.Contains(description, "AADSTS901002") || strings.Contains(description, "AADSTS9010010") {
		known = "invalid_target"
	}
	cause := "the provider refused with " + models.Clip(models.OneLine(code), 60)
	if advice[known] != "" {
		cause += ": " + advice[known]
	}
	return &ProviderError{Cause: cause, Detail: quoted(description), code: code}
}
