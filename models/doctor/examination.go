package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Prober reads workspaces and contacts their connections, and keeps nothing.
type Prober interface {
	State(ctx context.Context, workspaceID string) (*policy.State, error)
	Probe(ctx context.Context, connection *policy.Connection) (models.Probe, error)
	Close()
}

// Examination is one run of every check.
type Examination struct {
	Storage Storage
	// DB and Key are nil if Storage says why.
	DB  *models.DB
	Key *secrets.Key
	// Server and its Settings are set if this process is the server.
	Server   *Witness
	Settings *Settings
	Given    Given
	// Workspace limits the checks to the one with this name. Empty stands for all.
	Workspace string
	// Documents are clients' documents that the operator wants tried.
	Documents []string
	// Patience bounds each wait for another system.
	Patience time.Duration
	// Landlock is the version that this process finds.
	Landlock  int
	NewProber func(Settings) Prober
	// ToServer reaches the server's own addresses, and ToDocuments the internet.
	ToServer, ToDocuments http.RoundTripper
}

// facts is all that the checks go by.
type facts struct {
	database   databaseFacts
	address    addressFacts
	mail       mailFacts
	documents  documentFacts
	machine    Machine // the server's
	workspaces []*workspaceFacts
}

// Run returns an error only if it was interrupted, or if there is no such workspace.
func (e Examination) Run(ctx context.Context) (Report, error) {
	f := &facts{database: e.readDatabase(ctx)}
	workspaces, err := e.readInstallation(ctx, f)
	if models.HasCode(err, models.CodeNotFound) {
		return Report{}, err
	} else if err != nil {
		f.database.OpenProblem = err.Error()
	}
	if f.database.isUsable() {
		e.DB = e.DB.ReadOnly()
	} else {
		e.DB, workspaces = nil, nil
	}
	settings := choose(e.Settings, e.Given)

	var gathering jobs.Group
	hasLooked := make(chan struct{})
	gathering.Go(func() {
		defer close(hasLooked)
		f.address = e.findServer(ctx, settings)
	})
	gathering.Go(func() { f.mail = e.tryMail(ctx, settings) })
	gathering.Go(func() { f.documents = e.tryDocuments(ctx, settings) })
	if len(workspaces) > 0 {
		isRunning := func() bool {
			<-hasLooked
			return f.address.Presence == running
		}
		f.workspaces = e.readWorkspaces(ctx, workspaces, settings, isRunning)
	}
	gathering.Wait()
	e.addServersWord(f, settings)
	return f.report(), ctx.Err()
}

func (e *Examination) readDatabase(ctx context.Context) databaseFacts {
	f := databaseFacts{Storage: e.Storage, Latest: migrations.Latest()}
	if e.DB == nil {
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	var err error
	if f.Version, err = e.DB.SchemaVersion(ctx); err == nil && f.Version > 0 && e.Key != nil {
		err = e.Key.Check(ctx, e.DB)
	}
	if f.IsWrongKey = errors.Is(err, secrets.ErrWrongKey); err != nil && !f.IsWrongKey {
		f.OpenProblem = err.Error()
		return f
	}
	if free, known := e.DB.FreeBytes(); known {
		f.Free = &free
	}
	f.RoundTrip = roundTrip(ctx, e.DB)
	return f
}

// readInstallation recalls the server's settings, unless they are known, and returns the workspaces to check.
func (e *Examination) readInstallation(ctx context.Context, f *facts) (_ []*models.Workspace, err error) {
	if !f.database.isUsable() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	if e.Settings == nil {
		if e.Settings, err = recall(ctx, e.DB, e.Key); err != nil {
			return nil, err
		}
	}
	if e.Workspace == "" {
		return models.ListWorkspaces(ctx, e.DB)
	}
	workspace, err := models.FindWorkspace(ctx, e.DB, e.Workspace)
	return []*models.Workspace{workspace}, err
}

// addServersWord prefers what the server finds to what this process does.
func (e Examination) addServersWord(f *facts, settings chosen) {
	own := ReadMachine(e.Landlock)
	f.machine = own
	switch said := f.address.Said; {
	case said != nil:
		f.machine = said.Machine
		if said.RoundTrip > 0 {
			f.database.RoundTrip, f.database.IsFromServer = time.Duration(said.RoundTrip), true
		}
	case settings.server != nil && f.address.Presence == running:
		f.machine = settings.Machine
		f.machine.HasNoRoute = false // it may have started before its network
	case settings.server != nil:
		f.machine.HasProxy = own.HasProxy || settings.Machine.HasProxy
	}
	f.documents.Server = f.machine
	f.documents.IsTriedOtherwise = len(f.documents.Tried) > 0 && f.machine.HasProxy != own.HasProxy
}

func (f *facts) report() Report {
	now, baseURL := f.address.Now, f.address.BaseURL()
	r := Report{Basis: f.address.basis(), BaseURL: baseURL, IsOfSeveral: len(f.workspaces) > 1}
	r.add("Public URL and proxy", append(f.address.findings(),
		f.inEach(func(w *workspaceFacts) []Finding { return passkeyFindings(w.state, baseURL) })...))
	r.add("Mail", append([]Finding{f.mail.finding()}, f.inEach((*workspaceFacts).outboxFindings)...))
	r.add("Database", f.database.findings())
	hasLocalServers := slices.ContainsFunc(f.workspaces, func(w *workspaceFacts) bool {
		return w.state != nil && slices.ContainsFunc(w.state.Connections, isLocalServer)
	})
	r.add("Confinement", append([]Finding{landlockFinding(f.machine.Landlock, hasLocalServers)},
		f.inEach(func(w *workspaceFacts) []Finding { return unconfinedFindings(w.state, f.machine.Landlock) })...))
	r.add("Connections", f.ofWorkspaces(func(w *workspaceFacts) []Finding { return w.connectionFindings(f.address) }))
	r.add("Client documents", f.documents.findings())
	r.add("Approvers", f.ofWorkspaces(func(w *workspaceFacts) []Finding { return approverFindings(w.state, now) }))
	r.add("Seals", f.ofWorkspaces((*workspaceFacts).sealFindings))
	return r
}

// inEach checks every workspace that could be read.
func (f *facts) inEach(check func(*workspaceFacts) []Finding) (findings []Finding) {
	for _, w := range f.workspaces {
		if w.state == nil {
			continue
		}
		for _, finding := range check(w) {
			finding.Workspace = w.name
			findings = append(findings, finding)
		}
	}
	return findings
}

// ofWorkspaces is inEach for a check that has nothing else to say, and so says what it could not look at.
func (f *facts) ofWorkspaces(check func(*workspaceFacts) []Finding) []Finding {
	switch {
	case !f.database.isUsable():
		return []Finding{found(CannotTell, "This takes a database that doctor can use.").fix(seeDatabase)}
	case len(f.workspaces) == 0:
		return []Finding{found(OK, "There is no workspace yet.")}
	}
	findings := f.inEach(check)
	for _, w := range f.workspaces {
		if w.state == nil {
			findings = append(findings, unread("The workspace "+w.name, w.stateErr))
		}
	}
	return findings
}
