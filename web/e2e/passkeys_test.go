package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// attachAuthenticator gives the browser a device that keeps passkeys and says yes at once.
// The app must be served OnLocalhost.
func (b *browser) attachAuthenticator() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{})
	Must(b.t, err)
	device := &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}
	request := webauthn.AddVirtualAuthenticatorParams{Options: device}
	_, err = chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, request)
	Must(b.t, err)
}

// enrol adds a passkey for whoever is signed in, on the attached device.
func (b *browser) enrol(name string) {
	b.t.Helper()
	b.open("/account/passkeys/new")
	b.fill("Name", name)
	b.fill("Your password", Password)
	b.press("Add the passkey")
}

// pressInVain clicks a passkey's button, and waits for the words that then appear beside it.
func (b *browser) pressInVain(button, words string) {
	b.t.Helper()
	b.eval(find("button", button) + `.then(e => e.click() ?? "")`)
	Eventually(b.t, "the page says: "+words, func() bool { return strings.Contains(b.text(), words) })
}

func TestAPasskeyIsAddedAndSignsInOnAPhone(t *testing.T) {
	t.Parallel()
	app := New(t, OnLocalhost)
	b := newBrowser(t, app.URL)
	b.do(chromedp.EmulateViewport(390, 844))
	b.attachAuthenticator()
	b.open("/login")
	b.pressInVain("Sign in with a passkey", "No passkey was used")

	b.signIn("editor")
	b.open("/account/passkeys/new")
	b.fill("Your password", "not the password")
	b.pressInVain("Add the passkey", "That is not your present password.")
	b.enrol("Phone")
	b.sees("The passkey is added.", "Phone")

	app.Apply("settings: {require_passkey: true}")
	b.open("/account")
	b.press("Sign out")
	b.open("/account")
	b.press("Sign in with a passkey")
	b.sees("editor@example.com", "Last used")
	b.inspect("passkeys")

	cli := commandsFor(t, app)
	Contains(t, cli.run("user", "passkeys", "clear", "editor@example.com"), "Cleared 1 passkey of editor@example.com")
	Contains(t, cli.run("user", "passkeys", "clear", "editor@example.com"), "has no passkeys")
	b.open("/account")
	b.press("Sign in with a passkey")
	b.sees("it may have been removed")
}
