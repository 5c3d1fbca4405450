package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAPageHasAReadableAddressInAnyScript(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("site: {access: public}")
	admin, reader, agent := app.SignIn("admin"), app.Stranger(), app.Client("editor")
	site := models.SitePath(web.DemoWorkspace)
	for _, c := range []struct{ title, id string }{
		{"Новый тариф", "новый-тариф"},
		{"Новый тариф!", "новый-тариф-2"},
		{strings.Repeat("ガイド", 30), strings.Repeat("ガイド", 20)},
	} {
		path := "/pages/" + url.PathEscape(c.id)
		created := admin.Post("/pages", "title", c.title, "body", "Some text")
		Equal(t, "the redirect", created.Header.Get("Location"), path)
		Equal(t, "after publishing", admin.Press(path, "Publish now").Header.Get("Location"), path)
		Contains(t, admin.Get("/pages").Body, `href="`+path+`"`)
		Contains(t, reader.Get(site).Body, `href="`+site+path+`"`)
		for _, spelling := range []string{path, strings.ToLower(path)} {
			Contains(t, admin.Get(spelling).Words(), "Some text")
			Contains(t, admin.Get("/api"+spelling).Body, "Some text")
			Contains(t, reader.Get(site+spelling).Words(), "Some text")
		}
		Contains(t, agent.Call("get_page", `{"pageId":"`+c.id+`"}`).Text(), "Some text")
	}
}

func TestAPageAsksBeforeItLosesText(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	const path = "/pages/welcome"
	admin.Follow(admin.Press(path, "Unpublish"))
	admin.Follow(admin.Press(path, "Publish now"))
	admin.Follow(admin.Press(path+"/edit", "Save", "body", "Newer"))

	unpublish := admin.Press(path, "Unpublish")
	Contains(t, unpublish.Words(), "Readers see an earlier revision of “Welcome”. It is erased")
	remove := admin.Press(path, "Delete this page")
	Contains(t, remove.Words(), "Readers no longer find it on the site.")
	Equal(t, "live before an answer", page(app, "welcome").IsLive(), true)

	admin.Follow(admin.Form(unpublish, "Unpublish and erase").Submit())
	Equal(t, "a yes to an earlier state", admin.Form(remove, "Delete for good").Submit().Status, http.StatusConflict)
	Equal(t, "live after it", page(app, "welcome").IsLive(), false)
	admin.Follow(admin.Form(admin.Press(path, "Delete this page"), "Delete for good").Submit())
	Equal(t, "the deleted page", admin.Get(path).Status, http.StatusNotFound)
}
