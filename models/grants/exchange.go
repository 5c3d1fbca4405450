package grants

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models"
)

// minVerifier is RFC 7636's. A shorter one could be guessed from its challenge.
const minVerifier = 43

// Issued is the token endpoint's answer.
type Issued struct {
	AccessToken  string `json:"access_token"`
	TokenType    string `json:"token_type"`
	ExpiresIn    int    `json:"expires_in"`
	RefreshToken string `json:"refresh_token,omitempty"`
}

// Authenticate returns the client with this id, if the secret is its own or it has none.
func (s *Server) Authenticate(ctx context.Context, id, secret string) (*Client, error) {
	client, err := s.storedClient(ctx, id)
	if err == nil && client.SecretHash != "" && subtle.ConstantTimeCompare([]byte(client.SecretHash), []byte(models.Digest(secret))) != 1 {
		err = models.Forbidden("the client's secret is wrong")
	}
	if err != nil {
		return nil, s.failOn(ctx, Failure{Client: id, Code: "invalid_client"}, err)
	}
	return client, nil
}

// Exchange answers a request to the token endpoint.
func (s *Server) Exchange(ctx context.Context, client *Client, form url.Values) (*Issued, error) {
	if _, _, err := s.resourceOf(form["resource"]); err != nil {
		return nil, s.Fail(ctx, Failure{Client: client.Name, Code: "invalid_target"}, "%s", err)
	}
	switch form.Get("grant_type") {
	case "authorization_code":
		return s.redeem(ctx, client, form)
	case "refresh_token":
		return s.refresh(ctx, client, form)
	case BotGrantType:
		const problem = "only a bot can use the grant type %s: create one under Bots"
		return nil, s.Fail(ctx, Failure{Client: client.Name, Code: "unauthorized_client"}, problem, BotGrantType)
	}
	return nil, s.Fail(ctx, Failure{Client: client.Name, Code: "unsupported_grant_type"}, "grant_type must be authorization_code or refresh_token")
}

func failureOf(grant *models.Grant) Failure {
	return Failure{WorkspaceID: grant.WorkspaceID, Client: grant.Client, UserEmail: grant.Email, Code: "invalid_grant"}
}

// asksForAnother reports whether a token request names a resource that the grant is not for.
func (s *Server) asksForAnother(form url.Values, grant *models.Grant) bool {
	site, given, _ := s.resourceOf(form["resource"]) // Exchange has checked it
	return given && site != grant.Site
}

func (s *Server) failTarget(ctx context.Context, grant *models.Grant) error {
	failure := failureOf(grant)
	failure.Code = "invalid_target"
	return s.Fail(ctx, failure, "the grant is for another resource: a site's and the members' are kept apart")
}

var errReplayed = errors.New("the code was used before")

func (s *Server) redeem(ctx context.Context, client *Client, form url.Values) (issued *Issued, err error) {
	given := &code{Hash: models.Digest(form.Get("code"))}
	if err := s.DB.NewSelect().Model(given).WherePK().Scan(ctx); err != nil {
		return nil, s.failOn(ctx, Failure{Client: client.Name, Code: "invalid_grant"}, models.OrNotFound(err, "the code is not known"))
	}
	grant := given.Grant
	switch redirect := form.Get("redirect_uri"); {
	case grant.ClientID != client.ID:
		return nil, s.Fail(ctx, failureOf(grant), "the code is another client's")
	case s.asksForAnother(form, grant):
		return nil, s.failTarget(ctx, grant)
	case len(form.Get("code_verifier")) < minVerifier:
		return nil, s.Fail(ctx, failureOf(grant), "the code_verifier must have at least %d characters", minVerifier)
	case oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) != given.Challenge:
		return nil, s.Fail(ctx, failureOf(grant), "the code_verifier does not match the challenge")
	case redirect != "" && redirect != given.RedirectURI:
		return nil, s.Fail(ctx, failureOf(grant), "the redirect_uri is not the one that the code was sent to")
	case !given.Used && time.Since(given.CreatedAt) > codeLifetime:
		return nil, s.Fail(ctx, failureOf(grant), "the code has expired")
	}
	actor := models.Actor{UserID: grant.UserID, Surface: models.SurfaceBrowser}
	if grant.Reader != "" {
		actor = models.Actor{Email: grant.Reader, Surface: models.SurfaceReader} // who may have a member's address
	}
	err = s.DB.Change(ctx, grant.WorkspaceID, actor, func(c *models.Change) error {
		grant.Email = c.Actor.Email
		if first, err := models.RowsChanged(c.ExecContext(ctx, "UPDATE oauth_codes SET used = TRUE WHERE hash = ? AND NOT used", given.Hash)); err != nil || first == 0 {
			return cmp.Or(err, errReplayed)
		}
		if err := requireSameMembership(ctx, c, grant); err != nil {
			return err
		}
		if err = createGrant(ctx, c, grant, c.Actor.Email); err == nil {
			issued, err = s.issue(ctx, c, grant, newFamily())
		}
		return err
	})
	if errors.Is(err, errReplayed) {
		return nil, s.revokeFor(ctx, grant, models.CodeReused)
	}
	return issued, s.failOn(ctx, failureOf(grant), err)
}

