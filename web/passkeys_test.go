package web_test

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	newPasskey      = "/account/passkeys/new"
	requirePasskeys = "settings: {require_passkey: true}"
)

var (
	removalLink    = regexp.MustCompile(`/account/passkeys/\w+/remove`)
	challengeRow   = regexp.MustCompile(`.*passkey_challenges.*`)
	challengeField = regexp.MustCompile(`"challenge":"([\w-]+)"`)
)

// removalPage is that of the visitor's oldest passkey.
func removalPage(v *Visitor) string { return removalLink.FindString(v.Get("/account").Body) }

func passkeysOf(app *App, name string) int {
	count, err := passkey.Count(app.T.Context(), app.DB, app.User(name).ID)
	Must(app.T, err)
	return count
}

// withChallenges is the domain's rows, and the challenges that it leaves out.
func withChallenges(app *App) string {
	return app.Domain() + strings.Join(challengeRow.FindAllString(app.Dump(), -1), "\n")
}

// signInWith returns a new browser, and the answer to its sign-in.
func signInWith(app *App, key *Authenticator) (*Visitor, Response) {
	v := app.Stranger()
	return v, v.PressWith(key, "/login", "Sign in with a passkey")
}

func isIn(v *Visitor) bool { return v.Get("/account").Status == http.StatusOK }

func refusesPasskey(app *App, key *Authenticator, why string) {
	app.T.Helper()
	v, answer := signInWith(app, key)
	Contains(app.T, answer.Words(), why)
	Equal(app.T, "signed in despite: "+why, isIn(v), false)
}

func acceptsPasskey(app *App, key *Authenticator) *Visitor {
	app.T.Helper()
	v, answer := signInWith(app, key)
	if !isIn(v) {
		app.T.Fatalf("signing in with a passkey: HTTP %d: %s", answer.Status, answer.Words())
	}
	return v
}

// changesNothing sends a form, which must be refused with these words.
func changesNothing(app *App, words string, send func() Response) {
	app.T.Helper()
	before := app.Domain()
	answer := send()
	Equal(app.T, words+": refused", answer.Status >= http.StatusBadRequest, true)
	Contains(app.T, answer.Words(), words)
	Equal(app.T, words+": the data", app.Domain(), before)
}

func TestAPasskeysLifeIsRecordedAndMailed(t *testing.T) {
	Core(t)
	t.Parallel()
	app, mail := withMail(t, OnLocalhost)
	other := app.Another("other")
	other.AddMember("editor", "viewer")
	v, admin := app.SignIn("editor"), app.SignIn("admin")
	laptop := v.Enrol("Laptop")
	fingerprint := passkey.Fingerprint(laptop.PublicKey)
	Contains(t, v.Get("/account").Words(), "Laptop "+fingerprint+" Added")
	Contains(t, admin.Get("/members/"+app.User("editor").ID).Words(), "They have 1 passkey.")
	changesNothing(app, "invisible character", func() Response {
		return v.Press("/account", "Save the name of Laptop", "name", "Lap\u202etop")
	})
	changesNothing(app, "no such passkey", func() Response {
		return admin.Post(strings.TrimSuffix(removalPage(v), "/remove"), "name", "Mine")
	})
	v.Press("/account", "Save the name of Laptop", "name", "Old laptop")

	byKey, byPassword := acceptsPasskey(app, laptop), app.SignIn("editor")
	remover := acceptsPasskey(app, laptop)
	remover.Press(removalPage(v), "Remove the passkey", "current", Password)
	Equal(t, "a session that began with the key", isIn(byKey), false)
	Equal(t, "one that began with the password", isIn(byPassword), true)
	Equal(t, "the one that has just given the password", isIn(remover), true)
	refusesPasskey(app, laptop, "may have been removed")

	phone := v.Enrol("Phone")
	_, err := passkey.Clear(t.Context(), app.DB, models.Operator(models.SurfaceBrowser), app.User("editor"))
	Equal(t, "clearing from a browser is forbidden", models.HasCode(err, models.CodeForbidden), true)
	Equal(t, "keys", passkeysOf(app, "editor"), 1)
	_, err = passkey.Clear(t.Context(), app.DB, Operator, app.User("editor"))
	Must(t, err)
	Equal(t, "a session after clearing", isIn(byPassword), false)
	refusesPasskey(app, phone, "may have been removed")

	Contains(t, admin.Get("/audit?log=admin").Words(),
		"added the passkey Laptop ("+fingerprint+"), confirmed by password",
		"renamed the passkey "+fingerprint, "name from Laptop to Old laptop.",
		"removed the passkey Old laptop ("+fingerprint+"), confirmed by password",
		"cleared the passkey Phone ("+passkey.Fingerprint(phone.PublicKey)+") of editor@example.com")
	Contains(t, strings.Join(other.Events(), "\n"), "passkey.add", "passkey.rename", "passkey.remove", "passkey.clear")
	app.AwaitNotices()
	var subjects []string
	for _, sent := range mail.To("editor") {
		subjects = append(subjects, sent.Subject)
		Contains(t, sent.Text, "If you did not ask for this")
	}
	Equal(t, "mails", len(subjects), 4)
	Contains(t, strings.Join(subjects, "\n"), `"Laptop" was added`, `"Old laptop" was removed`, "removed all passkeys")
}

