package sso

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

const googleIssuer = "https://accounts.google.com"

func domainOf(email string) string { return email[strings.LastIndex(email, "@")+1:] }

// checkHostedDomain refuses a Google account that the owner of its address's domain does not manage. Google lets
// anyone make a personal account with a company's address, and calls that verified for good, also after they leave.
// Only hd says whose account it is. An organisation may have several domains, which an admission then lists together.
func (p *person) checkHostedDomain(admissions []*Admission) error {
	domain := domainOf(p.email)
	if p.issuer != googleIssuer || domain == "gmail.com" || domain == "googlemail.com" {
		return nil
	}
	var hosted string
	_ = json.Unmarshal(p.claims["hd"], &hosted) // anything but text is no domain
	hosted = strings.ToLower(hosted)
	listsBoth := func(a *Admission) bool { return a.allows(p.email) && slices.Contains(a.Domains, hosted) }
	switch {
	case hosted == "":
		return models.Forbidden("%s is a personal Google account, not one that %s manages (it has no hd claim): "+
			"sign on with your work account", p.email, domain)
	case hosted != domain && !slices.ContainsFunc(admissions, listsBoth):
		return models.Forbidden("the Google account %s is managed by %s (its hd claim), not by %s: "+
			"if both are yours, the operator lists both as allowed domains", p.email, models.Clip(hosted, 100), domain)
	}
	return nil
}

// authentikTokenPath is the same for all of authentik's applications, whatever their issuer.
const authentikTokenPath = "/application/o/token/" //nolint:gosec // It is a path.

// unverified is the refusal of someone whose email_verified is false. By default, authentik says that of everyone.
func (p *person) unverified() error {
	if p.atAuthentik {
		return models.Forbidden("the provider has not verified your address %s. authentik says so of everyone until "+
			`its admin replaces the scope mapping "authentik default OAuth Mapping: OpenID 'email'" `+
			"with one that returns email_verified as True for verified addresses", p.email)
	}
	return models.Forbidden("the provider has not verified your address %s: verify it there, then try again. "+
		"If it is verified, the provider's admin should check email_verified in its email scope mapping", p.email)
}

// groups reads the person's groups. It refuses where the provider knows of groups and has not said which,
// since reading that as "none" would change their roles.
func (p *person) groups(claim string) ([]string, error) {
	if given := string(p.claims[claim]); given != "" && given != "null" {
		if groups := p.texts(claim); groups != nil {
			return groups, nil
		}
		return nil, models.Forbidden("the provider's %s claim is not a list of names, so your roles cannot be set: "+
			"ask the operator to check the groups claim", claim)
	}
	var elsewhere map[string]json.RawMessage
	_ = json.Unmarshal(p.claims["_claim_names"], &elsewhere) // most tokens have none
	if elsewhere[claim] != nil || claim == defaultGroupsClaim && isTrue(p.claims["hasgroups"]) {
		return nil, models.Forbidden("the provider left your groups out of its answer, as Microsoft Entra ID does when " +
			"there are too many, so your roles cannot be set: ask the operator to have it send only the groups " +
			"that are assigned to this application")
	}
	return nil, nil
}

// isTrue also takes the text "true", which some providers send.
func isTrue(claim json.RawMessage) bool { return strings.Trim(string(claim), `"`) == "true" }
