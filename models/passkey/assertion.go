package passkey

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// Assertion is a statement that a passkey signed, with all that it takes to check that again.
type Assertion struct {
	Statement, KeyName, Fingerprint                     string
	PublicKey, AuthenticatorData, ClientData, Signature []byte

	keyID string
}

// Check reports whether the holder of PublicKey signed Statement, present and verified. It needs no server.
// Whose key that is, the caller must know by its fingerprint.
func (a Assertion) Check() error {
	var client protocol.CollectedClientData
	if json.Unmarshal(a.ClientData, &client) != nil || client.Type != protocol.AssertCeremony {
		return errors.New("the client data is not that of a passkey's signature")
	}
	if digest := sha256.Sum256([]byte(a.Statement)); !bytes.Equal(answered(client), digest[:]) {
		return errors.New("the signature is of another statement")
	}
	var authenticator protocol.AuthenticatorData
	if authenticator.Unmarshal(a.AuthenticatorData) != nil {
		return errors.New("the authenticator data cannot be read")
	}
	if !authenticator.Flags.HasUserPresent() || !authenticator.Flags.HasUserVerified() {
		return errors.New("the passkey did not verify its user")
	}
	if a.Fingerprint != "" && a.Fingerprint != Fingerprint(a.PublicKey) {
		return errors.New("the fingerprint is of another key")
	}
	key, err := webauthncose.ParsePublicKey(a.PublicKey)
	if err != nil {
		return errors.New("the public key cannot be read")
	}
	clientDigest := sha256.Sum256(a.ClientData)
	holds, err := webauthncose.VerifySignature(key, slices.Concat(a.AuthenticatorData, clientDigest[:]), a.Signature)
	if err != nil || !holds {
		return errors.New("the signature does not hold")
	}
	return nil
}
