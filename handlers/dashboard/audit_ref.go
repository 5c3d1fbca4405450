package dashboard

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/views"
)

// pastedRef finds a ref that stands alone, follows the word ref as in an agent's error, or ends a call's address.
var pastedRef = regexp.MustCompile(`(?i)^\s*(\w+)\s*$|(?:^|[^-\w])ref\W{1,6}(\w+)|/audit/(\w+)`)

// refIn returns the one ref that the text names, or "".
func refIn(text string) string {
	var refs []string
	for _, match := range pastedRef.FindAllStringSubmatch(text, -1) {
		if ref := strings.ToLower(cmp.Or(match[1:]...)); models.LooksLikeRef(ref) {
			refs = append(refs, ref)
		}
	}
	if refs = slices.Compact(refs); len(refs) != 1 {
		return ""
	}
	return refs[0]
}

// callWith returns the call with this ref, if the visitor may see it.
func (v *Visit) callWith(ref string) *models.Action {
	if ref == "" {
		return nil
	}
	call, _ := audit.FindAction(v.ctx, v.DB, v.workspaceID(), v.Actor, ref) // any other text is searched for
	return call
}

// elsewhere is the page of a ref that is not a call's: a failed connection's, or a row's in another log. It is "" if there is none.
func (v *Visit) elsewhere(ref string) string {
	if ref == "" {
		return ""
	}
	if _, err := grants.FindFailure(v.ctx, v.DB, v.workspaceID(), v.Actor, ref); err == nil {
		return "/audit/" + ref
	}
	if log := audit.LogOf(v.ctx, v.DB, v.workspaceID(), v.Actor, ref); log != "" {
		return "/audit?log=" + string(log) + "&q=ref:" + ref
	}
	return ""
}

// sessionOf is where a call that was found by its ref is shown: among the calls around it.
func sessionOf(call *models.Action) views.AuditPlace {
	return views.AuditPlace{Log: audit.LogActions, Text: audit.Query{}.Set("session", call.SessionID).String()}
}
