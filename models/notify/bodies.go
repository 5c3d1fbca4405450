package notify

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const linkLabel = "Open in Behalf"

// body is the JSON that the format's service takes.
func (f Format) body(l letter) []byte {
	switch f {
	case Teams:
		return rawjson.Must(teamsBody(l))
	case Discord:
		return rawjson.Must(discordBody(l))
	case GoogleChat:
		return rawjson.Must(googleChatBody(l))
	default:
		return rawjson.Must(slackBody(l))
	}
}

// slackMessage holds the documented fields. Slack shows the text; it, Teams and Discord ignore the rest.
type slackMessage struct {
	ID        string `json:"id"`
	Event     string `json:"event"`
	Workspace string `json:"workspace"`
	URL       string `json:"url"`
	Text      string `json:"text"`
}

func slackBody(l letter) slackMessage {
	text := slackEntities.Replace(inert(l.text())) + "\n<" + l.link + "|" + linkLabel + ">"
	return slackMessage{ID: l.id, Event: l.event, Workspace: l.workspace, URL: l.link, Text: text}
}

// googleChatMessage has no other field, since Google Chat refuses those that it does not know.
type googleChatMessage struct {
	Text string `json:"text"`
}

func googleChatBody(l letter) googleChatMessage {
	return googleChatMessage{Text: withoutMarkup(l.text()) + "\n<" + l.link + "|" + linkLabel + ">"}
}

// maxDiscordDescription is Discord's limit on an embed's description, less room for an ellipsis.
const maxDiscordDescription = 4090

type discordMessage struct {
	slackMessage
	Content         string          `json:"content"`
	Embeds          []discordEmbed  `json:"embeds"`
	AllowedMentions discordMentions `json:"allowed_mentions"`
}

type discordEmbed struct {
	Description string `json:"description"`
}

type discordMentions struct {
	Parse []string `json:"parse"`
}

func discordBody(l letter) discordMessage {
	link := "\n[" + linkLabel + "](" + l.link + ")"
	details := models.Clip(withoutMarkup(strings.Join(l.details, "\n")), max(0, maxDiscordDescription-len(link)))
	return discordMessage{
		slackMessage:    slackBody(l),
		Content:         withoutMarkup(l.subject),
		Embeds:          []discordEmbed{{Description: strings.TrimSpace(details + link)}},
		AllowedMentions: discordMentions{Parse: []string{}},
	}
}

type teamsMessage struct {
	slackMessage
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string       `json:"contentType"`
	Content     adaptiveCard `json:"content"`
}

type adaptiveCard struct {
	Schema  string          `json:"$schema"`
	Type    string          `json:"type"`
	Version string          `json:"version"`
	Body    []richTextBlock `json:"body"`
	Actions []openURL       `json:"actions"`
}

// richTextBlock is the one kind of text in an Adaptive Card that is not read as Markdown.
type richTextBlock struct {
	Type    string    `json:"type"`
	Spacing string    `json:"spacing"`
	Inlines []textRun `json:"inlines"`
}

type textRun struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Weight string `json:"weight"`
}

type openURL struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

func teamsLine(text, weight string) richTextBlock {
	run := textRun{Type: "TextRun", Text: withoutMarkup(text), Weight: weight}
	return richTextBlock{Type: "RichTextBlock", Spacing: "small", Inlines: []textRun{run}}
}

func teamsBody(l letter) teamsMessage {
	card := adaptiveCard{
		Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2",
		Body:    []richTextBlock{teamsLine(l.subject, "bolder")},
		Actions: []openURL{{Type: "Action.OpenUrl", Title: linkLabel, URL: l.link}},
	}
	for _, detail := range l.details {
		card.Body = append(card.Body, teamsLine(detail, "default"))
	}
	return teamsMessage{
		slackMessage: slackBody(l), Type: "message",
		Attachments: []teamsAttachment{{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}},
	}
}
