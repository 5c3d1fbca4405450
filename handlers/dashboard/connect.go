package dashboard

import (
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// ConnectPage offers a token and lists the visitor's clients.
func ConnectPage(v *Visit) error { return v.showConnect(formOf(), "") }

func (v *Visit) showConnect(form views.Form, token string) error {
	own, err := models.LiveGrants(v.ctx, v.DB, v.workspaceID(), models.GrantFilter{UserID: v.Actor.UserID})
	if err != nil {
		return err
	}
	page := views.ConnectPage{Form: form, Endpoint: v.Tokens.Resource(), Token: token, Grants: own, Reach: v.reachOf(v.Actor.UserID)}
	if page.MaxAge = v.OAuth.MaxAge; v.isCurrent(page.Stamp(time.Now())) {
		return v.NoContent(http.StatusNoContent)
	}
	return v.render(views.Connect(v.shell(), page))
}

// CreateToken answers with the token itself, since a redirect would have to store it.
func CreateToken(v *Visit) error {
	var token string
	err := v.change(func(c *models.Change) error {
		lifetime, err := models.ParseDuration(v.FormValue("lifetime"))
		if err != nil {
			return err
		}
		token, err = v.OAuth.IssueToken(v.ctx, c, v.User, v.FormValue("client"), lifetime)
		return err
	})
	if err != nil {
		return v.retry(err, func(form views.Form) error { return v.showConnect(form, "") })
	}
	return v.showConnect(views.Form{Values: v.values()}, token)
}

// RevokeGrant ends one client's access.
func RevokeGrant(v *Visit) error {
	grant, err := models.GetGrant(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	if err := v.change(func(c *models.Change) error { return c.RevokeGrant(v.ctx, grant) }); err != nil {
		return err
	}
	return v.done(v.back("/connect"), "Revoked "+grant.Client+". Its running calls are cancelled and its next call is refused.")
}
