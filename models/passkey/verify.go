package passkey

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"

	"github.com/behalf-gateway/behalf/models"
)

const (
	maxStatementBytes = 64 << 10
	maxResponseBytes  = 32 << 10
)

var (
	errNoResponse = models.Invalid("", "no passkey answered: this needs a browser with JavaScript")
	errUnreadable = models.Invalid("", "the passkey's answer could not be read")
	errUnknownKey = models.Forbidden("that passkey is not known for this account: it may have been removed")
	errNotGenuine = models.Forbidden("the passkey's answer could not be verified")
	errUnverified = models.Forbidden("the passkey did not check that it is you: use one with a PIN, fingerprint or face")
	errCopied     = models.Forbidden("the passkey's counter has gone backwards, so it may have been copied: " +
		"remove it under Your account, or ask the operator to clear your passkeys")
)

// Ask returns the options with which a browser has one of the user's keys sign the statement, within five minutes.
// The statement must hold a nonce and its purpose.
func (s *Site) Ask(ctx context.Context, db *models.DB, userID, statement string) (jsontext.Value, error) {
	if s.problem != nil {
		return nil, s.problem
	}
	if statement == "" || len(statement) > maxStatementBytes {
		return nil, models.Invalid("", "a passkey signs a text of up to %s", models.ByteSize(maxStatementBytes))
	}
	keys, err := List(ctx, db, userID)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, models.Conflict("you have no passkey: add one under Your account")
	}
	allowed := s.descriptors(keys)
	if len(allowed) == 0 {
		return nil, models.Conflict("your passkeys were made for %s, and do not work at %s: "+
			"add another under Your account, or ask the operator to clear them", keys[0].Host, s.host)
	}
	digest := sha256.Sum256([]byte(statement))
	asked := newChallenge(userID, kindStatement, digest[:])
	asked.Content = []byte(statement)
	if err := db.Write(ctx, asked.store); err != nil {
		return nil, err
	}
	return s.requestOptions(digest[:], allowed)
}

func (s *Site) requestOptions(given []byte, allowed []protocol.CredentialDescriptor) (jsontext.Value, error) {
	return json.Marshal(protocol.CredentialAssertion{Response: protocol.PublicKeyCredentialRequestOptions{
		Challenge: given, Timeout: int(challengeLifetime.Milliseconds()), RelyingPartyID: s.host,
		AllowedCredentials: allowed, UserVerification: protocol.VerificationRequired,
	}})
}

// Verify checks a browser's answer to Ask, and uses its challenge up when tx commits.
// The caller must check that the statement is the one that it wants signed.
func (s *Site) Verify(ctx context.Context, tx models.Querier, userID, response string) (*Assertion, error) {
	parsed, key, err := s.authenticate(ctx, tx, response)
	if err != nil {
		return nil, err
	}
	if key.UserID != userID {
		return nil, errUnknownKey
	}
	asked := newChallenge(userID, kindStatement, answered(parsed.Response.CollectedClientData))
	if err := asked.load(ctx, tx); err != nil {
		return nil, err
	}
	if err := asked.useUp(ctx, tx); err != nil {
		return nil, err
	}
	if err := countUse(ctx, tx, key, parsed); err != nil {
		return nil, err
	}
	raw := parsed.Raw.AssertionResponse
	return &Assertion{
		Statement: string(asked.Content), KeyName: key.Name, Fingerprint: key.Fingerprint(), PublicKey: key.PublicKey,
		AuthenticatorData: raw.AuthenticatorData, ClientData: raw.ClientDataJSON, Signature: raw.Signature,
		keyID: key.ID,
	}, nil
}

// authenticate returns the key that signed the response, for this site. The challenge is the caller's to check.
func (s *Site) authenticate(
	ctx context.Context, q models.Querier, response string,
) (*protocol.ParsedCredentialAssertionData, *Key, error) {
	if err := s.checkResponse(response); err != nil {
		return nil, nil, err
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes([]byte(response))
	if err != nil {
		return nil, nil, errUnreadable
	}
	key, credentialID := new(Key), base64.RawURLEncoding.EncodeToString(parsed.RawID)
	err = q.NewSelect().Model(key).Where("credential_id = ? AND host = ?", credentialID, s.host).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil, errUnknownKey
	} else if err != nil {
		return nil, nil, err
	}
	if handle := parsed.Response.UserHandle; len(handle) > 0 && string(handle) != key.UserID {
		return nil, nil, errUnknownKey
	}
	client := parsed.Response.CollectedClientData
	if err := s.checkCeremony(client, parsed.Response.AuthenticatorData.Flags); err != nil {
		return nil, nil, err
	}
	const noAppID = ""
	err = parsed.Verify(client.Challenge, s.host, noAppID, []string{s.origin}, nil, nil, noTopOrigin, inFrame,
		userVerified, userPresent, key.PublicKey, protocol.SignaturePolicy{})
	if err != nil {
		return nil, nil, errNotGenuine
	}
	return parsed, key, nil
}

// What the library is told to accept of every ceremony.
const (
	noTopOrigin  = protocol.TopOriginExplicitVerificationMode
	inFrame      = false
	userVerified = true
	userPresent  = true
)

func (s *Site) checkResponse(response string) error {
	switch {
	case s.problem != nil:
		return s.problem
	case response == "":
		return errNoResponse
	case len(response) > maxResponseBytes:
		return errUnreadable
	}
	return nil
}

// checkCeremony words the two refusals that a person can mend. The library checks both again.
func (s *Site) checkCeremony(client protocol.CollectedClientData, flags protocol.AuthenticatorFlags) error {
	if !protocol.IsOriginInHaystack(client.Origin, []string{s.origin}) {
		return models.Forbidden("passkeys work only on pages at %s", s.origin)
	}
	if !flags.HasUserVerified() {
		return errUnverified
	}
	return nil
}

// countUse stores the key's counter, which must rise unless it is always 0, as that of a synced key is.
func countUse(ctx context.Context, tx models.Querier, key *Key, parsed *protocol.ParsedCredentialAssertionData) error {
	changed, err := models.RowsChanged(tx.ExecContext(ctx,
		"UPDATE passkeys SET sign_count = ?1, used_at = ?2 WHERE id = ?0 AND (sign_count < ?1 OR sign_count = 0)",
		key.ID, int64(parsed.Response.AuthenticatorData.Counter), models.Now()))
	if err == nil && changed == 0 {
		return errCopied
	}
	return err
}
