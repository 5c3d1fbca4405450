package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
)

const maxNameLength = 40

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func isValidName(name string) bool { return models.CheckName("connection", name) == nil }

// validName repairs a name. One with nothing left gets a digest, so that it is the same in every import.
func validName(name string) string {
	if isValidName(name) {
		return name
	}
	repaired := strings.Trim(notInName.ReplaceAllString(name, "-"), "-_")
	if repaired == "" || len(repaired) > maxNameLength {
		return withSuffix(cmp.Or(repaired, "server"), models.Digest(name)[:6])
	}
	return repaired
}

func withSuffix(name, suffix string) string {
	suffix = "-" + suffix[:min(len(suffix), maxNameLength/2)]
	return strings.TrimRight(name[:min(len(name), maxNameLength-len(suffix))], "-") + suffix
}

// newEntries gives each server a name of its own, and skips one that only repeats another.
func newEntries(servers []*mcpconfig.Server) []*Entry {
	entries := make([]*Entry, len(servers))
	for i, server := range servers {
		entries[i] = &Entry{server: server, Notes: slices.Clone(server.Notes), Disabled: server.Disabled}
	}
	taken := map[string]*Entry{}
	// A name that needs no repair goes first, so that "a.b" never displaces "a-b".
	for _, needsRepair := range []bool{false, true} {
		for _, entry := range entries {
			if isValidName(entry.server.Name) != needsRepair {
				entry.takeName(taken)
			}
		}
	}
	return entries
}

func (e *Entry) takeName(taken map[string]*Entry) {
	stem := validName(e.server.Name)
	e.Name = stem
	for attempt := 1; taken[strings.ToLower(e.Name)] != nil; attempt++ {
		if isSameServer(taken[strings.ToLower(e.Name)].server, e.server) {
			e.Outcome, e.Reason, e.Notes = Skipped, "it repeats an entry above", nil
			return
		}
		e.Name = withSuffix(stem, fmt.Sprint(attempt+1))
		if project := e.server.Project; project != "" && attempt == 1 {
			e.Name = withSuffix(stem, validName(project[strings.LastIndexAny(project, `/\`)+1:]))
		}
	}
	taken[strings.ToLower(e.Name)] = e
	if e.Name != e.server.Name {
		e.note("The config calls it %q.", models.Clip(e.server.Name, 80))
	}
	if e.server.Project != "" {
		e.note("It is from the project %s.", models.Clip(models.OneLine(e.server.Project), 120))
	}
}

func (e *Entry) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func isSameServer(a, b *mcpconfig.Server) bool {
	return a.URL == b.URL && slices.Equal(a.Command, b.Command) && a.Problem == b.Problem &&
		maps.Equal(a.Env, b.Env) && maps.Equal(a.Headers, b.Headers) && a.OAuth.ClientID == b.OAuth.ClientID &&
		a.Disabled == b.Disabled && slices.Equal(a.Tools, b.Tools)
}
