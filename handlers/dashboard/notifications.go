package dashboard

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/views"
)

const notificationsPath = "/settings/notifications"

// Notifications shows where notices go, and what became of the last ones.
func Notifications(v *Visit) error { return v.showNotifications(formOf()) }

func (v *Visit) showNotifications(form views.Form) error {
	page := views.NotificationSettings{Form: form, MailReady: v.Mailer.Ready()}
	webhooks, err := notify.ListWebhooks(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	for _, webhook := range webhooks {
		format, err := webhook.FormatInUse(v.Key)
		if err != nil {
			return err
		}
		page.Webhooks = append(page.Webhooks, views.WebhookChannel{Webhook: webhook, InUse: format})
	}
	if page.Deliveries, err = notify.Recent(v.ctx, v.DB, v.workspaceID()); err != nil {
		return err
	}
	return v.render(views.Notifications(v.shell(), page))
}

func (v *Visit) webhookSpec() notify.WebhookSpec {
	return notify.WebhookSpec{
		Name: strings.TrimSpace(v.FormValue("name")), URL: v.FormValue("url"), Secret: v.FormValue("secret"),
		Format: notify.Format(v.FormValue("format")),
	}
}

// AddWebhook makes a webhook.
func AddWebhook(v *Visit) error {
	if err := v.change(func(c *models.Change) error { return notify.AddWebhook(v.ctx, c, v.Key, v.webhookSpec()) }); err != nil {
		return v.retry(err, v.showNotifications)
	}
	return v.done(notificationsPath, "The webhook is added. Send a test to check it.")
}

// Webhook offers to replace a webhook's secrets or format, or to delete it.
func Webhook(v *Visit) error { return v.showWebhook(formOf()) }

func (v *Visit) showWebhook(form views.Form) error {
	webhook, err := notify.GetWebhook(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	if !form.Has("format") {
		form.Set("format", string(webhook.Format))
	}
	return v.render(views.Webhook(v.shell(), webhook, form))
}

func (v *Visit) changeWebhook(fn func(*models.Change, *notify.Webhook) error) error {
	return v.change(func(c *models.Change) error {
		webhook, err := notify.GetWebhook(v.ctx, c, c.Workspace.ID, v.Param("id"))
		if err != nil {
			return err
		}
		return fn(c, webhook)
	})
}

// ReplaceWebhook changes a webhook's URL, secret or format.
func ReplaceWebhook(v *Visit) error {
	if err := v.changeWebhook(func(c *models.Change, w *notify.Webhook) error { return w.Replace(v.ctx, c, v.Key, v.webhookSpec()) }); err != nil {
		return v.retry(err, v.showWebhook)
	}
	return v.done(notificationsPath, "The webhook is saved.")
}

// DeleteWebhook removes a webhook.
func DeleteWebhook(v *Visit) error {
	webhook, err := notify.GetWebhook(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	return v.ask(views.Question{
		Title: "Delete the webhook " + webhook.Name + "?", Yes: "Delete webhook", Cancel: v.back(notificationsPath),
		Consequence: "Its URL and secret are erased. Notices that wait for it are dropped, and rules that name it no longer notify there.",
	}, func() error {
		if err := v.changeWebhook(func(c *models.Change, w *notify.Webhook) error { return w.Delete(v.ctx, c) }); err != nil {
			return err
		}
		return v.done(notificationsPath, "The webhook is deleted.")
	})
}

// TestWebhook posts a test to a webhook.
func TestWebhook(v *Visit) error {
	webhook, err := notify.GetWebhook(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	return v.sendTest(webhook, webhook.Name)
}

// TestMail mails a test to the visitor.
func TestMail(v *Visit) error { return v.sendTest(nil, v.Actor.Email) }

func (v *Visit) sendTest(webhook *notify.Webhook, name string) error {
	delivery, err := v.Notifier.Test(v.ctx, v.workspaceID(), v.Actor, webhook)
	if err != nil {
		return err
	}
	if delivery.State != notify.Sent {
		return v.warn(notificationsPath, "The test to "+name+" failed. "+models.Sentence(delivery.LastError))
	}
	return v.done(notificationsPath, "The test was sent to "+name+".")
}
