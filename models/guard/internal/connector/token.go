package connector

import "github.com/behalf-gateway/behalf/models/secrets"

// Token is an OAuth access token, which is renewed while a session goes on. It is safe for concurrent use.
type Token interface {
	// Authorization is the header to send now.
	Authorization() string
	// Masker recognises the token, and those that came just before it.
	Masker() secrets.Masker
}
