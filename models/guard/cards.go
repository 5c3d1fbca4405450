package guard

import (
	"errors"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Cards is the parked calls: who may see them, the votes on them, and their one run.
type Cards struct {
	guard    *Guard
	db       *models.DB
	key      *secrets.Key
	resuming jobs.Flights
	// queued holds the refs of approved cards that wait their turn on this replica.
	queued sync.Map
}

func callerOf(card *approval.Card) Caller {
	return Caller{WorkspaceID: card.WorkspaceID, UserID: card.UserID, Surface: card.Source, GrantID: card.GrantID, SessionID: card.SessionID}
}

// ignoreMoved takes it for done if someone else has moved the card on.
func ignoreMoved(err error) error {
	if errors.Is(err, approval.ErrMoved) {
		return nil
	}
	return err
}

func argumentsPlace(ref string) string { return "arguments of card " + ref }
func previewPlace(ref string) string   { return "preview of card " + ref }

func (cs *Cards) openPreview(card *approval.Card) (preview CardPreview, err error) {
	plain, err := cs.key.Open(card.SealedPreview, previewPlace(card.Ref))
	if err == nil {
		err = json.Unmarshal(plain, &preview, rawjson.Lenient)
	}
	return preview, err
}

func (cs *Cards) sealPreview(ref string, preview CardPreview) []byte {
	return cs.key.Seal(rawjson.Must(preview), previewPlace(ref))
}
