// Package views renders the dashboard. It runs no queries: handlers pass in all that a page shows.
package views

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/behalf-gateway/behalf/models"
)

// The hidden fields of every form.
const (
	CSRFField      = "_csrf"
	WorkspaceField = "_workspace"
	OnceField      = "_once"   // random for each rendering, so that a repeat can be told from a new submission
	PageField      = "_page"   // the address to return to
	AuthorField    = "_author" // whom the form was shown to, sealed
)

// IsFormKey reports whether the field is one of those that every form has.
func IsFormKey(name string) bool {
	return slices.Contains([]string{CSRFField, WorkspaceField, OnceField, PageField, AuthorField, ReturnedField}, name)
}

// The hidden fields of a change that is reviewed before it is saved.
const (
	SeenField     = "_seen"     // the stamp of what the form showed
	ReviewedField = "_reviewed" // the digest of the change that the review showed
	BackField     = "_back"     // asks for the form again, as it was typed
	EndField      = "_end"      // the end that the review showed
)

// CustomLength is the choice of "Lasts" for which a time is typed.
const CustomLength = "custom"

// The fields of a list whose rows can be ticked.
const (
	PickField    = "pick"
	PickAll      = "*"
	LeftOutField = "_left_out" // the rows that were unticked after "Select all"
)

// ReturnedField is added by a script to a form that Back has shown again. Its repeat is then no double click.
const ReturnedField = "_returned"

// FilterField asks for a list under other filters, with the edits that its form holds.
const FilterField = "_filter"

// ConfirmedField holds the stamp of the question that the visitor answered with yes.
const ConfirmedField = "_confirmed"

// A form's times are written in this layout, in the zone that ZoneField names.
const (
	LocalTimeLayout = "2006-01-02T15:04"
	ZoneField       = "_zone"
)

// Shell is what the frame around a page needs.
type Shell struct {
	Path string
	Page string // the address that the page's forms return to
	// Unsent is the path that a form was just sent to, if this page answers it and nothing was done.
	Unsent      string
	Author      string
	CSRF        string
	Flash       string
	Warning     string
	Waiting     int  // cards that the visitor can decide
	WaitingBots int  // bots that the visitor could accept or adopt
	HasAccounts bool // some connection takes the visitor's own account
	Actor       models.Actor
	Workspace   *models.Workspace
	Workspaces  []*models.Workspace
	OwnPause    models.Pause // of the visitor's agents
	// CanOpen reports whether the visitor may open the page at this route.
	CanOpen func(path string) bool
}

type navItem struct{ path, icon, label string }

type navGroup struct {
	title string
	items []navItem
}

var navigation = []navGroup{
	{"", []navItem{
		{"/", "overview", "Overview"}, {"/approvals", "inbox", "Approvals"}, {"/audit", "audit", "Audit"},
		{"/assistant", "chat", "Assistant"},
	}},
	{"Access", []navItem{
		{"/members", "member", "Members"}, {"/roles", "key", "Roles"}, {"/bans", "ban", "Bans"},
		{"/delegation", "delegate", "Delegation"}, {"/rules", "rule", "Rules"}, {"/explain", "help", "Explain"},
		{"/access", "clock", "Access report"},
	}},
	{"Gateway", []navItem{
		{"/connections", "plug", "Connections"}, {RequestPath, "plug", "Request access"}, {"/tools", "tool", "Tools"},
		{"/clients", "client", "Clients"}, {"/bots", "bot", "Bots"}, {"/connect", "link", "Connect a client"},
		{"/accounts", "lock", "Your accounts"},
	}},
	{"", []navItem{{"/pages", "page", "Pages"}, {"/settings", "settings", "Settings"}}},
}

func (s Shell) navigation() []navGroup {
	var groups []navGroup
	for _, group := range navigation {
		group.items = slices.DeleteFunc(slices.Clone(group.items), func(item navItem) bool { return !s.shows(item.path) })
		if len(group.items) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

func (s Shell) shows(path string) bool {
	if path == RequestPath {
		return !s.CanOpen("/connections") // that list offers it too
	}
	return s.CanOpen(path) && (path != "/accounts" || s.HasAccounts)
}

func (s Shell) isAt(path string) bool {
	return s.Path == path || strings.HasPrefix(s.Path, path+"/") || path == "/pages" && s.isAt("/campaigns") || path == "/members" && s.isAt("/invites")
}

// Form is what was typed into a form, and what was wrong with it.
type Form struct {
	url.Values
	Field   string // the one at fault, if known
	Problem string
	// SecretsDropped is true if secrets were typed, and must be typed again.
	SecretsDropped bool
	// Returned is true if the reader came back from a review without saving.
	Returned bool
}

func (f Form) faults(field string) bool { return f.Problem != "" && f.Field == field }

func (f Form) chose(field, value string) bool { return slices.Contains(f.Values[field], value) }

// Option is one choice of a select.
type Option struct{ Value, Label string }

func optionsOf[T ~string](values ...T) []Option {
	options := make([]Option, len(values))
	for i, value := range values {
		options[i] = Option{string(value), string(value)}
	}
	return options
}

// entry describes one labelled field.
type entry struct {
	name, label, hint string
	kind              string // an input's type; text by default
	placeholder       string
	autocomplete      string
	list              string // the id of a datalist
	rows              int
	required, mono    bool
}

func (e entry) id() string { return "f-" + e.name }

var english = message.NewPrinter(language.English)

func number[T int | int64](n T) string { return english.Sprint(n) }

func count[T int | int64](n T, noun string) string {
	return strings.Replace(models.Plural(int(n), noun), strconv.Itoa(int(n)), number(n), 1)
}

// nounAfter is the noun for a number that stands apart from it.
func nounAfter[T int | int64](n T, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// link builds a path with query parameters from name, value pairs. Empty values are left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func initial(email string) string {
	for _, first := range email {
		return strings.ToUpper(string(first))
	}
	return ""
}
