package dashboard

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
)

var (
	// namedRef finds a ref that stands alone, follows a word for it as in an agent's error, or ends a call's address.
	namedRef = regexp.MustCompile(`(?i)^[^-\w]*(\w+)[^*\w]*$|(?:^|[^-\w])ref(?:erence)?(?:[ _]?id)?\W{1,6}(\w+)|/audit/(\w+)`)
	anyWord  = regexp.MustCompile(`(\w+)`)
)

// maxPastedRefs is how many words of a text are looked up.
const maxPastedRefs = 5

func refsIn(text string, pattern *regexp.Regexp) (refs []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		ref := strings.ToLower(cmp.Or(match[1:]...))
		if models.LooksLikeRef(ref) && !slices.Contains(refs, ref) && len(refs) < maxPastedRefs {
			refs = append(refs, ref)
		}
	}
	return refs
}

// isFilter reports whether the text was written as a query, and is more than a ref.
func isFilter(text string) bool {
	query, err := audit.ParseQuery(text)
	filters := func(t audit.Term) bool {
		return t.Negated || t.Key != "ref" && t.Key != "" && !audit.LogAll.Lacks(t)
	}
	return err == nil && slices.ContainsFunc(query, filters)
}

// pasted looks for the one ref in a text. It returns its call, or else its page, or else the ref that nothing has.
func (v *Visit) pasted(text string) (call *models.Action, page, ref string) {
	refs := refsIn(text, namedRef)
	if len(refs) == 0 && !isFilter(text) {
		// In a sentence that does not name it, a word is a ref only if something has it.
		refs = slices.DeleteFunc(refsIn(text, anyWord), func(ref string) bool { return v.callWith(ref) == nil && v.elsewhere(ref) == "" })
	}
	if len(refs) != 1 {
		return nil, "", ""
	}
	if call := v.callWith(refs[0]); call != nil {
		return call, "", ""
	}
	return nil, v.elsewhere(refs[0]), refs[0]
}

// callWith returns the call with this ref, if the visitor may see it.
func (v *Visit) callWith(ref string) *models.Action {
	call, _ := audit.FindAction(v.ctx, v.DB, v.workspaceID(), v.Actor, ref) // any other text is searched for
	return call
}

// elsewhere is the page of a ref that is not a call's: a failed connection's, or a row's in another log. It is "" if there is none.
func (v *Visit) elsewhere(ref string) string {
	if _, err := grants.FindFailure(v.ctx, v.DB, v.workspaceID(), v.Actor, ref); err == nil {
		return "/audit/" + ref
	}
	if log := audit.LogOf(v.ctx, v.DB, v.workspaceID(), v.Actor, ref); log != "" {
		return "/audit?log=" + string(log) + "&q=ref:" + ref
	}
	return ""
}
