package content

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// clockSlack lets a time pass between a preview and its confirmation. The page then goes live at once.
	clockSlack    = 65 * time.Minute
	maxYearsAhead = 100
)

// Scheduling is what became of each page that was to be scheduled.
type Scheduling struct {
	Scheduled   int             `json:"scheduled"`
	Failed      int             `json:"failed"`
	PublishedAt time.Time       `json:"publishedAt"`
	Pages       []PageScheduled `json:"pages"`
}

// PageScheduled is one page's part in a Scheduling.
type PageScheduled struct {
	ID      string `json:"id"`
	Title   string `json:"title,omitempty"`
	Before  string `json:"before,omitempty"`
	Version int64  `json:"version,omitzero"`
	// Problem is why it cannot be scheduled, or empty.
	Problem string `json:"problem,omitempty"`
}

// Schedule sets approved pages to go live at a time. A page that cannot be is reported, and does not stop the others.
func Schedule(ctx context.Context, c *models.Change, ids []string, at time.Time) (*Scheduling, error) {
	if err := allow(c, models.PagesPublish); err != nil {
		return nil, err
	}
	if at.Before(c.Now.Add(-clockSlack)) {
		return nil, models.Invalid("publishedAt", "the time is in the past: choose one from %s on", c.Now.Format(time.RFC3339))
	}
	if at.After(c.Now.AddDate(maxYearsAhead, 0, 0)) {
		return nil, models.Invalid("publishedAt", "the time is more than %d years ahead", maxYearsAhead)
	}
	result := &Scheduling{PublishedAt: at.UTC()}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		outcome, err := scheduleOne(ctx, c, id, result.PublishedAt)
		if err != nil {
			return nil, err
		}
		if result.Pages = append(result.Pages, outcome); outcome.Problem == "" {
			result.Scheduled++
		} else {
			result.Failed++
		}
	}
	return result, nil
}

// ScheduleSeen schedules one page, if its text is the version that a person saw.
func ScheduleSeen(ctx context.Context, c *models.Change, v Verdict, at time.Time) error {
	if _, err := v.load(ctx, c, models.PagesPublish); err != nil {
		return err
	}
	result, err := Schedule(ctx, c, []string{v.PageID}, at)
	if err == nil && result.Failed > 0 {
		return models.Conflict("the page cannot be scheduled: %s", result.Pages[0].Problem)
	}
	return err
}

func scheduleOne(ctx context.Context, c *models.Change, id string, at time.Time) (PageScheduled, error) {
	page, err := GetPage(ctx, c, c.Workspace.ID, id)
	if models.HasCode(err, models.CodeNotFound) {
		return PageScheduled{ID: id, Problem: "no page has this id"}, nil
	} else if err != nil {
		return PageScheduled{}, err
	}
	outcome := PageScheduled{ID: id, Title: page.Title, Before: page.Status(), Version: page.Version}
	switch page.State {
	case Approved, Scheduled:
		before := *page
		page.State, page.ScheduledAt = Scheduled, at
		return outcome, save(ctx, c, "page.schedule", before, page)
	case Published:
		outcome.Problem = "it is already published"
	default:
		outcome.Problem = "it is a draft that no person has approved"
	}
	return outcome, nil
}

func readable(moment time.Time) string { return moment.UTC().Format("2 Jan 2006, 15:04 MST") }

// Status is the page's state in words, with its time if it is scheduled.
func (p *Page) Status() string {
	if p.State == Scheduled {
		return "scheduled for " + readable(p.ScheduledAt)
	}
	return string(p.State)
}

// Preview words a Scheduling that was only tried.
func (s *Scheduling) Preview() models.Preview {
	at := s.PublishedAt.Format(time.RFC3339)
	preview := models.Preview{Summary: fmt.Sprintf("Schedule %d of %s to go live at %s.", s.Scheduled, models.Plural(len(s.Pages), "page"), at)}
	preview.Headline = "Schedule " + models.Plural(s.Scheduled, "page")
	for _, page := range s.Pages {
		change := models.Transition{Subject: cmp.Or(page.Title, page.ID), Before: "does not exist", After: "scheduled for " + readable(s.PublishedAt)}
		if page.Title != "" {
			change.Before = fmt.Sprintf("%s, version %d", page.Before, page.Version)
		}
		if page.Problem != "" {
			change.After = "unchanged: " + page.Problem
		}
		preview.Changes = append(preview.Changes, change)
		if page.Problem != "" {
			preview.Effects = append(preview.Effects, fmt.Sprintf("%s cannot be scheduled: %s", page.ID, page.Problem))
		} else {
			preview.Effects = append(preview.Effects, fmt.Sprintf("%s (%q), now %s, goes live at %s", page.ID, page.Title, page.Before, at))
		}
	}
	return preview
}

// PublishDue makes live every scheduled page whose time has come, including those missed while the server was down.
func PublishDue(ctx context.Context, db *models.DB) error {
	var due []*Page
	err := db.NewSelect().Model(&due).Column("workspace_id", "id").Where("state = 'scheduled' AND scheduled_at <= ?", models.Now()).
		Where("workspace_id IN (SELECT id FROM workspaces WHERE pages_on)").Scan(ctx)
	for _, candidate := range due {
		err = errors.Join(err, db.Change(ctx, candidate.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
			// Read again under the lock: an edit, or another replica, may have come first.
			page, err := GetPage(ctx, c, c.Workspace.ID, candidate.ID)
			if err != nil || page.State != Scheduled || page.ScheduledAt.After(c.Now) {
				return err
			}
			before := *page
			page.goLive(c.Now)
			return save(ctx, c, "page.publish", before, page)
		}))
	}
	return err
}