func TestASessionAloneNeitherAddsNorRemovesAPasskey(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	v, admin := app.SignIn("editor"), app.SignIn("admin")
	own, admins, planted := v.Enrol("Own"), admin.Enrol("Admin's"), app.NewAuthenticator()
	removal := removalPage(v)
	add := func(response string) func() Response {
		return func() Response { return v.Post("/account/passkeys", views.PasskeyField, response) }
	}
	remove := func(response string) func() Response {
		return func() Response { return v.Post(removal, "proof", "passkey", views.PasskeyField, response) }
	}
	options := func(path string, pairs ...string) string { return v.Post(path, pairs...).Body }

	changesNothing(app, "not your present password", func() Response { return v.Post("/account/passkeys/options") })
	changesNothing(app, "not your present password", func() Response { return v.Post(newPasskey) })
	changesNothing(app, "not your present password", func() Response { return v.Post(removal) })
	changesNothing(app, "has expired", func() Response { return v.Post("/account/passkeys/options", "ticket", "") })
	changesNothing(app, "No passkey answered", add(""))
	changesNothing(app, "could not be read", add(`{"id":`))
	for _, open := range []string{"/passkey/options", "/login/passkey/options", newPasskey + "/options"} {
		changesNothing(app, "has expired", add(planted.Create(challengeField.FindStringSubmatch(options(open))[1])))
	}
	adminsTicket := admin.Post("/account/passkeys/options", "current", Password).Body
	changesNothing(app, "has expired", add(planted.Answer(adminsTicket)))

	for _, another := range []string{"/passkey", newPasskey, "/account/passkeys/pk_2/remove"} {
		changesNothing(app, "given for something else", remove(own.Answer(options(another+"/options"))))
	}
	changesNothing(app, "has expired", remove(own.Answer(options("/login/passkey/options"))))
	changesNothing(app, "not known for this account", remove(admins.Answer(options(removal+"/options"))))
	changesNothing(app, "no such passkey", func() Response { return admin.Post(removal, "current", Password) })

	ticket := options("/account/passkeys/options", "current", Password)
	Contains(t, ticket, `"residentKey":"required"`, `"userVerification":"required"`, `"excludeCredentials"`)
	planted.SkipsVerification = true
	changesNothing(app, "did not check that it is you", add(planted.Answer(ticket)))
	changesNothing(app, "added already", add(own.Answer(ticket)))
	Equal(t, "a ticket's first use", add(app.NewAuthenticator().Answer(ticket))().Status, http.StatusSeeOther)
	changesNothing(app, "has expired", add(app.NewAuthenticator().Answer(ticket)))

	for range 8 {
		v.Post(removal, "current", "a guess")
	}
	changesNothing(app, "Too many failed attempts", func() Response { return v.Post(removal, "current", Password) })
	Equal(t, "sign-in shares the count", signsIn(app, "editor", Password), false)
}

