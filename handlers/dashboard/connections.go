package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// connectionRows lists the connections that the visitor may know of: those they can use, or with the permission all.
func (v *Visit) connectionRows() ([]views.ConnectionRow, error) {
	health, err := models.ListHealth(v.ctx, v.DB, v.workspaceID())
	var rows []views.ConnectionRow
	for _, connection := range v.State.ConnectionsKnownTo(v.Actor) {
		rows = append(rows, v.connectionRow(connection, health[connection.ID]))
	}
	return rows, err
}

func (v *Visit) connectionRow(connection *policy.Connection, health *models.Health) views.ConnectionRow {
	return views.ConnectionRow{
		Connection: connection, Health: health,
		Level: connection.Access.LevelOf(v.Actor), Opens: connection.OpensTo(v.Actor),
	}
}

// connection is the one that the path names.
func (v *Visit) connection() (views.ConnectionRow, error) {
	connection, err := v.State.OpenConnection(v.Actor, v.Param("name"))
	if err != nil {
		return views.ConnectionRow{}, err
	}
	health, err := models.ListHealth(v.ctx, v.DB, v.workspaceID())
	return v.connectionRow(connection, health[connection.ID]), err
}

// testedConnection reads the connection again after its test, so that a page that shows a test's end shows what it found.
func (v *Visit) testedConnection() (views.ConnectionRow, *models.ConnectionTest, error) {
	connection, err := v.State.OpenConnection(v.Actor, v.Param("name"))
	if err != nil {
		return views.ConnectionRow{}, nil, err
	}
	test, testErr := models.RecentTest(v.ctx, v.DB, connection.Connection)
	state, err := v.Guard.State(v.ctx, v.workspaceID())
	if err := cmp.Or(testErr, err); err != nil {
		return views.ConnectionRow{}, nil, err
	}
	v.State = state
	row, err := v.connection()
	return row, test, err
}

// Connections lists the connections.
func Connections(v *Visit) error {
	rows, err := v.connectionRows()
	if err != nil {
		return err
	}
	paging := v.paging()
	rows = views.PageOf(&paging, only(rows, func(row views.ConnectionRow) bool {
		return v.matches(row.Name) && v.allows("environment", string(row.Environment))
	}))
	return v.render(views.Connections(v.shell(), rows, paging))
}

// Connection shows one connection.
func Connection(v *Visit) error { return v.showConnection(formOf()) }

func (v *Visit) showConnection(form views.Form) error {
	row, test, err := v.testedConnection()
	if err != nil {
		return err
	}
	if test.IsRunning() && v.isCurrent(views.TestingStamp) {
		return v.NoContent(http.StatusNoContent)
	}
	if !form.Has("requests") {
		maps.Copy(form.Values, views.RequestTermsForm(row.Requests))
	}
	page := views.ConnectionPage{
		ConnectionRow: row, Form: form, Paging: v.paging(), Process: v.Guard.Connections.Process(row.ID), State: v.State,
		Manages: row.Access.IsManagedBy(v.Actor), Test: test,
	}
	if page.Manages && page.IsLocal() {
		if page.Sandbox, err = v.Guard.Connections.Sandbox(v.ctx, row.Connection.Connection); err != nil {
			return err
		}
	}
	reviews, err := v.toolReviews(v.DB, row.ID)
	if err != nil {
		return err
	}
	for _, review := range reviews {
		page.Tags = append(page.Tags, review.Tags...)
	}
	page.Review, page.Waiting, page.Tags = v.picked(reviews), len(reviews), slices.Compact(slices.Sorted(slices.Values(page.Tags)))
	page.Lister = v.State.Lister(row.Connection)
	page.Shared = v.sharedSignIn(row.Connection)
	page.Accepted = views.PageOf(&page.Paging, only(row.Tools, func(tool *policy.Tool) bool {
		return tool.State == models.ToolAccepted && v.matches(tool.Name, tool.Key)
	}))
	return v.render(views.Connection(v.shell(), page))
}

