package dashboard

import (
	"errors"
	"net/url"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/views"
)

// Invites shows the form that invites people, and the open invites.
func Invites(v *Visit) error { return v.showInvites(views.InvitePage{Form: formOf("roles", "viewer")}) }

func (v *Visit) showInvites(page views.InvitePage) error {
	open, err := accounts.ListInvites(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	page.Paging, page.Roles, page.BaseURL = v.paging(), v.State.Roles, v.BaseURL
	page.Open = views.PageOf(&page.Paging, only(open, func(invite *accounts.Invite) bool { return v.matches(invite.Email) }))
	return v.render(views.Invites(v.shell(), page))
}

// Invite answers with the links themselves, since a redirect would have to store them.
func Invite(v *Visit) error {
	page := views.InvitePage{Form: views.Form{Values: url.Values{"roles": v.values()["roles"]}}}
	err := v.change(func(c *models.Change) error {
		emails, err := accounts.ParseAddresses(v.FormValue("emails"))
		if err == nil {
			page.Made, page.Already, err = accounts.InviteAll(v.ctx, c, emails, v.values()["roles"])
		}
		return err
	})
	if err != nil {
		return v.retry(err, func(form views.Form) error { return v.showInvites(views.InvitePage{Form: form}) })
	}
	return v.showInvites(page)
}

// WithdrawInvite ends an invite.
func WithdrawInvite(v *Visit) error {
	if err := v.change(func(c *models.Change) error { return accounts.WithdrawInvite(v.ctx, c, v.Param("id")) }); err != nil {
		return err
	}
	return v.done("/invites", "The invite is withdrawn. Its link no longer works.")
}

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
	if _, err = models.FindUser(v.ctx, v.DB, invite.Email); err != nil && !models.HasCode(err, models.CodeNotFound) {
		return err
	}
	hasAccount := err == nil
	doors, err := v.doors()
	if err != nil {
		return err
	}
	return v.render(views.Join(v.shell(), invite, hasAccount, doors, form))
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
	if err := v.beginSession(user, v.User != nil && user.ID == v.User.ID && v.Sessions.GetBool(v.ctx, sessionBySignOn)); err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, sessionWorkspace, invite.WorkspaceID)
	return v.done("/", "You are now a member of "+invite.Workspace+".")
}
