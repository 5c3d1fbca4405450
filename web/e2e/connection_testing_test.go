package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestASlowTestEndsOnTheOpenPage(t *testing.T) {
	t.Parallel()
	app := New(t)
	told := make(chan struct{})
	forward := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-told
		forward.ServeHTTP(w, r)
	}))
	answer := sync.OnceFunc(func() { close(told) })
	t.Cleanup(slow.Close)
	t.Cleanup(answer)

	b := signIn(t, app.URL, "admin")
	b.open("/connections/_new")
	b.fill("Name", "slow")
	b.fill("Environment", "staging")
	b.fill("URL", slow.URL)
	b.press("Add and test")
	b.sees("Added slow.", "Testing this connection")
	b.inspect("connection-testing")
	b.fill("Add or change", "role:viewer")

	answer()
	Eventually(t, "the page shows the result", func() bool { return !strings.Contains(b.text(), "Testing") })
	b.sees("passed. Its tools are listed below.", "Healthy")
	Equal(t, "what was typed meanwhile", b.eval(`document.querySelector("#f-subject").value`), "role:viewer")
	Equal(t, "parts that still poll", b.eval(`String(document.querySelectorAll("main [hx-get]").length)`), "0")
	b.press("Accept selected")
	b.sees("slow_echo")
}
