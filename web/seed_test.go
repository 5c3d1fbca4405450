package web_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// New takes shortcuts to the demo. This takes none: it migrates, seeds and hashes as a first start does.
func TestNewMakesWhatAFirstStartMakes(t *testing.T) {
	t.Parallel()
	quick := New(t)
	first := Serve(t, NewStorage(t))
	_, err := first.SeedDemo(t.Context(), Password)
	Must(t, err)
	workspace, err := models.FindWorkspace(t.Context(), first.DB, web.DemoWorkspace)
	Must(t, err)
	first.WorkspaceID = workspace.ID

	times := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)
	events := func(app *App) string { return times.ReplaceAllString(strings.Join(app.Events(), "\n"), "TIME") }
	Equal(t, "admin events", events(quick), events(first))
	Contains(t, first.User("admin").PasswordHash, "$argon2id$v=19$m=19456,t=2,p=1$")
	Contains(t, first.SignIn("admin").Get("/members").Body, "editor@example.com")
}
