package sso

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
)

const scopeGroups = "groups"

// scopePattern is RFC 6749's.
var scopePattern = regexp.MustCompile(`^[!#-\[\]-~]+$`)

// cleanScopes reads scopes with spaces or commas between them. Unless there are none, openid is among them.
func cleanScopes(text string) (string, error) {
	text, err := models.CleanText("scopes", text, 1000)
	typed := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if err != nil || len(typed) == 0 {
		return "", err
	}
	scopes := []string{oidc.ScopeOpenID}
	for _, scope := range typed {
		if !scopePattern.MatchString(scope) {
			const problem = "the scope %q must be ASCII, with no double quote or backslash"
			return "", models.Invalid("scopes", problem, scope)
		}
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return strings.Join(scopes, " "), nil
}

// scopeChoices are the sets of scopes to ask for, the best first. A provider lists scopes that it may still refuse
// this client or this person. The operator's scopes are never narrowed, and neither are groups that decide roles.
func scopeChoices(byOperator string, listed []string, needsGroups bool) (choices [][]string) {
	if byOperator != "" {
		return [][]string{strings.Fields(byOperator)}
	}
	offline, groups := [][]string{nil}, [][]string{nil}
	if slices.Contains(listed, oidc.ScopeOfflineAccess) {
		offline = [][]string{{oidc.ScopeOfflineAccess}, nil}
	}
	if slices.Contains(listed, scopeGroups) {
		groups = [][]string{{scopeGroups}}
		if !needsGroups {
			groups = append(groups, nil)
		}
	}
	always := []string{oidc.ScopeOpenID, "email", "profile"}
	for _, withOffline := range offline {
		for _, withGroups := range groups {
			choices = append(choices, slices.Concat(always, withOffline, withGroups))
		}
	}
	return choices
}

// refusesScopes reports whether the token endpoint has refused the scopes. Keycloak answers not_allowed to someone
// who lacks its role offline_access, and only there, after they have signed in.
func refusesScopes(err error) bool {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && (refused.ErrorCode == "invalid_scope" || refused.ErrorCode == "not_allowed")
}

// droppedOfflineAccess reports whether the provider has ignored the scope, as OpenID Connect tells it to without
// prompt=consent. That is not sent at once: Entra would turn away those who may not consent for themselves.
func (c *client) droppedOfflineAccess(attempt Attempt, token *oauth2.Token) bool {
	asked := attempt.Refusals < len(c.scopes) && slices.Contains(c.scopes[attempt.Refusals], oidc.ScopeOfflineAccess)
	isGranted, isKnown := grantsOfflineAccess(token)
	return asked && token.RefreshToken == "" && isKnown && !isGranted
}

// grantsOfflineAccess reads the answer's scopes, which a provider need not give.
func grantsOfflineAccess(token *oauth2.Token) (isGranted, isKnown bool) {
	scopes, _ := token.Extra("scope").(string)
	return slices.Contains(strings.Fields(scopes), oidc.ScopeOfflineAccess), scopes != ""
}

// isSessionBound reports whether the refresh token ends with the person's session at the provider, as Keycloak's
// does without offline_access.
func isSessionBound(token *oauth2.Token) bool {
	lifetime, _ := token.Extra("refresh_expires_in").(float64)
	isGranted, _ := grantsOfflineAccess(token)
	return lifetime > 0 && !isGranted
}
