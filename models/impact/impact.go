// Package impact says what a change would do before it is saved: who gains and loses what, what is erased, what else
// is touched, and which recent calls would have gone differently.
//
// A change is made in a transaction that is rolled back, and the states before and after it are compared.
// Each answer comes from the code that acts once it is saved: policy.Decide, the cards' watcher and the purge.
package impact

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Reviewer tries changes and measures them.
type Reviewer struct {
	DB       *models.DB
	Key      *secrets.Key
	Registry *registry.Registry
	Chain    *chain.Keeper
	// WouldCancel is the guard's word on which open cards a state ends, and why, by ref.
	WouldCancel func(context.Context, *policy.State, []*approval.Card) (map[string]string, error)
	// Foresee is the tools that a connection would offer, if they are known without contacting it.
	Foresee func(context.Context, models.Querier, *models.Connection) ([]jsontext.Value, bool)
}

// Measure reports on a trial that has been rolled back. It counts everything, and names only what its actor may see.
func (r Reviewer) Measure(ctx context.Context, trial *Trial) (*Report, error) {
	c := r.compare(trial)
	var replay Replay
	var replayErr error
	var group sync.WaitGroup
	group.Go(func() {
		panicked := jobs.Run(func() { replayErr = c.replay(ctx, r.DB, c.reader.Actor, &replay) })
		replayErr = errors.Join(replayErr, panicked)
	})
	report, err := c.report(ctx)
	group.Wait()
	report.Replay = replay
	return report, errors.Join(err, replayErr)
}

// Confirms reports whether the trial still does what the report with this digest said.
func (r Reviewer) Confirms(ctx context.Context, trial *Trial, digest string) (bool, error) {
	report, err := r.compare(trial).report(ctx)
	return err == nil && report.matches(digest), err
}

type comparison struct {
	Reviewer
	trial *Trial
	// before and after are the trial's states as they are once every ban and suspension has ended.
	before, after *policy.State
	reader        reader
	now           time.Time
}

func (r Reviewer) compare(trial *Trial) *comparison {
	return &comparison{
		Reviewer: r, trial: trial, before: unheld(trial.before), after: unheld(trial.After),
		reader: readerOf(trial.actor, trial.before, trial.After), now: time.Now(),
	}
}

// unheld sets bans and suspensions aside.
func unheld(state *policy.State) *policy.State {
	supposed := *state
	supposed.Bans, supposed.Roster = nil, nil
	supposed.Members = make(map[string]*policy.Member, len(state.Members))
	for _, member := range state.Roster {
		if member.Suspended {
			member = &policy.Member{Member: new(*member.Member), Permissions: member.Permissions, Delegation: member.Delegation}
			member.Suspended = false
		}
		supposed.Members[member.User.ID] = member
		supposed.Roster = append(supposed.Roster, member)
	}
	return &supposed
}

// facts sets pauses aside: a change is judged by what it does once agents are resumed.
func (c *comparison) facts(state *policy.State, caller policy.Caller) policy.Facts {
	facts := policy.NewFacts(state, caller, c.now)
	facts.Untraced, facts.Unpaused = true, true
	return facts
}

// report is all but the replay.
func (c *comparison) report(ctx context.Context) (*Report, error) {
	report := &Report{Events: c.trial.Events, Shifts: c.shifts(), at: c.now}
	report.Warnings, report.erasesLater = c.warnings(), c.shortensRetention()
	report.Readers = forReaders(c.before, c.after)
	report.Handling = c.handling(report.Shifts)
	report.tallies, report.unlisted = tallies(report.Shifts), len(c.trial.unlisted)
	for _, shift := range report.Shifts {
		c.reader.narrow(shift, c.before, c.after)
	}
	var erasedErr, touchedErr error
	report.Erased, erasedErr = c.erased(ctx)
	report.Touched, touchedErr = c.touched(ctx)
	return report, errors.Join(erasedErr, touchedErr)
}
