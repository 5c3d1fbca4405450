package models

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// The kinds of id that NewID makes for bots and for their grants.
const (
	BotKind      = "bot"
	BotGrantKind = "gbot"
)

// IsBotID reports whether a client id is a bot's.
func IsBotID(clientID string) bool { return strings.HasPrefix(clientID, BotKind+"_") }

// IsBotGrant reports whether a grant's id is that of a bot's grant. The mark is in the id because no client chooses
// that, and because calls, cards and allowances all copy it: so it is sealed with the trail, and outlives the bot.
func IsBotGrant(grantID string) bool { return strings.HasPrefix(grantID, BotGrantKind+"_") }

// IsBot reports whether the grant is a bot's.
func (g *Grant) IsBot() bool { return IsBotGrant(g.ID) }

// Bot is a client that runs unattended, under a grant of its owner.
type Bot struct {
	bun.BaseModel `bun:"table:bots,alias:bot"`

	ID          string `bun:",pk"` // its client id
	WorkspaceID string
	Name        string
	OwnerID     string `bun:",nullzero"` // empty once its owner has left
	OfferedTo   string `bun:",nullzero"` // the member who may accept it
	BotTools
	SecretHash string // empty until its owner has made a secret
	GrantID    string `bun:",nullzero"` // its latest, live or not
	CreatedAt  time.Time

	OwnerEmail   string `bun:",scanonly"`
	OfferedEmail string `bun:",scanonly"`
	Grant        *Grant `bun:"-"` // nil if it has never had one
}

// BotTools is a bot's list.
type BotTools struct {
	Scope Scope
	// Awaited names tools of connections that have not been listed yet. They allow nothing until then.
	Awaited []string
}

// Path is the bot's page.
func (b *Bot) Path() string { return "/bots/" + b.ID }

// IsOwnedBy reports whether the user is the bot's owner.
func (b *Bot) IsOwnedBy(userID string) bool { return userID != "" && b.OwnerID == userID }

// IsOfferedTo reports whether the bot waits for the user to accept it.
func (b *Bot) IsOfferedTo(userID string) bool { return userID != "" && b.OfferedTo == userID }

// HasLiveSecret reports whether the bot has a secret whose grant has not been revoked.
func (b *Bot) HasLiveSecret() bool {
	return b.OwnerID != "" && b.SecretHash != "" && b.Grant != nil && b.Grant.RevokedAt.IsZero()
}

func selectBots(q Querier, bots *[]*Bot) *bun.SelectQuery {
	return q.NewSelect().Model(bots).
		ColumnExpr("bot.*, COALESCE(o.email, '') AS owner_email, COALESCE(heir.email, '') AS offered_email").
		Join("LEFT JOIN users o ON o.id = bot.owner_id").Join("LEFT JOIN users heir ON heir.id = bot.offered_to")
}

// ListBots returns the workspace's bots, by name.
func ListBots(ctx context.Context, q Querier, workspaceID string) (bots []*Bot, err error) {
	if err := selectBots(q, &bots).Where("bot.workspace_id = ?", workspaceID).Scan(ctx); err != nil || len(bots) == 0 {
		return nil, err
	}
	var grants []*Grant
	err = q.NewSelect().Model(&grants).ColumnExpr("g.*, u.email").Join("JOIN users u ON u.id = g.user_id").
		Where("g.id IN (SELECT grant_id FROM bots WHERE workspace_id = ?)", workspaceID).Scan(ctx)
	byID := make(map[string]*Grant, len(grants))
	for _, grant := range grants {
		byID[grant.ID] = grant
	}
	for _, bot := range bots {
		bot.Grant = byID[bot.GrantID]
	}
	// Sorted here because the two databases collate differently.
	slices.SortFunc(bots, func(a, b *Bot) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return bots, err
}

// GetBot returns the workspace's bot with this id.
func GetBot(ctx context.Context, q Querier, workspaceID, id string) (*Bot, error) {
	bot, err := oneBot(ctx, q, workspaceID, "bot.id = ?", id)
	if bot == nil && err == nil {
		return nil, NotFound("there is no such bot in this workspace")
	}
	return bot, err
}

// FindBot returns the workspace's bot with this name, in any case.
func FindBot(ctx context.Context, q Querier, workspaceID, name string) (*Bot, error) {
	bot, err := oneBot(ctx, q, workspaceID, "LOWER(bot.name) = LOWER(?)", name)
	if bot == nil && err == nil {
		return nil, NotFound("there is no bot named %q in this workspace", Clip(name, 60))
	}
	return bot, err
}

func oneBot(ctx context.Context, q Querier, workspaceID, condition, value string) (*Bot, error) {
	var bots []*Bot
	err := selectBots(q, &bots).Where("bot.workspace_id = ?", workspaceID).Where(condition, Storable(value)).Scan(ctx)
	if err != nil || len(bots) == 0 {
		return nil, err
	}
	bot := bots[0]
	if bot.GrantID != "" {
		bot.Grant, err = GetGrant(ctx, q, workspaceID, bot.GrantID)
	}
	return bot, err
}

// StoreBotTools writes a bot's list, to its grant too. Its caller has checked that the actor may, and records it.
func (c *Change) StoreBotTools(ctx context.Context, bot *Bot, tools BotTools) error {
	bot.BotTools = tools
	if _, err := c.NewUpdate().Model(bot).Column("scope", "awaited").WherePK().Exec(ctx); err != nil {
		return err
	}
	if bot.Grant == nil || !bot.Grant.RevokedAt.IsZero() {
		return nil
	}
	bot.Grant.Scope = tools.Scope
	_, err := c.NewUpdate().Model(bot.Grant).Column("scope").WherePK().Exec(ctx)
	return err
}

// BotOrphanEvent records that a bot has lost its owner.
const BotOrphanEvent = "bot.orphan"

// orphanBots takes leavers' bots from them, so that none comes back with them, and ends the offers made to them.
// It returns the bots' names, in order, by their owner's id. The bots' grants go the way of the leavers' others.
func (c *Change) orphanBots(ctx context.Context, leaverIDs []string) (map[string][]string, error) {
	var bots []*Bot
	err := c.NewSelect().Model(&bots).Column("name", "owner_id").Where("workspace_id = ?", c.Workspace.ID).Scan(ctx)
	if err != nil || len(bots) == 0 {
		return nil, err
	}
	for _, column := range []bun.Ident{"offered_to", "owner_id"} {
		const release = "UPDATE bots SET ?0 = NULL WHERE workspace_id = ?1 AND ?0 IN (?2)"
		if _, err := c.ExecContext(ctx, release, column, c.Workspace.ID, listOf(c, leaverIDs)); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(bots, func(a, b *Bot) int { return strings.Compare(a.Name, b.Name) })
	names := map[string][]string{}
	for _, bot := range bots {
		if slices.Contains(leaverIDs, bot.OwnerID) {
			names[bot.OwnerID] = append(names[bot.OwnerID], bot.Name)
		}
	}
	return names, nil
}
