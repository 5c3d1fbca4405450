package mcp_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestABalancerPinsEachMemberByTheirOwnCookie(t *testing.T) {
	onEveryHTTPKind(t, func(t *testing.T, kind upstreamtest.Options) {
		nodes := []behind{newBehind(t, kind), newBehind(t, kind)}
		var visitors atomic.Int32
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			pin, err := r.Cookie("pin")
			if err != nil {
				pin = &http.Cookie{Name: "pin", Value: fmt.Sprint(visitors.Add(1)), Path: "/"}
				http.SetCookie(w, pin)
			}
			visitor, _ := strconv.Atoi(pin.Value)
			nodes[visitor%2].pass(w, r)
		})
		ana, bo := c.cookieOf("ana"), c.cookieOf("bo")
		contains(t, ana, "pin=")
		contains(t, bo, "pin=")
		equal(t, "two members have one cookie", ana == bo, false)
		equal(t, "ana's next", c.cookieOf("ana"), ana)
		equal(t, "bo's next", c.cookieOf("bo"), bo)
		c.wantHealth("up")
	})
}

// cookieOf returns the Cookie header that a member's call has.
func (c *client) cookieOf(member string) string {
	c.t.Helper()
	c.target.Owner = member
	_, rest, _ := strings.Cut(c.text("env", ""), "Cookie: ")
	cookie, _, _ := strings.Cut(rest, "\r\n")
	return cookie
}

func TestACookieThatACallSetsGoesOnlyToItsMember(t *testing.T) {
	onEveryHTTPKind(t, func(t *testing.T, kind upstreamtest.Options) {
		behind := newBehind(t, kind)
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(peek(r).body, "sign in") {
				w.Header().Set("Set-Cookie", "user=ana; Path=/")
			}
			behind.pass(w, r)
		})
		c.target.Owner = "ana"
		c.text("write", `{"do":"sign in"}`)
		eventually(t, "ana's cookie", func() bool { return c.cookieOf("ana") == "user=ana" })
		equal(t, "bo's", c.cookieOf("bo"), "")
		equal(t, "nobody's", c.cookieOf(""), "")
	})
}

func TestCookiesAreBoundedAndADeletedOneMakesRoom(t *testing.T) {
	t.Parallel()
	behind := newBehind(t, upstreamtest.Options{Modern: true})
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch body := peek(r).body; {
		case strings.Contains(body, "flood"):
			w.Header().Add("Set-Cookie", "large="+strings.Repeat("x", 5000))
			for i := range 80 {
				w.Header().Add("Set-Cookie", fmt.Sprintf("c%d=v", i))
			}
		case strings.Contains(body, "rotate"):
			w.Header()["Set-Cookie"] = []string{"c0=; Max-Age=0", "next=v"}
		}
		behind.pass(w, r)
	})
	c.text("write", `{"do":"flood"}`)
	equal(t, "cookies", strings.Count(c.cookieOf(""), "=v"), 50)
	c.text("write", `{"do":"rotate"}`)
	kept := c.cookieOf("")
	contains(t, kept, "next=v")
	equal(t, "the deleted or the large one is sent", strings.Contains(kept, "c0=") || strings.Contains(kept, "large"), false)
}
