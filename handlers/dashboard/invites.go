package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/views"
)

const invitesPath = "/invites"

// Invites shows the form that invites people, and the open invites.
func Invites(v *Visit) error { return v.showInvites(views.InvitePage{Form: formOf("roles", "viewer")}) }

func (v *Visit) showInvites(page views.InvitePage) (err error) {
	if page.Entry, err = v.entry(); err != nil {
		return err
	}
	page.Paging, page.Roles, page.BaseURL = v.paging(), v.State.Roles, v.BaseURL
	page.Open = views.PageOf(&page.Paging, only(page.Invites, func(invite *accounts.Invite) bool {
		return v.matches(invite.Email) && v.allows("status", page.StatusOf(invite).Value)
	}))
	if v.isCurrent(page.Stamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	return v.render(views.Invites(v.shell(), page))
}

// entry is who has yet to get in, and the ways that the server has for them.
func (v *Visit) entry() (entry views.Entry, err error) {
	entry.HasMail = v.Mailer.Ready()
	if entry.Doors, err = v.doors(); err != nil {
		return entry, err
	}
	if entry.Newcomers, err = accounts.Newcomers(v.ctx, v.DB, v.workspaceID()); err != nil {
		return entry, err
	}
	entry.Invites, err = accounts.CheckedInvites(v.ctx, v.DB, v.workspaceID())
	return entry, err
}

// Invite invites the pasted addresses. It asks first if a link that is out would stop working.
func Invite(v *Visit) error {
	var plan *accounts.InvitePlan
	err := v.try(func(c *models.Change) (err error) {
		plan, err = v.planInvites(c)
		return err
	})
	if err != nil {
		return v.retryInvite(err)
	}
	if len(plan.Replaced) == 0 {
		return v.makeInvites()
	}
	return v.ask(views.Question{
		Title: "Invite again?",
		Consequence: "There is an open invite for " + someAddresses(plan.Replaced) + ". " +
			"A new invite has a new link, and the earlier link stops working.",
		Yes: "Invite again", Cancel: invitesPath,
	}, v.makeInvites)
}

func (v *Visit) planInvites(c *models.Change) (*accounts.InvitePlan, error) {
	emails, err := accounts.ParseAddresses(v.FormValue("emails"))
	if err != nil {
		return nil, err
	}
	return accounts.PlanInvites(v.ctx, c, emails, v.values()["roles"], v.Mailer.Ready())
}

func (v *Visit) retryInvite(err error) error {
	return v.retry(err, func(form views.Form) error { return v.showInvites(views.InvitePage{Form: form}) })
}

func (v *Visit) makeInvites() error {
	page := views.InvitePage{Form: views.Form{Values: url.Values{"roles": v.values()["roles"]}}}
	err := v.change(func(c *models.Change) error {
		plan, err := v.planInvites(c)
		if err != nil {
			return err
		}
		page.Already, page.NeedOperator = plan.Members, plan.NeedOperator
		page.Made, err = plan.Make(v.ctx, c)
		return err
	})
	switch {
	case err != nil:
		return v.retryInvite(err)
	case !v.Mailer.Ready():
		return v.showInvites(page) // with the links themselves, so that the session never holds them
	case len(page.Already) == 0:
		return v.mailing(len(page.Made))
	}
	already := "Already members, and left as they are: " + someAddresses(page.Already) + "."
	if len(page.Made) == 0 {
		return v.warn(invitesPath, already)
	}
	return v.done(invitesPath, mailingWords(len(page.Made))+" "+already)
}

// someAddresses names the first few, and counts the rest.
func someAddresses(emails []string) string {
	const named = 10
	if len(emails) <= named {
		return strings.Join(emails, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(emails[:named], ", "), len(emails)-named)
}

// mailingWords does not say "sent", since the mail goes out after the page is answered.
func mailingWords(invites int) string {
	return "Mailing " + models.Plural(invites, "invite") + ". The list shows what becomes of each."
}

func (v *Visit) mailing(invites int) error {
	if invites == 0 {
		return v.done(invitesPath, "There was nothing left to send.")
	}
	return v.done(invitesPath, mailingWords(invites))
}

// mailInvites runs a change that leaves invites to be mailed, and returns how many.
func (v *Visit) mailInvites(queue func(*models.Change) (int, error)) error {
	var queued int
	err := v.change(func(c *models.Change) (err error) {
		queued, err = queue(c)
		return err
	})
	if err != nil {
		return err
	}
	return v.mailing(queued)
}

// InviteMembers invites every member who cannot sign in yet, and has no invite.
func InviteMembers(v *Visit) error {
	return v.mailInvites(func(c *models.Change) (int, error) { return accounts.InviteNewcomers(v.ctx, c, v.Mailer) })
}

// ResendInvites mails the invites again that were not sent.
func ResendInvites(v *Visit) error {
	return v.mailInvites(func(c *models.Change) (int, error) { return accounts.ResendFailed(v.ctx, c, v.Mailer) })
}

// WithdrawInvite ends an invite, once the visitor has said yes.
func WithdrawInvite(v *Visit) error {
	invite, err := accounts.GetInvite(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	question := views.Question{
		Title:       "Withdraw this invite?",
		Consequence: "The invite for " + invite.Email + " ends for good. You can invite them again, with a new link.",
		Yes:         "Withdraw the invite", Cancel: invitesPath,
	}
	return v.ask(question, func() error {
		if err := v.change(func(c *models.Change) error { return accounts.WithdrawInvite(v.ctx, c, invite) }); err != nil {
			return err
		}
		return v.done(invitesPath, "The invite is withdrawn. Its link no longer works.")
	})
}
