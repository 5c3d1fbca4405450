package web_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	sharedSecret  = "the-connections-shared-secret"
	firstPrompt   = "a prompt from before"
	confirmedCall = `{"n":1,"confirm":true}`
)

// secretive is a workspace that holds every kind of secret.
type secretive struct {
	*parked
	own      *upstreamtest.HTTPServer
	hook     *Receiver
	model    *Model
	issuer   *Issuer
	chatPath string
}

func withEverySecret(t *testing.T) *secretive {
	app := New(t)
	s := &secretive{
		parked: &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}"), client: app.Client("editor")},
		own:    app.ConnectHTTP("own", upstreamtest.Options{}, "identity: {mode: user_secret}"),
		hook:   app.AddWebhook("chat"), model: NewModel(t), issuer: app.UseIssuer(),
	}
	editor := app.SignIn("editor")
	editor.Press("/accounts/own", "Connect", "secret", ownSecret)
	s.issuer.SignOn(app, Person("new@example.com"))
	app.Apply(s.model.Settings())
	s.model.Then(Says("An answer from before."))
	s.chatPath = editor.Press("/assistant", "Send", "message", firstPrompt).Header.Get("Location")
	app.AwaitChats()
	Equal(t, "a preview, then its run", s.client.Call("up_wipe", `{"n":1}`).Code()+" "+s.client.Call("up_wipe", confirmedCall).Code(), "preview ok")
	app.Apply(`rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver}}]`)
	s.ref = s.parks("up_write", `{"card":"decided"}`)
	s.approve("approver")
	s.ref = s.parks("up_write", `{"card":"open"}`)
	app.AwaitNotices()
	return s
}

func openApp(t *testing.T, storage web.Storage) (*web.App, error) {
	app, err := web.Open(t.Context(), web.Config{Storage: storage, Limits: models.DefaultLimits(), Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err == nil {
		t.Cleanup(func() { Must(t, app.Close()) })
	}
	return app, err
}

// rotate changes the key from a process of its own, and returns the storage with the new key.
func rotate(t *testing.T, storage web.Storage) (web.Storage, error) {
	command, err := openApp(t, storage)
	Must(t, err)
	if storage.SecretKey != "" {
		storage.SecretKey = strings.Repeat("next key ", 5)
	}
	_, err = command.RotateKey(t.Context(), storage.SecretKey)
	return storage, err
}

func TestEverySecretWorksAfterARotation(t *testing.T) {
	t.Parallel()
	s := withEverySecret(t)
	checkpoint, err := s.Chain.Checkpoint(t.Context(), s.WorkspaceID)
	Must(t, err)
	s.Stop()
	storage, err := rotate(t, s.Storage())
	Must(t, err)
	old := s.App
	s.App = Serve(t, storage)
	s.WorkspaceID, s.client.URL = old.WorkspaceID, s.URL+"/mcp"
	Equal(t, "the old key", fmt.Sprint(old.Key.Check(t.Context(), s.DB)), secrets.ErrWrongKey.Error())

	Contains(t, s.client.Call("up_env", `{}`).Text(), "[masked]")
	Equal(t, "a connection's secret", s.up.Calls()[2].Header.Get("X-Key"), sharedSecret)
	Contains(t, s.client.Call("own_env", `{}`).Text(), "[masked]")
	Equal(t, "a member's own", s.own.Calls()[0].Header.Get("Authorization"), "Bearer "+ownSecret)
	Contains(t, s.client.Call("up_wipe", confirmedCall).Body, "replay")
	Contains(t, s.client.Call("up_write", `{"card":"decided"}`).Text(), "decided")
	Equal(t, "calls after two replays", len(s.up.Calls()), 3)
	s.approve("approver")
	Contains(t, s.check().Text(), `"card":"open"`)

	s.AwaitNotices()
	posts := len(s.hook.Posts())
	s.Notify(noticeTo())
	s.AwaitNotices()
	Equal(t, "a webhook's signature", signedWith(WebhookSecret, s.hook.Posts()[posts]), true)

	editor := s.SignIn("editor")
	s.model.Then(Says("An answer from after."))
	editor.Press(s.chatPath, "Send", "message", "another")
	s.AwaitChats()
	Contains(t, editor.Get(s.chatPath).Words(), firstPrompt, "An answer from before.", "An answer from after.")

	s.AgeSignOns()
	employed, err := s.SSO.StillEmployed(t.Context(), s.User("new").ID)
	Equal(t, "a sign-on's refresh", fmt.Sprint(employed, err, s.issuer.Refreshes.Load()), "true <nil> 1")
	password, err := s.SeedDemo(t.Context(), "")
	Equal(t, "the demo's password", fmt.Sprint(password, " ", err), Password+" <nil>")
	_, err = s.Chain.Verify(t.Context(), s.WorkspaceID, checkpoint)
	Must(t, err)
	Equal(t, "its event", countEvents(s.App, "key.rotate"), 1)
}

func TestAServerWithTheOldKeyRunsAndStoresNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, editor := app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
	Equal(t, "before", editor.Call("up_echo", `{}`).Code(), "ok")
	_, err := rotate(t, app.Storage())
	Must(t, err)
	before := app.Domain()
	Equal(t, "after", editor.Call("up_echo", `{}`).Code() != "ok", true)
	Contains(t, fmt.Sprint(app.TryApply(`webhooks: [{name: late, url: "`+NewReceiver(t).URL+`"}]`, false)), "was rotated")
	Equal(t, "calls", len(up.Calls()), 1)
	Equal(t, "the data", app.Domain(), before)
	Equal(t, "why it must stop", <-app.Superseded(), models.ErrKeyRotated)
	Equal(t, "/healthz", (&Visitor{T: t, URL: app.URL, HTTP: http.DefaultClient}).Get("/healthz").Status, http.StatusServiceUnavailable)
}

func TestAFailedRotationChangesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{}, "headers: {X-Key: "+sharedSecret+"}")
	before, restore := app.Domain(), app.FailWrites("INSERT", "admin_events") // its last step
	_, err := rotate(t, app.Storage())
	Contains(t, fmt.Sprint(err), "the disk is full")
	restore()
	Equal(t, "the data", app.Domain(), before)
	app = app.Restart()
	app.Client("editor").Call("up_echo", `{}`)
	Equal(t, "the secret", up.Calls()[0].Header.Get("X-Key"), sharedSecret)

	app.Exec("UPDATE connections SET sealed_masks = substr(sealed_masks, 1, 30)")
	_, err = rotate(t, app.Storage())
	Contains(t, fmt.Sprint(err), "connections.sealed_masks", "damaged")
	Must(t, app.Key.Check(t.Context(), app.DB))
}

func TestARotationCutOffAfterItsCommitIsFinished(t *testing.T) {
	t.Parallel()
	storage := web.Storage{Dir: t.TempDir()}
	Serve(t, storage).Stop()
	current, next := filepath.Join(storage.Dir, web.KeyFile), filepath.Join(storage.Dir, web.NextKeyFile)
	oldKey, err := os.ReadFile(current)
	Must(t, err)
	_, err = rotate(t, storage)
	Must(t, err)
	Must(t, os.Rename(current, next))
	Must(t, os.WriteFile(current, oldKey, 0o600))

	app := Serve(t, storage)
	key, err := secrets.ReadKeyFile(current)
	Must(t, err)
	Must(t, key.Check(t.Context(), app.DB))
	_, err = os.Stat(next)
	Equal(t, "the next key's file is gone", os.IsNotExist(err), true)
}