func TestAStatementIsSignedOnceAndChecksOffline(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	key, userID := app.SignIn("editor").Enrol("Laptop"), app.User("editor").ID
	ask := func(statement string) string {
		options, err := app.Passkeys.Ask(t.Context(), app.DB, userID, statement)
		Must(t, err)
		return string(options)
	}
	verify := func(response string) (assertion *passkey.Assertion, err error) {
		err = app.DB.Write(t.Context(), func(ctx context.Context, tx bun.Tx) (err error) {
			assertion, err = app.Passkeys.Verify(ctx, tx, userID, response)
			return err
		})
		return assertion, err
	}
	refused := func(response, why string) {
		t.Helper()
		before := withChallenges(app)
		_, err := verify(response)
		if err == nil {
			t.Fatalf("accepted despite: %s", why)
		}
		Contains(t, err.Error(), why)
		Equal(t, why+": the data", withChallenges(app), before)
	}

	key.IsSynced = true
	statement := "approve\x00\xff" + strings.Repeat("é", 10_000)
	response := key.Answer(ask(statement))
	assertion, err := verify(response)
	Must(t, err)
	Equal(t, "the statement", assertion.Statement, statement)
	Equal(t, "the key", assertion.KeyName+assertion.Fingerprint, "Laptop"+passkey.Fingerprint(key.PublicKey))
	Must(t, assertion.Check())
	refused(response, "answered already")
	anotherKey := app.NewAuthenticator().PublicKey
	for why, alter := range map[string]func(*passkey.Assertion){
		"another statement": func(a *passkey.Assertion) { a.Statement += "!" },
		"another key":       func(a *passkey.Assertion) { a.Fingerprint = "0" },
		"does not hold":     func(a *passkey.Assertion) { a.PublicKey, a.Fingerprint = anotherKey, "" },
		"did not verify":    func(a *passkey.Assertion) { a.AuthenticatorData = make([]byte, len(a.AuthenticatorData)) },
		"not that of":       func(a *passkey.Assertion) { a.ClientData = []byte(`{"type":"webauthn.create"}`) },
	} {
		altered := *assertion
		alter(&altered)
		if err := altered.Check(); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("want %q, got %v", why, err)
		}
	}

	key.IsSynced, key.Counter = false, 5
	_, err = verify(key.Answer(ask("counted")))
	Must(t, err)
	for why, alter := range map[string]func(*Authenticator){
		"work only on pages at":     func(a *Authenticator) { a.Origin = "http://localhost:1" },
		"could not be verified":     func(a *Authenticator) { a.Host = "example.com" },
		"did not check that it is":  func(a *Authenticator) { a.SkipsVerification = true },
		"counter has gone backward": func(a *Authenticator) { a.Counter = 5 },
		"may have been copied":      func(a *Authenticator) { a.Counter, a.IsSynced = 0, true },
	} {
		altered := *key
		alter(&altered)
		refused(altered.Answer(ask(why)), why)
	}

	oldest := ask("the oldest")
	for _, name := range numbered("statement", 20) {
		ask(name)
	}
	refused(key.Answer(oldest), "has expired")
	late := ask("too late")
	Contains(t, app.Dump(), "passkey_challenges")
	_, err = app.DB.WriteOne(t.Context(), "UPDATE passkey_challenges SET expires_at = ?", models.Now())
	Must(t, err)
	refused(key.Answer(late), "has expired")
	Must(t, passkey.Sweep(t.Context(), app.DB))
	Lacks(t, app.Dump(), "passkey_challenges")

	adminID := app.User("admin").ID
	_, err = app.Passkeys.Ask(t.Context(), app.DB, adminID, "anything")
	Equal(t, "asking one who has no key", models.HasCode(err, models.CodeConflict), true)
	holders, err := passkey.Holders(t.Context(), app.DB, []string{adminID, userID})
	Must(t, err)
	Equal(t, "who has a key", holders[userID] && !holders[adminID], true)
}

