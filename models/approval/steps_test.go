package approval_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

var states = []approval.State{
	approval.Open, approval.Running, approval.Done, approval.Rejected, approval.Expired, approval.Cancelled,
}

func TestEachMoveStartsFromOneStateOnly(t *testing.T) {
	for name, test := range map[string]struct {
		step     move
		from, to approval.State
	}{
		"claim":   {claim, approval.Open, approval.Running},
		"finish":  {endAs(approval.Done), approval.Running, approval.Done},
		"reject":  {endAs(approval.Rejected), approval.Open, approval.Rejected},
		"expire":  {endAs(approval.Expired), approval.Open, approval.Expired},
		"cancel":  {endAs(approval.Cancelled), approval.Open, approval.Cancelled},
		"vote":    {vote("shown"), approval.Open, approval.Open},
		"refresh": {refresh, approval.Open, approval.Open},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			bystander := f.bringTo(f.park("viewer", requesterNeed()), test.from)
			for _, state := range states {
				// This copy still says open, as does that of a caller who lost a race.
				card := f.park("editor", f.approverNeed())
				f.bringTo(card, state)
				if state != test.from {
					f.refuse("from "+string(state), card, test.step)
					continue
				}
				f.move("approver", card, test.step)
				Equal(t, "state", f.stored(card).State, test.to)
			}
			Equal(t, "another card's state", f.stored(bystander).State, test.from)
		})
	}
}

func TestACardLastsAsLongAsItsShortestNeed(t *testing.T) {
	for name, test := range map[string]struct {
		lifetimes []time.Duration
		want      time.Duration
	}{
		"one need":       {[]time.Duration{3 * time.Hour}, 3 * time.Hour},
		"shortest first": {[]time.Duration{time.Minute, time.Hour, day}, time.Minute},
		"shortest last":  {[]time.Duration{day, time.Hour, time.Minute}, time.Minute},
		"a week at most": {[]time.Duration{30 * day}, 7 * day},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			var needs []models.Need
			for _, lifetime := range test.lifetimes {
				needs = append(needs, models.Need{Rule: lifetime.String(), Count: 1, Lifetime: lifetime})
			}
			inTime := f.stored(f.park("editor", needs...))
			late := f.stored(f.park("editor", needs...))
			Equal(t, "lifetime", time.Until(late.ExpiresAt), test.want)

			time.Sleep(test.want - tick)
			Equal(t, "open at its last moment", inTime.IsOpenAt(time.Now()), true)
			f.move("editor", inTime, claim)
			Equal(t, "its run", f.stored(inTime).RunRef, "run")
			Equal(t, "open while it runs", f.stored(inTime).IsOpenAt(time.Now()), false)

			time.Sleep(tick)
			Equal(t, "open at its expiry", late.IsOpenAt(time.Now()), false)
			f.refuse("a claim at its expiry", late, claim)
			f.move("editor", inTime, endAs(approval.Done))
			Equal(t, "a run that outlasts the expiry", f.stored(inTime).State, approval.Done)
		})
	}
}

func TestAnEndingErasesTheArgumentsAndKeepsTheOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		from    approval.State
		ending  approval.Ending
		pending bool
	}{
		"done":      {approval.Running, approval.Ending{State: approval.Done, SealedReply: []byte("reply")}, true},
		"rejected":  {approval.Open, approval.Ending{State: approval.Rejected, By: "ana", Reason: "not now"}, true},
		"withdrawn": {approval.Open, approval.Ending{State: approval.Cancelled, By: "editor"}, true},
		// After a card that nobody decided, a repeat opens a new one.
		"cancelled": {approval.Open, approval.Ending{State: approval.Cancelled, Reason: "banned"}, false},
		"expired":   {approval.Open, approval.Ending{State: approval.Expired}, false},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			card := f.bringTo(f.park("editor", requesterNeed()), test.from)
			Equal(t, "arguments before", string(card.SealedArguments), "arguments")
			Equal(t, "ended before", f.hasEnded(card), false)
			time.Sleep(time.Minute)
			test.ending.SealedPreview = []byte("kept")
			f.move("approver", card, end(test.ending))

			card = f.stored(card)
			Equal(t, "arguments", string(card.SealedArguments), "")
			Equal(t, "preview", string(card.SealedPreview), "kept")
			Equal(t, "reply", string(card.SealedReply), string(test.ending.SealedReply))
			Equal(t, "ended by", card.EndedBy, test.ending.By)
			Equal(t, "reason", card.Reason, test.ending.Reason)
			Equal(t, "ended after", card.EndedAt.Sub(card.CreatedAt), time.Minute)
			Equal(t, "ended", f.hasEnded(card), true)
			Equal(t, "pending", f.pending(card.Holder, card.Digest) == card.Ref, test.pending)
		})
	}
}

func (f fixture) hasEnded(card *approval.Card) bool {
	ended, err := approval.HasEnded(f.T.Context(), f.DB, card.Ref)
	Must(f.T, err)
	return ended
}

