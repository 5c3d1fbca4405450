package e2e

import (
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTurningPasswordsOffWarnsUntilAnOperatorHasSignedOn(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer, cli := app.UseIssuer(), commandsFor(t, app)
	warning := func(state string) string {
		printed, warning, err := cli.try("", "sso", "passwords", state)
		Must(t, err)
		Equal(t, "what it prints", printed, "Passwords are "+state+".\n")
		return warning
	}
	issuer.SignOn(app, Person("editor@example.com"))
	Contains(t, warning("off"), "no operator has signed on yet", "behalf sso passwords on")
	Equal(t, "the warning for turning them on", warning("on"), "")
	issuer.SignOn(app, Person("admin@example.com"))
	Equal(t, "the warning once an operator has signed on", warning("off"), "")
}
