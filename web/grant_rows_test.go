package web_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAGrantsRowsAreFoundOnBothSidesOfTheIndex(t *testing.T) {
	t.Parallel()
	app := New(t)
	for _, member := range []string{"admin", "editor", "viewer"} {
		app.Client(member)
	}
	grants, err := models.LiveGrants(t.Context(), app.DB, app.WorkspaceID, models.GrantFilter{})
	Must(t, err)
	early, busy := grants[0].ID, grants[1].ID
	// Row n is of second n. The first ten are early's, and the others take turns among busy and two chats.
	start, rows := models.Now().Add(-time.Hour), []*models.Action{}
	add := func(count int) {
		from := len(rows)
		for n := from; n < from+count; n++ {
			row := bareRow(app)
			row.CreatedAt, row.DurationMS = start.Add(time.Duration(n)*time.Second), int64(n)
			row.GrantID, row.SessionID = []string{busy, "", ""}[n%3], fmt.Sprint("s", n%3)
			if n < 10 {
				row.GrantID = early
			}
			rows = append(rows, row)
		}
		_, err := app.DB.NewInsert().Model(new(rows[from:])).Exec(t.Context())
		Must(t, err)
	}
	add(300)
	Must(t, audit.Index(t.Context(), app.DB))
	add(6)
	Equal(t, "rows that are indexed", countRows(app, "grant_rows"), 300)

	for call, want := range map[int]string{303: "[291 294 297 300]", 305: "[293 296 299 302]", 9: "[5 6 7 8]", 12: "[]"} {
		earlier, err := audit.Preceding(t.Context(), app.DB, rows[call], "", 4)
		Must(t, err)
		numbers := []int64{}
		for _, row := range earlier {
			numbers = append(numbers, row.DurationMS)
		}
		Equal(t, fmt.Sprint("the calls before ", call), fmt.Sprint(numbers), want)
	}
	all, err := models.LiveGrants(t.Context(), app.DB, app.WorkspaceID, models.GrantFilter{})
	Must(t, err)
	page, _, err := models.PageOfGrants(t.Context(), app.DB, app.WorkspaceID, models.GrantFilter{}, 0, 10)
	Must(t, err)
	for _, found := range [][]*models.Grant{all, page} {
		Equal(t, "a last use that is indexed", found[0].LastUsedAt.Sub(start), 9*time.Second)
		Equal(t, "one that is not yet", found[1].LastUsedAt.Sub(start), 303*time.Second)
		Equal(t, "none", found[2].LastUsedAt.IsZero(), true)
	}
}
