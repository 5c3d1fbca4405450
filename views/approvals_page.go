package views

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/compare"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ApprovalsPage is a tray of the inbox, and beside it a card, a group or neither.
type ApprovalsPage struct {
	Paging
	State *policy.State
	Form  Form
	Rows  []guard.CardGroup
	Open  *guard.CardView
	Group *GroupPane
	// Paused is the clients that the reader owns or could resume.
	Paused []*models.Grant
	// Named is true if the address names the card or the group. Otherwise a narrow screen shows the inbox alone.
	Named bool
}

const inboxPoll = 2 * time.Second

var trays = []Option{
	{string(approval.ForMe), "For you"}, {string(approval.Mine), "Mine"},
	{string(approval.Waiting), "Waiting"}, {string(approval.Decided), "Decided"},
}

func cardStamp(card *guard.CardView) string {
	return fmt.Sprint(card.Ref, card.State, card.RunStatus, card.Progress.Have, card.Progress.Left, len(card.Votes),
		card.PreviewStamp, card.Unchecked, card.MayDecide, card.IsOpenAt(time.Now()), card.Request.InForce)
}

// InboxStamp changes when the list does. Allowances and pauses advance the workspace's version.
func (p ApprovalsPage) InboxStamp() string {
	var stamps strings.Builder
	fmt.Fprint(&stamps, "inbox", p.Total, p.State.Workspace.Version, p.State.Until)
	for _, row := range slices.Concat(p.Rows...) {
		stamps.WriteString(cardStamp(row.CardView))
	}
	return models.Digest(stamps.String())
}

// CardStamp changes when the open card does.
func (p ApprovalsPage) CardStamp() string {
	if p.Open == nil {
		return ""
	}
	return models.Digest(fmt.Sprint(cardStamp(p.Open), p.Open.Alike, p.Open.Signing))
}

// GroupStamp changes when a card joins or leaves the open group, or its preview is replaced.
func (p ApprovalsPage) GroupStamp() string {
	if p.Group == nil {
		return ""
	}
	var stamps strings.Builder
	for _, row := range p.Group.Cards {
		stamps.WriteString(tickValue(row))
	}
	return models.Digest("group" + stamps.String())
}

func (p ApprovalsPage) address() string {
	switch {
	case p.Group != nil:
		return p.At(p.Group.path())
	case p.Open != nil:
		return p.At(p.Open.Path())
	}
	return p.At("/approvals")
}

func (p ApprovalsPage) isOpen(row guard.CardGroup) bool {
	if p.Group != nil {
		return len(p.Group.Cards) > 0 && row.Has(p.Group.Cards[0].Ref)
	}
	return p.Open != nil && row.Has(p.Open.Ref)
}

// neighbours returns the pages before and after the open one; either may be empty.
// They are rows of the inbox, except from a card within a group to the others of that group.
func (p ApprovalsPage) neighbours() (previous, next string) {
	rows := p.Rows
	if i := slices.IndexFunc(rows, p.isOpen); i >= 0 && p.Group == nil {
		rows = slices.Concat(rows[:i], slices.Collect(slices.Chunk(rows[i], 1)), rows[i+1:])
	}
	i := slices.IndexFunc(rows, p.isOpen)
	if i > 0 {
		previous = p.At(rows[i-1].Path())
	}
	if i+1 < len(rows) {
		next = p.At(rows[i+1].Path())
	}
	return previous, next
}

// listedCells is the arguments for a card's row in the inbox: the odd ones, then others that set it apart, or else its first.
func listedCells(row *guard.CardRow) compare.Row {
	const mostCells, mostText = 3, 90
	usual := slices.DeleteFunc(slices.Clone(row.Cells), func(cell compare.Cell) bool { return cell.Odd || cell.Parts == nil })
	cells := slices.Concat(row.Cells.OddCells(), usual)
	if len(cells) == 0 {
		cells = slices.Clone(row.Same)
	}
	cells = cells[:min(len(cells), mostCells)]
	for i, cell := range cells {
		cells[i] = cell.Brief(mostText)
	}
	return cells
}

// namesOf lists the first few of the cells' names.
func namesOf(cells compare.Row) string {
	const most = 3
	var names []string
	for _, cell := range cells[:min(len(cells), most)] {
		names = append(names, models.OneLine(models.Clip(cell.Name, 40)))
	}
	if len(cells) > most {
		names = append(names, number(len(cells)-most)+" more")
	}
	return models.JoinWords(names)
}

func placeOf(card *approval.Card) string {
	if card.Connection == "" {
		return ""
	}
	return " in " + card.Connection
}
