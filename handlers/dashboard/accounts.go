package dashboard

import (
	"cmp"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

const sessionConnecting = "connecting"

func ownAccount(v *Visit) (*policy.Connection, error) {
	if connection := v.State.Connection(v.Param("name")); connection != nil && personal.MaySee(v.Actor, connection) {
		return connection, nil
	}
	return nil, models.NotFound("no connection of that name in the workspace %s takes an account of yours", v.State.Workspace.Name)
}

// Accounts lists the visitor's own accounts.
func Accounts(v *Visit) error {
	return v.render(views.Accounts(v.shell(), personal.Connections(v.State, v.Actor)))
}

// OwnAccount is the page that a refusal links to.
func OwnAccount(v *Visit) error { return v.showOwnAccount(formOf()) }

func (v *Visit) showOwnAccount(form views.Form) error {
	connection, err := ownAccount(v)
	if err != nil {
		return err
	}
	if connection.Identity.SignsIn() {
		views.LetFormsLeave(v.Response().Header())
	}
	if connection.Identity.IsPersonal() {
		return v.render(views.OwnAccount(v.shell(), connection, form))
	}
	return v.render(views.SharedAccount(v.shell(), connection, v.sharedSignIn(connection), form))
}

func (v *Visit) sharedSignIn(connection *policy.Connection) views.SharedSignIn {
	shared := views.SharedSignIn{MayConnect: connection.Identity.IsShared() && personal.MayConnect(v.Actor, connection)}
	if account := connection.AccountFor(""); account != nil && shared.MayConnect {
		shared.By = v.State.Members[account.UserID].User.Email
	}
	return shared
}

// ConnectAccount stores the visitor's secret, or sends them to the provider.
func ConnectAccount(v *Visit) error {
	connection, err := ownAccount(v)
	if err != nil {
		return err
	}
	if !connection.Identity.SignsIn() {
		return v.connected(connection, v.changeWithState(func(c *models.Change, state *policy.State) error {
			if now := state.Connection(connection.Name); now == nil || now.ID != connection.ID || v.unchanged("", views.AccountStamp(now)) != nil {
				return models.Conflict("%s was changed while this page was open, so nothing was saved: check where the secret goes, and enter it again", connection.Name)
			}
			return v.Personal.SaveSecret(v.ctx, c, connection, v.FormValue("secret"))
		}))
	}
	redirect, attempt, err := v.Personal.Begin(v.ctx, v.State.Workspace, v.Actor, connection)
	if err != nil {
		return v.retry(err, v.showOwnAccount)
	}
	v.Sessions.Put(v.ctx, sessionConnecting, attempt)
	return v.Redirect(http.StatusSeeOther, redirect)
}

// AccountCallback is where the provider sends the visitor back.
func AccountCallback(v *Visit) error {
	connection, err := ownAccount(v)
	if err != nil || v.Param("workspace") != v.State.Workspace.Name {
		return cmp.Or(err, models.Conflict("this sign-in is for another workspace than the one that you are in"))
	}
	return v.connected(connection, v.Personal.Finish(v.ctx, v.State.Workspace, v.Actor, connection, v.Sessions.PopString(v.ctx, sessionConnecting), v.QueryParams()))
}

func (v *Visit) connected(connection *policy.Connection, err error) error {
	if err != nil {
		return v.retry(err, v.showOwnAccount)
	}
	listingErr := v.Guard.Connections.TryAccount(v.ctx, connection, v.Actor)
	state, err := v.Guard.State(v.ctx, v.workspaceID())
	if err != nil {
		return err
	}
	var account *models.PersonalCredential
	if now := state.Connection(connection.Name); now != nil {
		account = now.AccountFor(v.Actor.UserID)
	}
	switch path := connection.AccountPath(); {
	case !account.IsUsable():
		return v.Redirect(http.StatusSeeOther, path) // which says so
	case connection.Identity.IsShared() && listingErr != nil:
		return v.warn(path, "The account is saved, but the tools of "+connection.Name+" could not be listed. Its page says why.")
	case connection.Identity.IsShared():
		return v.done(path, "The account is connected. Every member's calls to "+connection.Name+" now use it.")
	case listingErr != nil:
		// Why a listing failed is for the connection's managers, on its page.
		return v.warn(path, "Your account is saved, but the tools of "+connection.Name+" could not be listed. Check it, or tell an admin.")
	case account.AcceptedAt.IsZero():
		return v.done(path, "Your account is saved. Your agent's next call will show whether it works.")
	default:
		return v.done(path, "Your account is connected. Your agents can call again.")
	}
}

// DisconnectAccount erases the visitor's own credential, or a shared one.
func DisconnectAccount(v *Visit) error {
	connection, err := ownAccount(v)
	if err != nil {
		return err
	}
	account := connection.AccountFor(v.Actor.UserID)
	if err := personal.CheckDisconnects(v.Actor, account); err != nil {
		return err
	}
	question := views.Question{
		Title: "Disconnect your account in " + connection.Name + "?", Yes: "Disconnect", Cancel: connection.AccountPath(),
		Consequence: "Your credential is erased. Your agents cannot use " + connection.Name + " until you connect again.",
	}
	if connection.Identity.IsShared() {
		question.Title = "Disconnect the shared account of " + connection.Name + "?"
		question.Consequence = "Its credential is erased. No agent can use " + connection.Name + " until an admin signs in again."
	}
	disconnect := func(c *models.Change) error { return personal.Disconnect(v.ctx, c, connection.Connection, account) }
	return v.askToChange(question, disconnect, func() error {
		return v.done("/accounts", "The credential is erased here. To be sure that it is dead, also revoke it in "+connection.Name+".")
	})
}
