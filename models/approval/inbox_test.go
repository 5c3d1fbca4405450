package approval_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

// fillInbox parks cards a minute apart. Each has its name as its ref.
func (f fixture) fillInbox() {
	approvers := f.approverNeed()
	lasting := func(lifetime time.Duration) models.Need {
		need := approvers
		need.Lifetime = lifetime
		return need
	}
	for _, entry := range []struct {
		ref, member, tool string
		need              models.Need
		state             approval.State
	}{
		{"lapsed", "editor", "files_write", lasting(time.Minute), approval.Open},
		{"soon", "editor", "files_write", lasting(time.Hour), approval.Open},
		{"later", "viewer", "filesXwrite", lasting(day), approval.Open},
		{"voted", "editor", "crm_merge", lasting(2 * time.Hour), approval.Open},
		{"self", "editor", "crm_merge", requesterNeed(), approval.Open},
		{"own", "approver", "crm_merge", lasting(3 * time.Hour), approval.Open},
		{"running", "editor", "crm_merge", approvers, approval.Running},
		{"rejected", "viewer", "crm_merge", approvers, approval.Rejected},
	} {
		card := f.newCard(entry.member, entry.need)
		card.Ref, card.ToolName = entry.ref, entry.tool
		Must(f.T, f.tryPark(card))
		f.bringTo(card, entry.state)
		time.Sleep(time.Minute)
	}
	f.move("approver", &approval.Card{Ref: "voted"}, vote("shown"))
	other := fixture{f.Another("other")}
	other.park("editor", requesterNeed())
}

func (f fixture) list(reader string, filter approval.Filter) string {
	f.T.Helper()
	cards, err := approval.List(f.T.Context(), f.DB, f.state(), f.Actor(reader), filter)
	Must(f.T, err)
	var refs []string
	for _, card := range cards {
		refs = append(refs, card.Ref)
		Equal(f.T, "arguments in a list", len(card.SealedArguments), 0)
	}
	return strings.Join(refs, " ")
}

func TestTheInbox(t *testing.T) {
	const every = "running own self voted later soon lapsed rejected"
	run(t, "filters", func(t *testing.T, f fixture) {
		f.AddMember("ana", "viewer", "approver")
		f.AddMember("bob", "viewer")
		f.fillInbox()
		for _, test := range []struct {
			reader     string
			tray       approval.Tray
			text, want string
		}{
			// What they can still decide, soonest to expire first.
			{"approver", approval.ForMe, "", "soon later"},
			{"ana", approval.ForMe, "", "soon voted own later"},
			{"editor", approval.ForMe, "", "self"},
			{"admin", approval.ForMe, "", ""},

			{"viewer", approval.Mine, "", "later rejected"},
			{"support", approval.Mine, "", ""},
			{"approver", approval.Decided, "", "running rejected"},
			{"editor", approval.Decided, "", "running"},
			{"viewer", approval.Waiting, "", "later"},
			{"support", approval.Waiting, "", "own self voted later soon lapsed"},

			// Only audit.read shows cards that are neither theirs nor for them.
			{"support", approval.All, "", every},
			{"approver", approval.All, "", "running own voted later soon lapsed rejected"},
			{"viewer", approval.All, "", "later rejected"},
			{"bob", approval.All, "", ""},

			{"support", approval.All, " SOON ", "soon"},
			{"support", approval.All, "viewer@", "later rejected"},
			{"support", approval.All, "desk", every},
			{"support", approval.All, "files_write", "soon lapsed"},
			{"support", approval.All, "%", ""},
			{"viewer", approval.All, "crm", "rejected"},
		} {
			what := fmt.Sprintf("%s, tray %q, text %q", test.reader, test.tray, test.text)
			filter := approval.Filter{Tray: test.tray, Text: test.text, Limit: 50}
			Equal(t, what, f.list(test.reader, filter), test.want)
			count, err := approval.Count(t.Context(), f.DB, f.state(), f.Actor(test.reader), filter)
			Must(t, err)
			Equal(t, what+": count", count, len(strings.Fields(test.want)))
		}
		Equal(t, "a page", f.list("support", approval.Filter{Tray: approval.All, Offset: 2, Limit: 2}), "self voted")
	})
}
