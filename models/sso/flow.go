package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/url"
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
}

// Begin returns the provider's address to send the browser to.
func (s *Service) Begin(ctx context.Context) (string, Attempt, error) {
	client, err := s.client(ctx)
	if err != nil {
		return "", Attempt{}, s.failed("the provider could not be reached", err)
	}
	attempt := Attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), client.issuer, time.Now().Add(AttemptLifetime)}
	return client.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier), oauth2.AccessTypeOffline), attempt, nil
}

// Finish takes the provider's answer and returns who has signed on. The address is the visitor's network address.
func (s *Service) Finish(ctx context.Context, attempt Attempt, answer url.Values, address string) (*models.User, error) {
	if time.Now().After(attempt.ExpiresAt) || subtle.ConstantTimeCompare([]byte(attempt.State), []byte(answer.Get("state"))) != 1 {
		return nil, s.failed("this sign-on has expired, or did not start in this browser: try again", errors.New("unknown state"))
	}
	if answer.Has("error") {
		return nil, s.failed("the provider did not sign you on", errors.New(models.Clip(answer.Get("error")+" "+answer.Get("error_description"), 300)))
	}
	client, err := s.client(ctx)
	if err != nil {
		return nil, s.failed("the provider could not be reached", err)
	}
	who, err := client.redeem(s.withClient(ctx), attempt, answer.Get("code"))
	if err != nil {
		return nil, s.failed("the provider's answer could not be verified", err)
	}
	return s.admit(ctx, who, address)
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

func (c *client) redeem(ctx context.Context, attempt Attempt, code string) (*person, error) {
	if attempt.Issuer != c.issuer {
		return nil, errors.New("the provider was changed meanwhile")
	}
	token, err := c.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return nil, withoutBody(err)
	}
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
	who := &person{issuer: c.issuer, subject: id.Subject, refreshToken: token.RefreshToken}
	if err := id.Claims(&who.claims); err != nil {
		return nil, err
	}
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
