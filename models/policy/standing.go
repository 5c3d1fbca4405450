package policy

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// Standing digests what the gates that shape lists ask about a caller. In one state, callers of equal standing are
// shown the same tools under the same URIs, so one List serves them all. It decides nothing.
type Standing [sha256.Size]byte

// StandingOf returns the caller's. All who are not admitted have the zero value.
// A gate that shapes lists by something else about its caller must add that here.
func StandingOf(facts Facts) Standing {
	if !Admits(facts) {
		return Standing{}
	}
	caller := facts.caller
	text := fmt.Appendf(nil, "%q", caller.Surface)
	if grant := caller.Grant; grant != nil {
		text = fmt.Appendf(text, " grant %q", grant.Listing)
		text = appendScope(text, grant.Scope)
	}
	member := facts.state.Members[caller.UserID]
	if member == nil {
		return sha256.Sum256(text)
	}
	text = fmt.Appendf(text, " member %q", []models.Permission(member.Permissions))
	if list := member.Delegation; list != nil {
		text = fmt.Appendf(text, " delegation %t %d", list.ExpiredAt(facts.now), list.ExpiresAt.UnixMicro())
		text = appendScope(text, list.Scope)
	}
	for _, connection := range facts.state.Connections {
		text = append(text, ';')
		if entry := connection.Access.Best(caller.UserID, member.Roles); entry != nil {
			text = append(text, entry.Level...)
		}
		if connection.Identity.Mode == models.IdentityHeader {
			_, problem := connection.Identity.Assert(member.User)
			text = fmt.Appendf(text, "%q", problem)
		}
	}
	return sha256.Sum256(text)
}

func appendScope(text []byte, scope models.Scope) []byte {
	text = fmt.Appendf(text, " %t %t %q", scope.All, scope.Reads, scope.Tools)
	for _, source := range slices.Sorted(maps.Keys(scope.Sources)) {
		text = fmt.Appendf(text, " %q %q", source, scope.Sources[source])
	}
	return text
}
