package doctor

import (
	"cmp"
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	// maxProcesses is how many local servers are started at once.
	maxProcesses = 8
	// sealerWatch covers two rounds of the sealer.
	sealerWatch = 2500 * time.Millisecond
)

// workspaceFacts has an error beside each part that is read on its own.
type workspaceFacts struct {
	name        string
	state       *policy.State
	stateErr    error
	connections []connectionFacts
	failures    []notify.Failures
	failuresErr error
	seal        sealFacts
	sealErr     error
}

// workspaceReader gathers the facts of all workspaces at once.
type workspaceReader struct {
	Examination
	prober    Prober
	processes chan struct{}
	// isRunning waits until it is known whether the server is.
	isRunning func() bool
	work      jobs.Group
}

func (e Examination) readWorkspaces(
	ctx context.Context, workspaces []*models.Workspace, settings chosen, isRunning func() bool,
) (all []*workspaceFacts) {
	r := &workspaceReader{
		Examination: e, prober: e.NewProber(settings.Settings), isRunning: isRunning,
		processes: make(chan struct{}, maxProcesses),
	}
	defer r.prober.Close()
	bounded, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	for _, workspace := range workspaces {
		w := &workspaceFacts{name: workspace.Name}
		all = append(all, w)
		r.work.Go(func() { w.stateErr = jobs.Try(func() error { return r.readState(bounded, workspace.ID, w) }) })
		r.work.Go(func() { w.failures, w.failuresErr = notify.ListFailures(bounded, e.DB, workspace.ID) })
		r.work.Go(func() { w.seal, w.sealErr = r.readSeal(ctx, workspace) })
	}
	r.work.Wait()
	return all
}

func (r *workspaceReader) readState(ctx context.Context, workspaceID string, w *workspaceFacts) error {
	state, stateErr := r.prober.State(ctx, workspaceID)
	health, err := models.ListHealth(ctx, r.DB, workspaceID)
	if err := cmp.Or(stateErr, err); err != nil {
		return err
	}
	w.state, w.connections = state, make([]connectionFacts, len(state.Connections))
	for i, c := range state.Connections {
		w.connections[i] = connectionFacts{
			Connection: c, Health: health[c.ID], Waited: r.Patience, IsFromShell: r.Server == nil,
		}
		if !c.Disabled {
			r.work.Go(func() { w.connections[i].Probe = r.probe(ctx, c) })
		}
	}
	return nil
}

// probe does not wait past its time, not even for a provider that is being asked for a token.
func (r *workspaceReader) probe(ctx context.Context, c *policy.Connection) models.Probe {
	if isLocalServer(c) {
		select {
		case r.processes <- struct{}{}:
			defer func() { <-r.processes }()
		case <-ctx.Done():
			return models.Probe{}
		}
	}
	probed := make(chan models.Probe, 1)
	jobs.Go(func() {
		probe, err := r.prober.Probe(ctx, c)
		if err != nil && ctx.Err() == nil {
			probe = models.Probe{Outcome: models.ProbeFailed, Problem: "its settings cannot be read: " + err.Error()}
		}
		probed <- probe
	})
	select {
	case probe := <-probed:
		return probe
	case <-ctx.Done():
		return models.Probe{}
	}
}

// readSeal looks twice at rows that are overdue, since the server may only just have started.
func (r *workspaceReader) readSeal(ctx context.Context, workspace *models.Workspace) (sealFacts, error) {
	f := sealFacts{Workspace: workspace.Name, IsServerRunning: r.isRunning(), Now: time.Now()}
	ctx, cancel := context.WithTimeout(ctx, r.Patience+sealerWatch)
	defer cancel()
	keeper, err := chain.Open(ctx, r.DB, r.Key)
	if err != nil {
		return f, err
	}
	if f.Newest, err = keeper.Newest(ctx, workspace.ID); err != nil || !f.isOverdue() {
		return f, err
	}
	oldest := f.WaitingSince
	jobs.Sleep(ctx, sealerWatch)
	f.Newest, err = keeper.Newest(ctx, workspace.ID)
	f.IsCatchingUp = !f.WaitingSince.Equal(oldest)
	return f, err
}

func (w *workspaceFacts) outboxFindings() []Finding {
	if w.failuresErr != nil {
		return []Finding{unread("The outbox", w.failuresErr)}
	}
	return outboxFindings(w.failures)
}

func (w *workspaceFacts) sealFindings() []Finding {
	if w.sealErr != nil {
		return []Finding{unread("The newest seal", w.sealErr)}
	}
	return w.seal.findings()
}

func (w *workspaceFacts) connectionFindings(server addressFacts) (findings []Finding) {
	for _, f := range w.connections {
		f.Now, f.IsServerRunning = server.Now, server.Presence == running
		f.Users = countUsers(w.state, f.Connection, f.Now)
		if server.Said != nil {
			f.OfServer = server.Said.Hindrances[f.ID]
		}
		findings = append(findings, f.findings()...)
	}
	if findings == nil {
		return []Finding{found(OK, "There is no connection yet.")}
	}
	return findings
}
