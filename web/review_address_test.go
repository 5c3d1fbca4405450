package web_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestANewAddressIsReviewedWithItsSecretsSealed(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: the-old-secret, X-Other: another-secret}")
	app.ConnectHTTP("other", upstreamtest.Options{})
	next := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	admin, editor := app.SignIn("admin"), app.Client("editor")
	app.AddMember("second", "admin")
	second := app.SignIn("second")

	before := app.Domain()
	review := admin.Press("/connections/up/edit", "Save and test", "url", next.URL+"?api_key=hush-in-url", "headers", "X-Key: hush-typed")
	Contains(t, review.Words(), "Data is erased for good; 2 members lose up to 9 tools", "2 stored secrets of up. X-Key, X-Other", "Not counted: the tools of up")
	back := admin.Form(review, "Back").Submit()
	Contains(t, admin.Form(back, "Save and test").Get("url"), next.URL)
	Contains(t, back.Words(), "Enter their values again")
	Lacks(t, review.Body+back.Body, "hush", "the-old-secret", "secrets changed")

	save := admin.Form(review, "Save")
	carried := []string{"_sealed", save.Get("_sealed"), "_reviewed", save.Get("_reviewed")}
	for what, refused := range map[string]Response{
		"another admin":      second.Post("/connections/up/address", carried...),
		"another connection": admin.Post("/connections/other/address", carried...),
	} {
		Equal(t, what, refused.Status, http.StatusConflict)
		Contains(t, refused.Words(), "can no longer be read")
	}
	Equal(t, "the data before saving", app.Domain(), before)

	admin.Save(review)
	Eventually(t, "its tools are listed", func() bool { return !app.Connection("up").DiscoveredAt.IsZero() })
	app.Apply("connections: [{name: up, accept_tools: true}]")
	Equal(t, "a call", editor.Call("up_echo", `{}`).Code(), "ok")
	sent := next.Calls()[0].Header
	Equal(t, "the secrets upstream", sent.Get("X-Key")+"|"+sent.Get("X-Other"), "hush-typed|")
}

func TestAReviewOfAnAddressCarriesTheUploadAndCountsAccounts(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	api.connect(app, "identity: {mode: user_secret, header: X-Api-Key, list_as: editor@example.com}")
	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", ownSecret)
	admin := app.SignIn("admin")
	const account = "The own account of 1 member on lib. editor@example.com"
	Contains(t, admin.Press("/connections/lib/edit", "Delete").Words(), account, "The connection lib, with its address and 2 lines of its access list.")
	Contains(t, admin.Press(memberPath(app, "editor"), "Remove from the workspace").Words(), account, "as whom the tools of lib can be listed")

	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for name, values := range admin.Form(admin.Get("/connections/lib/edit"), "Save and test").With("url", api.URL+"/v2").Values {
		Must(t, parts.WriteField(name, values[0]))
	}
	file, err := parts.CreateFormFile("document", "shelves.yaml")
	Must(t, err)
	_, err = file.Write([]byte(shelvesDocument))
	Must(t, err)
	Must(t, parts.Close())
	review := admin.Do(http.MethodPost, "/connections/lib/address", parts.FormDataContentType(), body.String())
	Contains(t, review.Words(), account)
	Contains(t, admin.Form(review, "Back").Submit().Words(), "Choose shelves.yaml again.")
	Equal(t, "accounts before saving", countRows(app, "personal_credentials"), 1)

	admin.Save(review)
	Equal(t, "accounts", countRows(app, "personal_credentials"), 0)
	saved := app.Connection("lib")
	stored, err := saved.StoredDocument(t.Context(), app.DB)
	Must(t, err)
	Equal(t, "the document", saved.Spec+" "+models.Digest(string(stored)), "shelves.yaml "+models.Digest(shelvesDocument))
}
