package sso

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/models/dbtest"
)

func TestTheLikeliestAuthMethodComesFirst(t *testing.T) {
	both := []authMethod{secretBasic, secretPost}
	for _, c := range []struct {
		last         authMethod
		listed       []authMethod
		secret, want string
	}{
		{"", nil, "plain", "[basic post]"},
		{"", both, "plain", "[post basic]"},
		{"", both, "a+b", "[post basic basic_raw]"},
		{secretBasic, both, "plain", "[basic post]"},
		{secretBasicRaw, both, "a+b", "[basic_raw basic post]"},
		{secretBasicRaw, both, "plain", "[basic post]"},
	} {
		got := fmt.Sprint(authMethods(c.last, c.listed, "behalf", c.secret))
		Equal(t, fmt.Sprint(c), strings.ReplaceAll(got, "client_secret_", ""), c.want)
	}
}

func TestScopesAreGivenUpInOrder(t *testing.T) {
	all := []string{"groups", "offline_access", "phone"}
	for want, got := range map[string][][]string{
		"[[*]]":                                  scopeChoices("", nil, true),
		"[[* offline_access] [*]]":               scopeChoices("", all[1:], true),
		"[[* offline_access groups] [* groups]]": scopeChoices("", all, true),
		"[[* offline_access groups] [* offline_access] [* groups] [*]]": scopeChoices("", all, false),
		"[[openid offline_access]]":                                     scopeChoices("openid offline_access", all, false),
	} {
		Equal(t, "choices", strings.ReplaceAll(fmt.Sprint(got), "openid email profile", "*"), want)
	}
}

func TestTypedScopes(t *testing.T) {
	for typed, want := range map[string]string{
		"": "", " , ": "", "email,profile": "openid email profile", "email openid, email": "openid email",
		"api://behalf/.default": "openid api://behalf/.default", `"email"`: "refused", "é": "refused", `a\b`: "refused",
	} {
		got, err := cleanScopes(typed)
		if err != nil {
			got = "refused"
		}
		Equal(t, typed, got, want)
	}
}
