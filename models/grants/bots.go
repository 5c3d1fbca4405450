package grants

import (
	"context"
	"crypto/subtle"
	"net/url"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

// BotGrantType is the grant type by which bots, and no other clients, get tokens.
const BotGrantType = "client_credentials"

// wrongSecretsAllowed is how many wrong secrets of bots one machine may send in wrongSecretsPeriod.
const (
	wrongSecretsAllowed = 20
	wrongSecretsPeriod  = 10 * time.Minute
)

var errWrongSecrets = &models.Error{
	Code: models.CodeThrottled, Message: "too many wrong secrets came from this address: check the bot's id and secret",
}

// Login is what a caller says to prove which client it is.
type Login struct {
	ID, Secret string
	Address    string // of the machine that it came from
}

// ClientOfBot is the bot as a list of clients shows it.
func ClientOfBot(bot *models.Bot) *Client {
	client := &Client{ID: bot.ID, WorkspaceID: bot.WorkspaceID, Origin: AsBot, Name: bot.Name}
	if bot.Grant != nil && bot.Grant.IsLiveAt(time.Now()) {
		client.Grants = 1
	}
	return client
}

// authenticateBot never throttles the right secret: it cannot be guessed, and a stranger must not lock a bot out.
func (s *Server) authenticateBot(ctx context.Context, login Login) (*models.Bot, error) {
	var found []*models.Bot
	if err := s.DB.NewSelect().Model(&found).Where("id = ?", models.Storable(login.ID)).Scan(ctx); err != nil {
		return nil, err
	}
	failure := Failure{Client: login.ID, Code: "invalid_client"}
	for _, bot := range found {
		if subtle.ConstantTimeCompare([]byte(bot.SecretHash), []byte(models.Digest(login.Secret))) == 1 {
			return bot, nil
		}
		failure.WorkspaceID, failure.Client = bot.WorkspaceID, bot.Name
	}
	if s.wrongSecrets.Take(ratelimit.Machine(login.Address), time.Now()) > 0 {
		return nil, errWrongSecrets
	}
	return nil, s.Fail(ctx, failure, "no bot has this id and secret. A secret ends when it is rotated, "+
		"and when its bot gets another owner or is deleted")
}

// ExchangeForBot answers a bot's request to the token endpoint. It stores nothing: every token of one secret is
// under the same grant, so a later run finds the cards of an earlier one.
func (s *Server) ExchangeForBot(ctx context.Context, login Login, form url.Values) (*Issued, error) {
	bot, err := s.authenticateBot(ctx, login)
	if err != nil {
		return nil, err
	}
	failure := Failure{WorkspaceID: bot.WorkspaceID, Client: bot.Name}
	if code, problem := s.faultInBotRequest(form); code != "" {
		failure.Code = code
		return nil, s.Fail(ctx, failure, "%s", problem)
	}
	// Asking suspends an owner who has left, which the state then shows.
	if _, err := s.StillEmployed(ctx, bot.OwnerID); err != nil {
		return nil, err
	}
	state, err := s.State(ctx, bot.WorkspaceID)
	if err != nil {
		return nil, err
	}
	present := state.Bot(bot.ID)
	if present == nil || present.SecretHash != bot.SecretHash {
		failure.Code = "invalid_client"
		return nil, s.Fail(ctx, failure, "the bot's secret has just ended")
	}
	if stop := state.StopOf(present, time.Now()); stop != "" {
		failure.Code = "invalid_grant"
		return nil, s.Fail(ctx, failure, "%s", stop.Explain())
	}
	token, err := s.Tokens.Sign(present.Grant, models.AccessLifetime)
	return &Issued{AccessToken: token, TokenType: "Bearer", ExpiresIn: int(models.AccessLifetime.Seconds())}, err
}

// faultInBotRequest returns OAuth's code for what is wrong with the request, and the words for it. Or it returns none.
func (s *Server) faultInBotRequest(form url.Values) (code, problem string) {
	site, _, err := s.resourceOf(form["resource"])
	switch grantType := form.Get("grant_type"); {
	case grantType == "":
		return "invalid_request", "grant_type is missing: a bot's is " + BotGrantType
	case grantType == "authorization_code" || grantType == "refresh_token":
		return "unauthorized_client", onlyClientCredentials
	case grantType != BotGrantType:
		return "unsupported_grant_type", onlyClientCredentials
	case err != nil:
		return "invalid_target", err.Error()
	case site != "":
		return "invalid_target", "a bot's tokens are for " + s.Tokens.Resource() + ", and not for a site"
	case s.SiteAskedFor(form) != "":
		return "invalid_scope", "a bot cannot have a site's scope"
	}
	return "", ""
}

const onlyClientCredentials = "a bot gets its tokens only by the grant type " + BotGrantType

// RevokeForBot refuses. Tokens end only with their grant, and a job that tidies up after itself must not stop its bot.
func (s *Server) RevokeForBot(ctx context.Context, login Login) error {
	if _, err := s.authenticateBot(ctx, login); err != nil {
		return err
	}
	const problem = "A bot's token cannot be revoked by itself. It ends within an hour, or when the secret is rotated."
	return &Failure{Code: "unsupported_token_type", Problem: problem}
}
