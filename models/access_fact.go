package models

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// FactKind says what a fact is about, and so which of its fields are set.
type FactKind string

// The kinds. Bans are none of them, since their own table keeps those that have ended.
const (
	FactRole       FactKind = "role"       // the owner, a user, holds the subject, a role
	FactSuspension FactKind = "suspension" // the owner, a user, is suspended
	FactEntry      FactKind = "entry"      // the owner, a connection, gives the subject a level
	FactConnection FactKind = "connection" // the owner has a name and an environment, and may be disabled
	FactRoleName   FactKind = "role_name"  // the owner, a role, has a name
)

// FactKinds lists them all.
var FactKinds = []FactKind{FactRole, FactSuspension, FactEntry, FactConnection, FactRoleName}

// Fact is one of the things from which access follows. When any field changes, it is another fact.
type Fact struct {
	Kind        FactKind
	OwnerID     string
	SubjectID   string
	Name        string
	Environment Environment
	Disabled    bool
	Level       Level
	RequestRef  string
	EndsAt      int64 // in microseconds, or 0 for no end
}

// FactRecord is a fact with the time during which it held, in microseconds.
type FactRecord struct {
	bun.BaseModel `bun:"table:access_history"`

	ID          int64 `bun:",pk,autoincrement"`
	WorkspaceID string
	Fact
	OpenedAt int64
	OpenedBy string // empty if that is not known
	ClosedAt int64  // 0 until a change takes it away. No change marks that EndsAt has passed.
}

// presentFacts selects each kind as it is now, in the columns of access_history.
var presentFacts = map[FactKind]string{
	FactRole: "SELECT workspace_id, user_id AS owner_id, role_id AS subject_id, ends_at FROM member_roles",
	FactSuspension: `SELECT workspace_id, user_id AS owner_id FROM members
		JOIN sso_identities USING (user_id) JOIN sso_provider USING (issuer) WHERE standing = 'gone'`,
	FactEntry: `SELECT workspace_id, connection_id AS owner_id, subject_id, level, request_ref, ends_at
		FROM connection_access`,
	FactConnection: "SELECT workspace_id, id AS owner_id, name, environment, disabled FROM connections",
	FactRoleName:   "SELECT workspace_id, id AS owner_id, name FROM roles",
}

// factFilter is a condition on owner_id or subject_id.
type factFilter = schema.QueryWithArgs

var everyFact = bun.SafeQuery("1 = 1")

// PresentFacts returns the workspace's facts of one kind, as its tables have them now.
func PresentFacts(ctx context.Context, q Querier, workspaceID string, kind FactKind) ([]Fact, error) {
	return selectPresentFacts(ctx, q, workspaceID, kind, everyFact)
}

func selectPresentFacts(
	ctx context.Context, q Querier, workspaceID string, kind FactKind, filter factFilter,
) ([]Fact, error) {
	var rows []struct {
		WorkspaceID, OwnerID, SubjectID, Name, RequestRef string

		Environment Environment
		Disabled    bool
		Level       Level
		EndsAt      time.Time
	}
	const query = "SELECT * FROM (?) AS present WHERE workspace_id = ? AND ?"
	err := q.NewRaw(query, bun.Safe(presentFacts[kind]), workspaceID, filter).Scan(ctx, &rows)
	facts := make([]Fact, len(rows))
	for i, row := range rows {
		facts[i] = Fact{
			Kind: kind, OwnerID: row.OwnerID, SubjectID: row.SubjectID, Name: row.Name, Environment: row.Environment,
			Disabled: row.Disabled, Level: row.Level, RequestRef: row.RequestRef,
		}
		if !row.EndsAt.IsZero() {
			facts[i].EndsAt = row.EndsAt.UnixMicro()
		}
	}
	return facts, err
}

// FactsSince returns the workspace's records of one kind that are open, or were closed after a moment.
func FactsSince(ctx context.Context, q Querier, workspaceID string, kind FactKind, since int64) ([]*FactRecord, error) {
	return selectFactRecords(ctx, q, workspaceID, kind, bun.SafeQuery("(closed_at = 0 OR closed_at > ?)", since))
}

func selectFactRecords(
	ctx context.Context, q Querier, workspaceID string, kind FactKind, filter factFilter,
) (records []*FactRecord, err error) {
	rows, err := q.QueryContext(ctx, `SELECT id, owner_id, subject_id, name, environment, disabled, level, request_ref,
		ends_at, opened_at, opened_by, closed_at FROM access_history WHERE workspace_id = ? AND kind = ? AND ?`,
		workspaceID, kind, filter)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	for rows.Next() {
		r := &FactRecord{WorkspaceID: workspaceID, Fact: Fact{Kind: kind}}
		err := rows.Scan(&r.ID, &r.OwnerID, &r.SubjectID, &r.Name, (*string)(&r.Environment), &r.Disabled,
			(*string)(&r.Level), &r.RequestRef, &r.EndsAt, &r.OpenedAt, &r.OpenedBy, &r.ClosedAt)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, rows.Err()
}

// CompareFacts returns the open records whose fact is not present, and the facts that have no open record.
func CompareFacts(records []*FactRecord, present []Fact) (gone []*FactRecord, added []Fact) {
	isRecorded := make(map[Fact]bool, len(present))
	for _, fact := range present {
		isRecorded[fact] = false
	}
	for _, record := range records {
		if record.ClosedAt != 0 {
			continue
		}
		if _, isPresent := isRecorded[record.Fact]; isPresent {
			isRecorded[record.Fact] = true
		} else {
			gone = append(gone, record)
		}
	}
	for _, fact := range present {
		if !isRecorded[fact] {
			added = append(added, fact)
		}
	}
	return gone, added
}

// InsertFacts stores new records, in their order.
func InsertFacts(ctx context.Context, q Querier, records []*FactRecord) error {
	const perStatement = 1000
	for batch := range slices.Chunk(records, perStatement) {
		var err error
		if differOnlyInWhom(batch) {
			err = insertAlike(ctx, q, batch)
		} else {
			_, err = q.NewInsert().Model(&batch).Returning("NULL").Exec(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// differOnlyInWhom reports whether the records are alike but for their owners and subjects, as are many members' roles.
func differOnlyInWhom(records []*FactRecord) bool {
	return !slices.ContainsFunc(records, func(record *FactRecord) bool {
		other := *record
		other.OwnerID, other.SubjectID = records[0].OwnerID, records[0].SubjectID
		return other != *records[0]
	})
}

func insertAlike(ctx context.Context, q Querier, records []*FactRecord) error {
	rows := make([][]string, len(records))
	for i, record := range records {
		rows[i] = []string{record.OwnerID, record.SubjectID}
	}
	r := records[0]
	insert := bulkInsert{
		table: "access_history", own: "owner_id, subject_id",
		shared: "workspace_id, kind, name, environment, disabled, level, request_ref, ends_at, " +
			"opened_at, opened_by, closed_at",
		values: bun.SafeQuery("?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", r.WorkspaceID, r.Kind, r.Name, r.Environment,
			r.Disabled, r.Level, r.RequestRef, r.EndsAt, r.OpenedAt, r.OpenedBy, r.ClosedAt),
	}
	_, err := insert.run(ctx, q, rows)
	return err
}
