package audit

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	bunschema "github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
)

// schema maps a log's query keys to its columns. Only these names ever reach SQL.
type schema struct {
	columns map[string][]string
	// A bare word matches an exact column whole, or a partial one anywhere.
	exact, partial []string
}

// outcomeColumn tells apart what the status errored does not: a gate's refusal and a tool's failure.
const outcomeColumn = "(CASE WHEN gate > 0 THEN 'refused' WHEN error <> '' THEN 'failed' ELSE 'ran' END)"

var (
	actionSchema = schema{
		columns: map[string][]string{
			"user": {"user_email"}, "client": {"client"}, "grant": {"grant_id"}, "session": {"session_id"}, "tool": {"tool_name"},
			"connection": {"connection"}, "env": {"environment"}, "source": {"source"}, "status": {"status"}, "error": {"error"}, "ref": {"ref"},
			"outcome": {outcomeColumn},
		},
		exact:   []string{"ref", "grant_id", "session_id"},
		partial: []string{"tool_name", "user_email", "client", "error"},
	}
	eventSchema = schema{
		columns: map[string][]string{"user": {"actor", "target"}, "action": {"action"}, "source": {"source"}, "ref": {"ref"}},
		exact:   []string{"ref"},
		partial: []string{"actor", "target", "action"},
	}
	// closedValues lets a typo be an error rather than an empty result.
	closedValues = map[string][]string{
		"status":  {"running", "auto_run", "errored", "awaiting_user_approval", "approved", "rejected", "expired", "cancelled", "unknown"},
		"source":  {"mcp", "assistant", "browser", "cli", "server"},
		"env":     {"development", "staging", "production"},
		"outcome": {"ran", "refused", "failed"},
	}
	// lowercaseKeys name columns that are stored in lower case, so an index can serve them.
	lowercaseKeys = []string{"grant", "session", "env", "source", "status", "error", "ref", "action", "outcome"}
)

func (s schema) filter(query *bun.SelectQuery, terms Query) error {
	alternatives := map[string][]Term{}
	for _, term := range terms {
		if allowed := closedValues[term.Key]; allowed != nil && !strings.Contains(term.Value, "*") {
			if err := models.OneOf(term.Key, strings.ToLower(term.Value), allowed...); err != nil {
				return models.Invalid("q", "at %q: %s", term, err)
			}
		}
		switch _, known := s.columns[term.Key]; {
		case term.Key == "since" || term.Key == "until":
			moment, err := parseMoment(term, time.Now())
			if err != nil {
				return err
			}
			if (term.Key == "since") != term.Negated {
				query.Where("created_at >= ?", moment)
			} else {
				query.Where("created_at < ?", moment)
			}
		case term.Key != "" && !known:
			keys := strings.Join(slices.Sorted(maps.Keys(s.columns)), ", ")
			return models.Invalid("q", "at %q: there is no key %s in this log; use %s, since or until", term, term.Key, keys)
		case term.Negated:
			query.Where("NOT (?)", s.match(term))
		case term.Key == "":
			query.Where("?", s.match(term))
		default:
			alternatives[term.Key] = append(alternatives[term.Key], term)
		}
	}
	for _, group := range alternatives {
		query.Where("?", s.match(group...))
	}
	return nil
}

// match is the condition that any of the terms holds.
func (s schema) match(terms ...Term) bunschema.QueryWithArgs {
	var tests []string
	var values []any // bun's own type for arguments
	add := func(test, value string) { tests, values = append(tests, test), append(values, value) }
	for _, term := range terms {
		pattern := strings.ReplaceAll(models.EscapeLike(term.Value), "*", "%")
		for _, column := range s.columns[term.Key] {
			if slices.Contains(lowercaseKeys, term.Key) && !strings.Contains(term.Value, "*") {
				add(column+" = ?", strings.ToLower(term.Value))
			} else {
				add("LOWER("+column+`) LIKE LOWER(?) ESCAPE '\'`, pattern)
			}
		}
		if term.Key != "" {
			continue
		}
		for _, column := range s.exact {
			add(column+" = ?", strings.ToLower(term.Value))
		}
		for _, column := range s.partial {
			add("LOWER("+column+`) LIKE LOWER(?) ESCAPE '\'`, "%"+pattern+"%")
		}
	}
	return bun.SafeQuery(strings.Join(tests, " OR "), values...)
}

