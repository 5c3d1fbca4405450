package history

import (
	"cmp"
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// slot is the facts that one event replaces together, such as a member's roles or a connection's access list.
type slot struct {
	kind    models.FactKind
	ownerID string
}

// replay turns an admin log into records. Where the log's start is missing, an event's Before says what had held
// since that start, and so does the present for what no event mentions.
type replay struct {
	start   int64
	isWhole bool
	// completeSince moves on whenever the log turns out to lack something.
	completeSince int64

	// The event being applied.
	at int64
	by string

	records []*models.FactRecord
	// open has a key for each slot whose content is known.
	open map[slot][]*models.FactRecord
	// The log has names. Roles and connections get made-up ids, which finish replaces for those that still exist.
	userIDs, roleIDs, connectionIDs map[string]string
	// isNew holds the users, roles and connections that came after the log's start.
	isNew map[string]bool
	// linked is the users whom sign-on could have suspended.
	linked []string
	// resumedByToken holds the users who may still be suspended, although that did not stop them.
	resumedByToken map[string]bool
}

func newReplay(users []*models.User, start int64, isWhole bool) *replay {
	r := &replay{
		start: start, isWhole: isWhole, completeSince: start, at: start, open: map[slot][]*models.FactRecord{},
		userIDs: map[string]string{}, roleIDs: map[string]string{}, connectionIDs: map[string]string{},
		isNew: map[string]bool{}, resumedByToken: map[string]bool{},
	}
	for _, user := range users {
		r.userIDs[user.Email] = user.ID
	}
	return r
}

// lacksSomething notes that what held before this moment is not all known.
func (r *replay) lacksSomething() { r.completeSince = r.at }

// set makes these the slot's facts from this moment on, and reports whether they were not.
func (r *replay) set(s slot, facts []models.Fact, at int64, by string) (changed bool) {
	gone, added := models.CompareFacts(r.open[s], facts)
	for _, record := range gone {
		record.ClosedAt = at
	}
	r.open[s] = slices.DeleteFunc(r.open[s], func(record *models.FactRecord) bool { return record.ClosedAt != 0 })
	for _, fact := range added {
		record := &models.FactRecord{Fact: fact, OpenedAt: at, OpenedBy: by}
		r.records, r.open[s] = append(r.records, record), append(r.open[s], record)
	}
	return len(gone) > 0 || len(added) > 0
}

// expect takes what a slot is said to have held until this moment.
func (r *replay) expect(s slot, facts []models.Fact) {
	if _, isKnown := r.open[s]; !isKnown && !r.isWhole {
		r.set(s, facts, r.start, "")
	} else if r.set(s, facts, r.at, "") {
		r.lacksSomething()
	}
}

// replace applies an event that has both sides of a slot.
func (r *replay) replace(s slot, before, after []models.Fact) {
	r.expect(s, before)
	r.set(s, after, r.at, r.by)
}

// dropEntriesOf takes a user or a role off every list. The event does not say which those were.
func (r *replay) dropEntriesOf(subjectID string) {
	if !r.isWhole && !r.isNew[subjectID] {
		r.lacksSomething()
	}
	for _, connectionID := range r.connectionIDs {
		for _, record := range r.open[slot{models.FactEntry, connectionID}] {
			if record.SubjectID == subjectID && record.ClosedAt == 0 {
				record.ClosedAt = r.at
			}
		}
	}
}

func (r *replay) userID(email string) string {
	if r.userIDs[email] == "" {
		r.userIDs[email] = models.NewID("u")
		r.lacksSomething() // no account has this address
	}
	return r.userIDs[email]
}

// roleID also serves for the built-in roles, whose making is no event.
func (r *replay) roleID(name string) string {
	if r.roleIDs[name] == "" {
		r.roleIDs[name] = models.NewID("r")
		r.nameRole(r.roleIDs[name], name, r.start)
	}
	return r.roleIDs[name]
}

func (r *replay) nameRole(id, name string, at int64) {
	r.set(slot{models.FactRoleName, id}, []models.Fact{{Kind: models.FactRoleName, OwnerID: id, Name: name}}, at, r.by)
}

func (r *replay) connectionID(name string) string {
	if r.connectionIDs[name] == "" {
		r.connectionIDs[name] = models.NewID("c")
	}
	return r.connectionIDs[name]
}

// finish joins the log's end to the present facts, and returns every record.
func (r *replay) finish(present []models.Fact, now int64) []*models.FactRecord {
	r.at, r.by = max(r.at, now), ""
	r.takeRealIDs(present)
	bySlot := map[slot][]models.Fact{}
	for s := range r.open {
		bySlot[s] = nil
	}
	for _, fact := range present {
		s := slot{fact.Kind, fact.OwnerID}
		bySlot[s] = append(bySlot[s], fact)
	}
	for s, facts := range bySlot {
		_, isKnown := r.open[s]
		isMember := len(bySlot[slot{models.FactRole, s.ownerID}]) > 0
		switch {
		case s.kind == models.FactRoleName && !isKnown:
			r.set(s, facts, r.start, "")
		case s.kind == models.FactSuspension && (!isMember || r.resumedByToken[s.ownerID]):
			r.set(s, facts, r.at, "") // these differ from the present without an event
		default:
			r.expect(s, facts)
		}
	}
	return r.records
}

func (r *replay) takeRealIDs(present []models.Fact) {
	realIDs := map[string]string{}
	for _, fact := range present {
		if id := r.roleIDs[fact.Name]; id != "" && fact.Kind == models.FactRoleName {
			realIDs[id] = fact.OwnerID
		}
		if id := r.connectionIDs[fact.Name]; id != "" && fact.Kind == models.FactConnection {
			realIDs[id] = fact.OwnerID
		}
	}
	for _, record := range r.records {
		record.OwnerID = cmp.Or(realIDs[record.OwnerID], record.OwnerID)
		record.SubjectID = cmp.Or(realIDs[record.SubjectID], record.SubjectID)
	}
	open := map[slot][]*models.FactRecord{}
	for s, records := range r.open {
		open[slot{s.kind, cmp.Or(realIDs[s.ownerID], s.ownerID)}] = records
	}
	r.open = open
}
