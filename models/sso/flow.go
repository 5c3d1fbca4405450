package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
)

// AttemptLifetime is how long someone may take at the provider.
const AttemptLifetime = 15 * time.Minute

// Attempt is what the browser's session holds between Begin and Finish.
type Attempt struct {
	State, Nonce, Verifier, Issuer string
	ExpiresAt                      time.Time
	// Refusals counts the choices of scopes that the provider has refused.
	Refusals int
	// AsksConsent is set once the provider has left offline_access out for want of prompt=consent.
	AsksConsent bool
	// Since is set if the provider must authenticate the user anew, after this moment.
	Since time.Time
}

// RetryError is Finish's answer when the browser should go to the provider again, to ask in another way.
type RetryError struct {
	Address string
	Attempt Attempt
}

func (*RetryError) Error() string { return "the provider must be asked again" }

// Begin returns the provider's address to send the browser to.
func (s *Service) Begin(ctx context.Context) (string, Attempt, error) { return s.begin(ctx, Attempt{}) }

func (s *Service) begin(ctx context.Context, asking Attempt) (string, Attempt, error) {
	client, err := s.client(ctx)
	if err != nil {
		return "", Attempt{}, s.failed("the provider could not be reached", err)
	}
	address, attempt := client.begin(asking)
	return address, attempt, nil
}

// begin makes a new attempt that asks in the same way as the given one.
func (c *client) begin(attempt Attempt) (string, Attempt) {
	attempt.State, attempt.Nonce, attempt.Verifier = rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt.Issuer, attempt.ExpiresAt = c.issuer, time.Now().Add(AttemptLifetime)
	config := c.Config
	config.Scopes = c.scopes[attempt.Refusals]
	options := []oauth2.AuthCodeOption{
		oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier), oauth2.AccessTypeOffline,
	}
	var prompts []string
	if !attempt.Since.IsZero() {
		prompts = append(prompts, "login")
		options = append(options, oauth2.SetAuthURLParam("max_age", "0"))
	}
	if attempt.AsksConsent && slices.Contains(config.Scopes, oidc.ScopeOfflineAccess) {
		prompts = append(prompts, "consent")
	}
	if len(prompts) > 0 {
		options = append(options, oauth2.SetAuthURLParam("prompt", strings.Join(prompts, " ")))
	}
	return config.AuthCodeURL(attempt.State, options...), attempt
}

// Finish takes the provider's answer and returns who has signed on. The address is the visitor's network address.
func (s *Service) Finish(ctx context.Context, attempt Attempt, answer url.Values, address string) (*models.User, error) {
	who, err := s.exchange(ctx, attempt, answer)
	if err != nil {
		return nil, err
	}
	return s.admit(ctx, who, address)
}

// exchange returns whom the provider's answer vouches for.
func (s *Service) exchange(ctx context.Context, attempt Attempt, answer url.Values) (*person, error) {
	if time.Now().After(attempt.ExpiresAt) || subtle.ConstantTimeCompare([]byte(attempt.State), []byte(answer.Get("state"))) != 1 {
		return nil, s.failed("this sign-on has expired, or did not start in this browser: try again", errors.New("unknown state"))
	}
	refusal := errors.New(models.Clip(answer.Get("error")+" "+answer.Get("error_description"), 300))
	if attempt.AsksConsent && answer.Get("error") == "access_denied" {
		return nil, s.failed("signing on needs offline access, by which Behalf learns when you leave: try again, and allow it", refusal)
	}
	if answer.Has("error") && answer.Get("error") != "invalid_scope" {
		return nil, s.failed("the provider did not sign you on", refusal)
	}
	client, err := s.client(ctx)
	if err != nil {
		return nil, s.failed("the provider could not be reached", err)
	}
	if attempt.Issuer != client.issuer {
		return nil, s.failed(notVerified, errors.New("the provider was changed meanwhile"))
	}
	if answer.Has("error") {
		return nil, s.askForLess(client, attempt, refusal)
	}
	token, err := s.requestToken(ctx, client, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	})
	switch {
	case refusesScopes(err):
		return nil, s.askForLess(client, attempt, withoutBody(err))
	case refusesClient(err):
		const advice = "the provider did not accept Behalf's request: the operator should check the client ID and secret"
		return nil, s.failed(advice, withoutBody(err))
	case err != nil:
		return nil, s.failed(notVerified, withoutBody(err))
	case !attempt.AsksConsent && client.droppedOfflineAccess(attempt, token):
		attempt.AsksConsent = true
		address, retry := client.begin(attempt)
		return nil, &RetryError{address, retry}
	}
	who, err := client.identify(s.withClient(ctx), attempt, token)
	if err != nil {
		return nil, s.failed(notVerified, err)
	}
	return who, nil
}

