package config

import (
	"context"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

func (a application) members(ctx context.Context) error {
	if len(a.Members) == 0 {
		return nil
	}
	emails := make([]string, len(a.Members))
	for i, entry := range a.Members {
		emails[i] = entry.Email
	}
	batch, err := a.change.OpenMembers(ctx, emails)
	if err != nil {
		return err
	}
	nameOf := func(entry Member) string { return models.Visible(entry.Email) }
	set := func(ctx context.Context, _ string, entry Member) error { return entry.set(ctx, batch) }
	if err := applyEach(ctx, a.File, "members", a.Members, nameOf, set); err != nil {
		return err
	}
	return batch.Store(ctx)
}

func (m Member) set(ctx context.Context, batch *models.MemberBatch) error {
	user, err := batch.User(m.Email)
	if err != nil {
		return err
	}
	if m.Lapsed && len(m.Roles) > 0 {
		return models.Invalid("lapsed", "a lapsed member has no roles: remove lapsed to give them some")
	} else if m.Lapsed {
		return batch.Lapse(user)
	}
	terms, err := roleTerms(m.Roles)
	if err != nil {
		return err
	}
	return batch.SetRoles(ctx, user, terms)
}

func (a application) removeUnnamedMembers(ctx context.Context) error {
	named := map[string]bool{}
	for _, entry := range a.Members {
		named[strings.ToLower(strings.TrimSpace(entry.Email))] = true
	}
	members, err := models.ListMembers(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return err
	}
	isNamed := func(member *models.Member) bool { return named[member.User.Email] }
	return a.change.RemoveMembers(ctx, slices.DeleteFunc(members, isNamed))
}
