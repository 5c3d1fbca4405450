package notify

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// EventLimitReached tells that a member's agents have gone over a rule's limit.
const EventLimitReached = "limit.reached"

// episodeGap is how long a user must keep within a limit, once it has room again, before going over is news again.
const episodeGap = 15 * time.Minute

// Overrun is a call that was over a rule's limit.
type Overrun struct {
	Rule  *models.Rule
	Call  *models.Action
	Until time.Time // when the limit has room again
}

// BeginsEpisode notes the overrun, and reports whether it is the first of its episode.
// The transaction must hold the trail's lock, so that of several replicas only one is told so.
func BeginsEpisode(ctx context.Context, tx models.Querier, o Overrun) (bool, error) {
	counter, endsAt := o.Rule.Counter(o.Call.UserID), o.Until.Add(episodeGap)
	const prolong = "UPDATE limit_episodes SET ends_at = ? WHERE counter = ? AND ends_at > ?"
	prolonged, err := models.RowsChanged(tx.ExecContext(ctx, prolong, endsAt, counter, models.Now()))
	if err != nil || prolonged > 0 {
		return false, err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO limit_episodes (counter, ends_at) VALUES (?, ?)
		ON CONFLICT (counter) DO UPDATE SET ends_at = excluded.ends_at`, counter, endsAt)
	return true, err
}

// LimitReached tells the call's member, these admins and the webhooks.
func LimitReached(ctx context.Context, tx models.Querier, o Overrun, admins []string) error {
	further := "Further such calls are refused"
	if o.Rule.Verdict == models.VerdictApprove {
		further = "Further such calls need an approval"
	}
	return Enqueue(ctx, tx, Notice{
		WorkspaceID: o.Call.WorkspaceID, Event: EventLimitReached, Path: "/audit/" + o.Call.Ref,
		Subject: "The agents of " + o.Call.UserEmail + ` went over the limit of the rule "` + o.Rule.Name + `"`,
		Details: "The limit is " + o.Rule.Over.String() + ". " + further + " while they are over it.\n" +
			"If an agent is in a loop, stop it. An admin can pause all of a member's agents on the member's page.\n" +
			"This is not sent again until they have kept within the limit for " + models.WaitWords(episodeGap) + ".",
		To: append([]string{o.Call.UserEmail}, admins...),
	})
}

// SweepEpisodes deletes those that have ended.
func SweepEpisodes(ctx context.Context, db *models.DB) error {
	_, err := db.WriteOne(ctx, "DELETE FROM limit_episodes WHERE ends_at <= ?", models.Now())
	return err
}