func TestAPasskeySignsInOnlyWhereAPasswordWould(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	key := app.SignIn("editor").Enrol("Laptop")
	key.IsSynced = true

	stranger, before := app.Stranger(), withChallenges(app)
	options := stranger.Post("/login/passkey/options").Body
	Equal(t, "what asking stores", withChallenges(app), before)
	replica := Serve(t, app.Storage(), func(config *web.Config) { config.Address.URL = app.URL })
	response := key.Answer(options)
	answer := replica.Stranger().Post("/login/passkey", views.PasskeyField, response, "next", "/audit")
	Equal(t, "at another replica", answer.Header.Get("Location"), "/audit")
	replica.Stop()
	for _, unasked := range []string{response, key.Sign("bWFkZSB1cCBieSB0aGUgYnJvd3Nlcg")} {
		changesNothing(app, "has expired", func() Response {
			return stranger.Post("/login/passkey", views.PasskeyField, unasked)
		})
	}

	bannedKey := app.SignIn("viewer").Enrol("Phone")
	app.Ban("viewer")
	banned, _ := signInWith(app, bannedKey)
	Contains(t, banned.Get("/").Words(), "You are banned")
	changesNothing(app, "You are banned", func() Response { return banned.Post(newPasskey, "current", Password) })

	issuer := app.UseIssuer()
	issuer.SignOn(app, Person("editor@example.com"))
	session := acceptsPasskey(app, key)
	Must(t, app.SSO.SetPasswords(t.Context(), Operator, false))
	Equal(t, "a key's session while passwords are off", isIn(session), false)
	Lacks(t, stranger.Get("/login").Words(), "passkey")
	response = key.Answer(stranger.Post("/login/passkey/options").Body)
	Contains(t, stranger.Post("/login/passkey", views.PasskeyField, response).Words(), "Passwords are turned off")
	Equal(t, "signed in while passwords are off", isIn(stranger), false)
	Must(t, app.SSO.SetPasswords(t.Context(), Operator, true))

	issuer.RevokeAll()
	app.AgeSignOns()
	refusesPasskey(app, key, "you are suspended")
	Must(t, app.SSO.Unlink(t.Context(), Operator, app.User("editor")))
	refusesPasskey(app, key, "verified or unlinked")
}

func TestAPasskeyFromBeforeVerificationMustBeConfirmed(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	app.Exec("UPDATE users SET verified = FALSE WHERE email IN ('editor@example.com', 'viewer@example.com')")
	key, vouched := app.SignIn("editor").Enrol("Whose?"), app.SignIn("viewer").Enrol("Own")
	acceptsPasskey(app, key)

	Must(t, accounts.ResetPassword(t.Context(), app.DB, app.User("editor"), Password))
	refusesPasskey(app, key, "before your account was verified")
	owner := app.SignIn("editor")
	Contains(t, owner.Get("/account").Words(), "it does not sign you in")
	owner.PressWith(key, "/passkey", "Continue with a passkey")
	acceptsPasskey(app, key)

	Must(t, accounts.Verify(t.Context(), app.DB, app.User("viewer")))
	acceptsPasskey(app, vouched)
}

func TestOnlyANewSignOnOfTheSameSubjectIsAProof(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	issuer, ana := app.UseIssuer(), Person("ana@example.com")
	v, key := issuer.SignOn(app, ana), app.NewAuthenticator()
	Lacks(t, v.Get(newPasskey).Words(), "Your password")
	var callback string
	signOnAgain := func(page string, who Claims, age time.Duration) Response {
		location := v.Press(page, "Confirm with single sign-on", "name", "Phone").Header.Get("Location")
		Contains(t, location, "max_age=0", "prompt=login")
		address, err := url.Parse(location)
		Must(t, err)
		if _, isSet := who["auth_time"]; !isSet {
			who = who.With("auth_time", time.Now().Add(-age).Unix())
		}
		callback = "/login/sso/callback?code=" + issuer.Code(location, who) + "&state=" + address.Query().Get("state")
		return v.Get(callback)
	}
	for why, answer := range map[string]Response{
		"does not say when you last signed in": signOnAgain(newPasskey, ana.With("auth_time", nil), 0),
		"did not have you sign in again":       signOnAgain(newPasskey, ana, 10*time.Second),
		"clock is ahead":                       signOnAgain(newPasskey, ana, -time.Hour),
		"as someone else":                      signOnAgain(newPasskey, ana.With("sub", "another"), 0),
	} {
		Contains(t, answer.Words(), why)
	}
	Lacks(t, app.Dump(), "passkey_challenges")

	v.Form(signOnAgain(newPasskey, ana, 0), "Create the passkey").SignedBy(key).Submit()
	Contains(t, v.Get("/account").Words(), "ana@example.com", "Phone", "You still sign in through the provider")
	Contains(t, v.Get(callback).Words(), "has expired")
	refusesPasskey(app, key, "use single sign-on")

	app.Apply(requirePasskeys)
	Equal(t, "a sign-on where passkeys are required", isIn(v), true)
	signOnAgain(removalPage(v), ana, time.Minute)
	Equal(t, "keys after an old sign-on", passkeysOf(app, "ana"), 1)
	signOnAgain(removalPage(v), ana, 0)
	Equal(t, "keys after a new one", passkeysOf(app, "ana"), 0)
}

