package dashboard

import (
	"errors"

	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// invite is the one whose token the request carries. It also learns who, if anyone, is signed in.
func (v *Visit) invite() (*accounts.Invite, error) {
	if err := v.loadUser(); err != nil && !errors.Is(err, errSignedOut) {
		return nil, err
	}
	return accounts.FindInvite(v.ctx, v.DB, v.FormValue("token"))
}

// JoinPage shows an invite to whoever holds its link.
func JoinPage(v *Visit) error { return v.showJoin(formOf("token", v.QueryParam("token"))) }

func (v *Visit) showJoin(form views.Form) error {
	invite, err := v.invite()
	if err != nil {
		return err
	}
	step, err := invite.Step(v.ctx, v.DB, v.User)
	if err != nil {
		return err
	}
	doors, err := v.doors()
	if err != nil {
		return err
	}
	return v.render(views.Join(v.shell(), invite, step, doors, form))
}

// Join accepts an invite, and signs its member in to the workspace.
func Join(v *Visit) error {
	invite, err := v.invite()
	if err != nil {
		return err
	}
	user, err := invite.Accept(v.ctx, v.DB, v.User, v.FormValue("password"))
	if err != nil {
		return v.retry(err, v.showJoin)
	}
	var session passkey.Session
	if v.User != nil && user.ID == v.User.ID {
		session = v.session()
	}
	if err := v.beginSession(user, session); err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, sessionWorkspace, invite.WorkspaceID)
	if invite.ForMember {
		return v.done("/", "Your password is set. Welcome to "+invite.Workspace+".")
	}
	return v.done("/", "You are now a member of "+invite.Workspace+".")
}
