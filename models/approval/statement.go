package approval

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const statementPurpose = "behalf approval 1"

// Statement is what an approver signs. The challenge is the SHA-256 of its JSON.
type Statement struct {
	Purpose   string       `json:"purpose"`
	Workspace string       `json:"workspace"` // its id
	Approver  string       `json:"approver"`  // their address
	AllowHour bool         `json:"allowHour"`
	Cards     []SignedCard `json:"cards"`
	At        time.Time    `json:"at"`
	Nonce     string       `json:"nonce"`
}

// SignedCard is one card of a statement. Its digests are salted, since the admin log outlasts payloads and has more readers.
type SignedCard struct {
	Ref       string `json:"ref"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Preview   string `json:"preview"`
}

// SaltedDigest is how a statement stands for a card's arguments or preview.
func SaltedDigest(salt string, value jsontext.Value) string {
	return models.Digest(salt + rawjson.Digest(value))
}

// NewStatement is unlike any other, also for the same cards.
func NewStatement(workspaceID, approver string, allowHour bool, cards []SignedCard) Statement {
	return Statement{statementPurpose, workspaceID, approver, allowHour, cards, models.Now(), rand.Text()}
}

// String is the text that is signed.
func (s Statement) String() string { return string(rawjson.Must(s)) }

// statementIn returns the statement of an assertion, if that is this member's approval in this workspace.
func statementIn(assertion *passkey.Assertion, workspaceID, approver string) (s Statement, ok bool) {
	err := json.Unmarshal([]byte(assertion.Statement), &s)
	return s, err == nil && s.Purpose == statementPurpose && s.Workspace == workspaceID && s.Approver == approver
}

// IsSignedIn reports whether the assertion is over all that the statement says. It may have more cards.
func (s Statement) IsSignedIn(assertion *passkey.Assertion) bool {
	signed, ok := statementIn(assertion, s.Workspace, s.Approver)
	isLeftOut := func(card SignedCard) bool { return !slices.Contains(signed.Cards, card) }
	return ok && signed.AllowHour == s.AllowHour && !slices.ContainsFunc(s.Cards, isLeftOut)
}

// storedAssertion is all that it takes to check a signature, also once its key is gone. Bytes are in base64.
// Sealed rows hold it, so its fields never change.
type storedAssertion struct {
	Statement         string `json:"statement"`
	PublicKey         []byte `json:"publicKey"`
	AuthenticatorData []byte `json:"authenticatorData"`
	ClientData        []byte `json:"clientDataJSON"`
	Signature         []byte `json:"signature"`
}

// RecordSignature writes an assertion into the admin log, which is sealed, and returns the event's ref.
func RecordSignature(ctx context.Context, c *models.Change, assertion *passkey.Assertion, cards int) (string, error) {
	stored := storedAssertion{
		assertion.Statement, assertion.PublicKey, assertion.AuthenticatorData, assertion.ClientData, assertion.Signature,
	}
	err := c.Note(ctx, models.SignEvent, models.Plural(cards, "card"), nil, models.Fields{
		"passkey": assertion.KeyName, "key": assertion.Fingerprint, models.AssertionField: string(rawjson.Must(stored)),
	})
	if err != nil {
		return "", err
	}
	return c.Events[len(c.Events)-1].Ref, nil
}

// CheckSignature returns the statement that an event's assertion proves. It is a Conflict if it proves none.
func CheckSignature(event *models.AdminEvent) (Statement, error) {
	fault := func(what string) (Statement, error) {
		return Statement{}, models.Conflict("the signature in row %s of the admin log %s", event.Ref, what)
	}
	var stored storedAssertion
	if err := json.Unmarshal([]byte(event.After[models.AssertionField]), &stored); err != nil {
		return fault("cannot be read")
	}
	assertion := &passkey.Assertion{
		Statement: stored.Statement, PublicKey: stored.PublicKey,
		AuthenticatorData: stored.AuthenticatorData, ClientData: stored.ClientData, Signature: stored.Signature,
	}
	if err := assertion.Check(); err != nil {
		return fault("does not hold: " + err.Error())
	}
	if passkey.Fingerprint(stored.PublicKey) != event.After["key"] {
		return fault("is not by the key that it names")
	}
	statement, ok := statementIn(assertion, event.WorkspaceID, event.Actor)
	if !ok {
		return fault("is not over an approval by that member in this workspace")
	}
	return statement, nil
}
