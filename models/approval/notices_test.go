package approval_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// addWebhook only stores one, named chat: these tests run no sender.
func (f fixture) addWebhook() {
	key, err := secrets.NewKey(strings.Repeat("test key ", 5))
	Must(f.T, err)
	f.Change(func(ctx context.Context, c *models.Change) error {
		return notify.AddWebhook(ctx, c, key, notify.WebhookSpec{Name: "chat", URL: "https://chat.example.com/hook"})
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
			f.addWebhook()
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
		f.addWebhook()
		card := f.bringTo(f.park("editor", models.Need{Count: 1, Lifetime: time.Hour}), approval.Done)
		Equal(t, "told", f.told(card, notify.EventCardOpened)+f.told(card, notify.EventCardEnded), "")
	})
}

func (f fixture) announcer() approval.Announcer {
	return approval.Announcer{DB: f.DB, State: func(context.Context, string) (*policy.State, error) {
		return f.state(), nil
	}}
}

// says is what a member, or with none a webhook, would now be told of the cards: subject, details and path.
func (f fixture) says(event, member string, cards ...*approval.Card) string {
	f.T.Helper()
	topic := notify.Topic{WorkspaceID: f.ID, Event: event}
	if member != "" {
		topic.Address = Email(member)
	}
	for _, card := range cards {
		topic.Refs = append(topic.Refs, card.Ref)
	}
	message, err := f.announcer().Describe(f.T.Context(), topic)
	if errors.Is(err, notify.ErrOutdated) {
		return ""
	}
	Must(f.T, err)
	return lines(slices.Concat([]string{message.Subject}, message.Details, []string{message.Path})...)
}

func lines(each ...string) string { return strings.Join(each, "\n") }

func (f fixture) twoApprovers() models.Need {
	f.AddMember("ana", "approver")
	need := f.approverNeed()
	need.Count = 2
	return need
}

func (f fixture) parkInProduction(tool string, needs ...models.Need) *approval.Card {
	card := f.newCard("editor", needs...)
	card.ToolName, card.Environment = tool, "production"
	Must(f.T, f.tryPark(card))
	return card
}

func TestANoticeSaysWhatIsSoWhenItIsSent(t *testing.T) {
	const opened = notify.EventCardOpened
	run(t, "one card", func(t *testing.T, f fixture) {
		two := f.twoApprovers()
		support := models.Need{
			Rule: "signed", RoleID: f.Role("support").ID, Role: "support", Count: 1, Lifetime: day, Passkey: true,
		}
		card := f.parkInProduction("files_write", two, support)
		want := func(needed, left string) string {
			return lines("editor@example.com wants to run files_write in production, which needs approval",
				"Client: desk", "Rules: ask approver and signed", "Still needed: "+needed,
				"Expires in "+left+", on 1 Jan at 01:00 UTC", card.Path())
		}
		Equal(t, "at first", f.says(opened, "ana", card),
			want("2 members of the approver role and 1 member of the support role, with a passkey", "60 minutes"))

		f.move("ana", card, vote("shown"))
		f.move("support", card, vote("shown"))
		time.Sleep(time.Hour - 90*time.Second)
		later := want("1 member of the approver role, with a passkey (2 of 3 approvals so far)", "90 seconds")
		told := map[string]string{"": later, "approver": later, "ana": "", "support": "", "gone": ""}
		for reader, want := range told {
			Equal(t, "later, to "+reader, f.says(opened, reader, card), want)
		}
		time.Sleep(90 * time.Second)
		Equal(t, "once its time is up", f.says(opened, "", card), "")
	})
	run(t, "a card with all its approvals", func(t *testing.T, f fixture) {
		card := f.park("editor", f.approverNeed())
		f.move("approver", card, vote("shown"))
		Equal(t, "told", f.says(opened, "", card), "")
	})
	run(t, "a digest", func(t *testing.T, f fixture) {
		long, brief := f.approverNeed(), f.approverNeed()
		long.Lifetime, brief.Lifetime = 7*day, 5*time.Hour
		cards := []*approval.Card{
			f.parkInProduction("files_write", long), f.parkInProduction("files_write", long),
			f.parkInProduction("files_wipe", brief), f.bringTo(f.park("editor", brief), approval.Rejected),
		}
		const rest = " in production for editor@example.com. Rule: ask approver. " +
			"Still needed: 1 member of the approver role"
		Equal(t, "of the open ones", f.says(notify.EventCardReminder, "", cards...), lines(
			"Reminder: 3 calls in production still need approval",
			"The first expires in 5 hours, on 1 Jan at 05:00 UTC",
			"1 × files_wipe"+rest, "2 × files_write"+rest, "/approvals"))
		Equal(t, "with one left", f.says(opened, "", cards[2:]...), f.says(opened, "", cards[2]))

		for i := range 9 {
			time.Sleep(tick)
			cards = append(cards, f.parkInProduction(fmt.Sprint("tool", i), long))
		}
		many := f.says(opened, "", cards...)
		Equal(t, "of many kinds: "+many,
			strings.HasSuffix(many, lines("tool5"+rest, "And 3 other calls", "/approvals")), true)
	})
}

