package views

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/compare"
	"github.com/behalf-gateway/behalf/models/guard"
)

// CardField names a group's ticked cards. Each value is a ref, a space and the stamp of the preview that was shown.
const CardField = "card"

// TicksParam is the part of a group's address that says which rows start ticked.
const TicksParam = "tick"

// Ticks is a choice of a group's rows. None includes an odd one: that takes a tick of its own.
type Ticks string

// The choices.
const (
	TickAlike   Ticks = "alike"
	TickCovered Ticks = "covered" // by an allowance
)

// At is the group's page with these rows ticked.
func (t Ticks) At(path string) string { return link(path, TicksParam, string(t)) }

func (t Ticks) include(row *guard.CardRow) bool {
	return !row.IsOdd() && (t == TickAlike || t == TickCovered && row.IsCovered)
}

// WithoutTicks keeps a choice of rows from being carried to another page.
func WithoutTicks(query url.Values) url.Values {
	query = maps.Clone(query)
	delete(query, TicksParam)
	return query
}

// GroupPane is the cards from one client for one tool that wait for the reader.
type GroupPane struct {
	Ref     string // of the card in its address
	Cards   guard.CardGroup
	Ticks   Ticks
	Signing guard.Signing
	// IsOutdated is true if this answers a page that shows other cards.
	IsOutdated bool
}

func (g *GroupPane) path() string { return "/approvals/" + url.PathEscape(g.Ref) + "/group" }

// shown is the table's rows, the odd ones first.
func (g *GroupPane) shown() guard.CardGroup {
	rows := g.Cards[:min(len(g.Cards), guard.MaxGroup)]
	usual := slices.DeleteFunc(slices.Clone(rows), (*guard.CardRow).IsOdd)
	return slices.Concat(rows.Odd(), usual)
}

// canTick is false for a card that the table cannot show whole, or that the reader could not sign.
func (g *GroupPane) canTick(row *guard.CardRow) bool {
	return row.IsWhole && row.MayDecide && (!row.NeedsPasskey() || g.Signing.Obstacle == "")
}

func (g *GroupPane) countRows(test func(*guard.CardRow) bool) (count int) {
	for _, row := range g.shown() {
		if test(row) {
			count++
		}
	}
	return count
}

func (g *GroupPane) alike() int {
	return g.countRows(func(row *guard.CardRow) bool { return g.canTick(row) && TickAlike.include(row) })
}

func (g *GroupPane) needsPasskey() bool { return g.countRows((*guard.CardRow).NeedsPasskey) > 0 }

func (g *GroupPane) hasEstimates() bool {
	return g.countRows(func(row *guard.CardRow) bool { return row.Preview.Kind == guard.FromPlanner }) > 0
}

// Arguments get a column each if they are few, and short enough to stand side by side. Otherwise they share one.
const (
	maxColumns   = 3
	maxRowLength = 64
)

func (g *GroupPane) columns() compare.Row {
	cells := g.Cards[0].Cells
	length := 0
	for i, cell := range cells {
		longest := len(cell.Name)
		for _, row := range g.shown() {
			if i < len(row.Cells) {
				longest = max(longest, len(row.Cells[i].Text()))
			}
		}
		length += longest
	}
	if len(cells) > maxColumns || len(cells) > 1 && length > maxRowLength {
		return nil
	}
	return cells
}

// isInDiff reports whether the cell is the new text of which the row's effect shows the changes.
func isInDiff(row *guard.CardRow, cell compare.Cell) bool {
	preview := row.Preview
	showsDiff := row.IsWhole && preview.Problem == "" && preview.After != nil && *preview.After != preview.Before
	return showsDiff && isLong(*preview.After) && cell.Text() == *preview.After
}

// width counts the table's columns after the ticks.
func (g *GroupPane) width() int {
	width := max(len(g.columns()), 1) + 1
	if g.hasEstimates() {
		width++
	}
	return width
}

func tickValue(row *guard.CardRow) string { return row.Ref + " " + row.PreviewStamp }

// tellingCells leaves out what a card lacks, unless that is odd.
func tellingCells(cells compare.Row) compare.Row {
	return slices.DeleteFunc(slices.Clone(cells), func(cell compare.Cell) bool { return cell.Parts == nil && !cell.Odd })
}

// hasEffectToShow reports whether a read or a dry run found something that the reader may see.
func hasEffectToShow(card *guard.CardView) bool {
	preview := card.Preview
	return !card.Withheld && (preview.Problem != "" || preview.Kind == guard.FromDryRun || preview.Kind == guard.FromRead)
}

func hasMask(same compare.Row) bool {
	return slices.ContainsFunc(same, func(cell compare.Cell) bool { return strings.Contains(cell.Text(), models.Masked) })
}
