package mcp

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
	"time"
)

// What one jar holds at most, as browsers promise.
const (
	maxCookies     = 50
	maxCookieBytes = 4096
)

// cookies is what one link's upstream has set. It lasts as long as the link.
type cookies struct {
	owner string
	link  *cookieJar

	mu      sync.Mutex
	members map[string]*cookieJar // where a link without an owner serves them all
}

func newCookies(owner string) *cookies {
	return &cookies{owner: owner, link: newCookieJar(), members: map[string]*cookieJar{}}
}

type memberKey struct{}

// withMember says for whom the requests under ctx are made, whichever link carries them.
func withMember(ctx context.Context, member string) context.Context {
	return context.WithValue(ctx, memberKey{}, member)
}

func (c *cookies) jarFor(ctx context.Context) *cookieJar {
	member, _ := ctx.Value(memberKey{}).(string)
	if member == "" || member == c.owner {
		return c.link
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members[member] == nil {
		c.members[member] = newCookieJar()
	}
	return c.members[member]
}

// cookieJar bounds the standard one.
type cookieJar struct {
	jar *cookiejar.Jar

	mu   sync.Mutex
	held map[cookieKey]bool
}

type cookieKey struct{ name, domain, path string }

func newCookieJar() *cookieJar {
	jar, _ := cookiejar.New(nil) // it has no error to return, and one origin needs no list of public suffixes
	return &cookieJar{jar: jar, held: map[cookieKey]bool{}}
}

func (j *cookieJar) cookiesFor(u *url.URL) []*http.Cookie { return j.jar.Cookies(u) }

func (j *cookieJar) keep(u *url.URL, set []*http.Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, cookie := range set {
		key := cookieKey{cookie.Name, cookie.Domain, cookie.Path}
		if len(cookie.Raw) <= maxCookieBytes && (j.held[key] || len(j.held) < maxCookies) {
			j.held[key] = true
			j.jar.SetCookies(u, []*http.Cookie{cookie})
		}
		if cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now()) {
			delete(j.held, key)
		}
	}
}

func (j *cookieJar) isUsed() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.held) > 0
}
