package audit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Sentence is an admin event in words, in the order of its fields. Target may be empty.
type Sentence struct{ Who, Did, Target, Rest string }

func (s Sentence) String() string { return s.Who + " " + s.Did + s.Target + s.Rest }

// phrases words each action. % stands for the target, and {name} for a field, which is then not listed again.
var phrases = map[string]string{
	"account.accept":       "saw % accept the account of {user}",
	"account.connect":      "connected the account of {user} to %",
	"account.create":       "created the customer account %",
	"account.delete":       "deleted the customer account %",
	"account.rename":       "renamed the customer account %",
	"account.disconnect":   "disconnected the account of {user} from %",
	"account.reject":       "saw % reject the account of {user}",
	"account.share":        "signed in to the shared account of %",
	"account.unshare":      "erased the shared account of %, to which {user} had signed in",
	"account.lose":         "saw the shared account of %, to which {user} had signed in, be turned down",
	"allowance.create":     "allowed {tool} for an hour to {client} of %",
	"allowance.revoke":     "ended the allowance of {tool} to {client} of %",
	"access.end":           "ended the {level} access of {user} to % early, which the request {request} gave until {until}",
	"access.grant":         "granted {user} {level} access to % until {until}, on the request {request} that {approvedBy} approved",
	"access.lapse":         "ended the request %, for {tool} by {user}",
	"access.request":       "requested {level} access to % for {for}, on the card {request}",
	"approval.approve":     "approved the card %, for {tool} by {user}",
	"approval.refresh":     "refreshed the preview of the card %, for {tool} by {user}",
	"approval.reject":      "rejected the card %, for {tool} by {user}",
	"approval.sign":        "signed the approval of % with the passkey {passkey} ({key})",
	"approval.withdraw":    "withdrew the card %, for {tool} by {user}",
	"approval.reveal":      "revealed the masked values of the card %, for {tool} by {user}",
	"assistant.settings":   "changed the assistant's settings",
	"audit.export":         "exported the trail's log %",
	"audit.purge":          "purged the log %",
	"audit.reveal":         "revealed the payloads of the call %, of {tool} by {user}",
	"ban.create":           "banned % from the {scope}",
	"ban.lift":             "lifted the {scope} ban on %",
	"bot.accept":           "accepted the bot %",
	"bot.adopt":            "adopted the bot %",
	"bot.create":           "created the bot %",
	"bot.decline":          "declined the bot %, which was offered to {user}",
	"bot.delete":           "deleted the bot %",
	"bot.offer":            "offered the bot % to {user}",
	"bot.orphan":           "left the bot % without its owner {owner}",
	"bot.secret":           "made a secret with which the bot % acts for {owner}, under the grant {grant}",
	"bot.tools":            "changed the list of the bot %",
	"bot.transfer":         "transferred the bot %",
	"bot.withdraw":         "withdrew the offer of the bot % to {user}",
	"campaign.audience":    "changed the audience of the campaign %",
	"campaign.create":      "created the campaign %",
	"campaign.delete":      "deleted the campaign %",
	"campaign.rename":      "renamed the campaign %",
	"client.allow":         "allowed the client %",
	"client.block":         "blocked the client %",
	"client.register":      "registered the client %",
	"client.unlist":        "took the client % off the list",
	"connection.access":    "changed access to %",
	"connection.create":    "added the connection %",
	"connection.delete":    "deleted the connection %",
	"connection.pause":     "{paused} to %",
	"connection.requests":  "changed how access to % is requested",
	"connection.tools":     "found changed tools in %",
	"connection.update":    "changed the connection %",
	"delegation.set":       "changed the delegation of %",
	"grant.create":         "let {client} act for % until {expires}, under the grant {grant}",
	"grant.listing":        "changed how tools are listed to %",
	"grant.narrow":         "narrowed the grant of %",
	"grant.pause":          "paused {client} of %, under the grant {grant}",
	"grant.resume":         "resumed {client} of %, under the grant {grant}",
	"grant.revoke":         "revoked the grant {grant} that % gave {client}",
	"invite.accept":        "accepted the invite for %",
	"invite.create":        "invited %",
	"invite.resend":        "sent the invite for % again",
	"invite.withdraw":      "withdrew the invite for %",
	"key.rotate":           "rotated the server's key",
	"member.add":           "added the member %",
	"member.pause":         "{paused} on behalf of %",
	"member.remove":        "removed the member %",
	"member.roles":         "changed the roles of %",
	"page.approve":         "approved the page %",
	"page.create":          "created the page %",
	"page.delete":          "deleted the page %",
	"page.edit":            "edited the page %",
	"page.publish":         "published the page %",
	"page.reject":          "rejected the page %",
	"page.schedule":        "scheduled the page %",
	"page.unpublish":       "unpublished the page %",
	"passkey.add":          "added the passkey {name} ({key}), confirmed by {proof}",
	"passkey.clear":        "cleared the passkey {name} ({key}) of %",
	"passkey.remove":       "removed the passkey {name} ({key}), confirmed by {proof}",
	"passkey.rename":       "renamed the passkey {key}",
	"persona.create":       "created the persona %",
	"persona.delete":       "deleted the persona %",
	"persona.rename":       "renamed the persona %",
	"report.export":        "exported the % report",
	"role.create":          "created the role %",
	"role.delete":          "deleted the role %",
	"role.update":          "changed the role %",
	"rule.create":          "created the rule %",
	"rule.delete":          "deleted the rule %",
	"rule.update":          "changed the rule %",
	"site.settings":        "changed the site's settings",
	"site.sign_out":        "signed every reader out of the site",
	"sso.admission":        "changed whom sign-on admits",
	"sso.off":              "turned sign-on off",
	"sso.passwords":        "changed whether passwords work",
	"sso.provider":         "set the sign-on provider",
	"suggestion.create":    "suggested a change to the page %",
	"suggestion.decide":    "decided a suggestion for the page %",
	"token.rotate_key":     "rotated the key that signs tokens",
	"tool.accept":          "accepted tools of %",
	"tool.settings":        "changed the tool %",
	"user.link":            "linked % to the sign-on provider",
	"user.operator":        "made % an operator",
	"user.password":        "set the password of %",
	"user.password_link":   "made a link that sets the password of %",
	"user.sign_in":         "signed in",
	"user.sign_in_failed":  "failed to sign in",
	"user.sign_on_ended":   "found that the provider has ended the sign-on of %",
	"user.sign_on_refused": "refused the sign-on of %",
	"user.sign_on_resumed": "ended the suspension of % by a sign-on",
	"user.sign_out":        "signed out",
	"user.unlink":          "unlinked % from the sign-on provider",
	"user.verify":          "verified the address %",
	"webhook.create":       "added the webhook %",
	"webhook.delete":       "deleted the webhook %",
	"webhook.update":       "changed the webhook %",
	"workspace.clients":    "changed which clients may connect",
	"workspace.create":     "created the workspace %",
	"workspace.first_run":  "put the checklist of the first run away",
	"workspace.pause":      "{paused} in the workspace",
	"workspace.plan":       "changed the plan",
	"workspace.retention":  "changed the retention",
	"workspace.settings":   "changed the workspace's settings",
}

