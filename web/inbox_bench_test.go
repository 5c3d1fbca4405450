package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var liveStamp = regexp.MustCompile(views.ShownHeader + `&#34;:&#34;(\w+)`)

// BenchmarkInbox times an approver's page, and its question whether the list has changed, with 50 cards open for each member.
func BenchmarkInbox(b *testing.B) {
	for _, members := range []int{1, 60} {
		app := New(b)
		app.ConnectHTTP("up", upstreamtest.Options{})
		app.Apply("plan: unlimited\n" + writesNeedAnApprover)
		for member := range members {
			name := fmt.Sprint("member", member)
			app.AddMember(name, "editor")
			client := app.Client(name)
			for id := range 50 {
				parked := client.Call("up_write", fmt.Sprintf(`{"sql":"update orders set paid = true where id = %d"}`, id))
				Equal(b, "the answer", parked.Code(), "awaiting_user_approval")
			}
		}
		approver := app.SignIn("approver")
		b.Run(fmt.Sprintf("%d cards/page", members*50), func(b *testing.B) {
			for b.Loop() {
				Equal(b, "the status", approver.Get("/approvals").Status, http.StatusOK)
			}
		})
		poll, err := http.NewRequestWithContext(b.Context(), http.MethodGet, app.URL+"/approvals", nil)
		Must(b, err)
		poll.Header.Set("HX-Request", "true")
		poll.Header.Set(views.ShownHeader, liveStamp.FindStringSubmatch(approver.Get("/approvals").Body)[1])
		b.Run(fmt.Sprintf("%d cards/poll", members*50), func(b *testing.B) {
			for b.Loop() {
				answer, err := Send(approver.HTTP, poll)
				Must(b, err)
				Equal(b, "the status", answer.Status, http.StatusNoContent)
			}
		})
		app.Stop()
	}
}
