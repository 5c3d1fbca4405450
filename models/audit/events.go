package audit

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/behalf-gateway/behalf/models"
)

var eventSchema = schema[*models.AdminEvent]{
	fields: map[string]func(*models.AdminEvent) string{
		"target": func(e *models.AdminEvent) string { return e.Target },
		"action": func(e *models.AdminEvent) string { return e.Action },
		"source": func(e *models.AdminEvent) string { return string(e.Source) },
		"ref":    func(e *models.AdminEvent) string { return e.Ref },
	},
	lists:   map[string]func(*models.AdminEvent) []string{"user": peopleIn, "by": actorsOf},
	exact:   []string{"ref"},
	partial: []string{"user", "target", "action", "by"},
	at:      func(e *models.AdminEvent) time.Time { return e.CreatedAt },
}

func actorsOf(e *models.AdminEvent) []string {
	who, systemUser := e.By()
	return append(strings.Split(systemUser, models.SudoAs), who, e.Actor)
}

// peopleIn is who made an event, its target, and each address in what it changed.
func peopleIn(e *models.AdminEvent) []string {
	MaskEvent(e) // or a search could guess at a credential in an address
	who, _ := e.By()
	people := append([]string{who, e.Target}, addressesIn(e.Target)...)
	for _, change := range e.Changes() {
		people = append(people, addressesIn(change.Field+" "+change.Before+" "+change.After)...)
	}
	return people
}

func addressesIn(text string) (addresses []string) {
	isBetween := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,"()[]`, r) }
	for word := range strings.FieldsFuncSeq(text, isBetween) {
		if strings.Contains(word, "@") {
			addresses = append(addresses, strings.Trim(word, "'"))
		}
	}
	return addresses
}

// SearchEvents returns the matching admin events.
func SearchEvents(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, query Query, page Page) ([]*models.AdminEvent, error) {
	events, err := searchLog(ctx, q, workspaceID, reader, eventSchema, query, page, func(e *models.AdminEvent) int64 { return e.ID })
	for _, event := range events {
		MaskEvent(event)
	}
	return events, err
}