func (f fixture) pending(holder, digest string) string {
	ref, err := approval.Pending(f.T.Context(), f.DB, holder, digest)
	Must(f.T, err)
	return ref
}

func TestVotes(t *testing.T) {
	run(t, "each member counts once, oldest first", func(t *testing.T, f fixture) {
		card := f.park("editor", f.approverNeed())
		for _, member := range []string{"viewer", "approver"} {
			time.Sleep(time.Second)
			f.move(member, card, vote("shown"))
		}
		time.Sleep(time.Second)
		f.Unchanged("a second vote", func() { f.move("viewer", card, vote("shown")) })

		want := f.Member("viewer").User.ID + " " + f.Member("approver").User.ID
		Equal(t, "approvers", strings.Join(f.stored(card).Clearance().Approvers, " "), want)
		Equal(t, "admin events", len(f.Events("approval.approve")), 2)
		Equal(t, "votes", f.votesOn(card.Ref), "viewer@example.com: fine; approver@example.com: fine; ")
		Equal(t, "votes on no card", f.votesOn(), "")
	})
	run(t, "a refresh drops them, and what was shown before it counts no more", func(t *testing.T, f fixture) {
		card := f.park("editor", f.approverNeed())
		other := f.park("editor", f.approverNeed())
		f.move("approver", card, vote("shown"))
		f.move("approver", other, vote("shown"))
		time.Sleep(time.Minute)
		f.move("approver", card, refresh)

		fresh := f.stored(card)
		Equal(t, "preview", string(fresh.SealedPreview), "new preview")
		Equal(t, "votes", len(fresh.Votes), 0)
		Equal(t, "time left", time.Until(fresh.ExpiresAt), 59*time.Minute)
		Equal(t, "another card's votes", len(f.stored(other).Votes), 1)
		Equal(t, "admin events", len(f.Events("approval.refresh")), 1)
		f.refuse("a vote for the old preview", fresh, vote("shown"))
		f.refuse("a claim with the old preview", card, claim)

		f.move("approver", fresh, vote("shown anew"))
		f.move("approver", fresh, claim)
		Equal(t, "state", f.stored(card).State, approval.Running)
	})
}

func (f fixture) votesOn(refs ...string) (text string) {
	votes, err := approval.VotesOn(f.T.Context(), f.DB, refs)
	Must(f.T, err)
	for _, vote := range votes {
		text += fmt.Sprintf("%s: %s; ", vote.Email, vote.Comment)
	}
	return text
}

func TestCollecting(t *testing.T) {
	run(t, "a call has one card until its outcome is collected, once", func(t *testing.T, f fixture) {
		card := f.park("editor", requesterNeed())
		Equal(t, "the same call", f.pending(card.Holder, card.Digest), card.Ref)
		Equal(t, "another holder's", f.pending("another grant", card.Digest), "")
		Equal(t, "another call", f.pending(card.Holder, "another call"), "")
		repeat := f.newCard("editor", requesterNeed())
		repeat.Digest = card.Digest
		f.Unchanged("a second card", func() { Equal(t, "it is refused", f.tryPark(repeat) != nil, true) })

		done := f.bringTo(card, approval.Done)
		f.refuse("collecting with an old copy", card, collect)
		f.move("editor", done, collect)
		Equal(t, "once collected", f.pending(card.Holder, card.Digest), "")
		f.refuse("collecting again", done, collect)
		Must(t, f.tryPark(repeat))
		Equal(t, "after a repeat", f.pending(card.Holder, card.Digest), repeat.Ref)
	})
	run(t, "an outcome waits for a day after its end", func(t *testing.T, f fixture) {
		need := requesterNeed()
		need.Lifetime = 7 * day
		open := f.park("editor", need)
		done := f.park("editor", need)
		time.Sleep(2 * day)
		f.bringTo(done, approval.Done)
		time.Sleep(day - tick)
		f.Unchanged("an early sweep", func() { Must(t, approval.SweepCards(t.Context(), f.DB)) })
		time.Sleep(2 * tick)
		Must(t, approval.SweepCards(t.Context(), f.DB))
		Equal(t, "the ended card", f.pending(done.Holder, done.Digest), "")
		Equal(t, "the open card", f.pending(open.Holder, open.Digest), open.Ref)
	})
}

func TestGet(t *testing.T) {
	run(t, "by a ref in any case, in its own workspace only", func(t *testing.T, f fixture) {
		card := f.park("editor", requesterNeed())
		found, err := approval.Get(t.Context(), f.DB, f.ID, strings.ToUpper(card.Ref))
		Must(t, err)
		Equal(t, "ref", found.Ref, card.Ref)
		for _, place := range [][2]string{{f.Another("other").ID, card.Ref}, {f.ID, "unknown"}, {f.ID, "\x00"}} {
			_, err := approval.Get(t.Context(), f.DB, place[0], place[1])
			Equal(t, fmt.Sprintf("no card at %q", place), errors.Is(err, approval.ErrNoCard), true)
		}
	})
}
