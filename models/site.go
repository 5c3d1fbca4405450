package models

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/idna"
)

// The values of a site's access.
const (
	SitePublic  = "public"
	SiteLimited = "limited"
)

const (
	defaultQuestions = 200
	maxQuestions     = 100_000
	maxDomains       = 200
)

// Site is who may read a workspace's published pages, and whether they may ask questions.
type Site struct {
	Public  bool
	Domains string // of a limited site's readers, with spaces between
	Agent   bool
	// Questions is how many the agent takes in a day, from everyone together.
	Questions int
	// SignedOutAt voids every reader's sign-in and grant from before it.
	SignedOutAt time.Time `bun:",nullzero"`
}

// Reader is a visitor of a site. Nothing is known of one with no address.
type Reader struct {
	Email    string
	ProvenAt time.Time
}

// SitePath is where the site of the workspace with this name is.
func SitePath(workspace string) string { return "/site/" + workspace }

// Access is SitePublic or SiteLimited.
func (s Site) Access() string {
	if s.Public {
		return SitePublic
	}
	return SiteLimited
}

// DomainOf is an address's domain, as a site lists it.
func DomainOf(email string) string {
	domain := email[strings.LastIndexByte(email, '@')+1:]
	ascii, err := idna.Punycode.ToASCII(domain)
	if err != nil {
		return domain // half converted, xn--example-.com would pass for example.com
	}
	return ascii
}

// Lists reports whether the address is at one of the site's domains. A subdomain is another domain.
func (s Site) Lists(email string) bool {
	return strings.Contains(email, "@") && slices.Contains(strings.Fields(s.Domains), DomainOf(email))
}

// Admits reports whether the visitor may read the site.
func (s Site) Admits(reader Reader) bool {
	return s.Public || s.Lists(reader.Email) && reader.ProvenAt.After(s.SignedOutAt)
}

// Fields describes the site's settings.
func (s Site) Fields() Fields {
	return Fields{"access": s.Access(), "domains": s.Domains, "agent": strconv.FormatBool(s.Agent), "questions a day": strconv.Itoa(s.Questions)}
}

// SiteSpec is a change to a site. What it leaves out stays as it is.
type SiteSpec struct {
	Access    string    `yaml:"access,omitempty"`
	Domains   *[]string `yaml:"domains,omitempty,flow"`
	Agent     *bool     `yaml:"agent,omitempty"`
	Questions *int      `yaml:"questions_per_day,omitempty"`
}

// Spec is the change that would lead to this site.
func (s Site) Spec() SiteSpec {
	return SiteSpec{s.Access(), new(strings.Fields(s.Domains)), &s.Agent, &s.Questions}
}

// SetSite changes the site's settings.
func (c *Change) SetSite(ctx context.Context, spec SiteSpec) error {
	before := c.Workspace.Site
	site, access := before, cmp.Or(spec.Access, before.Access())
	site.Public, site.Agent, site.Questions = access == SitePublic, *cmp.Or(spec.Agent, &site.Agent), *cmp.Or(spec.Questions, &site.Questions)
	var err error
	if spec.Domains != nil {
		site.Domains, err = cleanDomains(*spec.Domains)
	}
	if site.Questions < 1 || site.Questions > maxQuestions {
		err = Invalid("questions_per_day", "questions a day must be a number from 1 to %d", maxQuestions)
	}
	if err := cmp.Or(c.Actor.Require(SettingsManage), OneOf("access", access, SitePublic, SiteLimited), err); err != nil || site == before {
		return err
	}
	c.Workspace.Site = site
	return c.saveWorkspace(ctx, "site.settings", before.Fields(), site.Fields())
}

// cleanDomains takes domains as people list them: in any case, maybe after an @, with commas, semicolons or spaces between.
func cleanDomains(typed []string) (string, error) {
	var domains []string
	for name := range strings.FieldsFuncSeq(strings.Join(typed, " "), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		domain, err := idna.Lookup.ToASCII(strings.TrimPrefix(name, "@"))
		if labels := strings.Split(domain, "."); err != nil || len(domain) > 253 || len(labels) < 2 || slices.Contains(labels, "") {
			return "", Invalid("domains", "%q is not a domain such as example.com. List each subdomain by itself", Clip(name, 60))
		}
		domains = append(domains, domain)
	}
	slices.Sort(domains)
	if domains = slices.Compact(domains); len(domains) > maxDomains {
		return "", Invalid("domains", "a site can list at most %d domains", maxDomains)
	}
	return strings.Join(domains, " "), nil
}

// SignOutReaders makes every reader, and every reader's client, prove their address again.
func (c *Change) SignOutReaders(ctx context.Context) error {
	if err := c.Actor.Require(SettingsManage); err != nil {
		return err
	}
	c.Workspace.Site.SignedOutAt = c.Now
	return c.saveWorkspace(ctx, "site.sign_out", nil, nil)
}
