package config

import (
	"context"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Webhook is where notifications are posted.
type Webhook struct {
	Name   string        `yaml:"name"`
	URL    string        `yaml:"url,omitempty"`
	Secret string        `yaml:"secret,omitempty"`
	Format notify.Format `yaml:"format,omitempty"`
}

func (a application) webhooks(ctx context.Context) error {
	stored, err := notify.ListWebhooks(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return err
	}
	byName := map[string]*notify.Webhook{}
	for _, webhook := range stored {
		byName[webhook.Name] = webhook
		if a.prune && !slices.ContainsFunc(a.Webhooks, func(entry Webhook) bool { return entry.Name == webhook.Name }) {
			if err := webhook.Delete(ctx, a.change); err != nil {
				return err
			}
		}
	}
	return applyEach(ctx, a.File, "webhooks", a.Webhooks, func(w Webhook) string { return w.Name }, func(ctx context.Context, _ string, entry Webhook) error {
		if old := byName[entry.Name]; old != nil {
			return old.Replace(ctx, a.change, a.key, notify.WebhookSpec{
				URL: unlessKept(entry.URL), Secret: unlessKept(entry.Secret), Format: entry.Format,
			})
		}
		if entry.URL == registry.KeepSecret || entry.Secret == registry.KeepSecret {
			return models.Invalid("", "the webhook %s is new, so it has no url or secret to keep", models.Clip(entry.Name, 60))
		}
		return notify.AddWebhook(ctx, a.change, a.key, notify.WebhookSpec(entry))
	})
}

func unlessKept(value string) string {
	if value == registry.KeepSecret {
		return ""
	}
	return value
}

func describeWebhooks(ctx context.Context, q models.Querier, workspaceID string) (entries []Webhook, err error) {
	stored, err := notify.ListWebhooks(ctx, q, workspaceID)
	for _, webhook := range stored {
		entries = append(entries, Webhook{webhook.Name, registry.KeepSecret, registry.KeepSecret, webhook.Format})
	}
	return entries, err
}
