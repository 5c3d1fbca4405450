package webtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"github.com/behalf-gateway/behalf/views"
)

// Authenticator is a browser with a device that holds one passkey. The app must be served OnLocalhost.
type Authenticator struct {
	// Origin and Host are what it says that it was asked by.
	Origin, Host string
	// SkipsVerification leaves out the flag that says that the user gave a PIN.
	SkipsVerification bool
	// Counter rises with each signature, unless the key IsSynced.
	Counter  uint32
	IsSynced bool
	// PublicKey is in COSE.
	PublicKey []byte

	t          T
	id, handle []byte
	private    *ecdsa.PrivateKey
}

// NewAuthenticator returns a device whose key is not enrolled yet.
func (a *App) NewAuthenticator() *Authenticator { return newAuthenticator(a.T, a.URL) }

func newAuthenticator(t T, origin string) *Authenticator {
	t.Helper()
	address, err := url.Parse(origin)
	Must(t, err)
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	point, err := private.PublicKey.Bytes()
	Must(t, err)
	public := webauthncose.EC2PublicKeyData{Curve: int64(webauthncose.P256), XCoord: point[1:33], YCoord: point[33:]}
	public.KeyType, public.Algorithm = int64(webauthncose.EllipticKey), int64(webauthncose.AlgES256)
	encoded, err := webauthncbor.Marshal(public)
	Must(t, err)
	return &Authenticator{
		Origin: origin, Host: address.Hostname(), PublicKey: encoded, t: t, id: []byte(rand.Text()), private: private,
	}
}

// Enrol adds a passkey of this name through the dashboard, with Password as the proof.
func (v *Visitor) Enrol(name string) *Authenticator {
	v.T.Helper()
	key := newAuthenticator(v.T, v.URL)
	added := v.PressWith(key, "/account/passkeys/new", "Add the passkey", "name", name, "current", Password)
	if added.Status != http.StatusSeeOther {
		v.T.Fatalf("adding a passkey: HTTP %d: %.2000s", added.Status, added.Words())
	}
	return key
}

// PressWith is Press for a button with data-passkey. If the options are refused, it returns that answer.
func (v *Visitor) PressWith(key *Authenticator, path, words string, pairs ...string) Response {
	v.T.Helper()
	form := v.Form(v.Get(path), words).With(pairs...)
	options := form.Options()
	if options.Status != http.StatusOK {
		return options
	}
	return form.With(views.PasskeyField, key.Answer(options.Body)).Submit()
}

// Options makes the request that the page's script makes before it sends the form.
func (f *Form) Options() Response {
	f.visitor.T.Helper()
	if f.optionsPath == "" {
		f.visitor.T.Fatalf("the button that sends to %s asks for no passkey", f.action)
	}
	fields := maps.Clone(f.Values)
	for _, name := range []string{views.OnceField, views.AuthorField, views.PasskeyField} {
		fields.Del(name)
	}
	return f.visitor.Do(http.MethodPost, f.optionsPath, "application/x-www-form-urlencoded", fields.Encode())
}

// SignedBy fills in the key's answer to the form's options, which must be given.
func (f *Form) SignedBy(key *Authenticator) *Form {
	f.visitor.T.Helper()
	options := f.Options()
	if options.Status != http.StatusOK {
		f.visitor.T.Fatalf("asking %s: HTTP %d: %.2000s", f.optionsPath, options.Status, options.Words())
	}
	return f.With(views.PasskeyField, key.Answer(options.Body))
}

// Answer returns a browser's response to options in JSON: a new key if they name a user, and else a signature.
// It signs even if they do not list its key.
func (a *Authenticator) Answer(options string) string {
	a.t.Helper()
	var asked struct {
		PublicKey struct {
			Challenge string
			User      *struct{ ID protocol.URLEncodedBase64 }
		}
	}
	Must(a.t, json.Unmarshal([]byte(options), &asked))
	if user := asked.PublicKey.User; user != nil {
		a.handle = user.ID
		return a.Create(asked.PublicKey.Challenge)
	}
	return a.Sign(asked.PublicKey.Challenge)
}

// Create returns the response that enrols the key, for a challenge in base64url.
func (a *Authenticator) Create(challenge string) string {
	a.t.Helper()
	noModel, idLength := make([]byte, 16), binary.BigEndian.AppendUint16(nil, uint16(len(a.id)))
	data := slices.Concat(a.data(protocol.FlagAttestedCredentialData), noModel, idLength, a.id, a.PublicKey)
	attestation, err := webauthncbor.Marshal(struct {
		Format    string   `cbor:"fmt"`
		Statement struct{} `cbor:"attStmt"`
		Data      []byte   `cbor:"authData"`
	}{Format: "none", Data: data})
	Must(a.t, err)
	client := a.client(protocol.CreateCeremony, challenge)
	return a.response(parts{"clientDataJSON": client, "attestationObject": attestation})
}

// Sign returns the response that signs a challenge in base64url.
func (a *Authenticator) Sign(challenge string) string {
	a.t.Helper()
	if !a.IsSynced {
		a.Counter++
	}
	data, client := a.data(0), a.client(protocol.AssertCeremony, challenge)
	clientDigest := sha256.Sum256(client)
	digest := sha256.Sum256(slices.Concat(data, clientDigest[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, a.private, digest[:])
	Must(a.t, err)
	signed := parts{"clientDataJSON": client, "authenticatorData": data, "signature": signature, "userHandle": a.handle}
	return a.response(signed)
}

func (a *Authenticator) data(flags protocol.AuthenticatorFlags) []byte {
	flags |= protocol.FlagUserPresent
	if !a.SkipsVerification {
		flags |= protocol.FlagUserVerified
	}
	host := sha256.Sum256([]byte(a.Host))
	return binary.BigEndian.AppendUint32(append(host[:], byte(flags)), a.Counter)
}

func (a *Authenticator) client(ceremony protocol.CeremonyType, challenge string) []byte {
	encoded, err := json.Marshal(protocol.CollectedClientData{Type: ceremony, Challenge: challenge, Origin: a.Origin})
	Must(a.t, err)
	return encoded
}

type parts map[string]protocol.URLEncodedBase64

func (a *Authenticator) response(response parts) string {
	id := base64.RawURLEncoding.EncodeToString(a.id)
	encoded, err := json.Marshal(struct {
		ID       string `json:"id"`
		RawID    string `json:"rawId"`
		Type     string `json:"type"`
		Response parts  `json:"response"`
	}{id, id, "public-key", response})
	Must(a.t, err)
	return string(encoded)
}
