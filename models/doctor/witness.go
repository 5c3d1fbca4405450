package doctor

import (
	"context"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	// challengeHeader carries a nonce under the secret key. The answer is sealed too, so a stranger learns nothing.
	challengeHeader = "Behalf-Doctor"
	challengePath   = "/mcp"
	challengePlace  = "doctor's challenge"
	answerType      = "application/vnd.behalf.doctor"
	maxAnswer       = 1 << 20
)

func answerPlace(nonce string) string { return "answer to doctor's challenge " + nonce }

// testimony is what a running server says of itself, and of the request that asked.
type testimony struct {
	Installation string
	Machine      Machine
	// Problem is why it fails /healthz, or empty.
	Problem    string
	RoundTrip  int64                        // in nanoseconds
	Hindrances map[string]models.Hindrances // by connection id
	// Forwarder is the last private address from which any request came with X-Forwarded-For.
	Forwarder netip.Addr

	Host, Peer, ForwardedFor string
}

// Witness is a running server. It knows what a command in another shell cannot.
type Witness struct {
	DB         *models.DB
	Key        *secrets.Key
	Landlock   int
	Problem    func(context.Context) string
	Hindrances func(context.Context, *models.Connection) models.Hindrances

	forwarder atomic.Pointer[netip.Addr]
}

// Answer serves the doctor's challenges, and leaves every other request to next.
func (w *Witness) Answer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		nonce := w.nonceOf(request)
		if nonce == "" {
			w.noteForwarder(request)
			next.ServeHTTP(response, request)
			return
		}
		said := w.testify(request.Context())
		said.Host, said.Peer = models.Storable(request.Host), request.RemoteAddr
		said.ForwardedFor = models.Storable(strings.Join(request.Header.Values("X-Forwarded-For"), ","))
		response.Header().Set("Content-Type", answerType)
		response.Header().Set("Cache-Control", "no-store")
		_, _ = response.Write(w.Key.Seal(rawjson.Must(said), answerPlace(nonce))) // the doctor may have left
	})
}

// noteForwarder passes over public addresses, so that a stranger cannot have the doctor advise trusting theirs.
func (w *Witness) noteForwarder(request *http.Request) {
	if request.Header.Get("X-Forwarded-For") == "" {
		return
	}
	peer, _ := netip.ParseAddrPort(request.RemoteAddr) // the zero address is neither of these
	if ip := peer.Addr().Unmap(); ip.IsLoopback() || ip.IsPrivate() {
		w.forwarder.Store(&ip)
	}
}

func (w *Witness) nonceOf(request *http.Request) string {
	challenge := request.Header.Get(challengeHeader)
	if challenge == "" || request.Method != http.MethodGet {
		return ""
	}
	nonce, _ := w.Key.OpenText(challenge, challengePlace) // a forged one is an ordinary request
	return nonce
}

// testify leaves out what the database does not give. Problem then says that it is down.
func (w *Witness) testify(ctx context.Context) testimony {
	said := testimony{
		Machine: ReadMachine(w.Landlock), Problem: w.Problem(ctx), Hindrances: map[string]models.Hindrances{},
	}
	said.Installation, _ = models.SettingInstallation.Get(ctx, w.DB)
	said.RoundTrip = roundTrip(ctx, w.DB).Nanoseconds()
	if forwarder := w.forwarder.Load(); forwarder != nil {
		said.Forwarder = *forwarder
	}
	connections, _ := models.EnabledConnections(ctx, w.DB)
	for _, connection := range connections {
		if len(connection.Command) > 0 {
			said.Hindrances[connection.ID] = w.Hindrances(ctx, connection)
		}
	}
	return said
}

// readAnswer returns nil unless the response is sealed with the key, for the challenge that had this nonce.
func readAnswer(response *http.Response, key *secrets.Key, nonce string) *testimony {
	if key == nil || response.Header.Get("Content-Type") != answerType {
		return nil
	}
	sealed, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // a part of it does not open
	plain, err := key.Open(sealed, answerPlace(nonce))
	said := new(testimony)
	if err != nil || json.Unmarshal(plain, said) != nil {
		return nil
	}
	return said
}

// roundTrip is the quickest of a few to PostgreSQL, since a busy machine only adds to it. It is zero if not measured.
func roundTrip(ctx context.Context, db *models.DB) (quickest time.Duration) {
	if !models.IsPostgres(db) {
		return 0
	}
	for range 5 {
		start := time.Now()
		if _, err := db.ExecContext(ctx, "SELECT 1"); err != nil {
			break
		}
		if took := time.Since(start); quickest == 0 || took < quickest {
			quickest = took
		}
	}
	return quickest
}
