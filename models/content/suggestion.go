package content

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const maxOpenSuggestions = 20

// SuggestionState is what a person made of a suggestion.
type SuggestionState string

// The states of a suggestion.
const (
	SuggestionOpen     SuggestionState = "open"
	SuggestionAccepted SuggestionState = "accepted"
	SuggestionRejected SuggestionState = "rejected"
)

// Suggestion is an agent's edit of a page's body, kept apart until a person decides it.
type Suggestion struct {
	bun.BaseModel `bun:"table:suggestions" json:"-"`

	ID          string          `bun:",pk" json:"id"`
	WorkspaceID string          `json:"-"`
	PageID      string          `json:"-"`
	BaseBody    string          `json:"-"` // the body that it would replace
	Body        string          `json:"body"`
	Author      string          `json:"author"`
	Via         models.Surface  `json:"via"`
	CreatedAt   time.Time       `json:"createdAt"`
	State       SuggestionState `json:"status"`
	DecidedBy   string          `json:"-"`

	// Stale is true when the page's body has changed since, so accepting would undo that change.
	Stale bool `bun:"-" json:"stale"`
}

// OpenSuggestions returns the page's undecided suggestions, oldest first.
func OpenSuggestions(ctx context.Context, q models.Querier, page *Page) ([]*Suggestion, error) {
	var suggestions []*Suggestion
	err := q.NewSelect().Model(&suggestions).Where("workspace_id = ? AND page_id = ? AND state = ?", page.WorkspaceID, page.ID, SuggestionOpen).
		Order("created_at").Scan(ctx)
	for _, suggestion := range suggestions {
		suggestion.Stale = suggestion.BaseBody != page.Body
	}
	return suggestions, err
}

func suggest(ctx context.Context, c *models.Change, page *Page, body string) (*Suggestion, error) {
	open, err := OpenSuggestions(ctx, c, page)
	if err != nil {
		return nil, err
	}
	for _, earlier := range open {
		if earlier.Body == body && earlier.Author == c.Actor.Email && !earlier.Stale {
			return earlier, nil // a client may send a call twice
		}
	}
	if len(open) >= maxOpenSuggestions {
		return nil, models.Conflict("this page has reached the limit of %d open suggestions: a person must decide some first", maxOpenSuggestions)
	}
	suggestion := &Suggestion{
		ID: models.NewID("s"), WorkspaceID: page.WorkspaceID, PageID: page.ID, BaseBody: page.Body, Body: body,
		Author: c.Actor.Email, Via: c.Actor.Surface, CreatedAt: c.Now, State: SuggestionOpen,
	}
	if _, err := c.NewInsert().Model(suggestion).Exec(ctx); err != nil {
		return nil, err
	}
	page.OpenSuggestions++
	return suggestion, c.Note(ctx, "suggestion.create", page.ID, nil, models.Fields{"suggestion": suggestion.ID})
}

// DecideSuggestion accepts a suggestion into the working copy, or rejects it. Only a person may.
func DecideSuggestion(ctx context.Context, c *models.Change, pageID, id string, accept bool) error {
	if c.Actor.IsAgent() {
		return models.Forbidden("only a person can decide a suggestion")
	}
	page, err := loadFor(ctx, c, models.PagesApprove, pageID, AnyVersion)
	if err != nil {
		return err
	}
	open, err := OpenSuggestions(ctx, c, page)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(open, func(s *Suggestion) bool { return s.ID == id })
	if i < 0 {
		return models.Conflict("this suggestion has already been decided")
	}
	suggestion := open[i]
	if accept && suggestion.Stale {
		return models.Conflict("the page has changed since this was suggested, and accepting it would undo that change")
	}
	suggestion.State, suggestion.DecidedBy = SuggestionRejected, c.Actor.Email
	if accept {
		suggestion.State = SuggestionAccepted
	}
	if _, err := c.NewUpdate().Model(suggestion).Column("state", "decided_by").WherePK().Exec(ctx); err != nil {
		return err
	}
	err = c.Note(ctx, "suggestion.decide", page.ID, nil, models.Fields{"suggestion": id, "decision": string(suggestion.State)})
	if err != nil || !accept {
		return err
	}
	before := *page
	page.Body = suggestion.Body
	page.markEdited(c)
	return save(ctx, c, "page.edit", before, page)
}
