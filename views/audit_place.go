package views

import (
	"cmp"
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// AuditView is how calls are laid out.
type AuditView string

// The views. With none, the query chooses.
const (
	Grouped  AuditView = "grouped"
	Timeline AuditView = "timeline"
	Flat     AuditView = "flat"
)

// AuditPlace is the explorer's whole state, as its address holds it.
type AuditPlace struct {
	Log  audit.Log
	Text string // the query
	View AuditView
	Live bool
	AuditPosition
}

// AuditPosition is which part of a query's matches is shown. Its zero value is the newest.
type AuditPosition struct {
	Before, After, Around int64 // ids of rows
	GroupPage             int64
}

// At is the address of this state under a path, with further pairs of a name and a value.
func (p AuditPlace) At(path string, pairs ...string) string {
	word := func(on bool, word string) string { return map[bool]string{true: word}[on] }
	id := func(id int64) string { return word(id > 0, strconv.FormatInt(id, 10)) }
	return link(path, append(pairs,
		"log", word(p.Log != audit.LogActions, string(p.Log)), "q", p.Text, "view", string(p.View), "live", word(p.Live, "on"),
		"before", id(p.Before), "after", id(p.After), "around", id(p.Around), "groups", id(p.GroupPage))...)
}

// opening is the address of a row beside this list. The address of a row alone opens its client's timeline.
func (p AuditPlace) opening(ref string) string {
	if p == allCalls {
		p.View = Grouped
	}
	if p == elsewhere {
		p = allCalls
	}
	return p.At("/audit/" + ref)
}

// to is the explorer's address with another query, from its newest match.
func (p AuditPlace) to(query audit.Query) string {
	p.Log, p.Text, p.AuditPosition = cmp.Or(p.Log, audit.LogActions), query.String(), AuditPosition{}
	return p.At("/audit")
}

func (p AuditPlace) in(view AuditView) AuditPlace {
	p.View = view
	return p
}

func (p AuditPlace) from(position AuditPosition) string {
	p.AuditPosition, p.Live = position, false
	return p.At("/audit")
}

// narrowed is the address with a value included or excluded.
func (p AuditPlace) narrowed(key, value string, exclude bool) string {
	query, _ := audit.ParseQuery(p.Text) // a broken one is replaced
	term := audit.Exactly(key, value)
	if exclude {
		term.Negated = true
		return p.to(query.With(term))
	}
	return p.to(query.Only(term))
}

// StoryOf is the timeline of a row's client: its grant's, across tokens, or its chat's.
func StoryOf(row *models.Action) AuditPlace {
	story := audit.Exactly("grant", row.GrantID)
	if row.GrantID == "" {
		story = audit.Exactly("session", row.SessionID)
	}
	return AuditPlace{Log: audit.LogActions, Text: story.String()}
}

var (
	// allCalls is the explorer as it first opens.
	allCalls = AuditPlace{Log: audit.LogActions}
	// elsewhere is the place of calls that another page lists.
	elsewhere = AuditPlace{}
)
