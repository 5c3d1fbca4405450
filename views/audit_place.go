package views

import (
	"strconv"

	"github.com/behalf-gateway/behalf/models/audit"
)

// AuditPlace is the explorer's whole state, as its address holds it.
type AuditPlace struct {
	Log        audit.Log
	Text       string // the query
	Flat, Live bool
	Before     int64
}

// At is the address of this state under a path.
func (p AuditPlace) At(path string) string {
	word := func(on bool, word string) string { return map[bool]string{true: word}[on] }
	return link(path, "log", word(p.Log != audit.LogActions, string(p.Log)), "q", p.Text, "view", word(p.Flat, "flat"), "live", word(p.Live, "on"),
		"before", word(p.Before > 0, strconv.FormatInt(p.Before, 10)))
}

// to is the explorer's address with another query, from its newest match.
func (p AuditPlace) to(query audit.Query) string {
	p.Text, p.Before = query.String(), 0
	return p.At("/audit")
}

func (p AuditPlace) changed(change func(*AuditPlace)) string {
	change(&p)
	return p.At("/audit")
}

func (p AuditPlace) from(before int64) string {
	return p.changed(func(p *AuditPlace) { p.Before, p.Live = before, false })
}

// narrowed is the address with a value included or excluded.
func (p AuditPlace) narrowed(key, value string, exclude bool) string {
	query, _ := audit.ParseQuery(p.Text) // a broken one is replaced
	if exclude {
		return p.to(query.With(audit.Term{Key: key, Value: value, Negated: true}))
	}
	return p.to(query.Set(key, "").With(audit.Term{Key: key, Value: value}))
}

// allCalls is the explorer as it first opens.
var allCalls = AuditPlace{Log: audit.LogActions}
