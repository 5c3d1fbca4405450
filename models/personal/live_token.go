package personal

import (
	"maps"
	"sync"
	"weak"

	"github.com/behalf-gateway/behalf/models/secrets"
)

// LiveToken is the latest token of one OAuth account that this replica has opened. Its sessions and calls share it.
type LiveToken struct {
	mu     sync.Mutex
	latest Opened
}

// liveTokens finds them by the account's id. One is forgotten when no session or call holds it.
type liveTokens struct {
	mu   sync.Mutex
	byID map[string]weak.Pointer[LiveToken]
}

// Live returns the account's live token, which is this one unless a later one is known.
func (k *Keeper) Live(opened Opened) *LiveToken {
	l := &k.liveTokens
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID == nil {
		l.byID = map[string]weak.Pointer[LiveToken]{}
	}
	token := l.byID[opened.ID].Value()
	if token == nil {
		maps.DeleteFunc(l.byID, func(_ string, held weak.Pointer[LiveToken]) bool { return held.Value() == nil })
		token = new(LiveToken)
		l.byID[opened.ID] = weak.Make(token)
	}
	token.mu.Lock()
	defer token.mu.Unlock()
	if opened.Serial >= token.latest.Serial {
		token.latest = opened
	}
	return token
}

// Latest returns the token to use now.
func (t *LiveToken) Latest() Opened {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

// Authorization is the header that carries it.
func (t *LiveToken) Authorization() string { return "Bearer " + t.Latest().Secret }

// Masker recognises it, and the one before it.
func (t *LiveToken) Masker() secrets.Masker { return t.Latest().Masker }