const notVerified = "the provider's answer could not be verified"

// askForLess returns a *RetryError, or the failure if there is nothing left to do without.
func (s *Service) askForLess(c *client, attempt Attempt, cause error) error {
	next := attempt.Refusals + 1
	if next >= len(c.scopes) {
		last := strings.Join(c.scopes[len(c.scopes)-1], " ")
		return s.failed("the provider refused the scopes "+last+": the operator can allow them there "+
			"(at Keycloak, offline access is also a role that you need), "+
			"or set others under Settings, Sign-on, or with --scopes", cause)
	}
	s.Log.Warn("the sign-on provider refused some scopes, so Behalf asks for others",
		"scopes", strings.Join(c.scopes[next], " "), "error", cause)
	attempt.Refusals = next
	address, retry := c.begin(attempt)
	return &RetryError{address, retry}
}

// failed is for a sign-on that proved nobody. Anyone can cause one, so it goes to the log and not to a trail.
func (s *Service) failed(message string, cause error) error {
	if models.HasCode(cause, models.CodeNotFound) {
		return cause
	}
	ref := models.NewRef()
	s.Log.Warn("a sign-on failed", "ref", ref, "error", cause)
	return models.Forbidden("%s (ref %s)", message, ref)
}

// person is what the provider says of someone.
type person struct {
	issuer, subject, refreshToken string
	email                         string // empty if there is no usable one
	verified                      bool
	sessionBound                  bool // the refresh token is
	atAuthentik                   bool
	authTime                      json.RawMessage // from the ID token alone
	claims                        map[string]json.RawMessage
}

// verification is the claim that says whether the address is verified, or nil. Microsoft Entra ID has its own.
func (p *person) verification() json.RawMessage {
	if standard := p.claims["email_verified"]; standard != nil {
		return standard
	}
	return p.claims["xms_edov"]
}

const maxSubjectBytes = 255

func isSubject(text string) bool {
	return text != "" && len(text) <= maxSubjectBytes && models.Storable(text) == text
}

func (c *client) identify(ctx context.Context, attempt Attempt, token *oauth2.Token) (*person, error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := c.remote.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if id.Nonce != attempt.Nonce {
		return nil, errors.New("the ID token has the wrong nonce")
	}
	if !isSubject(id.Subject) {
		return nil, errors.New("the ID token has no usable subject")
	}
	who := &person{
		issuer: c.issuer, subject: id.Subject, refreshToken: token.RefreshToken, sessionBound: isSessionBound(token),
		atAuthentik: strings.HasSuffix(c.Endpoint.TokenURL, authentikTokenPath),
	}
	if err := id.Claims(&who.claims); err != nil {
		return nil, err
	}
	who.authTime = who.claims["auth_time"]
	if who.verification() == nil && c.remote.UserInfoEndpoint() != "" {
		if err := c.addUserInfo(ctx, token, who); err != nil {
			return nil, err
		}
	}
	if given := who.texts("email"); len(given) == 1 && !strings.ContainsFunc(given[0], isDisguise) {
		who.email, _ = models.CleanEmail(given[0]) // one that is no address stays empty
	}
	who.verified = who.email != "" && isTrue(who.verification())
	return who, nil
}

// isDisguise reports whether cleaning would turn an address with this character into somebody else's: a hidden
// character is dropped, and lower-casing makes ASCII of the Kelvin sign.
func isDisguise(r rune) bool {
	return models.IsHidden(r) || r > unicode.MaxASCII && unicode.ToLower(r) <= unicode.MaxASCII
}

// addUserInfo serves the providers that keep their ID tokens thin.
func (c *client) addUserInfo(ctx context.Context, token *oauth2.Token, who *person) error {
	info, err := c.remote.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return err
	} else if info.Subject != who.subject {
		return errors.New("the user info is of another subject")
	}
	delete(who.claims, "email") // the address must come from whoever says that it is verified
	return info.Claims(&who.claims)
}

// texts reads a claim that is a string or a list of strings. Anything else is none.
func (p *person) texts(claim string) []string {
	var list []string
	if json.Unmarshal(p.claims[claim], &list) == nil {
		return list
	}
	var one string
	if json.Unmarshal(p.claims[claim], &one) == nil {
		return []string{one}
	}
	return nil
}
