package approval_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// addWebhook only stores it: these tests run no sender.
func (f fixture) addWebhook(name string) {
	key, err := secrets.NewKey(strings.Repeat("test key ", 5))
	Must(f.T, err)
	f.Change(func(ctx context.Context, c *models.Change) error {
		return notify.AddWebhook(ctx, c, key, notify.WebhookSpec{Name: name, URL: "https://chat.example.com/hook"})
	})
}

// addRule stores a rule that asks a role or, with none, the requester.
func (f fixture) addRule(role string, channels *[]string) models.Need {
	rule := &models.Rule{
		Name: models.NewRef(), Expression: "true", Verdict: models.VerdictApprove, Approvals: 1, Channels: channels,
	}
	if role != "" {
		rule.RoleID = f.Role(role).ID
	}
	f.Change(func(ctx context.Context, c *models.Change) error { return registry.SaveRule(ctx, c, rule) })
	return models.Need{Rule: rule.Name, RoleID: rule.RoleID, Count: 1, Lifetime: rule.Lifetime, Channels: channels}
}

func TestWhoIsToldOfACard(t *testing.T) {
	type rule struct {
		role     string
		channels *[]string
	}
	mail, chat, nowhere := &[]string{"email"}, &[]string{"chat"}, &[]string{}
	for name, test := range map[string]struct {
		rules         []rule
		opened, ended string
	}{
		"everywhere by default":      {[]rule{{"approver", nil}}, "approver chat", "ana chat"},
		"the requester":              {[]rule{{"", mail}}, "ana", "ana"},
		"two roles":                  {[]rule{{"approver", mail}, {"support", mail}}, "approver support", "ana"},
		"only a webhook":             {[]rule{{"approver", chat}}, "chat", "chat"},
		"nowhere":                    {[]rule{{"approver", nowhere}}, "", ""},
		"the channels of every rule": {[]rule{{"approver", mail}, {"approver", chat}}, "approver chat", "ana chat"},
		"everywhere beats nowhere":   {[]rule{{"approver", nil}, {"approver", nowhere}}, "approver chat", "ana chat"},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			f.AddMember("ana", "approver") // her role never counts on her own card
			f.addWebhook("chat")
			var needs []models.Need
			for _, rule := range test.rules {
				needs = append(needs, f.addRule(rule.role, rule.channels))
			}
			card := f.bringTo(f.park("ana", needs...), approval.Rejected)
			Equal(t, "told of its opening", f.told(card, notify.EventCardOpened), test.opened)
			Equal(t, "told of its end", f.told(card, notify.EventCardEnded), test.ended)
		})
	}
	run(t, "nobody, if the assistant asks in its chat", func(t *testing.T, f fixture) {
		f.addWebhook("chat")
		card := f.bringTo(f.park("editor", models.Need{Count: 1, Lifetime: time.Hour}), approval.Done)
		Equal(t, "told", f.told(card, notify.EventCardOpened)+f.told(card, notify.EventCardEnded), "")
	})
}

func TestANoticeSaysHowTheCardEnded(t *testing.T) {
	run(t, "subjects", func(t *testing.T, f fixture) {
		for state, outcome := range map[approval.State]string{
			approval.Done: "was approved", approval.Rejected: "was rejected",
			approval.Expired: "has expired", approval.Cancelled: "was cancelled",
		} {
			card := f.bringTo(f.park("editor", requesterNeed()), state)
			subject := f.notices(card, notify.EventCardEnded)[0].Subject
			Equal(t, string(state), subject, "The call of files_write for editor@example.com "+outcome)
		}
	})
}
