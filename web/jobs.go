package web

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/forms"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/passkey"
)

// schedule starts every background job.
func (a *App) schedule(heart *audit.Heart) {
	every := a.Jobs.Every
	a.Guard.Schedule(a.Jobs)
	every(audit.BeatInterval, "heartbeat", func(ctx context.Context) error {
		// It is the one write that an idle server makes, so its outcome says whether the database takes writes.
		err := heart.Beat(ctx)
		a.unwritable.Store(err != nil)
		return err
	})
	every(time.Minute, "sweep cards", func(ctx context.Context) error { return approval.SweepCards(ctx, a.DB) })
	every(time.Minute, "sweep previews", func(ctx context.Context) error { return approval.SweepPermits(ctx, a.DB) })
	every(10*time.Minute, "sweep counted calls", func(ctx context.Context) error { return audit.SweepCounts(ctx, a.DB) })
	every(time.Hour, "sweep limits' episodes", func(ctx context.Context) error { return notify.SweepEpisodes(ctx, a.DB) })
	every(500*time.Millisecond, "publish scheduled pages", func(ctx context.Context) error { return content.PublishDue(ctx, a.DB) })
	every(10*time.Minute, "sweep browser sessions", models.SessionStore{DB: a.DB}.Sweep)
	every(time.Hour, "sweep resource links", func(ctx context.Context) error { return models.SweepLinks(ctx, a.DB) })
	every(10*time.Minute, "sweep forms", func(ctx context.Context) error { return forms.Sweep(ctx, a.DB) })
	every(time.Minute, "sweep passkey challenges", func(ctx context.Context) error { return passkey.Sweep(ctx, a.DB) })
	every(500*time.Millisecond, "send notifications", a.Notifier.SendDue)
	every(500*time.Millisecond, "remind of cards", a.Announcer.Remind)
	every(500*time.Millisecond, "mail invites", a.Invites.SendDue)
	every(200*time.Millisecond, "mail password links", a.Resets.SendAsked)
	every(10*time.Minute, "sweep password links", a.Resets.Sweep)
	every(500*time.Millisecond, "index the trail", func(ctx context.Context) error { return audit.Index(ctx, a.DB) })
	every(200*time.Millisecond, "tend chats", a.Assistant.Tend)
	every(time.Second, "reload signing keys", a.Tokens.Reload)
	every(10*time.Minute, "sweep OAuth", a.OAuth.Sweep)
	every(10*time.Minute, "sweep readers' links", a.Links.Sweep)
	every(10*time.Minute, "sweep question counts", a.Assistant.SweepQuestions)
	every(time.Minute, "look for leavers", a.SSO.FindLeavers)
	every(10*time.Minute, "sweep notifications", a.Notifier.Sweep)
	every(time.Second, "seal the trail", a.Chain.Seal)
	every(time.Second, "purge the trail", a.Chain.PurgeHourly)
	every(time.Second, "watch the key and the schema", a.watchDatabase)
}
