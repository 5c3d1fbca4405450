package passkey

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
)

// Ticket lets its holder add one key within five minutes. It goes only to the page that gave the proof,
// and not into the session, where anything else that uses the browser could spend it.
type Ticket string

// enrolment is what a ticket stands for.
type enrolment struct {
	Name  string
	Means Means
}

var algorithms = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

// BeginAdd turns a proof into a ticket for a key of this name.
func (k *Keeper) BeginAdd(ctx context.Context, proof *Proof, name string) (Ticket, error) {
	if proof.action != (Action{}) {
		return "", errors.New("the proof is for another action than adding a passkey")
	}
	if err := k.Site.Usable(); err != nil {
		return "", err
	}
	name, err := CleanName(name)
	if err != nil {
		return "", err
	}
	ticket := Ticket(rand.Text())
	asked := newChallenge(proof.user.ID, kindEnrolment, []byte(ticket))
	if asked.Content, err = json.Marshal(enrolment{name, proof.Means}); err != nil {
		return "", err
	}
	return ticket, k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := admitKey(ctx, tx, proof.user, proof.Means); err != nil {
			return err
		}
		return asked.store(ctx, tx)
	})
}

func admitKey(ctx context.Context, tx bun.Tx, user *models.User, means Means) error {
	if err := admitChange(ctx, tx, user, means); err != nil {
		return err
	}
	if count, err := Count(ctx, tx, user.ID); count < maxKeys || err != nil {
		return err
	}
	return models.Conflict("an account can have %d passkeys: remove one first", maxKeys)
}

// AskAdd returns the options with which a browser makes the key for a ticket.
func (k *Keeper) AskAdd(ctx context.Context, user *models.User, ticket Ticket) (jsontext.Value, error) {
	err := newChallenge(user.ID, kindEnrolment, []byte(ticket)).load(ctx, k.DB)
	if errors.Is(err, errExpired) {
		return nil, models.Conflict("your confirmation has expired, or was used already: cancel, and start again")
	} else if err != nil {
		return nil, err
	}
	keys, err := List(ctx, k.DB, user.ID)
	if err != nil {
		return nil, err
	}
	party := protocol.RelyingPartyEntity{ID: k.Site.host, CredentialEntity: protocol.CredentialEntity{Name: "Behalf"}}
	return json.Marshal(protocol.CredentialCreation{Response: protocol.PublicKeyCredentialCreationOptions{
		RelyingParty: party,
		User: protocol.UserEntity{
			ID: protocol.URLEncodedBase64(user.ID), DisplayName: user.Email,
			CredentialEntity: protocol.CredentialEntity{Name: user.Email},
		},
		Challenge: []byte(ticket), Parameters: algorithms, Timeout: int(challengeLifetime.Milliseconds()),
		CredentialExcludeList: k.Site.descriptors(keys), Attestation: protocol.PreferNoAttestation,
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey: protocol.ResidentKeyRequirementRequired, RequireResidentKey: new(true),
			UserVerification: protocol.VerificationRequired,
		},
	}})
}

// Add stores the key that a browser made in answer to AskAdd, and uses the ticket up.
func (k *Keeper) Add(ctx context.Context, user *models.User, response string) (*Key, error) {
	key, ticket, err := k.Site.readNewKey(response)
	if err != nil {
		return nil, err
	}
	key.UserID, key.Confirmed = user.ID, user.Verified
	return key, k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		asked := newChallenge(user.ID, kindEnrolment, ticket)
		if err := asked.load(ctx, tx); err != nil {
			return err
		}
		var allowed enrolment
		if err := json.Unmarshal(asked.Content, &allowed); err != nil {
			return err
		}
		if err := admitKey(ctx, tx, user, allowed.Means); err != nil {
			return err
		}
		if err := asked.useUp(ctx, tx); err != nil {
			return err
		}
		key.Name = allowed.Name
		return insert(ctx, tx, user, key, allowed.Means)
	})
}

func insert(ctx context.Context, tx bun.Tx, user *models.User, key *Key, means Means) error {
	added, err := models.RowsChanged(tx.NewInsert().Model(key).On("CONFLICT DO NOTHING").Exec(ctx))
	if err != nil {
		return err
	}
	if added == 0 {
		return models.Conflict("that passkey has been added already")
	}
	after := key.fields()
	after["proof"] = string(means)
	err = models.ChangeEverywhereIn(ctx, tx, user.ID, accounts.Holder(user.Email), func(c *models.Change) error {
		return c.Record(ctx, "passkey.add", user.Email, nil, after)
	})
	if err != nil {
		return err
	}
	return tell(ctx, tx, user, `The passkey "`+key.Name+`" was added to your account`, key)
}

// readNewKey returns a key that was made for this site, and the ticket that it claims. That is the caller's to check.
func (s *Site) readNewKey(response string) (key *Key, ticket []byte, err error) {
	if err := s.checkResponse(response); err != nil {
		return nil, nil, err
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes([]byte(response))
	if err != nil {
		return nil, nil, errUnreadable
	}
	client, made := parsed.Response.CollectedClientData, parsed.Response.AttestationObject.AuthData
	if err := s.checkCeremony(client, made.Flags); err != nil {
		return nil, nil, err
	}
	_, err = parsed.Verify(client.Challenge, s.host, []string{s.origin}, nil, nil, noTopOrigin, inFrame,
		userVerified, userPresent, nil, algorithms, protocol.AttestationPolicy{}, protocol.SignaturePolicy{})
	if err != nil {
		return nil, nil, errNotGenuine
	}
	if _, err := webauthncose.ParsePublicKey(made.AttData.CredentialPublicKey); err != nil {
		return nil, nil, errUnreadable
	}
	return &Key{
		ID: models.NewID("pk"), Host: s.host, CredentialID: base64.RawURLEncoding.EncodeToString(parsed.RawID),
		PublicKey: made.AttData.CredentialPublicKey, Transports: knownTransports(parsed.Response.Transports),
		SignCount: int64(made.Counter), CreatedAt: models.Now(),
	}, answered(client), nil
}

// knownTransports keeps the hints by which a browser later asks for the right kind of device.
func knownTransports(claimed []protocol.AuthenticatorTransport) string {
	known := []string{"usb", "nfc", "ble", "smart-card", "hybrid", "internal"}
	isUnclaimed := func(name string) bool { return !slices.Contains(claimed, protocol.AuthenticatorTransport(name)) }
	return strings.Join(slices.DeleteFunc(known, isUnclaimed), " ")
}
