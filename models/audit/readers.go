package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// DomainNotListed is the error of a refused sign-in.
const DomainNotListed = "domain_not_listed"

// RecordDenial logs a sign-in that a site refused, and returns its ref.
func RecordDenial(ctx context.Context, db *models.DB, workspaceID string, source models.ReaderSource, email string) (string, error) {
	event := &models.ReaderEvent{
		Ref: models.NewRef(), WorkspaceID: workspaceID, CreatedAt: models.Now(), Source: source,
		Status: models.StatusErrored, Error: DomainNotListed, Denied: true, Email: email, Domain: models.DomainOf(email),
	}
	return event.Ref, db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		err := models.LockTrail.Acquire(ctx, tx)
		if err == nil {
			_, err = tx.NewInsert().Model(event).Exec(ctx)
		}
		return err
	})
}

// Asked is what a reader's call was about: its query or its page. What a known visitor asked is a payload, and is left out.
func Asked(e *models.ReaderEvent) string {
	if e.Visitor != "" {
		return ""
	}
	inputs, _ := rawjson.ParseObject(jsontext.Value(e.InputsJSON)) // anything else is about nothing
	return cmp.Or(inputs.Text("query"), inputs.Text("pageId"))
}

var readerSchema = schema[*models.ReaderEvent]{
	fields: map[string]func(*models.ReaderEvent) string{
		"user":    func(e *models.ReaderEvent) string { return cmp.Or(e.Visitor, e.Email) },
		"domain":  func(e *models.ReaderEvent) string { return cmp.Or(e.Domain, models.DomainOf(e.Visitor)) },
		"client":  func(e *models.ReaderEvent) string { return e.Client },
		"source":  func(e *models.ReaderEvent) string { return string(e.Source) },
		"tool":    func(e *models.ReaderEvent) string { return e.ToolName },
		"status":  func(e *models.ReaderEvent) string { return string(e.Status) },
		"error":   func(e *models.ReaderEvent) string { return e.Error },
		"denied":  func(e *models.ReaderEvent) string { return strconv.FormatBool(e.Denied) },
		"records": func(e *models.ReaderEvent) string { return strconv.FormatInt(e.RecordCount, 10) },
		"asked":   Asked,
		"ref":     func(e *models.ReaderEvent) string { return e.Ref },
	},
	exact: []string{"ref"}, partial: []string{"user", "tool", "client", "error", "asked"},
	at: func(e *models.ReaderEvent) time.Time { return e.CreatedAt },
}

// SearchReaders returns the matching rows of the readers' log.
func SearchReaders(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, query Query, page Page) ([]*models.ReaderEvent, error) {
	return searchLog(ctx, q, workspaceID, reader, readerSchema, query, page, func(e *models.ReaderEvent) int64 { return e.ID })
}

// DemandDays is how far back Demand looks.
const DemandDays = 30

const (
	demandRows      = 8
	demandSpellings = 500
)

// Want is one thing that readers wanted, and how often.
type Want struct {
	What  string
	Count int
}

// Demand is what readers wanted and did not get, most wanted first.
type Demand struct {
	TurnedAway []Want // by domain
	NotFound   []Want // by query, without who asked
}

// DemandOf counts the site's refused sign-ins and fruitless searches.
func DemandOf(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor) (demand Demand, err error) {
	if err := reader.Require(models.AuditRead); err != nil {
		return demand, err
	}
	tally := func(into *[]Want, column, condition string, limit int) error {
		return q.NewRaw("SELECT "+column+" AS what, COUNT(*) AS count FROM mcp_request_events WHERE workspace_id = ? AND created_at >= ? AND "+condition+
			" GROUP BY 1 ORDER BY 2 DESC, MAX(id) DESC LIMIT ?", workspaceID, models.Now().AddDate(0, 0, -DemandDays), limit).Scan(ctx, into)
	}
	var spellings []Want
	err = errors.Join(tally(&demand.TurnedAway, "domain", "denied", demandRows),
		tally(&spellings, "inputs_json", "status = 'auto_run' AND record_count = 0 AND tool_name = 'search_docs'", demandSpellings))
	demand.NotFound = byQuery(spellings)
	return demand, err
}

// byQuery joins the tallies of inputs whose queries differ only in case or spaces.
func byQuery(spellings []Want) (queries []Want) {
	for _, spelling := range spellings {
		query := strings.ToLower(strings.Join(strings.Fields(Asked(&models.ReaderEvent{InputsJSON: spelling.What})), " "))
		if i := slices.IndexFunc(queries, func(t Want) bool { return t.What == query }); i >= 0 {
			queries[i].Count += spelling.Count
		} else if query != "" {
			queries = append(queries, Want{query, spelling.Count})
		}
	}
	slices.SortStableFunc(queries, func(a, b Want) int { return b.Count - a.Count })
	return queries[:min(len(queries), demandRows)]
}
