package doctor

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/notify"
)

const (
	// beatPatience is how long after one heartbeat a running server has surely made the next.
	beatPatience = audit.BeatInterval + 2*time.Second
	// maxAdmitted is how many hosts of admitted clients' documents are tried.
	maxAdmitted = 3
)

// findServer visits the server's addresses. Its heartbeat speaks for one that cannot be reached from here.
func (e Examination) findServer(ctx context.Context, settings chosen) addressFacts {
	f := addressFacts{chosen: settings}
	bounded, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	v := visitor{transport: e.ToServer}
	if e.DB != nil {
		v.key = e.Key
		v.installation, _ = models.SettingInstallation.Get(bounded, e.DB) // without it, nothing passes for this one
	}
	var visits jobs.Group
	if settings.PublicURL != "" {
		visits.Go(func() {
			seen := v.visit(bounded, settings.PublicURL)
			if seen.Said != nil {
				seen.Discovery = v.discovery(bounded, settings.PublicURL)
			}
			f.Public = &seen
		})
	}
	if e.Server != nil {
		f.Said = new(e.Server.testify(bounded))
	} else if settings.server != nil && settings.server.listenURL() != "" {
		f.Said = v.visit(bounded, settings.server.listenURL()).Said
	}
	visits.Wait()
	if f.Said == nil && f.Public != nil {
		f.Said = f.Public.Said
	}
	if f.Said != nil {
		f.Presence = running
	} else if e.DB != nil {
		f.Presence, f.LastBeat = e.awaitBeat(ctx)
	}
	f.Now = time.Now()
	return f
}

// awaitBeat tells a server that is out of reach from one that has just stopped.
func (e Examination) awaitBeat(ctx context.Context) (presence, time.Time) {
	ctx, cancel := context.WithTimeout(ctx, beatPatience+e.Patience)
	defer cancel()
	first, err := e.lastBeat(ctx)
	due := models.Earliest(first, time.Now()).Add(beatPatience) // its clock may be ahead
	for latest := first; err == nil; latest, err = e.lastBeat(ctx) {
		if latest.After(first) {
			return running, latest
		}
		if first.IsZero() || time.Now().After(due) {
			return stopped, first
		}
		jobs.Sleep(ctx, 200*time.Millisecond)
	}
	return unknown, time.Time{}
}

func (e Examination) lastBeat(ctx context.Context) (time.Time, error) {
	var beats []time.Time
	err := e.DB.NewRaw("SELECT seen_at FROM replicas ORDER BY seen_at DESC LIMIT 1").Scan(ctx, &beats)
	if len(beats) == 0 {
		return time.Time{}, err
	}
	return beats[0], err
}

func (e Examination) tryMail(ctx context.Context, settings chosen) mailFacts {
	f := mailFacts{IsKnown: settings.knows(flagSMTPURL)}
	mailer, err := notify.NewMailer(settings.SMTPURL, settings.SMTPFrom)
	if err != nil {
		f.Malformed = err.Error()
	} else if mailer.Ready() {
		ctx, cancel := context.WithTimeout(ctx, e.Patience)
		defer cancel()
		f.Check = new(mailer.Check(ctx))
	}
	return f
}

func (e Examination) tryDocuments(ctx context.Context, settings chosen) documentFacts {
	f := documentFacts{IsKnown: settings.knows(flagNoDocuments), IsOff: settings.NoDocuments, Now: time.Now()}
	if f.IsOff {
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	addresses := e.Documents
	if e.DB != nil {
		// What cannot be read leaves the finding at "cannot tell".
		f.Arrived, f.Missed, _ = grants.LastFetches(ctx, e.DB)
		if admitted, _ := grants.AdmittedDocuments(ctx, e.DB); len(addresses) == 0 {
			addresses = oneForEachHost(admitted)
		}
	}
	f.Tried = make([]grants.Fetch, len(addresses))
	var fetches jobs.Group
	for i, address := range addresses {
		fetches.Go(func() { f.Tried[i] = grants.TryDocument(ctx, e.ToDocuments, address) })
	}
	fetches.Wait()
	return f
}

func oneForEachHost(addresses []string) (picked []string) {
	var hosts []string
	for _, address := range addresses {
		parsed, err := url.Parse(address)
		if err == nil && len(picked) < maxAdmitted && !slices.Contains(hosts, parsed.Host) {
			hosts, picked = append(hosts, parsed.Host), append(picked, address)
		}
	}
	return picked
}