func (v *Visit) toolReviews(q models.Querier, connectionID string) (reviews views.ToolReviews, err error) {
	stored, err := models.ToolsToReview(v.ctx, q, connectionID)
	for _, tool := range stored {
		review := views.ToolReview{Tool: v.State.ToolsByName[tool.Name], Problem: tool.Problem, Before: tool.Accepted, After: tool.Offered, Tags: registry.TagsOf(tool.Offered)}
		if registry.AwaitsReview(tool) {
			review.Stamp = registry.ReviewStamp(tool)
		}
		if review.Tool != nil {
			reviews = append(reviews, review)
		}
	}
	slices.SortStableFunc(reviews, func(a, b views.ToolReview) int { return a.Kind.Compare(b.Kind) })
	return reviews, err
}

// picked narrows a review to the tag and the words in the address.
func (v *Visit) picked(reviews views.ToolReviews) views.ToolReviews {
	tag, words := v.QueryParam("tag"), strings.ToLower(strings.TrimSpace(v.QueryParam("find")))
	return only(reviews, func(r views.ToolReview) bool {
		return (tag == "" || slices.Contains(r.Tags, tag)) && strings.Contains(strings.ToLower(r.Name+" "+r.Key+" "+r.Title+" "+r.Description), words)
	})
}

// TestConnection contacts the connection and lists its tools again.
func TestConnection(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	return v.contact(row.Connection.Connection, "")
}

// contact tests the connection and goes to its page, which shows how that went, or that it is still going on.
func (v *Visit) contact(connection *models.Connection, saved string) error {
	path := "/connections/" + connection.Name
	switch err := v.Guard.Connections.Test(v.ctx, connection, v.Actor); {
	case err == nil:
		return v.done(path, strings.TrimSpace(saved+" Its tools are listed below."))
	case errors.Is(err, models.ErrStillTesting):
		return v.done(path, saved)
	case models.HasCode(err, models.CodeConflict):
		return v.warn(path, strings.TrimSpace(saved+" The test failed: "+err.Error()))
	default:
		return err
	}
}

// proposeForConnection proposes a change to the connection that the path names.
func (v *Visit) proposeForConnection(p proposal, fn func(*models.Change, *policy.Connection) error) error {
	p.next = cmp.Or(p.next, "/connections/"+v.Param("name"))
	if p.form == nil {
		p.form = v.showConnection
	}
	row, err := v.connection()
	if err != nil {
		return err
	}
	p.change = func(c *models.Change, state *policy.State) error {
		connection := state.Connection(row.Name)
		if connection == nil || connection.ID != row.ID {
			return errEditedMeanwhile(row.Name)
		}
		return fn(c, connection)
	}
	return v.propose(p)
}

// AcceptTools accepts the tools that were ticked, or all that were waiting when the page was shown.
func AcceptTools(v *Visit) error {
	return v.proposeForConnection(proposal{title: "Accept tools", done: "The tools are accepted."}, func(c *models.Change, connection *policy.Connection) error {
		stamps := v.values()["tool"]
		if v.values().Has("all") {
			reviews, err := v.toolReviews(c, connection.ID)
			reviews = v.picked(reviews)
			if stamps = reviews.Stamps(); err != nil || v.FormValue("all") != reviews.Digest() {
				return cmp.Or(err, models.Conflict("a tool changed while you were reviewing, so nothing was accepted: look again"))
			}
		}
		return registry.Accept(v.ctx, c, connection.Connection, stamps)
	})
}

// SetAccess gives one member or role a level on the connection, maybe for a time. No level takes them off the list.
func SetAccess(v *Visit) error {
	subject, level := strings.TrimSpace(v.FormValue("subject")), models.Level(v.FormValue("level"))
	return v.proposeForConnection(proposal{title: "Change an access list", done: "The access list is saved."}, func(c *models.Change, connection *policy.Connection) error {
		if err := v.unchanged("this access list", connection.Access.Fields()); err != nil {
			return err
		}
		end, err := v.reviewedEnd()
		if err != nil {
			return err
		}
		lines := connection.Access.Lines()
		maps.DeleteFunc(lines, func(listed string, _ models.AccessLine) bool { return strings.EqualFold(listed, subject) })
		if level != models.LevelNone {
			lines[subject] = models.AccessLine{Level: level, Until: end}
		}
		return models.About(models.AccessField, c.SetAccess(v.ctx, connection.Connection, lines))
	})
}
