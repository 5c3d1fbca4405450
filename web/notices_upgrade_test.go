package web_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestNoticesAndCardsFromBeforeAnUpgradeAreTold(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(releasesDir, "v0.1.0")
	storage := restore(t, dir, readNotes(t, dir))
	old, err := sql.Open("sqlite", filepath.Join(storage.Dir, web.DatabaseFile))
	Must(t, err)
	// Its webhook's receiver is long gone, so its three notices of new cards become mail that was tried once.
	_, err = old.ExecContext(t.Context(), `DELETE FROM webhooks; UPDATE notifications
		SET state = 'pending', channel = 'email', target = 'approver@example.com' WHERE event = 'card.opened'`)
	Must(t, err)
	Must(t, old.Close())

	app, err := openApp(t, storage)
	Must(t, err)
	now := models.Now()
	_, err = app.DB.WriteOne(t.Context(), "UPDATE notifications SET created_at = ?", now)
	Must(t, err)
	_, err = app.DB.WriteOne(t.Context(), "UPDATE approvals SET created_at = ?, expires_at = ? WHERE state = 'open'",
		now.Add(-time.Hour), now.Add(10*time.Minute))
	Must(t, err)
	Must(t, app.Announcer.Remind(t.Context()))
	mail := NewMailServer(t)
	sender := notify.NewSender(notify.Config{DB: app.DB, Mailer: mail.Mailer(), Describe: app.Announcer.Describe})
	Must(t, sender.SendDue(t.Context()))
	sender.Wait()
	mails := mail.To("approver")
	Equal(t, "mails, for the one card that is still open", len(mails), 2)
	Contains(t, fmt.Sprint(mails), "which needs approval", "Reminder: ", "Rule: writes")
}