// requireSameMembership refuses a consent whose member has since been removed and added again.
func requireSameMembership(ctx context.Context, c *models.Change, grant *models.Grant) error {
	if grant.Reader != "" {
		return nil
	}
	member, err := models.GetMember(ctx, c, c.Workspace.ID, grant.UserID)
	if err == nil && member.JoinedAt.After(grant.CreatedAt) {
		return models.Forbidden("the code is from before its user was removed from the workspace: connect the client again")
	}
	return err
}

func (s *Server) issue(ctx context.Context, c *models.Change, grant *models.Grant, family string) (*Issued, error) {
	lifetime := min(models.AccessLifetime, time.Until(grant.ExpiresAt), s.MaxAge-time.Since(grant.CreatedAt))
	access, err := s.Tokens.Sign(grant, lifetime)
	if err != nil {
		return nil, err
	}
	refresh, err := addRefreshToken(ctx, c, grant, family)
	seconds := int(lifetime.Seconds())
	return &Issued{AccessToken: access, TokenType: "Bearer", ExpiresIn: seconds, RefreshToken: refresh}, err
}

// refresh rotates a refresh token. A banned or removed member still gets tokens, so that their client is told why it is refused.
func (s *Server) refresh(ctx context.Context, client *Client, form url.Values) (issued *Issued, err error) {
	token := form.Get("refresh_token")
	given, err := findRefreshToken(ctx, s.DB, token)
	if err != nil {
		return nil, s.failOn(ctx, Failure{Client: client.Name, Code: "invalid_grant"}, err)
	}
	grant := given.grant
	switch {
	case grant.ClientID != client.ID:
		return nil, s.Fail(ctx, failureOf(grant), "the refresh token is another client's")
	case s.asksForAnother(form, grant):
		return nil, s.failTarget(ctx, grant)
	case grant.RevokedFor != "":
		return nil, s.failMisused(ctx, grant, grant.RevokedFor)
	case !grant.IsLiveAt(time.Now()) || time.Since(grant.CreatedAt) > s.MaxAge:
		return nil, s.Fail(ctx, failureOf(grant), "the grant was revoked or has expired: connect the client again")
	case given.replaced:
		return nil, s.revokeFor(ctx, grant, models.RefreshReused)
	}
	if grant.Reader == "" {
		// Asking suspends a leaver. Their grant stays, and the gates refuse its tokens until they sign on again.
		if _, err := s.StillEmployed(ctx, grant.UserID); err != nil {
			return nil, err
		}
	} else if s.readers.Take(readerKey(grant), time.Now()) > 0 {
		return nil, errReaderTokens
	}
	err = s.DB.Change(ctx, grant.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		listings, err := models.ListListings(ctx, c, c.Workspace.ID)
		if barred := listings.Bars(c.Workspace, grant.ClientID, grant.Client); err != nil || barred != "" {
			return cmp.Or(err, models.Forbidden("%s", barred))
		}
		if grant.Reader != "" && !c.Workspace.Site.Admits(grant.AsReader()) {
			return models.Forbidden("the site no longer admits this reader: connect the client again")
		}
		if err := useRefreshToken(ctx, c, grant, token); err != nil {
			return err
		}
		issued, err = s.issue(ctx, c, grant, familyOf(token))
		return err
	})
	if err != nil && grant.Reader != "" {
		s.readers.Refund(readerKey(grant)) // a client that was signed out must not keep its reader from connecting again
	}
	return issued, s.failOn(ctx, failureOf(grant), err)
}

func (s *Server) revoke(ctx context.Context, grant *models.Grant) error {
	return s.DB.Change(ctx, grant.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error { return c.RevokeGrant(ctx, grant) })
}

// Revoke ends the grant of a client's own access or refresh token. Any other token is ignored, as RFC 7009 asks.
func (s *Server) Revoke(ctx context.Context, client *Client, token string) error {
	given, err := findRefreshToken(ctx, s.DB, token)
	grant := given.grant
	if session, invalid := s.Tokens.verify(token); invalid == nil {
		grant, err = models.GetGrant(ctx, s.DB, session.WorkspaceID, session.GrantID)
	}
	if err == nil && grant.ClientID == client.ID {
		return s.revoke(ctx, grant)
	} else if models.HasCode(err, models.CodeNotFound) {
		return nil
	}
	return err
}