// Page is a slice of a log by row id, so a deep page costs the same as the first.
type Page struct {
	Before int64 // newest first, from below this id; 0 starts at the newest
	Size   int64
}

func (p Page) apply(query *bun.SelectQuery) {
	if p.Before > 0 {
		query.Where("id < ?", p.Before)
	}
	query.OrderExpr("id DESC").Limit(p.Size)
}

// visibleActions selects the calls that the reader may know of: their own, or with audit.read everyone's.
func visibleActions(q models.Querier, workspaceID string, reader models.Actor) *bun.SelectQuery {
	query := q.NewSelect().Model((*models.Action)(nil)).Where("workspace_id = ?", workspaceID)
	if !reader.Can(models.AuditRead) {
		query.Where("user_id = ?", reader.UserID)
	}
	return query
}

// SearchActions returns the matching calls that the reader may see, without their payloads.
func SearchActions(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, terms Query, page Page) ([]*models.Action, error) {
	query := visibleActions(q, workspaceID, reader).ExcludeColumn("inputs_json", "result_json", "trace")
	if err := actionSchema.filter(query, terms); err != nil {
		return nil, err
	}
	page.apply(query)
	var actions []*models.Action
	err := query.Scan(ctx, &actions)
	return actions, err
}

// RecentActions returns a user's newest calls, if the reader may see them.
func RecentActions(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, userID string, limit int64) (actions []*models.Action, err error) {
	err = visibleActions(q, workspaceID, reader).ExcludeColumn("inputs_json", "result_json", "trace").Where("user_id = ?", userID).OrderExpr("id DESC").Limit(limit).Scan(ctx, &actions)
	return actions, err
}

// GetAction returns one call that the reader may see. Only the reader's own comes with its payloads.
func GetAction(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, ref string) (*models.Action, error) {
	action, err := findAction(ctx, q, workspaceID, reader, ref)
	if err == nil && action.UserID != reader.UserID {
		action.InputsJSON, action.ResultJSON = "", ""
	}
	return action, err
}

// RevealAction returns a call with its payloads, and puts that on the record.
func RevealAction(ctx context.Context, c *models.Change, ref string) (*models.Action, error) {
	if err := c.Actor.Require(models.AuditPayloads); err != nil {
		return nil, err
	}
	action, err := findAction(ctx, c, c.Workspace.ID, c.Actor, ref)
	if err != nil {
		return nil, err
	}
	return action, c.Note(ctx, "audit.reveal", action.Ref, nil, models.Fields{"user": action.UserEmail, "tool": action.ToolName})
}

func findAction(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, ref string) (*models.Action, error) {
	action := new(models.Action)
	err := visibleActions(q, workspaceID, reader).Where("ref = ?", strings.ToLower(models.Storable(ref))).Scan(ctx, action)
	return action, models.OrNotFound(err, "no call that you may see has the ref %q", models.Clip(ref, 40))
}

// SearchEvents returns the matching admin events.
func SearchEvents(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, terms Query, page Page) ([]*models.AdminEvent, error) {
	if err := reader.Require(models.AuditRead); err != nil {
		return nil, err
	}
	var events []*models.AdminEvent
	query := q.NewSelect().Model(&events).Where("workspace_id = ?", workspaceID)
	if err := eventSchema.filter(query, terms); err != nil {
		return nil, err
	}
	page.apply(query)
	err := query.Scan(ctx)
	return events, err
}

// Tally counts calls by how they ended.
type Tally struct{ Calls, Refused, Failed int64 }

// CountSince tallies the calls that the reader may see.
func CountSince(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, since time.Time) (Tally, error) {
	var tally Tally
	err := visibleActions(q, workspaceID, reader).Where("created_at >= ?", since).
		ColumnExpr("COUNT(*), COUNT(*) FILTER (WHERE gate > 0), COUNT(*) FILTER (WHERE gate = 0 AND error <> '')").
		Scan(ctx, &tally.Calls, &tally.Refused, &tally.Failed)
	return tally, err
}