func TestANoticeSaysHowTheCardEnded(t *testing.T) {
	const ended = notify.EventCardEnded
	run(t, "subjects", func(t *testing.T, f fixture) {
		done := func(status models.Status) approval.Ending {
			return approval.Ending{State: approval.Done, RunStatus: status}
		}
		for outcome, ending := range map[string]approval.Ending{
			"was approved and ran":                     done(models.StatusApproved),
			"was approved, but failed":                 done(models.StatusErrored),
			"was approved, but its outcome is unknown": done(models.StatusUnknown),
			"was approved, but its run was cancelled":  done(models.StatusCancelled),
			"was rejected by ana@example.com":          {State: approval.Rejected, By: Email("ana"), Reason: "typed"},
			"was withdrawn":                            {State: approval.Cancelled, By: Email("editor")},
			"was cancelled":                            {State: approval.Cancelled, Reason: "a gate's words"},
			"expired":                                  {State: approval.Expired},
		} {
			card := f.park("editor", requesterNeed())
			if ending.State == approval.Done {
				f.move("approver", card, claim)
			}
			f.move("approver", card, end(ending))
			Equal(t, "subject", f.notices(card, ended)[0].Subject,
				"The call of files_write for editor@example.com "+outcome)
		}
	})
	run(t, "one card and a digest", func(t *testing.T, f fixture) {
		two := f.twoApprovers()
		expired := f.parkInProduction("files_write", two)
		f.move("ana", expired, vote("shown"))
		f.bringTo(expired, approval.Expired)
		const call = "files_write in production for editor@example.com "
		Equal(t, "an expiry", f.says(ended, "editor", expired),
			lines("The call of "+call+"expired with 1 of 2 approvals",
				"Client: desk", "Rule: ask approver", "Approvals: ana@example.com", expired.Path()))

		cards := []*approval.Card{expired}
		for range 2 {
			time.Sleep(tick)
			cards = append(cards, f.parkInProduction("files_write", two))
			f.move("ana", cards[len(cards)-1],
				end(approval.Ending{State: approval.Rejected, By: Email("ana"), Reason: "typed"}))
		}
		for reader, path := range map[string]string{"editor": "/approvals?show=mine", "": "/approvals?show=decided"} {
			Equal(t, "a digest", f.says(ended, reader, cards...),
				lines("3 calls in production have ended: 1 expired, 2 rejected",
					"1 × "+strings.TrimSpace(call)+": expired with 1 of 2 approvals. Rule: ask approver",
					"2 × "+strings.TrimSpace(call)+": rejected by ana@example.com. Rule: ask approver", path))
		}
	})
}

func TestACardHasOneReminder(t *testing.T) {
	remind := func(f fixture) { Must(f.T, f.announcer().Remind(f.T.Context())) }
	for life, left := range map[time.Duration]time.Duration{
		20 * time.Second: 10 * time.Second, 15 * time.Minute: 5 * time.Minute,
		time.Hour: 15 * time.Minute, 7 * day: day,
	} {
		run(t, life.String(), func(t *testing.T, f fixture) {
			f.addWebhook()
			need := f.twoApprovers()
			need.Lifetime = life
			card := f.park("editor", need)
			f.move("ana", card, vote("shown"))
			time.Sleep(life - left - tick)
			remind(f)
			Equal(t, "told too early", f.told(card, notify.EventCardReminder), "")
			time.Sleep(tick)
			remind(f)
			remind(f)
			Equal(t, "told", f.told(card, notify.EventCardReminder), "approver chat")
		})
	}
	run(t, "or none", func(t *testing.T, f fixture) {
		f.addWebhook()
		brief, silent := f.approverNeed(), f.addRule("approver", &[]string{})
		brief.Lifetime = time.Minute
		cards := map[string]*approval.Card{
			"decided":           f.bringTo(f.park("editor", f.approverNeed()), approval.Rejected),
			"running":           f.bringTo(f.park("editor", f.approverNeed()), approval.Running),
			"past its time":     f.park("editor", brief),
			"of a silent rule":  f.park("editor", silent),
			"asked for in chat": f.park("editor", models.Need{Count: 1, Lifetime: time.Hour}),
		}
		time.Sleep(50 * time.Minute)
		remind(f)
		for name, card := range cards {
			Equal(t, "told of a card "+name, f.told(card, notify.EventCardReminder), "")
		}
	})
}