// valueWords words the values that a phrase cannot take as they are stored, by field.
var valueWords = map[string]map[string]string{
	"paused": {"all": "paused all agents' calls", "writes": "paused agents' writes", "nothing": "resumed agents' calls"},
}

var fieldInPhrase = regexp.MustCompile(`\{\w+\}`)

// maxToldValue is how much of one value a sentence has. The export has all of it.
const maxToldValue = 2000

// SentenceOf says who did what, with only the fields that changed.
func SentenceOf(e *models.AdminEvent) Sentence {
	s := Sentence{Who: e.Actor}
	if who, _ := e.By(); e.Source == models.SurfaceServer && who == models.Operator(e.Source).Email {
		s.Who = "Behalf"
	}
	// What is off in a new thing is no news.
	changes := slices.DeleteFunc(e.Changes(), func(c models.FieldChange) bool {
		return c.Before == "" && c.After == "false" || e.Action == models.SignEvent && c.Field == models.AssertionField
	})
	fill := func(text string) string {
		return fieldInPhrase.ReplaceAllStringFunc(text, func(name string) string {
			name = strings.Trim(name, "{}")
			changes = slices.DeleteFunc(changes, func(c models.FieldChange) bool { return c.Field == name })
			value := cmp.Or(e.After[name], e.Before[name])
			return cmp.Or(valueWords[name][value], value)
		})
	}
	did, rest, hasTarget := strings.Cut(cmp.Or(phrases[e.Action], "did "+e.Action+" to %"), "%")
	s.Did, s.Rest = fill(did), fill(rest)
	if hasTarget {
		s.Target = e.Target
	}
	clauses := make([]string, len(changes))
	for i, change := range changes {
		clauses[i] = clauseOf(e, change)
	}
	if len(clauses) > 0 {
		s.Rest += ": " + strings.Join(clauses, "; ")
	}
	s.Rest = strings.TrimSuffix(s.Rest, ".") + "."
	return s
}

// listFields hold several values with commas between them.
var listFields = []string{"permissions", "roles", "tools", "surfaces", "domains", "mask", "notify", "personas", "accounts"}

func clauseOf(e *models.AdminEvent, c models.FieldChange) string {
	before, after := models.Clip(c.Before, maxToldValue), models.Clip(c.After, maxToldValue)
	switch {
	case e.Action == "connection.access" && before == "":
		return c.Field + " gained " + after
	case e.Action == "connection.access" && after == "":
		return c.Field + " lost " + before
	case before == "" && after == "true":
		return "with " + c.Field
	case before == "":
		return c.Field + " " + after
	case after == "" && len(e.After) == 0:
		return c.Field + " was " + before
	case after == "":
		return c.Field + " no longer " + before
	case slices.Contains(listFields, c.Field):
		if clause := listChange(strings.Split(c.Before, ", "), strings.Split(c.After, ", ")); clause != "" {
			return c.Field + " " + clause
		}
	}
	return c.Field + " from " + before + " to " + after
}

// listChange names what a list gained and lost. It is empty if nothing stayed, or only the order changed.
func listChange(before, after []string) string {
	notIn := func(list, other []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(other, item) })
	}
	gained, lost := notIn(after, before), notIn(before, after)
	if len(lost) == len(before) {
		return ""
	}
	var parts []string
	if len(gained) > 0 {
		parts = append(parts, "gained "+models.Clip(strings.Join(gained, ", "), maxToldValue))
	}
	if len(lost) > 0 {
		parts = append(parts, "lost "+models.Clip(strings.Join(lost, ", "), maxToldValue))
	}
	return strings.Join(parts, " and ")
}
