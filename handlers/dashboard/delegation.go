package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

const usageWindow = 30 * 24 * time.Hour

// delegator is the member that the path names, or with none the visitor.
func (v *Visit) delegator() (*policy.Member, error) {
	if v.Param("id") == "" {
		v.SetParamNames("id")
		v.SetParamValues(v.Actor.UserID)
	}
	return v.member()
}

// Delegations lists every member's delegation.
func Delegations(v *Visit) error {
	list := views.MemberList{Paging: v.paging(), State: v.State}
	list.Members = views.PageOf(&list.Paging, only(v.State.Roster, func(m *policy.Member) bool {
		return v.matches(m.User.Email) && v.allows("list", views.DelegationMode(m.List(), time.Now()))
	}))
	return v.render(views.Delegations(v.shell(), list))
}

// Delegation shows one member's list.
func Delegation(v *Visit) error { return v.showDelegation(views.Form{}) }

func (v *Visit) showDelegation(form views.Form) error {
	member, err := v.delegator()
	if err != nil {
		return err
	}
	list := member.List()
	if !form.Has("mode") {
		form.Values = scopeForm(list.Scope).Values
		if !list.ExpiresAt.IsZero() {
			form.Set("expires", list.ExpiresAt.UTC().Format(views.LocalTimeLayout))
		}
	}
	page := views.DelegationPage{Member: member, State: v.State, Form: form, Sources: v.sourcesFor(member, list.Scope)}
	return v.render(views.Delegation(v.shell(), page))
}

func (v *Visit) proposeDelegation(edit func(*models.Change, *models.Delegation) error) error {
	member, err := v.delegator()
	if err != nil {
		return err
	}
	next := views.DelegationPath(v.Actor, member.User.ID)
	return v.propose(proposal{"Change delegation", next, "The list is saved.", func(c *models.Change, state *policy.State) error {
		member, err := v.member()
		if err != nil {
			return err
		}
		list := *member.List()
		if err := cmp.Or(v.unchanged("this list", registry.DelegationFields(state, &list)), edit(c, &list)); err != nil {
			return err
		}
		return registry.SetDelegation(v.ctx, c, state, &list)
	}, v.showDelegation})
}

// SetDelegation saves a list.
func SetDelegation(v *Visit) error { return v.proposeDelegation(v.editDelegation) }

// editDelegation makes the list what the form says.
func (v *Visit) editDelegation(c *models.Change, list *models.Delegation) (err error) {
	if list.Scope, err = v.typedScope(v.State, list.Scope); err != nil {
		return err
	}
	if list.ExpiresAt, err = v.typedExpiry(list); err == nil && list.ExpiredAt(c.Now) {
		return models.Invalid("expires", "that time has passed: choose a later one, or clear it")
	}
	return err
}

// typedExpiry keeps the list's own time if the form shows it unchanged, since a form has no seconds.
func (v *Visit) typedExpiry(list *models.Delegation) (time.Time, error) {
	if v.FormValue("expires") == "" || list.Scope.IsEmpty() {
		return time.Time{}, nil
	}
	typed, err := v.formTime("expires")
	if err == nil && list.ExpiresAt.In(typed.Location()).Format(views.LocalTimeLayout) == v.FormValue("expires") {
		return list.ExpiresAt, nil
	}
	return typed, err
}

// isEdited reports whether the form holds a list, and another than this one.
func (v *Visit) isEdited(stored *models.Delegation) bool {
	if !v.values().Has("mode") {
		return false
	}
	typed := *stored
	var scopeErr, timeErr error
	typed.Scope, scopeErr = v.typedScope(v.State, stored.Scope)
	typed.ExpiresAt, timeErr = v.typedExpiry(&typed)
	isSame := maps.Equal(registry.DelegationFields(v.State, &typed), registry.DelegationFields(v.State, stored))
	return scopeErr != nil || timeErr != nil || !isSame || !slices.Equal(typed.Scope.Tools, stored.Scope.Tools)
}

// NarrowDelegation keeps only what the member's agents have used lately.
func NarrowDelegation(v *Visit) error {
	return v.proposeDelegation(func(c *models.Change, list *models.Delegation) error {
		used, err := audit.ToolsUsed(v.ctx, c, c.Workspace.ID, list.UserID, c.Now.Add(-usageWindow))
		if err != nil {
			return err
		}
		named := only(list.Scope.Tools, func(id string) bool { return slices.Contains(used, id) })
		list.Scope, err = registry.ScopeOfTools(v.State, only(used, func(name string) bool {
			tool := v.State.ToolsByName[name]
			return tool != nil && list.Scope.Covers(tool.SourceID(), tool.ID, tool.Effect)
		}))
		list.Scope.Tools = v.State.KeepUnoffered(list.Scope.Tools, named)
		return err
	})
}

// LockDelegation locks or unlocks a list. A locked one can only be narrowed. Edits are reviewed along with it.
func LockDelegation(v *Visit) error {
	locked := v.FormValue("locked") == "yes"
	shown, err := v.member()
	if err != nil {
		return err
	}
	if v.isEdited(shown.List()) {
		return v.proposeDelegation(func(c *models.Change, list *models.Delegation) error {
			list.Locked = locked
			return v.editDelegation(c, list)
		})
	}
	err = v.changeWithState(func(c *models.Change, state *policy.State) error {
		member, err := v.member()
		if err != nil {
			return err
		}
		list := *member.List()
		if err := v.unchanged("this list", registry.DelegationFields(state, &list)); err != nil {
			return err
		}
		list.Locked = locked
		return registry.SetDelegation(v.ctx, c, state, &list)
	})
	if err != nil {
		return v.retry(err, v.showDelegation)
	}
	message := map[bool]string{true: "The list is locked. It can now only be narrowed.", false: "The list is unlocked."}[locked]
	return v.done(views.DelegationPath(v.Actor, v.Param("id")), message)
}
