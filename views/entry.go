package views

import (
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/accounts"
)

// Entry is who has yet to get into a workspace, and the ways that the server has for them.
type Entry struct {
	Doors     Doors
	HasMail   bool
	Newcomers []string           // the members who cannot sign in yet, in order
	Invites   []*accounts.Invite // all that are open
}

// IsNewcomer reports whether the member with this address cannot sign in yet.
func (e Entry) IsNewcomer(email string) bool {
	_, found := slices.BinarySearch(e.Newcomers, email)
	return found
}

// newcomerWords does not say "cannot" where a provider may let them in.
func (e Entry) newcomerWords() string {
	if e.Doors.Provider.IsSet() {
		return "Not signed on yet"
	}
	return "Cannot sign in yet"
}

func (e Entry) newcomersSentence() string {
	members := count(len(e.Newcomers), "member")
	switch {
	case !e.Doors.Provider.IsSet():
		return members + " cannot sign in yet."
	case len(e.Newcomers) == 1:
		return members + " has not signed on yet."
	}
	return members + " have not signed on yet."
}

// inviteOf returns the invite that was mailed to a newcomer, or nil.
func (e Entry) inviteOf(email string) *accounts.Invite {
	for _, invite := range e.Invites {
		if invite.Email == email && invite.IsMailed() {
			return invite
		}
	}
	return nil
}

// InviteStatus is what became of an invite. Its value is that of the list's filter.
type InviteStatus struct {
	Option
	tone, icon string
}

var (
	inviteShown   = InviteStatus{Option{"shown", "Link made"}, "muted", "link"}
	inviteWaiting = InviteStatus{Option{"waiting", "Waiting to be sent"}, "muted", "clock"}
	inviteSent    = InviteStatus{Option{"sent", "Sent"}, "ok", "check"}
	inviteFailed  = InviteStatus{Option{"failed", "Not sent"}, "bad", "alert"}
	inviteDead    = InviteStatus{Option{"dead", "No longer works"}, "bad", "refused"}
)

// StatusOf says what became of an invite.
func (e Entry) StatusOf(invite *accounts.Invite) InviteStatus {
	switch {
	case invite.Problem != "":
		return inviteDead
	case !invite.IsMailed():
		return inviteShown
	case invite.Delivery == accounts.DeliverySent:
		return inviteSent
	case invite.IsOnItsWay() && e.HasMail:
		return inviteWaiting
	}
	return inviteFailed
}

// troubleOf says why an invite does not work or was not sent, or returns "".
func (e Entry) troubleOf(invite *accounts.Invite) string {
	switch {
	case invite.Problem != "":
		return invite.Problem
	case invite.IsOnItsWay() && !e.HasMail:
		return "mail is no longer set up on this server"
	}
	return invite.Failure
}

func (e Entry) countInvites(status InviteStatus) (total int) {
	for _, invite := range e.Invites {
		if e.StatusOf(invite) == status {
			total++
		}
	}
	return total
}

var plainShellWord = regexp.MustCompile(`^\w[\w@.+-]*$`)

// passwordLinkCommand is what the operator runs for these members. An address may hold what a shell would run.
func passwordLinkCommand(emails ...string) string {
	words := []string{"behalf user password-link"}
	if slices.ContainsFunc(emails, func(email string) bool { return strings.HasPrefix(email, "-") }) {
		words = append(words, "--")
	}
	for _, email := range emails {
		if !plainShellWord.MatchString(email) {
			email = "'" + strings.ReplaceAll(email, "'", `'\''`) + "'"
		}
		words = append(words, email)
	}
	return strings.Join(words, " ")
}
