package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

// This file brings rules' limits to a call. One that would run is decided as if they had room, and the commit of its
// intent counts it or declines it. Any other reads the counts, and adds nothing to them.

// decide asks the gates, and asks again if a limit that counts the call is full.
func (d *decider) decide(ctx context.Context, snap *snapshot.Snapshot, in *inquiry) (ruling, error) {
	r, err := d.askGates(ctx, snap, in, nil)
	if err != nil || !in.isLimited(r) {
		return r, err
	}
	full := policy.FullLimits{}
	for _, rule := range r.Limits {
		until := in.full[rule.Counter(in.caller.UserID)]
		if until.IsZero() && !in.isCheckedAtCommit(r) {
			if until, err = audit.FullUntil(ctx, d.db, countOf(rule, in.caller)); err != nil {
				return ruling{}, err
			}
		}
		if !until.IsZero() {
			full[rule.CountID] = until
		}
	}
	if len(full) == 0 {
		return r, nil
	}
	return d.askGates(ctx, snap, in, full)
}

// isLimited reports whether a full limit would change the ruling. It would not for a call that was counted before,
// that only repeats another, or that the gateway makes for a card's approvers.
func (in *inquiry) isLimited(r ruling) bool {
	if r.Limits == nil || r.Outcome == policy.Refuse {
		return false
	}
	switch in.purpose {
	case forCaller, forQuestion:
		isReplay := r.permit != nil && r.permit.RunRef != ""
		return r.card == nil && !isReplay && !in.isLaterRound
	case forCard:
		return r.Outcome == policy.Allow
	}
	return false
}

func (in *inquiry) isCheckedAtCommit(r ruling) bool {
	return in.purpose == forCaller && r.Outcome == policy.Allow && in.full == nil
}

func countOf(rule *policy.Rule, caller Caller) audit.Count {
	return audit.Count{Over: rule.Over, Counter: rule.Counter(caller.UserID)}
}

// counts is the limits that count the call when it runs. An approval lets it past one that asks for approval.
func (c *call) counts() (counts []audit.Count) {
	if c.parent != nil {
		return nil
	}
	for _, rule := range c.ruling.Limits {
		count := countOf(rule, c.request.Caller)
		isAllowedPast := slices.ContainsFunc(c.ruling.Overruns, func(o policy.Overrun) bool { return o.Rule == rule })
		count.Waived = rule.Verdict == models.VerdictApprove && (c.inquiry.card != nil || isAllowedPast)
		counts = append(counts, count)
	}
	return counts
}

// attemptWithinLimits decides the call again when its commit finds a limit full. That limit then stays full for this
// call, even if it has room a moment later. So however many calls compete, each limit sends a call back only once.
func (c *call) attemptWithinLimits(ctx context.Context) (Reply, error) {
	for {
		reply, err := c.attempt(ctx)
		declined, isFull := errors.AsType[*audit.FullError](err)
		if !isFull || !c.inquiry.noteFull(declined) {
			return reply, err
		}
	}
}

// noteFull reports whether any of the limits is news.
func (in *inquiry) noteFull(declined *audit.FullError) bool {
	if in.full == nil {
		in.full = map[string]time.Time{}
	}
	known := len(in.full)
	for counter, until := range declined.Until {
		in.full[counter] = until
	}
	return len(in.full) > known
}

// withLimitNotices adds to what commits with the call's first row: people are told of each episode that it begins.
func (c *call) withLimitNotices(condition audit.Condition) audit.Condition {
	if c.ruling.Overruns == nil {
		return condition
	}
	return func(ctx context.Context, tx bun.Tx) error {
		if condition != nil {
			if err := condition(ctx, tx); err != nil {
				return err
			}
		}
		for _, overrun := range c.ruling.Overruns {
			err := c.tellOf(ctx, tx, notify.Overrun{Rule: overrun.Rule.Rule, Call: c.action, Until: overrun.Until})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *call) tellOf(ctx context.Context, tx bun.Tx, overrun notify.Overrun) error {
	begins, err := notify.BeginsEpisode(ctx, tx, overrun)
	if err != nil || !begins {
		return err
	}
	var admins []string
	for _, member := range c.snap.Roster {
		if member.Permissions.Has(models.RulesManage) && c.snap.ActiveBan(member.User.ID, time.Now()) == nil {
			admins = append(admins, member.User.Email)
		}
	}
	return notify.LimitReached(ctx, tx, overrun, admins)
}

// noteLimited has a card say so if a limit is all that keeps it from running.
func (cs *Cards) noteLimited(ctx context.Context, c *call) error {
	denial := c.ruling.Denial()
	if denial == nil {
		return nil
	}
	return c.inquiry.card.MarkLimited(ctx, cs.db, denial.Rule.Name, denial.Until)
}
