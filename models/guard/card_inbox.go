package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/compare"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// MaxGroup is the most cards that are shown, and approved, together.
const MaxGroup = 100

// maxListedArguments is the size of the largest arguments that a list of cards opens.
const maxListedArguments = 256 << 10

// CardRow is a card among others. All but its CardView is set by Compare, and only for a party to the card.
type CardRow struct {
	*CardView
	// Cells is the arguments that set it apart from the other cards of its tool.
	Cells compare.Row
	// Same is those that they all share.
	Same compare.Row
	// Odd names what is unlike in nearly all the others: arguments, or traits of the card.
	Odd []string
	// IsWhole is true if Cells and Same hold all of its arguments, and its effect is small enough to show beside them.
	IsWhole bool

	fields rawjson.Object
}

// IsOdd reports whether the card is unlike the others, was unlike some that have since been approved,
// or repeats a rejected call.
func (r *CardRow) IsOdd() bool { return r.Odd != nil || r.WasOdd || r.RejectedBefore }

// CardGroup is a row of the inbox: one card, or the cards from one client for one tool that wait for the reader.
type CardGroup []*CardRow

// Odd returns the group's odd cards.
func (g CardGroup) Odd() CardGroup {
	return slices.DeleteFunc(slices.Clone(g), func(row *CardRow) bool { return !row.IsOdd() })
}

// Has reports whether the card is in the group.
func (g CardGroup) Has(ref string) bool {
	return slices.ContainsFunc(g, func(row *CardRow) bool { return row.Ref == ref })
}

// Path is the page of the group, or of its only card.
func (g CardGroup) Path() string {
	if len(g) == 1 {
		return g[0].Path()
	}
	return g[0].GroupPath()
}

// Inbox lists a page of cards for a member. It opens no payload, so that asking whether the list has changed is cheap.
func (cs *Cards) Inbox(
	ctx context.Context, workspaceID string, reader models.Actor, filter approval.Filter,
) ([]CardGroup, error) {
	snap, err := cs.guard.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	listed, err := approval.ListRows(ctx, cs.db, snap.State, reader, filter)
	groups := make([]CardGroup, len(listed))
	for i, cards := range listed {
		for _, card := range cards {
			groups[i] = append(groups[i], &CardRow{CardView: summarise(snap, reader, card)})
		}
	}
	return groups, err
}

// Group returns the cards like this one that wait for the reader. The card itself may have ended.
func (cs *Cards) Group(ctx context.Context, workspaceID string, reader models.Actor, ref string) (CardGroup, error) {
	view, err := cs.cardFor(ctx, workspaceID, reader, ref)
	if err != nil {
		return nil, err
	}
	return cs.groupOf(ctx, reader, view.Card)
}

func (cs *Cards) groupOf(ctx context.Context, reader models.Actor, card *approval.Card) (CardGroup, error) {
	groups, err := cs.Inbox(ctx, card.WorkspaceID, reader, approval.Filter{Like: card, Limit: 1})
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	return groups[0], nil
}

// oddBeside returns the refs of the odd cards in this one's group.
func (cs *Cards) oddBeside(ctx context.Context, reader models.Actor, view *CardView) (refs []string, err error) {
	group, err := cs.groupOf(ctx, reader, view.Card)
	if err != nil || len(group) < 2 {
		return nil, err
	}
	err = cs.Compare(ctx, view.WorkspaceID, reader, group)
	for _, row := range group {
		if row.Odd != nil {
			refs = append(refs, row.Ref)
		}
	}
	return refs, err
}

// Compare opens the cards' previews and arguments, and finds what sets each apart: in its group, or if it is alone,
// among the other single cards of its tool.
func (cs *Cards) Compare(ctx context.Context, workspaceID string, reader models.Actor, groups ...CardGroup) error {
	snap, err := cs.guard.states.Current(ctx, workspaceID)
	if err != nil {
		return err
	}
	singles := map[string]CardGroup{} // by tool
	for _, group := range groups {
		opened, err := cs.openRows(ctx, snap, reader, group[:min(len(group), MaxGroup)])
		if err != nil {
			return err
		}
		if len(group) == 1 {
			singles[group[0].ToolName] = append(singles[group[0].ToolName], opened...)
		} else {
			opened.compare()
		}
	}
	for _, ofTool := range singles {
		ofTool.compare()
	}
	return nil
}

// openRows returns those of the rows whose arguments the reader may see.
func (cs *Cards) openRows(
	ctx context.Context, snap *snapshot.Snapshot, reader models.Actor, rows CardGroup,
) (CardGroup, error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row *CardRow) bool { return !row.IsParty })
	cards := make([]*approval.Card, len(rows))
	for i, row := range rows {
		cards[i] = row.Card
	}
	if err := approval.LoadPayloads(ctx, cs.db, cards, maxListedArguments); err != nil {
		return nil, err
	}
	for _, row := range rows {
		if err := cs.openRow(snap, reader, row); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(rows, func(row *CardRow) bool { return row.fields == nil }), nil
}

func (cs *Cards) openRow(snap *snapshot.Snapshot, reader models.Actor, row *CardRow) error {
	if err := cs.addPreview(snap, reader, row.CardView); err != nil {
		return err
	}
	if row.ArgumentBytes > maxListedArguments {
		size := fmt.Sprintf("about %d KiB, on the card %s", row.ArgumentBytes>>10, row.Ref)
		row.fields = rawjson.Object{{Key: "(arguments)", Value: rawjson.String(size)}}
		return nil
	}
	row.Arguments = jsontext.Value(row.RecordedArguments)
	if err := cs.addArguments(snap, row.CardView, false); err != nil || len(row.Arguments) == 0 {
		return err
	}
	fields, whole := compare.Fields(row.Arguments)
	row.fields = append(rawjson.Object{}, fields...) // no arguments are still known ones
	row.IsWhole = whole && len(rawjson.Must(row.Preview)) <= compare.MaxBytes
	return nil
}

func (g CardGroup) compare() {
	arguments, traits := make([]rawjson.Object, len(g)), make([]rawjson.Object, len(g))
	for i, row := range g {
		arguments[i], traits[i] = row.fields, row.traits()
	}
	byArguments, byTraits := compare.Of(arguments), compare.Of(traits)
	for i, row := range g {
		row.Cells, row.Same = byArguments.Rows[i], byArguments.Same
		for _, cell := range slices.Concat(row.Cells.OddCells(), byTraits.Rows[i].OddCells()) {
			row.Odd = append(row.Odd, cell.Name)
		}
	}
}

// traits is what, besides its arguments, can make a card the odd one.
func (r *CardRow) traits() rawjson.Object {
	var rules []string
	for _, need := range r.Needs {
		rules = append(rules, need.Rule)
	}
	traits := rawjson.Object{
		{Key: "its rules", Value: rawjson.String(strings.Join(rules, ", "))},
		{Key: "what came before it", Value: rawjson.Must(r.UntrustedRef != "")},
		{Key: "its effect", Value: rawjson.Must(r.Preview.Problem != "")},
	}
	// A small count is no trait, or one card that changes two rows would be odd among those that change one.
	const small = 20
	if size := max(r.Preview.Rows, int64(len(r.Preview.Changes))); size >= small {
		traits = append(traits, rawjson.Member{Key: "how much it changes", Value: rawjson.Must(size)})
	}
	return traits
}
