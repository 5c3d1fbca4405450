package history

import (
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// replayers reads each event that bears on access, as it was written before access had ends or a history.
var replayers = map[string]func(*replay, *models.AdminEvent){
	"member.add":           (*replay).addMember,
	"member.roles":         (*replay).setRoles,
	"member.remove":        (*replay).removeMember,
	"role.create":          (*replay).createRole,
	"role.update":          (*replay).updateRole,
	"role.delete":          (*replay).deleteRole,
	"connection.create":    (*replay).createConnection,
	"connection.update":    (*replay).updateConnection,
	"connection.delete":    (*replay).deleteConnection,
	"connection.access":    (*replay).setAccess,
	"user.sign_on_ended":   (*replay).suspend,
	"user.sign_on_resumed": (*replay).resumeBySignOn,
	"user.sign_in":         (*replay).resumeBySignIn,
	"user.unlink":          (*replay).resume,
	"grant.create":         (*replay).resumeByToken,
	"sso.provider":         (*replay).resumeAll,
	"sso.off":              (*replay).resumeAll,
}

func replayedActions() []string { return slices.Sorted(maps.Keys(replayers)) }

func (r *replay) apply(event *models.AdminEvent) {
	r.at = max(r.at, event.CreatedAt.UnixMicro()) // replicas' clocks differ
	r.by, _ = event.By()
	replayers[event.Action](r, event)
}

func (r *replay) addMember(event *models.AdminEvent) {
	r.setRoles(event)
	r.isNew[r.userID(event.Target)] = true
}

func (r *replay) setRoles(event *models.AdminEvent) {
	userID := r.userID(event.Target)
	roles := func(fields models.Fields) (facts []models.Fact) {
		for name := range strings.SplitSeq(fields["roles"], ", ") {
			if name != "" {
				facts = append(facts, models.Fact{Kind: models.FactRole, OwnerID: userID, SubjectID: r.roleID(name)})
			}
		}
		return facts
	}
	r.replace(slot{models.FactRole, userID}, roles(event.Before), roles(event.After))
}

func (r *replay) removeMember(event *models.AdminEvent) {
	r.setRoles(event)
	s, _ := r.suspension(event)
	r.dropEntriesOf(s.ownerID)
	if _, isKnown := r.open[s]; !isKnown && !r.isWhole && slices.Contains(r.linked, s.ownerID) {
		r.lacksSomething() // the present says only which members are suspended
	}
}

func (r *replay) createRole(event *models.AdminEvent) { r.isNew[r.roleID(event.Target)] = true }

func (r *replay) updateRole(event *models.AdminEvent) {
	id := r.roleID(event.Before["name"])
	delete(r.roleIDs, event.Before["name"])
	r.roleIDs[event.Target] = id
	r.nameRole(id, event.Target, r.at)
}

func (r *replay) deleteRole(event *models.AdminEvent) {
	id := r.roleID(event.Target)
	r.dropEntriesOf(id)
	r.set(slot{models.FactRoleName, id}, nil, r.at, r.by)
	delete(r.roleIDs, event.Target)
}

func (r *replay) createConnection(event *models.AdminEvent) {
	r.updateConnection(event)
	r.expect(slot{models.FactEntry, r.connectionID(event.Target)}, nil)
}

func (r *replay) updateConnection(event *models.AdminEvent) {
	id := r.connectionID(event.Target)
	state := func(fields models.Fields) []models.Fact {
		if len(fields) == 0 {
			return nil
		}
		return []models.Fact{{
			Kind: models.FactConnection, OwnerID: id, Name: event.Target,
			Environment: models.Environment(fields["environment"]), Disabled: fields["disabled"] == "true",
		}}
	}
	r.replace(slot{models.FactConnection, id}, state(event.Before), state(event.After))
}

func (r *replay) deleteConnection(event *models.AdminEvent) {
	r.updateConnection(event)
	list := slot{models.FactEntry, r.connectionID(event.Target)}
	if _, isKnown := r.open[list]; !isKnown {
		r.lacksSomething()
	}
	r.set(list, nil, r.at, r.by)
	delete(r.connectionIDs, event.Target)
}

func (r *replay) setAccess(event *models.AdminEvent) {
	id := r.connectionID(event.Target)
	entries := func(fields models.Fields) (facts []models.Fact) {
		for subject, level := range fields {
			facts = append(facts, models.Fact{
				Kind: models.FactEntry, OwnerID: id, SubjectID: r.subjectID(subject), Level: models.Level(level),
			})
		}
		return facts
	}
	r.replace(slot{models.FactEntry, id}, entries(event.Before), entries(event.After))
}

func (r *replay) subjectID(subject string) string {
	if name, isRole := strings.CutPrefix(subject, models.RolePrefix); isRole {
		return r.roleID(name)
	}
	return r.userID(subject)
}

func (r *replay) suspension(event *models.AdminEvent) (slot, []models.Fact) {
	userID := r.userID(event.Target)
	return slot{models.FactSuspension, userID}, []models.Fact{{Kind: models.FactSuspension, OwnerID: userID}}
}

func (r *replay) suspend(event *models.AdminEvent) {
	s, suspended := r.suspension(event)
	r.set(s, suspended, r.at, r.by)
}

func (r *replay) resume(event *models.AdminEvent) {
	s, _ := r.suspension(event)
	r.set(s, nil, r.at, r.by)
}

func (r *replay) resumeBySignOn(event *models.AdminEvent) {
	s, suspended := r.suspension(event)
	r.replace(s, suspended, nil)
}

// resumeBySignIn is for version 0.1.0, which had no event for the end of a suspension.
func (r *replay) resumeBySignIn(event *models.AdminEvent) {
	if event.After["by"] == "sign-on" {
		r.resume(event)
	}
}

// resumeByToken is for version 0.1.0 too. It revoked a leaver's grants, and no gate refused one that came later.
func (r *replay) resumeByToken(event *models.AdminEvent) {
	if s := (slot{models.FactSuspension, r.userIDs[event.Target]}); len(r.open[s]) > 0 {
		r.resume(event)
		r.resumedByToken[s.ownerID] = true
	}
}

func (r *replay) resumeAll(event *models.AdminEvent) {
	if event.Before["issuer"] == event.After["issuer"] {
		return
	}
	for s := range r.open {
		if s.kind == models.FactSuspension {
			r.set(s, nil, r.at, r.by)
		}
	}
}
