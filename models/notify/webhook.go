package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	maxWebhooks     = 20
	minSecretLength = 16
)

// Webhook is a URL that a workspace's notices are posted to.
type Webhook struct {
	bun.BaseModel `bun:"table:webhooks"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Name        string
	Format      Format // empty leaves it to the URL
	Sealed      []byte // the endpoint
	ByOperator  bool   // the operator set the URL, so it may be private
	UpdatedAt   time.Time
}

// endpoint is a webhook's secrets. The URL is one too: for Slack it is the only one.
type endpoint struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

func (w *Webhook) place() string { return "webhook " + w.ID }

func (w *Webhook) open(key *secrets.Key) (opened endpoint, err error) {
	plain, err := key.Open(w.Sealed, w.place())
	if err == nil {
		err = json.Unmarshal(plain, &opened)
	}
	return opened, err
}

// FormatInUse is the format that the webhook's notices are sent in.
func (w *Webhook) FormatInUse(key *secrets.Key) (Format, error) {
	to, err := w.open(key)
	return w.Format.at(to.URL), err
}

// ListWebhooks returns the workspace's webhooks, by name.
func ListWebhooks(ctx context.Context, q models.Querier, workspaceID string) ([]*Webhook, error) {
	var webhooks []*Webhook
	err := q.NewSelect().Model(&webhooks).Where("workspace_id = ?", workspaceID).Scan(ctx)
	slices.SortFunc(webhooks, func(a, b *Webhook) int { return strings.Compare(a.Name, b.Name) }) // the databases collate differently
	return webhooks, err
}

// GetWebhook returns the workspace's webhook with this id.
func GetWebhook(ctx context.Context, q models.Querier, workspaceID, id string) (*Webhook, error) {
	webhook := new(Webhook)
	err := q.NewSelect().Model(webhook).Where("workspace_id = ? AND id = ?", workspaceID, models.Storable(id)).Scan(ctx)
	return webhook, models.OrNotFound(err, "there is no such webhook in this workspace")
}

// WebhookSpec is what someone asks a webhook to be. An empty URL or secret keeps the stored one.
type WebhookSpec struct {
	Name, URL, Secret string
	Format            Format
}

// endpoint vets what was typed. Its errors never quote a value.
func (s WebhookSpec) endpoint() (typed endpoint, err error) {
	if typed.URL, err = models.CleanText("url", s.URL, 2000); err != nil {
		return typed, err
	}
	if parsed, err := url.Parse(typed.URL); typed.URL != "" && (err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http") {
		return typed, models.Invalid("url", "the URL must be of the form https://host/path")
	}
	if typed.Secret, err = models.CleanText("secret", s.Secret, 500); err == nil && typed.Secret != "" && len(typed.Secret) < minSecretLength {
		err = models.Invalid("secret", "the signing secret must have at least %d characters", minSecretLength)
	}
	return typed, err
}

// AddWebhook makes a webhook. Without a secret it gets a random one, for a receiver that checks no signature.
func AddWebhook(ctx context.Context, c *models.Change, key *secrets.Key, spec WebhookSpec) error {
	typed, fault := spec.endpoint()
	if err := cmp.Or(c.Actor.Require(models.SettingsManage), models.CheckName("webhook", spec.Name), fault); err != nil {
		return err
	}
	channels, err := Channels(ctx, c, c.Workspace.ID)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(channels, func(name string) bool { return strings.EqualFold(name, spec.Name) }):
		return models.Invalid("name", "the name %s is taken", spec.Name)
	case len(channels) > maxWebhooks:
		return models.Conflict("a workspace can have %d webhooks: delete one first", maxWebhooks)
	case typed.URL == "":
		return models.Invalid("url", "the new webhook %s needs a URL", spec.Name)
	}
	if err := spec.Format.check(typed.URL); err != nil {
		return err
	}
	typed.Secret = cmp.Or(typed.Secret, rand.Text())
	webhook := &Webhook{
		ID: models.NewID("wh"), WorkspaceID: c.Workspace.ID, Name: spec.Name, Format: spec.Format,
		ByOperator: c.Actor.Operator, UpdatedAt: c.Now,
	}
	webhook.Sealed = key.Seal(rawjson.Must(typed), webhook.place())
	if _, err := c.NewInsert().Model(webhook).Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "webhook.create", webhook.Name, nil, models.Fields{})
}

// Replace changes the webhook's URL, secret or format. Waiting deliveries use the new ones.
func (w *Webhook) Replace(ctx context.Context, c *models.Change, key *secrets.Key, spec WebhookSpec) error {
	typed, fault := spec.endpoint()
	if err := cmp.Or(c.Actor.Require(models.SettingsManage), fault); err != nil {
		return err
	}
	old, err := w.open(key)
	if err != nil {
		return err
	}
	if err := spec.Format.check(cmp.Or(typed.URL, old.URL)); err != nil {
		return err
	}
	changed := models.Fields{}
	if spec.Format != w.Format {
		changed["format"] = cmp.Or(string(spec.Format), "by its URL")
		w.Format = spec.Format
	}
	// The operator can vouch for someone else's URL by entering it again.
	if typed.URL != "" && (typed.URL != old.URL || c.Actor.Operator && !w.ByOperator) {
		changed["url"], w.ByOperator = "replaced", c.Actor.Operator
	}
	if typed.Secret != "" && typed.Secret != old.Secret {
		changed["secret"] = "replaced"
	}
	if len(changed) == 0 {
		return nil
	}
	w.Sealed, w.UpdatedAt = key.Seal(rawjson.Must(endpoint{cmp.Or(typed.URL, old.URL), cmp.Or(typed.Secret, old.Secret)}), w.place()), c.Now
	if _, err := c.NewUpdate().Model(w).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "webhook.update", w.Name, nil, changed)
}

// Delete removes the webhook, and what was waiting to be sent to it.
func (w *Webhook) Delete(ctx context.Context, c *models.Change) error {
	if err := c.Actor.Require(models.SettingsManage); err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(w).WherePK().Exec(ctx); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM notifications WHERE state = 'pending' AND target = ?", w.ID); err != nil {
		return err
	}
	return c.Note(ctx, "webhook.delete", w.Name, nil, nil)
}
