package grants

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// connected is a member's client with a fresh grant.
type connected struct {
	*Workspace
	server *Server
	client *Client
	first  *Issued
}

// withClient runs a test under a set clock.
func withClient(t *testing.T, name string, test func(*testing.T, *connected)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { test(t, connect(t)) })
	})
}

func connect(t *testing.T) *connected {
	ctx, w := t.Context(), New(t)
	key, err := secrets.NewKey(strings.Repeat("0123456789abcdef", 4))
	Must(t, err)
	tokens, err := Open(ctx, w.DB, key, Address{URL: "http://localhost"})
	Must(t, err)
	server := NewServer(ServerConfig{
		DB: w.DB, Tokens: tokens, MaxAge: models.DefaultLimits().GrantAge,
		StillEmployed: func(context.Context, string) (bool, error) { return true, nil },
	})
	client, _, err := server.Register(ctx, Metadata{RedirectURIs: []string{"http://localhost/cb"}}, "127.0.0.1")
	Must(t, err)
	verifier := oauth2.GenerateVerifier()
	request := &Request{Client: client, challenge: oauth2.S256ChallengeFromVerifier(verifier)}
	terms := Terms{Lifetime: server.MaxAge}
	redirect, err := server.Allow(ctx, request, w.ID, w.Member("editor").User.ID, models.Everything(), terms)
	Must(t, err)
	form, err := url.ParseQuery(strings.TrimPrefix(redirect, "?"))
	Must(t, err)
	form.Set("grant_type", "authorization_code")
	form.Set("code_verifier", verifier)
	first, err := server.Exchange(ctx, client, form)
	Must(t, err)
	return &connected{w, server, client, first}
}

func (c *connected) try(token string) (*Issued, error) {
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}
	return c.server.Exchange(c.T.Context(), c.client, form)
}

func (c *connected) refresh(token string) string {
	c.T.Helper()
	issued, err := c.try(token)
	Must(c.T, err)
	return issued.RefreshToken
}

func (c *connected) refusesAsReused(tokens ...string) {
	c.T.Helper()
	for _, token := range tokens {
		if _, err := c.try(token); !strings.Contains(fmt.Sprint(err), models.RefreshReused.Reason()) {
			c.T.Errorf("got %v, want a refusal that names the reuse", err)
		}
	}
	Equal(c.T, "revocations", len(c.Events("grant.revoke")), 1)
}

func (c *connected) storedTokens() int {
	count, err := c.DB.NewSelect().Model((*refreshToken)(nil)).Count(c.T.Context())
	Must(c.T, err)
	return int(count)
}

// process is one of a client's. It refreshes some minutes after its token expires, or after a long rest.
type process struct {
	token string
	due   time.Time
}

func TestProcessesOfOneClientNeverRevokeEachOther(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		sharesFile := seed%2 == 1
		withClient(t, fmt.Sprintf("seed %d, shared file %t", seed, sharesFile), func(t *testing.T, c *connected) {
			random := rand.New(rand.NewPCG(seed, 0))
			Equal(t, "seconds that a token lasts", c.first.ExpiresIn, 3600)
			file, expiry := c.first.RefreshToken, time.Now().Add(time.Hour)
			next, other := &process{file, expiry}, &process{file, expiry.Add(8 * time.Minute)}
			for range 60 {
				time.Sleep(time.Until(next.due))
				if sharesFile {
					next.token = file
				}
				given := next.token
				next.token = c.refresh(given)
				file = next.token
				if sharesFile && random.IntN(4) == 0 {
					file = c.refresh(given) // the other had read the file too, and writes it last
				}
				next.due = time.Now().Add(time.Hour + time.Duration(random.IntN(20))*time.Minute)
				if random.IntN(8) == 0 {
					next.due = next.due.Add(time.Duration(8+random.IntN(56)) * time.Hour)
				}
				if other.due.Before(next.due) {
					next, other = other, next
				}
			}
			Equal(t, "revocations", len(c.Events("grant.revoke")), 0)
			c.refusesAsReused(c.first.RefreshToken, next.token, other.token)
		})
	}
}

func TestTheGraceIsAnHourFromTheFirstUse(t *testing.T) {
	t.Parallel()
	withClient(t, "a use within it does not extend it", func(_ *testing.T, c *connected) {
		time.Sleep(14 * time.Hour)
		successor := c.refresh(c.first.RefreshToken)
		time.Sleep(time.Hour)
		c.refresh(c.first.RefreshToken)
		time.Sleep(time.Second)
		c.refusesAsReused(c.first.RefreshToken, successor)
	})
	withClient(t, "a token from before there were families", func(t *testing.T, c *connected) {
		_, err := c.DB.WriteOne(t.Context(), "UPDATE refresh_tokens SET family = '', created_at = NULL")
		Must(t, err)
		successor := c.refresh(c.first.RefreshToken)
		time.Sleep(2 * time.Hour)
		c.refusesAsReused(c.first.RefreshToken, c.refresh(successor))
	})
	withClient(t, "text that is of no family revokes nothing", func(t *testing.T, c *connected) {
		own := c.first.RefreshToken
		for _, token := range []string{"", own[:halfLength], own + "A", newFamily() + own[halfLength:]} {
			_, err := c.try(token)
			Equal(t, token, strings.Contains(fmt.Sprint(err), "is not known"), true)
		}
		c.refresh(own)
	})
}

func TestAGrantKeepsFewTokens(t *testing.T) {
	t.Parallel()
	withClient(t, "hour after hour", func(t *testing.T, c *connected) {
		for token, hour := c.first.RefreshToken, 0; hour < 10; hour++ {
			time.Sleep(61 * time.Minute)
			token = c.refresh(token)
		}
		Equal(t, "tokens", c.storedTokens(), 2)
	})
	withClient(t, "in a loop", func(t *testing.T, c *connected) {
		token := c.first.RefreshToken
		for range maxTokens + 10 {
			time.Sleep(time.Second)
			c.refresh(token)
			token = c.refresh(token)
		}
		Equal(t, "within the bound", c.storedTokens() <= 2*maxTokens, true)
		c.refusesAsReused(c.first.RefreshToken, token)
	})
}

func TestATokenDoesNotOutlastALoweredMaximumAge(t *testing.T) {
	t.Parallel()
	withClient(t, "by the minute", func(t *testing.T, c *connected) {
		c.server.MaxAge = 2 * time.Hour
		time.Sleep(110 * time.Minute)
		issued, err := c.try(c.first.RefreshToken)
		Must(t, err)
		Equal(t, "seconds", issued.ExpiresIn, 600)
	})
}
