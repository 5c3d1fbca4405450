package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// facts is what held in a workspace from some moment on.
type facts struct {
	users []*models.User // by address
	// entries is by subject, and the others by owner. Each is oldest first.
	roles, roleNames, connections, entries map[string][]*models.FactRecord
	// barred is when each user was banned or suspended, in the order of the starts.
	barred map[string][]interval
	// drifted is true if the tables were changed behind the history's back.
	drifted bool
}

func loadFacts(ctx context.Context, q models.Querier, workspaceID string, since, now int64) (*facts, error) {
	f, byKind := &facts{barred: map[string][]interval{}}, map[models.FactKind][]*models.FactRecord{}
	for _, kind := range models.FactKinds {
		from := since
		if kind == models.FactSuspension || kind == models.FactRole {
			from = 0 // an old one may decide when a row began
		}
		records, err := models.FactsSince(ctx, q, workspaceID, kind, from)
		if err != nil {
			return nil, err
		}
		present, err := models.PresentFacts(ctx, q, workspaceID, kind)
		if err != nil {
			return nil, err
		}
		records, drifted := reconcile(records, present, now)
		slices.SortFunc(records, func(a, b *models.FactRecord) int {
			return cmp.Or(cmp.Compare(a.OpenedAt, b.OpenedAt), cmp.Compare(a.ID, b.ID))
		})
		byKind[kind], f.drifted = records, f.drifted || drifted
	}
	owner := func(r *models.FactRecord) string { return r.OwnerID }
	f.roles, f.roleNames = groupBy(byKind[models.FactRole], owner), groupBy(byKind[models.FactRoleName], owner)
	f.connections = groupBy(byKind[models.FactConnection], owner)
	f.entries = groupBy(byKind[models.FactEntry], func(r *models.FactRecord) string { return r.SubjectID })
	if err := f.loadBars(ctx, q, workspaceID, byKind[models.FactSuspension]); err != nil {
		return nil, err
	}
	err := q.NewSelect().Model(&f.users).Column("id", "email").Where(`id IN (SELECT user_id FROM members
		WHERE workspace_id = ?0 UNION SELECT owner_id FROM access_history WHERE workspace_id = ?0 AND kind = ?1)`,
		workspaceID, models.FactRole).Scan(ctx)
	slices.SortFunc(f.users, func(a, b *models.User) int { return cmp.Compare(a.Email, b.Email) })
	return f, err
}

// reconcile makes the records agree with the present facts from now on, and reports whether they did not.
// Past its end, a fact may come and go unnoticed.
func reconcile(records []*models.FactRecord, present []models.Fact, now int64) (_ []*models.FactRecord, differed bool) {
	gone, added := models.CompareFacts(records, present)
	for _, record := range gone {
		record.ClosedAt = now
		differed = differed || orNever(record.EndsAt) > now
	}
	for _, fact := range added {
		records = append(records, &models.FactRecord{Fact: fact, OpenedAt: now})
		differed = differed || orNever(fact.EndsAt) > now
	}
	return records, differed
}

// loadBars also reads the server's bans of those who have left, which models.ListBans does not.
func (f *facts) loadBars(
	ctx context.Context, q models.Querier, workspaceID string, suspensions []*models.FactRecord,
) error {
	var bans []*models.Ban
	err := q.NewSelect().Model(&bans).Where("workspace_id = ? OR workspace_id IS NULL", workspaceID).Scan(ctx)
	for _, ban := range bans {
		f.barred[ban.UserID] = append(f.barred[ban.UserID], bannedDuring(ban))
	}
	for _, suspension := range suspensions {
		f.barred[suspension.OwnerID] = append(f.barred[suspension.OwnerID], heldDuring(suspension))
	}
	for _, bars := range f.barred {
		slices.SortFunc(bars, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	}
	return err
}

func groupBy[T any](items []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

// roleName is the last name that a role had before a moment.
func (f *facts) roleName(roleID string, before int64) (name string) {
	for _, record := range f.roleNames[roleID] {
		if name == "" || record.OpenedAt < before {
			name = record.Name
		}
	}
	return name
}
