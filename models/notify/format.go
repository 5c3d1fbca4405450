package notify

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Format is the chat service whose kind of body a webhook gets.
type Format string

// The formats.
const (
	Slack      Format = "slack"
	Teams      Format = "teams"
	Discord    Format = "discord"
	GoogleChat Format = "google_chat"
)

// Formats lists them all.
var Formats = []Format{Slack, Teams, Discord, GoogleChat}

// Label is the service's name.
func (f Format) Label() string {
	return map[Format]string{Slack: "Slack", Teams: "Teams", Discord: "Discord", GoogleChat: "Google Chat"}[f]
}

const discordWebhook = `^((ptb|canary)\.)?discord(app)?\.com/api/(v\d+/)?webhooks/[^/]+/[^/]+`

// serviceURLs match the host and path of each service's webhooks.
var serviceURLs = map[Format]*regexp.Regexp{
	Slack:      regexp.MustCompile(`^hooks\.slack(-gov)?\.com/services/|` + discordWebhook + `/slack/?$`),
	Discord:    regexp.MustCompile(discordWebhook + `/?$`),
	GoogleChat: regexp.MustCompile(`^chat\.googleapis\.com/`),
	Teams: regexp.MustCompile(
		`^[^/]+\.(logic\.azure\.(com|us)|api\.powerplatform\.com)/(.*/)?workflows/|^[^/]+\.webhook\.office\.com/`),
}

// formatOfURL is the one format that works at the address, or "" if the address does not tell.
func formatOfURL(address string) Format {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	for format, pattern := range serviceURLs {
		if pattern.MatchString(strings.ToLower(parsed.Hostname()) + parsed.Path) {
			return format
		}
	}
	return ""
}

// at is the format that a webhook with this setting sends to the address.
func (f Format) at(address string) Format { return cmp.Or(formatOfURL(address), f, Slack) }

// check refuses a setting that is no format, or that the service at the address would not show.
func (f Format) check(address string) error {
	if f == "" {
		return nil
	}
	if err := models.OneOf("format", f, Formats...); err != nil {
		return err
	}
	if needed := f.at(address); needed != f {
		return models.Invalid("format", "this URL takes the format %s, and would show nothing in %s", needed, f)
	}
	return nil
}
