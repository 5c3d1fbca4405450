package grants

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// fetchNoteInterval bounds the writes that strangers can cause: one for each outcome, on each replica.
const fetchNoteInterval = 10 * time.Minute

// Fetch is one attempt to get a client's metadata document.
type Fetch struct {
	// Host may be of a stranger's choosing.
	Host string
	At   time.Time
	// Arrived is true if the host answered, and Missed if it was asked in vain. With neither, nothing was sent.
	Arrived, Missed bool
	// Problem is empty if the document can be used.
	Problem string
}

func fetchOf(id string, err error) Fetch {
	fetch := Fetch{Host: models.Clip((&Client{ID: id}).Publisher(), 100), At: models.Now()}
	if err != nil {
		fetch.Problem = err.Error()
	}
	if !errors.Is(err, errNotPublic) && !errors.Is(err, errDocumentAddress) {
		fetch.Missed = errors.Is(err, errNotFetched)
		fetch.Arrived = !fetch.Missed
	}
	return fetch
}

// TryDocument fetches a document as a sign-in would, and stores nothing.
func TryDocument(ctx context.Context, transport http.RoundTripper, address string) Fetch {
	_, err := fetchDocument(ctx, transport, address)
	return fetchOf(address, err)
}

// noteFetch keeps what a fetch showed of the server's access to the internet.
func (s *Server) noteFetch(ctx context.Context, id string, err error) {
	fetch, setting := fetchOf(id, err), models.SettingDocumentMissed
	if fetch.Arrived {
		fetch.Problem, setting = "", models.SettingDocumentArrived
	}
	showsNothing := ctx.Err() != nil || !fetch.Arrived && !fetch.Missed
	if showsNothing || s.fetchNotes.Take(string(setting), time.Now()) > 0 {
		return
	}
	_ = setting.Set(ctx, s.DB, string(rawjson.Must(fetch))) // no sign-in depends on the note
}

// logRefusal tells the operator of a document that stopped a sign-in. The throttle on new clients bounds the lines.
func (s *Server) logRefusal(ctx context.Context, id string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	fetch := fetchOf(id, err)
	details := []any{"host", fetch.Host, "problem", models.Clip(fetch.Problem, 200)}
	if errors.Is(err, errNotFetched) {
		details = append(details, "fix", "without internet access, start Behalf with --no-client-documents")
	}
	s.Log.Warn("a client's sign-in was refused because of its metadata document", details...)
}

// LastFetches returns the last fetch that a server noted as arrived, and as missed. Either may be zero.
func LastFetches(ctx context.Context, q models.Querier) (arrived, missed Fetch, err error) {
	read := func(setting models.Setting, into *Fetch) error {
		text, err := setting.Get(ctx, q)
		if err != nil || text == "" {
			return err
		}
		return json.Unmarshal([]byte(text), into)
	}
	err = cmp.Or(read(models.SettingDocumentArrived, &arrived), read(models.SettingDocumentMissed, &missed))
	return arrived, missed, err
}

// AdmittedDocuments returns the documents of the clients that an admin has allowed, or to which a member has a grant.
// A site's readers may be anyone, so theirs are left out.
func AdmittedDocuments(ctx context.Context, q models.Querier) (addresses []string, err error) {
	err = q.NewRaw(`SELECT client FROM client_listings WHERE allowed AND client LIKE 'https://%'
		UNION SELECT client_id FROM grants WHERE client_id LIKE 'https://%' AND reader = '' AND revoked_at IS NULL
			AND client_id NOT IN (SELECT client FROM client_listings WHERE NOT allowed)
		ORDER BY 1`).Scan(ctx, &addresses)
	return addresses, err
}
