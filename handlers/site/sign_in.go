package site

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/readers"
	"github.com/behalf-gateway/behalf/views"
)

// maxNext bounds what a stranger can have kept in a session. A client's authorization request is shorter.
const maxNext = 4096

// One cookie serves every site, so each key names its workspace.
func (v *Visit) key(name string) string { return v.state.Workspace.ID + "/" + name }

func (v *Visit) storedReader() models.Reader {
	proven := time.UnixMicro(v.Sessions.GetInt64(v.ctx, v.key("proven")))
	if time.Since(proven) > v.Sessions.Lifetime { // a sign-in on another site renews the session, but not this proof
		return models.Reader{}
	}
	return models.Reader{Email: v.Sessions.GetString(v.ctx, v.key("email")), ProvenAt: proven}
}

// askToSignIn stands in for any page that the visitor may not see, whether or not it exists.
func (v *Visit) askToSignIn() error {
	form := views.Form{Values: url.Values{}}
	if v.Request().Method == http.MethodGet {
		form.Set("next", v.Request().URL.RequestURI())
	}
	return v.render(http.StatusForbidden, views.SiteSignIn(v.frame(), form))
}

// within keeps a path that is on this site, and makes any other the index.
func (v *Visit) within(next string) string {
	address, err := url.Parse(next)
	if err != nil || len(next) > maxNext || !strings.HasPrefix(next, v.home()) || !strings.HasPrefix(path.Clean(address.Path)+"/", v.home()+"/") || strings.Contains(next, `\`) {
		return v.home()
	}
	return next
}

// SignIn mails a link to an address at a listed domain.
func SignIn(v *Visit) error {
	if v.state.Workspace.Site.Public {
		return Home(v)
	}
	next := v.within(v.FormValue("next"))
	request := readers.Request{Site: v.state.Workspace, Email: v.FormValue("email"), Machine: ratelimit.Machine(v.RealIP()), Source: models.ReaderSearch}
	if strings.HasPrefix(next, v.home()+authorizePath) {
		request.Source = models.DocsMCP
	}
	mail, err := v.Links.Prepare(v.ctx, request)
	if err == nil {
		v.leaveTurn()
		// The link counts against its mailbox by now, so hanging up must not keep it from there.
		if err = v.Mailer.Send(context.WithoutCancel(v.ctx), mail); err != nil {
			v.Log.Error("a reader's link could not be mailed", "site", request.Site.Name, "error", err)
			err = models.Conflict("the mail could not be sent: try again later")
		}
	}
	if err != nil {
		return v.retry(err, func(form views.Form) templ.Component { return views.SiteSignIn(v.frame(), form) })
	}
	// Kept with the browser, not the link: otherwise a stranger could have someone mailed a link to the stranger's own consent page.
	v.Sessions.Put(v.ctx, v.key("next"), next)
	return v.render(http.StatusOK, views.SiteMailed(v.frame(), mail.To))
}

// LinkPage asks for one press before a link is used up.
func LinkPage(v *Visit) error {
	email, err := v.Links.Peek(v.ctx, v.state.Workspace, v.QueryParam("token"))
	if err != nil {
		return v.deadLink(err)
	}
	return v.render(http.StatusOK, views.SiteLink(v.frame(), email, v.QueryParam("token")))
}

// UseLink signs its holder in.
func UseLink(v *Visit) error {
	reader, err := v.Links.Redeem(v.ctx, v.state.Workspace, v.Request().PostFormValue("token"))
	if err != nil {
		return v.deadLink(err)
	}
	if err := v.Sessions.RenewToken(v.ctx); err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, v.key("email"), reader.Email)
	v.Sessions.Put(v.ctx, v.key("proven"), reader.ProvenAt.UnixMicro())
	return v.Redirect(http.StatusSeeOther, v.within(v.Sessions.PopString(v.ctx, v.key("next"))))
}

func (v *Visit) deadLink(err error) error {
	if v.mayEnter(v.reader) {
		return Home(v)
	}
	return v.retry(err, func(form views.Form) templ.Component { return views.SiteSignIn(v.frame(), form) })
}

// SignOut forgets the reader on this site.
func SignOut(v *Visit) error {
	v.Sessions.Remove(v.ctx, v.key("email"))
	return Home(v)
}
