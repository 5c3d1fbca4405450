package api

import (
	"github.com/behalf-gateway/behalf/models/guard"
)

// CardRef names a card.
type CardRef struct {
	Ref string `json:"ref"`
}

// CheckApproval waits for the card of a call that the same grant parked.
func CheckApproval(r *Request, in CardRef) (guard.CardAnswer, error) {
	return r.Guard.Cards.Await(r.ctx, r.Session, in.Ref)
}
