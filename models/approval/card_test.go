package approval_test

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

func TestAnHourIsOfferedOnlyIfEveryRuleAllowsIt(t *testing.T) {
	allows, forbids := models.Need{AllowHour: true}, models.Need{}
	for name, test := range map[string]struct {
		needs []models.Need
		want  bool
	}{
		"all":  {[]models.Need{allows, allows}, true},
		"some": {[]models.Need{allows, forbids}, false},
		"none": {[]models.Need{forbids}, false},
	} {
		Equal(t, name, (&approval.Card{Needs: test.needs}).OffersHour(), test.want)
	}
}

func TestOnlyAnEndedCardWithoutPayloadsIsPurged(t *testing.T) {
	ended := time.Unix(1, 0)
	for name, test := range map[string]struct {
		card approval.Card
		want bool
	}{
		"not ended":      {approval.Card{}, false},
		"with a preview": {approval.Card{EndedAt: ended, SealedPreview: []byte("x")}, false},
		"with a reply":   {approval.Card{EndedAt: ended, SealedReply: []byte("x")}, false},
		"with neither":   {approval.Card{EndedAt: ended}, true},
	} {
		Equal(t, name, test.card.IsPurged(), test.want)
	}
}

func TestOpenAndLiveCards(t *testing.T) {
	run(t, "counts", func(t *testing.T, f fixture) {
		for _, state := range states {
			f.bringTo(f.park("editor", requesterNeed()), state)
		}
		f.park("viewer", requesterNeed())
		fixture{f.Another("other")}.park("editor", requesterNeed())

		own, err := approval.CountOpen(t.Context(), f.DB, f.ID, f.Member("editor").User.ID)
		Must(t, err)
		Equal(t, "one member's in one workspace", own, 1)
		all, err := approval.CountAllOpen(t.Context(), f.DB)
		Must(t, err)
		Equal(t, "everyone's", all, 3)
		time.Sleep(time.Hour)
		all, err = approval.CountAllOpen(t.Context(), f.DB)
		Must(t, err)
		Equal(t, "everyone's after their expiry", all, 0)
	})
	run(t, "the live ones are open or running, even past their expiry", func(t *testing.T, f fixture) {
		f.record(models.Action{Ref: "run", Status: models.StatusUnknown})
		for _, state := range states {
			card := f.bringTo(f.park("editor", requesterNeed()), state)
			if state == approval.Open {
				f.move("editor", card, vote("shown"))
			}
		}
		time.Sleep(day)
		live, err := approval.ListLive(t.Context(), f.DB)
		Must(t, err)
		Equal(t, "live cards", len(live), 2)
		runStatus := map[approval.State]models.Status{approval.Running: models.StatusUnknown}
		for _, card := range live {
			Equal(t, "voted", card.Voted, card.State == approval.Open)
			Equal(t, "its run's status", card.RunStatus, runStatus[card.State])
			Equal(t, "its workspace's version", card.Version, f.state().Workspace.Version)
		}
	})
}
