package approval

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// State is how far a card has come.
type State string

// The states of a card.
const (
	Open      State = "open"
	Running   State = "running"
	Done      State = "done"
	Rejected  State = "rejected"
	Expired   State = "expired"
	Cancelled State = "cancelled"
)

// collectWithin is how long after its end a repeat of the call still collects a card's outcome.
const collectWithin = 24 * time.Hour

// Card is a parked call, or a request for access.
type Card struct {
	bun.BaseModel `bun:"table:approvals,alias:card"`

	Ref         string `bun:",pk"`
	WorkspaceID string
	UserID      string
	UserEmail   string
	Client      string
	GrantID     string
	SessionID   string
	Source      models.Surface
	Holder      string

	// Access is set for a request. Its ToolName says what it asks for, and it has no client, arguments or run.
	Access *AccessRequest `bun:"access_request,nullzero"`

	ToolName    string
	Title       string // holds no argument
	Connection  string
	Environment models.Environment
	Risk        models.Risk
	Digest      string // of the tool, its target and the exact arguments

	ArgumentsDigest string // of the arguments as they were sent
	RejectedBefore  bool   // a person had lately rejected exactly this call

	Needs        []models.Need
	Deciders     string // the ids of the roles, and of the requester, whom Needs name; for a request, its need's Key
	UntrustedRef string // the read of untrusted content that came before it
	Traceparent  string // of the span that parked it, if that was traced

	State     State
	Reason    string // why it was rejected or cancelled
	EndedBy   string
	RunRef    string
	Collected bool // a repeat of the call opens a new card
	Unchecked bool // it has its approvals, and the read that must come before its run has failed
	Reopened  bool // it has lost its approvals to a change in what it would do
	WasOdd    bool `bun:"odd"` // in its group, when others of that were approved

	// LimitedBy is the rule whose limit last kept it from running once it had its approvals.
	LimitedBy    string
	LimitedUntil time.Time `bun:",nullzero"`

	PreviewStamp    string
	SealedArguments []byte // until it ends
	SealedPreview   []byte
	SealedReply     []byte

	CreatedAt time.Time
	ExpiresAt time.Time
	EndedAt   time.Time `bun:",nullzero"`

	RunStatus models.Status `bun:",scanonly"`
	Votes     []*Vote       `bun:"rel:has-many,join:ref=ref"`

	// These are set by LoadPayloads.
	ArgumentBytes     int    `bun:",scanonly"` // about; 0 once it has ended
	RecordedArguments string `bun:",scanonly"` // the trail's, once it has ended
}

// Vote is one member's approval.
type Vote struct {
	bun.BaseModel `bun:"table:approval_votes"`

	Ref       string `bun:",pk"`
	UserID    string `bun:",pk"`
	Email     string
	Comment   string
	AllowHour bool
	Length    time.Duration // for which it grants a request
	Signature string        // the ref of the admin event that holds its passkey's assertion, or empty
	CreatedAt time.Time
}

// Path is the card's page.
func (c *Card) Path() string { return "/approvals/" + c.Ref }

// GroupPath is the page of the cards from its client for its tool.
func (c *Card) GroupPath() string { return c.Path() + "/group" }

// IsLike reports whether the cards are from one client for one tool.
func (c *Card) IsLike(other *Card) bool {
	return c.Holder == other.Holder && c.ToolName == other.ToolName
}

// IsOpenAt reports whether the card can still be decided.
func (c *Card) IsOpenAt(now time.Time) bool { return c.State == Open && now.Before(c.ExpiresAt) }

// IsPurged reports whether the card has outlived the workspace's retention of payloads.
func (c *Card) IsPurged() bool {
	return !c.EndedAt.IsZero() && len(c.SealedPreview) == 0 && len(c.SealedReply) == 0
}

// NeedsPasskey reports whether the card's approvals must be signed.
func (c *Card) NeedsPasskey() bool { return models.NeedPasskey(c.Needs) }

// CountingVotes leaves out a vote that the card needed signed, and that is not.
func (c *Card) CountingVotes() []*Vote {
	return slices.DeleteFunc(slices.Clone(c.Votes), func(vote *Vote) bool { return c.NeedsPasskey() && vote.Signature == "" })
}

// HasVoteOf reports whether the user has approved the card.
func (c *Card) HasVoteOf(userID string) bool {
	return slices.ContainsFunc(c.Votes, func(vote *Vote) bool { return vote.UserID == userID })
}

// IsSignedIn reports whether one of the card's approvals has its signature in this admin event.
func (c *Card) IsSignedIn(eventRef string) bool {
	return slices.ContainsFunc(c.Votes, func(vote *Vote) bool { return vote.Signature == eventRef })
}

// Clearance is the card's needs and its approvals so far.
func (c *Card) Clearance() policy.Clearance {
	clearance := policy.Clearance{Needs: c.Needs}
	for _, vote := range c.CountingVotes() {
		clearance.Approvers = append(clearance.Approvers, vote.UserID)
	}
	return clearance
}

// OffersHour reports whether every rule of the card lets its approvers allow the tool for an hour.
func (c *Card) OffersHour() bool {
	return !slices.ContainsFunc(c.Needs, func(need models.Need) bool { return !need.AllowHour })
}

