package sso

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Admission says whom sign-on makes a member of a workspace, and with which roles.
type Admission struct {
	bun.BaseModel `bun:"table:sso_admissions"`

	WorkspaceID   string   `bun:",pk"`
	Domains       []string `bun:",notnull"`
	DefaultRoleID string
	GroupsClaim   string
	Mappings      []Mapping `bun:",notnull"`
}

// Mapping gives a role to those in a group.
type Mapping struct{ Group, RoleID string }

// AdmissionSpec is an Admission as the operator types it. Groups has a line "group = role" for each mapping.
type AdmissionSpec struct{ Domains, DefaultRole, GroupsClaim, Groups string }

const defaultGroupsClaim = "groups"

// LoadAdmission returns the workspace's admission. One that was never set admits nobody.
func LoadAdmission(ctx context.Context, q models.Querier, workspaceID string) (*Admission, error) {
	admission := &Admission{WorkspaceID: workspaceID, GroupsClaim: defaultGroupsClaim}
	if err := q.NewSelect().Model(admission).WherePK().Scan(ctx); !errors.Is(err, sql.ErrNoRows) {
		return admission, err
	}
	return admission, nil
}

func listAdmissions(ctx context.Context, q models.Querier) (admissions []*Admission, err error) {
	err = q.NewSelect().Model(&admissions).Scan(ctx)
	return admissions, err
}

// roleName is empty for a role that was deleted since.
func roleName(roles []*models.Role, id string) string {
	if i := slices.IndexFunc(roles, func(role *models.Role) bool { return role.ID == id }); i >= 0 {
		return roles[i].Name
	}
	return ""
}

// Spec writes the admission with the names of the workspace's roles.
func (a *Admission) Spec(roles []*models.Role) AdmissionSpec {
	var lines []string
	for _, mapping := range a.Mappings {
		if name := roleName(roles, mapping.RoleID); name != "" {
			lines = append(lines, mapping.Group+" = "+name)
		}
	}
	return AdmissionSpec{strings.Join(a.Domains, ", "), roleName(roles, a.DefaultRoleID), a.GroupsClaim, strings.Join(lines, "\n")}
}

func (spec AdmissionSpec) fields() models.Fields {
	return models.Fields{"domains": spec.Domains, "default_role": spec.DefaultRole, "groups_claim": spec.GroupsClaim, "groups": spec.Groups}
}

// SaveAdmission replaces the workspace's admission.
func SaveAdmission(ctx context.Context, c *models.Change, spec AdmissionSpec) error {
	old, err := LoadAdmission(ctx, c, c.Workspace.ID)
	roles, rolesErr := models.ListRoles(ctx, c, c.Workspace.ID)
	if err := cmp.Or(requireOperator(c.Actor), err, rolesErr); err != nil {
		return err
	}
	admission, err := spec.parse(c.Workspace.ID, roles)
	if err != nil {
		return err
	}
	before, after := old.Spec(roles), admission.Spec(roles)
	if before == after && len(old.Mappings) == len(admission.Mappings) {
		return nil
	}
	if _, err := c.NewInsert().Model(admission).On("CONFLICT (workspace_id) DO UPDATE").Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "sso.admission", c.Workspace.Name, before.fields(), after.fields())
}

var domainPattern = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)

func (spec AdmissionSpec) parse(workspaceID string, roles []*models.Role) (*Admission, error) {
	domains, domainsErr := models.CleanText("domains", spec.Domains, 4000)
	claim, claimErr := models.CleanText("groups_claim", spec.GroupsClaim, 200)
	groups, groupsErr := models.CleanText("groups", spec.Groups, 20000)
	if err := cmp.Or(domainsErr, claimErr, groupsErr); err != nil {
		return nil, err
	}
	role := models.RoleNamed(roles, spec.DefaultRole)
	if role == nil {
		return nil, models.Invalid("default_role", "choose one of the roles %s", models.RoleNames(roles))
	}
	admission := &Admission{WorkspaceID: workspaceID, Domains: []string{}, DefaultRoleID: role.ID, GroupsClaim: cmp.Or(claim, defaultGroupsClaim), Mappings: []Mapping{}}
	for _, domain := range strings.Fields(strings.ToLower(strings.ReplaceAll(domains, ",", " "))) {
		if domain = strings.TrimPrefix(domain, "@"); !domainPattern.MatchString(domain) {
			return nil, models.Invalid("domains", "%q is not a domain such as example.com", models.Clip(domain, 60))
		}
		admission.Domains = append(admission.Domains, domain)
	}
	for line := range strings.Lines(groups) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		at := strings.LastIndex(line, "=") // a group's name may hold one
		if role = models.RoleNamed(roles, strings.TrimSpace(line[at+1:])); at < 1 || role == nil {
			return nil, models.Invalid("groups", "%q is not of the form group = role, with one of the roles %s", models.Clip(line, 60), models.RoleNames(roles))
		}
		admission.Mappings = append(admission.Mappings, Mapping{strings.TrimSpace(line[:at]), role.ID})
	}
	return admission, nil
}

func (a *Admission) allows(email string) bool {
	return slices.Contains(a.Domains, domainOf(email))
}

// rolesFor names the roles of the person's groups, or else the default role.
func (a *Admission) rolesFor(ctx context.Context, c *models.Change, who *person) (names []string, err error) {
	roles, err := models.ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	var groups []string
	if len(a.Mappings) > 0 {
		if groups, err = who.groups(a.GroupsClaim); err != nil {
			return nil, err
		}
	}
	for _, mapping := range a.Mappings {
		if name := roleName(roles, mapping.RoleID); name != "" && slices.Contains(groups, mapping.Group) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	if name := roleName(roles, a.DefaultRoleID); name != "" {
		return []string{name}, nil
	}
	return nil, models.Forbidden("the role that sign-on gives in %s was deleted: ask the operator to choose another", c.Workspace.Name)
}
