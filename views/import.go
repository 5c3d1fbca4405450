package views

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/importer"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
)

const (
	// ImportPath is where the operator pastes a config.
	ImportPath = "/connections/_import"
	// ImportValuePrefix starts the name of each field for a value that the config refers to.
	ImportValuePrefix = "value-"
)

// ImportValueField names the field for one of those values.
func ImportValueField(reference mcpconfig.Reference) string {
	return ImportValuePrefix + models.Digest(string(reference.Kind) + " " + reference.Name)[:16]
}

// ImportReport is what an import would do, or did.
type ImportReport struct {
	Entries     []*importer.Entry
	Environment models.Environment
	Access      map[string]models.Level
}

// ImportPreviewPage is an import that has yet to be agreed to.
type ImportPreviewPage struct {
	ImportReport
	Needs []mcpconfig.Need
	// Fields carry the config, sealed.
	Fields url.Values
	// Outdated is true if an earlier preview was agreed to, but the import would now do something else.
	Outdated bool
	// HasNewValues is true if values were typed into the earlier preview.
	HasNewValues bool
}

// Stamp changes with what the report shows, so that a yes holds only for that.
func (r ImportReport) Stamp() string {
	shown := models.Fields{"environment": string(r.Environment), "access": r.accessSentence()}
	for i, entry := range r.Entries {
		shown[fmt.Sprint(i)] = fmt.Sprintf("%q %q %q %q", entry.Name, entry.Address, entry.Outcome, entry.Notes)
	}
	return shown.Stamp()
}

func (r ImportReport) countChanges() (total int) {
	for _, entry := range r.Entries {
		if entry.Changes() {
			total++
		}
	}
	return total
}

func (r ImportReport) hasWork() bool {
	return slices.ContainsFunc(r.Entries, (*importer.Entry).HasWork)
}

func (r ImportReport) accessSentence() string {
	if len(r.Access) == 0 {
		return "Nobody gets access until it is given on a connection's page."
	}
	var parts []string
	for _, subject := range slices.Sorted(maps.Keys(r.Access)) {
		parts = append(parts, subject+" gets "+string(r.Access[subject]))
	}
	return "On each new connection, " + strings.Join(parts, " and ") + " access."
}

func importSubjects(s Shell, roles []*models.Role) []Option {
	options := []Option{{"", "Nobody yet"}, {s.Actor.Email, "Only me"}}
	for _, role := range roles {
		options = append(options, Option{models.RolePrefix + role.Name, models.RolePrefix + role.Name})
	}
	return options
}

// valueEntry is the field for a value. What was given is never shown again.
func valueEntry(need mcpconfig.Need) entry {
	e := entry{
		name: ImportValueField(need.Reference), label: capitalised(need.String()),
		hint: models.Clip(need.Description, 200), kind: "password", autocomplete: "new-password", mono: true,
	}
	switch need.Kind {
	case mcpconfig.Folder:
		e.kind, e.autocomplete, e.hint = "text", "off", "Its full path on this server."
	case mcpconfig.File:
		e.hint = "What the file holds."
	case mcpconfig.EnvFile:
		e.autocomplete, e.hint = "off", "Its lines, each NAME=value."
	}
	if need.Given {
		e.placeholder = "Given. Type to replace it."
	} else if need.Optional {
		e.placeholder = "Optional"
	}
	return e
}