// selectCards leaves out what is sealed.
func selectCards(q models.Querier, cards *[]*Card) *bun.SelectQuery {
	return q.NewSelect().Model(cards).ExcludeColumn("sealed_arguments", "sealed_preview", "sealed_reply").
		ColumnExpr("(SELECT status FROM ai_actions WHERE ref = card.run_ref) AS run_status").
		Relation("Votes", func(votes *bun.SelectQuery) *bun.SelectQuery { return votes.Order("created_at") })
}

// Get returns the workspace's card with this ref, whole.
func Get(ctx context.Context, q models.Querier, workspaceID, ref string) (*Card, error) {
	var cards []*Card
	err := selectCards(q, &cards).Column("sealed_arguments", "sealed_preview", "sealed_reply").
		Where("workspace_id = ? AND ref = ?", workspaceID, strings.ToLower(models.Storable(ref))).Scan(ctx)
	if err != nil || len(cards) == 0 {
		return nil, cmp.Or(err, ErrNoCard)
	}
	return cards[0], nil
}

// ErrNoCard is also the answer to someone who may not know of a card.
var ErrNoCard = models.NotFound("no card that you may see has this ref")

// Pending returns the ref of the holder's card for exactly this call whose outcome is still to be collected, or "".
func Pending(ctx context.Context, q models.Querier, holder, digest string) (ref string, err error) {
	err = q.QueryRowContext(ctx, "SELECT ref FROM approvals WHERE holder = ? AND digest = ? AND NOT collected", holder, digest).Scan(&ref)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return ref, err
}

// WasRejected reports whether a person has rejected exactly this call of the holder's within the last day.
func WasRejected(ctx context.Context, q models.Querier, workspaceID, holder, digest string) (bool, error) {
	return q.NewSelect().Model((*Card)(nil)).
		Where("workspace_id = ? AND created_at > ?", workspaceID, models.Now().Add(-collectWithin-models.MaxCardLifetime)).
		Where("holder = ? AND digest = ? AND state = ?", holder, digest, Rejected).
		Where("ended_at > ?", models.Now().Add(-collectWithin)).Exists(ctx)
}

// Unheard returns the holder's card of the last day for this call, if its agent may not know how it ended, or else nil.
func Unheard(ctx context.Context, q models.Querier, workspaceID, holder, toolName, argumentsDigest string) (*Card, error) {
	var cards []*Card
	err := selectCards(q, &cards).Where("workspace_id = ? AND created_at > ?", workspaceID, models.Now().Add(-collectWithin)).
		Where("holder = ? AND tool_name = ? AND arguments_digest = ?", holder, models.Storable(toolName), argumentsDigest).
		Where("NOT collected OR state = ? AND ended_by = ''", Cancelled).Order("created_at DESC").Limit(1).Scan(ctx)
	if err != nil || len(cards) == 0 {
		return nil, err
	}
	return cards[0], nil
}

// CountOpen counts a user's parked calls.
func CountOpen(ctx context.Context, q models.Querier, workspaceID, userID string) (count int, err error) {
	const parked = `SELECT COUNT(*) FROM approvals
		WHERE workspace_id = ? AND ended_at IS NULL AND user_id = ? AND state = ? AND access_request IS NULL`
	err = q.NewRaw(parked, workspaceID, userID, Open).Scan(ctx, &count)
	return count, err
}

// Live is a card that has not ended, with what tells whether it needs looking at.
type Live struct {
	Ref, WorkspaceID string
	Holder           string
	Unchecked        bool
	LimitedUntil     time.Time `bun:",nullzero"`
	State            State
	CreatedAt        time.Time
	ExpiresAt        time.Time
	RunStatus        models.Status
	Version          int64 // of its workspace
	Voted            bool
}

// ListLive returns the cards of every workspace that have not ended, oldest first.
func ListLive(ctx context.Context, q models.Querier) (live []Live, err error) {
	err = q.NewRaw(`SELECT ref, workspace_id, holder, unchecked, limited_until, state, created_at, expires_at,
		(SELECT status FROM ai_actions WHERE ref = card.run_ref) AS run_status,
		(SELECT version FROM workspaces WHERE id = card.workspace_id) AS version,
		EXISTS (SELECT 1 FROM approval_votes WHERE ref = card.ref) AS voted
		FROM approvals card WHERE ended_at IS NULL`).Scan(ctx, &live)
	// Sorted here, since the database would give up its index of live cards for one that is in order.
	slices.SortFunc(live, func(a, b Live) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return live, err
}

// SweepCards stops waiting for old outcomes to be collected, and drops allowances that have run out.
func SweepCards(ctx context.Context, db *models.DB) error {
	_, cardsErr := db.WriteOne(ctx, "UPDATE approvals SET collected = TRUE WHERE NOT collected AND ended_at < ?", models.Now().Add(-collectWithin))
	_, allowancesErr := db.WriteOne(ctx, "DELETE FROM allowances WHERE expires_at < ?", models.Now())
	return errors.Join(cardsErr, allowancesErr)
}

// HasEnded reports whether the card has an outcome.
func HasEnded(ctx context.Context, q models.Querier, ref string) (bool, error) {
	return q.NewSelect().Model((*Card)(nil)).Where("ref = ? AND ended_at IS NOT NULL", ref).Exists(ctx)
}

// CountAllOpen counts the cards of every workspace that wait for a decision.
func CountAllOpen(ctx context.Context, q models.Querier) (count int64, err error) {
	err = q.NewRaw("SELECT COUNT(*) FROM approvals WHERE ended_at IS NULL AND state = ? AND expires_at > ?", Open, models.Now()).Scan(ctx, &count)
	return count, err
}