func TestAWorkspaceThatRequiresPasskeysAdmitsNoPasswordAlone(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	app.Another("other").AddMember("editor", "viewer")
	client := newOAuthClient(app)
	v := app.SignIn("editor")
	consent, draft := v.Form(v.Get(client.authorize()), "Allow"), v.Form(v.Get("/pages/_new"), "Save draft")
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/settings/export").Body, "require_passkey: false")
	admin.PressAndConfirm("/settings", "Require passkeys")

	isBarred := func(v *Visitor) {
		t.Helper()
		before := app.Domain()
		for _, answer := range []Response{
			v.Get("/"), v.Get(client.authorize()), v.Get(client.authorize() + "&workspace=demo"), v.Post("/connect"),
		} {
			Contains(t, answer.Header.Get("Location"), "/passkey?next=")
		}
		Equal(t, "/api by cookie", v.Get("/api/whoami").Status, http.StatusForbidden)
		Lacks(t, v.Get("/nowhere").Words(), "Approvals")
		Equal(t, "the data", app.Domain(), before)
	}
	isBarred(v)
	Contains(t, consent.Submit().Header.Get("Location"), "/passkey?next=")

	first := v.Follow(v.Follow(draft.With("title", "Kept").Submit()))
	Contains(t, first.Words(), "The workspace demo requires a passkey.", "Open other")
	early := v.Post("/account/passkeys/options", "current", Password).Body
	key := app.NewAuthenticator()
	added := v.Form(first, "Add the passkey").With("current", Password).SignedBy(key).Submit()
	Contains(t, v.Follow(v.Follow(added)).Body, `value="Kept"`)
	v.Press("/account", "Change password", "current", Password, "password", Password)
	Equal(t, "after a new password", isIn(v), true)
	removal := removalPage(v)

	links, err := app.Resets.Print(t.Context(), Operator, []string{"editor@example.com"}, time.Hour)
	Must(t, err)
	thief := app.Stranger()
	thief.Press(strings.TrimPrefix(links[0].URL, app.URL), "Set the password", "password", Password)
	isBarred(thief)
	Contains(t, thief.Follow(thief.Get("/")).Words(), "behalf user passkeys clear editor@example.com")
	thief.Post("/workspace", "workspace", "other")
	Equal(t, "in a workspace that does not require one", isIn(thief), true)
	for _, path := range []string{"/account/passkeys/options", newPasskey, removal} {
		changesNothing(app, "password alone cannot", func() Response { return thief.Post(path, "current", Password) })
	}
	changesNothing(app, "password alone cannot", func() Response {
		return thief.Post("/account/passkeys", views.PasskeyField, app.NewAuthenticator().Answer(early))
	})

	v = app.SignIn("editor")
	forAdding := key.Answer(v.Post(newPasskey + "/options").Body)
	changesNothing(app, "something else", func() Response { return v.Post("/passkey", views.PasskeyField, forAdding) })
	shown := v.PressWith(key, v.Get("/audit").Header.Get("Location"), "Continue with a passkey")
	Equal(t, "where it leads", shown.Header.Get("Location"), "/audit")
	Equal(t, "/api after a passkey", v.Get("/api/whoami").Status, http.StatusOK)
	v.Post("/login", "email", "admin@example.com", "password", Password)
	isBarred(v)

	v = acceptsPasskey(app, key)
	Contains(t, v.Get(removal).Words(), "It is your last one.")
	v.PressWith(key, removal, "Confirm with a passkey")
	Contains(t, v.Get("/").Header.Get("Location"), "/login")
	v = app.SignIn("editor")
	isBarred(v)
	v.Enrol("Another")
	Equal(t, "with a new first key", isIn(v), true)

	app = app.Restart()
	v = app.SignIn("editor")
	Contains(t, v.Follow(v.Get("/")).Words(), "Passkeys need a host name", "--public-url", "require_passkey: false")
	app.Apply(requirePasskeys) // it changes nothing, so it locks nobody out
	app.Apply("settings: {require_passkey: false}")
	Contains(t, v.Get("/account").Words(), "Passkeys need a host name", "It was made for localhost")
	Lacks(t, v.Get("/login").Words(), "passkey")
	changesNothing(app, "need a host name", func() Response {
		return v.Post("/account/passkeys/options", "current", Password)
	})
	admin = app.SignIn("admin")
	changesNothing(app, "would lock out", func() Response {
		return admin.Post("/settings/passkeys", "passkeys", "required")
	})
	Equal(t, "applying it", app.TryApply(requirePasskeys, false) != nil, true)
	Equal(t, "still in", isIn(v), true)
}
