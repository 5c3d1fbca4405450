package notify_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/secrets"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func addWebhook(t *testing.T, w *dbtest.Workspace, spec notify.WebhookSpec) (*secrets.Key, error) {
	key, err := secrets.NewKey(strings.Repeat("test key ", 5))
	Must(t, err)
	return key, w.Try(Operator, func(ctx context.Context, c *models.Change) error {
		return notify.AddWebhook(ctx, c, key, spec)
	})
}

// No sender runs here, so none of these addresses is dialled.
func TestAURLThatNamesItsServiceDecidesTheFormat(t *testing.T) {
	t.Parallel()
	const flow = "/workflows/abc/triggers/manual/paths/invoke?sig=x"
	w := dbtest.New(t)
	for address, want := range map[string]notify.Format{
		"prod-31.westus.logic.azure.com:443" + flow:                                           notify.Teams,
		"a.73.environment.api.powerplatform.com/powerautomate/automations/direct/cu/2" + flow: notify.Teams,
		"acme.webhook.office.com/webhookb2/a/IncomingWebhook/b":                               notify.Teams,
		"discord.com/api/webhooks/1/token":                                                    notify.Discord,
		"Canary.DiscordApp.com/api/v10/webhooks/1/token?thread_id=2":                          notify.Discord,
		"discord.com/api/webhooks/1/token/slack":                                              notify.Slack,
		"chat.googleapis.com/v1/spaces/A/messages?key=k&token=t":                              notify.GoogleChat,
		"hooks.slack.com/services/T/B/x":                                                      notify.Slack,
		"discord.com.example.com/api/webhooks/1/token":                                        "",
		"example.com/chat.googleapis.com/":                                                    "",
	} {
		spec := notify.WebhookSpec{Name: "chat", URL: "https://" + address}
		key, err := addWebhook(t, w, spec)
		Must(t, err)
		stored, err := notify.ListWebhooks(t.Context(), w.DB, w.ID)
		Must(t, err)
		inUse, err := stored[0].FormatInUse(key)
		Must(t, err)
		Equal(t, address, inUse, cmp.Or(want, notify.Slack))
		for _, format := range notify.Formats {
			err := w.Try(Operator, func(ctx context.Context, c *models.Change) error {
				return stored[0].Replace(ctx, c, key, notify.WebhookSpec{Format: format})
			})
			Equal(t, fmt.Sprint(address, " takes ", format), err == nil, want == "" || want == format)
		}
		w.Change(stored[0].Delete)
	}
	_, err := addWebhook(t, w,
		notify.WebhookSpec{Name: "chat", URL: "https://chat.googleapis.com/v1", Format: notify.Slack})
	Contains(t, fmt.Sprint(err), "takes the format google_chat")
}

// chatBody is what the services read of a body.
type chatBody struct {
	Text, Content, Type string
	Embeds              []struct{ Description string }
	Attachments         []struct {
		ContentType string
		Content     struct {
			Body    []struct{ Inlines []struct{ Text string } }
			Actions []struct{ URL string }
		}
	}
}

// shown is the text that a service shows of a message, and its link.
func shown(t *testing.T, format notify.Format, message notify.Message) string {
	var body chatBody
	Must(t, json.Unmarshal(format.Body(message), &body, json.MatchCaseInsensitiveNames(true)))
	switch format {
	case notify.Discord:
		return body.Content + "\n" + body.Embeds[0].Description
	case notify.Teams:
		Equal(t, "types", body.Type+" "+body.Attachments[0].ContentType,
			"message application/vnd.microsoft.card.adaptive")
		var text string
		for _, block := range body.Attachments[0].Content.Body {
			text += block.Inlines[0].Text + "\n"
		}
		return text + body.Attachments[0].Content.Actions[0].URL
	default:
		return body.Text
	}
}

func TestEachFormatHasItsOwnBody(t *testing.T) {
	const link = "https://behalf.example.com/approvals?in=demo"
	message := notify.Message{Subject: "up_write waits", Details: []string{"Rule: a", "Client: b"}, Path: "/approvals"}
	for format, want := range map[notify.Format]struct{ fields, link string }{
		notify.Slack: {"event id text url workspace", "<" + link + "|Open in Behalf>"},
		notify.Teams: {"attachments event id text type url workspace", link},
		notify.Discord: {
			"allowed_mentions content embeds event id text url workspace", "[Open in Behalf](" + link + ")",
		},
		notify.GoogleChat: {"text", "<" + link + "|Open in Behalf>"},
	} {
		var fields map[string]jsontext.Value
		Must(t, json.Unmarshal(format.Body(message), &fields))
		Equal(t, string(format), strings.Join(slices.Sorted(maps.Keys(fields)), " "), want.fields)
		Equal(t, string(format), shown(t, format, message), "up_write waits\nRule: a\nClient: b\n"+want.link)
	}
	Contains(t, string(notify.Discord.Body(message)), `"allowed_mentions":{"parse":[]}`)
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	marks := []string{
		"<!channel>", "<users/all>", "<at>", "<@1>", "@everyone", "#general", "https://", "a.example",
		"](b)", ":smile:",
		"*b*", "_i_", "a__u__b", "~s~", "`c`", "||s||", "{{DATE", "\n> ", "\u202e",
	}
	name := strings.Join(marks, " ")
	for _, format := range notify.Formats {
		text := shown(t, format, notify.Message{Subject: name, Details: []string{name}, Path: "/"})
		Lacks(t, text[:strings.LastIndex(text, "\n")], marks...)
		Equal(t, string(format)+" keeps the words", strings.Count(text, "everyone"), 2)
	}
}

func TestADiscordMessageKeepsWithinItsLimits(t *testing.T) {
	long := strings.Repeat(".", 5000)
	text := shown(t, notify.Discord,
		notify.Message{Subject: long, Details: slices.Repeat([]string{long}, 10), Path: "/"})
	content, description, _ := strings.Cut(text, "\n")
	Equal(t, "the content fits", utf8.RuneCountInString(content) <= 2000, true)
	Equal(t, "the description fits", utf8.RuneCountInString(description) <= 4096, true)
	Contains(t, description, "[Open in Behalf](")
}
