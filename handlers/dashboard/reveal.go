package dashboard

import (
	"strconv"
	"strings"
	"time"
)

// revealKind is the session's key for the last thing of a kind that the visitor revealed, on the record.
type revealKind string

const (
	revealedCall revealKind = "revealed call"
	revealedCard revealKind = "revealed card"
)

// revealLifetime is for how long one recorded reveal shows its values, so that reloading the page is not another.
const revealLifetime = 5 * time.Minute

func (v *Visit) keepRevealed(kind revealKind, ref string) {
	v.Sessions.Put(v.ctx, string(kind), ref+" "+strconv.FormatInt(time.Now().Add(revealLifetime).Unix(), 10))
}

func (v *Visit) hasRevealed(kind revealKind, ref string) bool {
	end, isThis := strings.CutPrefix(v.Sessions.GetString(v.ctx, string(kind)), ref+" ")
	seconds, _ := strconv.ParseInt(end, 10, 64) // anything else has ended
	return isThis && time.Now().Unix() < seconds
}
