package api

import (
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Identity is whom a request acts for.
type Identity struct {
	Email       string               `json:"email"`
	Workspace   string               `json:"workspace"`
	Roles       []string             `json:"roles"`
	Permissions models.PermissionSet `json:"permissions"`
	Surface     models.Surface       `json:"surface"`
	Client      string               `json:"client,omitempty"`
}

// WhoAmI describes the caller.
func WhoAmI(r *Request, _ struct{}) (Identity, error) {
	workspace := r.State.Workspace
	return Identity{
		Email: r.Actor.Email, Workspace: workspace.Name, Roles: models.NamesOf(r.Actor.Roles),
		Permissions: workspace.Offered(r.Actor.Permissions), Surface: r.Session.Surface, Client: r.Session.Client,
	}, nil
}

// Member is one line of the member list.
type Member struct {
	Email  string   `json:"email"`
	Roles  []string `json:"roles"`
	Banned bool     `json:"banned"`
}

// MemberList is part of the member list.
type MemberList struct {
	Members []Member `json:"members"`
	Total   int      `json:"total"`
}

// ListMembers lists members by address.
func ListMembers(r *Request, in Window) (MemberList, error) {
	query := strings.ToLower(strings.TrimSpace(in.Query))
	matches := slices.DeleteFunc(slices.Clone(r.State.Roster), func(m *policy.Member) bool { return !strings.Contains(m.User.Email, query) })
	list := MemberList{Total: len(matches)}
	for _, member := range matches[min(in.Offset, len(matches)):min(in.Offset+in.size(), len(matches))] {
		list.Members = append(list.Members, Member{member.User.Email, models.NamesOf(member.Roles), r.State.ActiveBan(member.User.ID, time.Now()) != nil})
	}
	return list, nil
}

// BanInput says whom to ban, why and for how long.
type BanInput struct {
	Email  string `json:"email"`
	Reason string `json:"reason"`
	For    string `json:"for"`
}

// Banned is a ban that was made.
type Banned struct {
	Email     string    `json:"email"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	previewed `json:"-"`
}

// BanMember bans a member from the workspace.
func BanMember(r *Request, in BanInput) (Banned, error) {
	return change(r, func(c *models.Change) (Banned, error) {
		member, err := models.FindMember(r.ctx, c, c.Workspace.ID, in.Email)
		if err != nil {
			return Banned{}, err
		}
		terms := models.BanTerms{Reason: in.Reason}
		if in.For != "" {
			length, err := models.ParseDuration(in.For)
			if err != nil {
				return Banned{}, err
			}
			terms.ExpiresAt = c.Now.Add(length)
		}
		transition := models.Transition{Subject: member.User.Email + " (" + models.RoleNames(member.Roles) + ")", Before: "not banned", After: "banned until lifted"}
		if in.For != "" {
			transition.After = "banned for " + in.For
		}
		if ban := r.State.ActiveBan(member.User.ID, c.Now); ban != nil {
			transition.Before = "banned " + ban.Until()
		}
		return Banned{member.User.Email, terms.ExpiresAt, previewed{models.NewPreview("Ban "+member.User.Email, transition)}}, c.Ban(r.ctx, member, terms)
	})
}
