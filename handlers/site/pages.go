package site

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// Index lists the published pages or, given a query, searches them.
func Index(v *Visit) (err error) {
	if query := strings.TrimSpace(v.QueryParam("q")); query != "" {
		return v.search(query)
	}
	number, _ := strconv.ParseInt(v.QueryParam("page"), 10, 24) // anything else is the first
	page := views.SiteIndex{Paging: views.Paging{Path: v.home(), Query: url.Values{}, Number: max(int(number), 1)}}
	if page.Docs, page.Total, err = content.ListDocs(v.ctx, v.DB, v.state.Workspace.ID, page.Offset(), views.PageSize); err != nil {
		return err
	}
	if page.Asks, err = v.Assistant.AnswersOn(v.ctx, v.state.Workspace); err != nil {
		return err
	}
	return v.render(http.StatusOK, views.SiteHome(v.frame(), page))
}

// search is a call of the reader tool, like an agent's.
func (v *Visit) search(query string) (err error) {
	page := views.SiteResults{Query: models.Storable(query)}
	if page.Asks, err = v.Assistant.AnswersOn(v.ctx, v.state.Workspace); err != nil {
		return err
	}
	reply := v.Guard.Call(v.ctx, guard.Request{
		Caller: v.caller(models.ReaderSearch), Tool: registry.SearchDocs, Arguments: rawjson.Object{{Key: "query", Value: rawjson.String(page.Query)}}.JSON(),
	})
	status := http.StatusOK
	if reply.Failure != nil {
		status, page.Problem = searchProblem(reply.Failure)
	}
	_, page.Docs = content.DocsIn(reply.Result.Get("structuredContent"))
	page.Total, _ = strconv.Atoi(string(reply.Result.Object("structuredContent").Get("total"))) // a failure has none
	return v.render(status, views.SiteSearch(v.frame(), page))
}

// searchProblem words for a person what the guard words for an agent.
func searchProblem(failure *guard.Failure) (status int, message string) {
	switch failure.Code {
	case policy.CodeInvalidArguments:
		return http.StatusUnprocessableEntity, fmt.Sprintf("A search can have at most %d words and %d characters.", content.MaxQueryWords, content.MaxQueryLength)
	case policy.CodeRateLimited:
		return http.StatusTooManyRequests, "The search is busy. Try again in a minute."
	}
	return http.StatusServiceUnavailable, "The search is off for now. The site's owners can find the cause by the ref " + failure.Ref + "."
}

// Page shows one published page.
func Page(v *Visit) error {
	doc, err := content.GetDoc(v.ctx, v.DB, v.state.Workspace.ID, content.IDInPath(v.Param("id")))
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, views.SiteDoc(v.frame(), doc))
}

// Ask answers a question. It comes in a POST and is answered in place, so that no address or log holds it.
func Ask(v *Visit) error {
	answer, err := v.Assistant.AnswerReader(v.ctx, v.state.Workspace, assistant.Question{
		Caller: v.caller(models.SiteAgent), Machine: ratelimit.Machine(v.RealIP()), Text: v.Request().PostFormValue("question"), OnAccepted: v.leaveTurn,
	})
	if models.HasCode(err, models.CodeNotFound) {
		return err
	} else if err != nil {
		return v.retry(err, func(form views.Form) templ.Component { return views.SiteAnswer(v.frame(), form, nil) })
	}
	return v.render(http.StatusOK, views.SiteAnswer(v.frame(), views.Form{Values: v.Request().PostForm}, answer))
}

// Home sends the visitor to the index.
func Home(v *Visit) error { return v.Redirect(http.StatusSeeOther, v.home()) }
