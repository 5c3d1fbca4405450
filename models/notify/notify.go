// Package notify tells people that something needs them, by mail and by signed webhook.
//
// A notice is written to an outbox in the transaction that causes it, and a Sender delivers
// it later, with retries. Notices of cards are worded only then, so that they are true when they
// go, and those that come in a burst share one message.
package notify

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Email is the channel that stands for mail. Every other channel is a webhook's name.
const Email = "email"

// The events.
const (
	EventCardOpened       = "card.opened"
	EventCardReminder     = "card.reminder"
	EventCardUnchecked    = "card.unchecked"
	EventCardEnded        = "card.ended"
	EventConnectionFailed = "connection.failed"
	EventToolsChanged     = "connection.tools"
	EventGrantRevoked     = "grant.revoked"
	EventBotOffered       = "bot.offered"
	EventBotTransferred   = "bot.transferred"
	EventBotOrphaned      = "bot.orphaned"
	EventTest             = "test"
)

// Notice is one thing to tell.
type Notice struct {
	WorkspaceID string
	Event       string
	Subject     string   // one line, which may hold untrusted names
	Details     string   // lines below it, which hold none
	Path        string   // such as /approvals/REF; the sender adds the base URL
	To          []string // addresses
	Channels    []string // nil is mail and every webhook; empty is nowhere

	// CardRef has the notice worded when it is sent, and lets it share a digest. Subject is then only for the list.
	CardRef string
	// SendBy is the latest that it may wait for a digest, if there is such a time.
	SendBy time.Time
}

// State is how far a delivery has come.
type State string

// The states. Only Pending ever changes.
const (
	Pending State = "pending"
	Sent    State = "sent"
	Failed  State = "failed"
	Joined  State = "joined"  // another delivery carries it
	Dropped State = "dropped" // it was no longer true when its turn came
)

// Delivery is one notice on its way to one address or webhook.
type Delivery struct {
	bun.BaseModel `bun:"table:notifications"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Event       string
	Subject     string
	Details     string
	Path        string
	Channel     string
	Target      string // an address, or a webhook's id
	State       State
	Attempts    int
	LastError   string // fit to show: it names no URL and no server
	CreatedAt   time.Time
	DueAt       time.Time // the next attempt, or the end of the lease on the one under way

	CardRef   string
	PartOf    string    `bun:",nullzero"` // the delivery that it has joined
	SendBy    time.Time `bun:",nullzero"`
	StartedAt time.Time `bun:",nullzero"` // when it stopped waiting for other cards
}

var plainPath = regexp.MustCompile(`^/[A-Za-z0-9/._~%?=&#+-]*$`)

// Enqueue writes the notice to the outbox, within the caller's transaction. A channel that no longer exists is skipped.
func Enqueue(ctx context.Context, tx models.Querier, n Notice) error {
	if !plainPath.MatchString(n.Path) {
		return fmt.Errorf("a notice's path must be local and escaped, not %q", n.Path)
	}
	webhooks, err := ListWebhooks(ctx, tx, n.WorkspaceID)
	if err != nil {
		return err
	}
	var rows []*Delivery
	add := func(channel, target string) {
		if target != "" && (n.Channels == nil || slices.Contains(n.Channels, channel)) {
			rows = append(rows, n.delivery(channel, target))
		}
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(n.To))) {
		add(Email, address)
	}
	for _, webhook := range webhooks {
		add(webhook.Name, webhook.ID)
	}
	if len(rows) > 0 {
		_, err = tx.NewInsert().Model(&rows).Exec(ctx)
	}
	return err
}

func (n Notice) delivery(channel, target string) *Delivery {
	now := models.Now()
	return &Delivery{
		ID: models.NewID("n"), WorkspaceID: n.WorkspaceID, Event: n.Event,
		Subject: oneLine(n.Subject, maxSubject), Details: n.Details, Path: n.Path, CardRef: n.CardRef, SendBy: n.SendBy,
		Channel: channel, Target: models.Storable(target), State: Pending, CreatedAt: now, DueAt: now,
	}
}

// Channels returns where the workspace can be notified: Email, then its webhooks' names.
func Channels(ctx context.Context, q models.Querier, workspaceID string) ([]string, error) {
	webhooks, err := ListWebhooks(ctx, q, workspaceID)
	names := []string{Email}
	for _, webhook := range webhooks {
		names = append(names, webhook.Name)
	}
	return names, err
}

// Recent returns the workspace's last 50 deliveries, newest first. A digest is one.
func Recent(ctx context.Context, q models.Querier, workspaceID string) ([]*Delivery, error) {
	var rows []*Delivery
	err := q.NewSelect().Model(&rows).Where("workspace_id = ? AND state <> ?", workspaceID, Joined).
		OrderExpr("created_at DESC, id").Limit(50).Scan(ctx)
	return rows, err
}

// ConnectionFailed tells those who manage connections. The error stays on the connection's page, since it may hold an address.
func ConnectionFailed(ctx context.Context, tx models.Querier, connection *models.Connection) error {
	return tellAdmins(ctx, tx, connection, models.ConnectionsManage, EventConnectionFailed, "The connection "+connection.Name+" is failing")
}

// ToolsChanged tells those who can accept tools.
func ToolsChanged(ctx context.Context, tx models.Querier, connection *models.Connection) error {
	return tellAdmins(ctx, tx, connection, models.ToolsManage, EventToolsChanged, "The connection "+connection.Name+" has new or changed tools, resources or prompts to review")
}

// GrantRevoked tells a grant's member or reader why their client has stopped. It is theirs alone, so no webhook hears.
func GrantRevoked(ctx context.Context, tx models.Querier, grant *models.Grant, misuse models.Misuse) error {
	path := "/connect"
	if grant.Reader != "" {
		path = models.SitePath(grant.Site)
	}
	return Enqueue(ctx, tx, Notice{
		WorkspaceID: grant.WorkspaceID, Event: EventGrantRevoked, Path: path,
		Subject: "Your client " + grant.Client + " was disconnected because " + misuse.Reason(),
		To:      []string{grant.Email}, Channels: []string{Email},
	})
}

// BotOrphaned tells those who could adopt the bot.
func BotOrphaned(ctx context.Context, tx models.Querier, bot *models.Bot) error {
	return tellHolders(ctx, tx, models.ClientsManage, Notice{
		WorkspaceID: bot.WorkspaceID, Event: EventBotOrphaned, Path: bot.Path(),
		Subject: "The bot " + bot.Name + " has lost its owner, and is stopped until someone adopts it",
	})
}

func tellAdmins(ctx context.Context, tx models.Querier, connection *models.Connection, holding models.Permission, event, subject string) error {
	notice := Notice{WorkspaceID: connection.WorkspaceID, Event: event, Subject: subject, Path: "/connections/" + connection.Name}
	return tellHolders(ctx, tx, holding, notice)
}

func tellHolders(ctx context.Context, tx models.Querier, holding models.Permission, notice Notice) error {
	members, err := models.ListMembers(ctx, tx, notice.WorkspaceID)
	if err != nil {
		return err
	}
	bans, err := models.ListBans(ctx, tx, notice.WorkspaceID)
	if err != nil {
		return err
	}
	for _, member := range members {
		bars := func(ban *models.Ban) bool { return ban.UserID == member.User.ID && ban.ActiveAt(time.Now()) }
		if member.Permissions().Has(holding) && !slices.ContainsFunc(bans, bars) {
			notice.To = append(notice.To, member.User.Email)
		}
	}
	return Enqueue(ctx, tx, notice)
}
