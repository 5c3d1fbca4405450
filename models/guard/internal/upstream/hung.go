package upstream

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models/jobs"
)

// checkPatience is how long a process that let a request time out gets to show that it still answers.
const checkPatience = 2 * time.Second

// replaceIfHung follows a timeout of a request that began at a given time. It retires a process that no longer answers,
// or that answers the check but has now let two requests in a row time out. Calls that are still running on it may finish.
func (p *Pool) replaceIfHung(in *instance, began time.Time) {
	if len(in.target.Command) == 0 {
		return
	}
	hung := false
	p.locked(func() {
		hung = in.timedOut.After(in.answered) && began.After(in.timedOut)
		in.timedOut = time.Now()
	})
	if hung || !p.answers(in) {
		p.locked(func() { in.retire(ResetHung) })
	}
}

// answers counts an error as an answer too.
func (p *Pool) answers(in *instance) bool {
	ctx, cancel := context.WithTimeout(in.ctx, checkPatience)
	defer cancel()
	in.link.send(ctx, &request{dialect: in.link.dialect, method: methodList})
	return ctx.Err() == nil
}

// checkLater follows a request whose caller left first, as agents with a shorter time limit than ours do.
// The process is checked when the request would have timed out, unless it has answered another by then.
func (p *Pool) checkLater(in *instance, began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(in.target.Command) == 0 || in.awaitsCheck {
		return
	}
	in.awaitsCheck = true
	left := time.Now()
	time.AfterFunc(max(time.Until(began.Add(p.options.CallTimeout)), 0), jobs.Contained(func() {
		silent := false
		p.locked(func() {
			in.awaitsCheck = false
			silent = in.isCurrent() && in.answered.Before(left)
		})
		if silent && !p.answers(in) {
			p.locked(func() { in.retire(ResetHung) })
		}
	}))
}
