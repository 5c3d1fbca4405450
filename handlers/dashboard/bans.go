package dashboard

import (
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Bans lists the bans, and offers a new one.
func Bans(v *Visit) error { return v.showBans(formOf("email", v.QueryParam("email"), "for", "1d")) }

func (v *Visit) showBans(form views.Form) error {
	all, err := models.ListBans(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	list := views.BanList{Paging: v.paging(), Form: form}
	mayBan := func(member *policy.Member) bool { return v.Actor.MayBan(member.Member) }
	list.MayBanAnyone = slices.ContainsFunc(v.State.Roster, mayBan)
	// A form that was refused stays, with what was typed.
	if named := v.State.MemberAt(form.Get("email")); named != nil && form.Problem == "" {
		list.OutOfReach = !mayBan(named)
		list.StopsBots = v.botsStoppedByBan(named.User.ID)
	}
	list.Query.Del("email")
	list.Bans = views.PageOf(&list.Paging, only(all, func(ban *models.Ban) bool {
		return v.matches(ban.Email, ban.Reason) && v.allows("status", ban.Status(time.Now()))
	}))
	return v.render(views.Bans(v.shell(), list))
}

// Ban bans a member.
func Ban(v *Visit) error {
	var member *models.Member
	err := v.change(func(c *models.Change) (err error) {
		terms := models.BanTerms{Reason: v.FormValue("reason"), WholeServer: v.FormValue("server") != ""}
		if terms.ExpiresAt, err = v.formEnd("expires", c.Now); err != nil {
			return err
		}
		if member, err = models.FindMember(v.ctx, c, c.Workspace.ID, v.FormValue("email")); err != nil {
			return err
		}
		return c.Ban(v.ctx, member, terms)
	})
	if err != nil {
		return v.retry(err, v.showBans)
	}
	message := member.User.Email + " is banned. Their running calls are cancelled. " + v.botsStoppedByBan(member.User.ID)
	return v.done("/bans", strings.TrimSpace(message))
}

// botsStoppedByBan names only bots that the visitor may see.
func (v *Visit) botsStoppedByBan(userID string) string {
	if !bots.SeesAll(v.Actor) {
		return ""
	}
	return bots.StoppedByBan(v.State.Bots, userID)
}

// LiftBan ends exactly the ban that was shown.
func LiftBan(v *Visit) error {
	if err := v.change(func(c *models.Change) error { return c.LiftBan(v.ctx, v.Param("id")) }); err != nil {
		return err
	}
	return v.done(v.back("/bans"), "The ban is lifted.")
}
