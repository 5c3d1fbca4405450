package impact

import (
	"context"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

var (
	cancelled = fate{"is cancelled", "are cancelled", "."}
	stranded  = fate{"is left", "are left", " with too few approvers, and can only expire."}
	setBack   = fate{"loses", "lose", " an approval already given."}
	cleared   = fate{"runs", "run", ", because approvals already given then suffice."}
	granted   = fate{"is granted", "are granted", ", because approvals already given then suffice."}
	outlasts  = fate{"still waits", "still wait", " for approval, as the rule then asked."}
	signed    = fate{"still needs", "still need", " a passkey, as the rule then asked."}
)

// cardFacts groups the open cards by what becomes of them. It takes the states as they are: a banned approver is none.
func (c *comparison) cardFacts(ctx context.Context) (facts []Fact, err error) {
	cards, err := approval.ListOpen(ctx, c.DB, c.before.Workspace.ID)
	if err != nil || len(cards) == 0 {
		return nil, err
	}
	ending, err := c.WouldCancel(ctx, c.trial.After, cards)
	if err != nil {
		return nil, err
	}
	isKept := func(card *approval.Card) bool { return ending[card.Ref] == "" }
	endingAnyway, err := c.WouldCancel(ctx, c.trial.before, slices.DeleteFunc(slices.Clone(cards), isKept))
	if err != nil {
		return nil, err
	}
	before, after := c.poolOf(c.trial.before), c.poolOf(c.trial.After)
	byFate := map[fate][]*approval.Card{}
	for _, card := range cards {
		had := c.trial.before.Progress(card.Clearance(), card.UserID, c.now)
		has := c.trial.After.Progress(card.Clearance(), card.UserID, c.now)
		var fate fate
		switch {
		case endingAnyway[card.Ref] != "":
		case !isKept(card):
			fate = cancelled
		case before.suffices(card) && !after.suffices(card), c.losesRole(card):
			fate = stranded
		case has.Places() > had.Places():
			fate = setBack
		case had.Left > 0 && has.Left == 0:
			fate = cleared
			if card.Access != nil {
				fate = granted
			}
		case c.losesRule(card):
			fate = outlasts
		case c.outlastsPasskey(card):
			fate = signed
		}
		byFate[fate] = append(byFate[fate], card)
	}
	for _, fate := range []fate{cancelled, stranded, setBack, cleared, granted, outlasts, signed} {
		if cards := byFate[fate]; cards != nil {
			text := counted(len(cards), "open card", fate.one, fate.many) + fate.rest
			facts = append(facts, Fact{Text: text, Names: c.cardNames(cards), kind: fate.one + fate.rest})
		}
	}
	return facts, nil
}

// losesRole reports whether a role that the card needs is deleted.
func (c *comparison) losesRole(card *approval.Card) bool {
	return slices.ContainsFunc(card.Needs, func(need models.Need) bool {
		return roleWithID(c.before, need.RoleID) != nil && roleWithID(c.after, need.RoleID) == nil
	})
}

// losesRule reports whether a rule that parked the card is changed or deleted. The card outlasts it.
func (c *comparison) losesRule(card *approval.Card) bool {
	parkedBy := func(rule *policy.Rule) bool { return card.Clearance().Unseen([]models.Need{rule.Need()}) == nil }
	return slices.ContainsFunc(c.before.Rules, func(old *policy.Rule) bool {
		rule := ruleWithID(c.after, old.ID)
		return parkedBy(old) && (rule == nil || !parkedBy(rule))
	})
}

// outlastsPasskey reports whether a rule stops asking for the passkey that it asked of the card.
func (c *comparison) outlastsPasskey(card *approval.Card) bool {
	return slices.ContainsFunc(c.before.Rules, func(old *policy.Rule) bool {
		rule := ruleWithID(c.after, old.ID)
		isDropped := old.Passkey && rule != nil && !rule.Passkey
		return isDropped && card.Clearance().Unseen([]models.Need{old.Need()}) == nil
	})
}

func (c *comparison) cardNames(cards []*approval.Card) (names []string) {
	for _, card := range cards {
		isParty := card.UserID == c.reader.UserID || c.trial.before.MayDecide(c.reader.UserID, card.Needs, card.UserID, c.now)
		if isParty || c.reader.Can(models.AuditRead) {
			names = append(names, card.Ref+": "+card.ToolName+" for "+card.UserEmail)
		}
	}
	return names
}

// pool counts each role's approvers once, however many cards ask.
type pool struct {
	*comparison
	state *policy.State
	sizes map[string]int // by the need's key
}

func (c *comparison) poolOf(state *policy.State) pool { return pool{c, state, map[string]int{}} }

// suffices reports whether enough members could approve the card.
func (p pool) suffices(card *approval.Card) bool {
	for _, need := range card.Needs {
		if need.IsOfRequester() {
			continue
		}
		able, known := p.sizes[need.Key()]
		if !known {
			able = len(p.state.Approvers(need, "", p.now))
			p.sizes[need.Key()] = able
		}
		if p.state.Qualifies(card.UserID, need, "", p.now) {
			able-- // a requester never counts
		}
		if able < need.Count {
			return false
		}
	}
	return true
}

// allowanceFacts counts the allowances that stop, or start again, to stand in for a card.
func (c *comparison) allowanceFacts() (facts []Fact) {
	ended, held, revived := fate{"ends", "end", " early."}, fate{"stops", "stop", " counting."}, fate{"counts", "count", " again."}
	counts := map[fate]int{}
	for _, allowance := range c.trial.before.Allowances {
		isStored := slices.ContainsFunc(c.trial.After.Allowances, func(a *models.Allowance) bool { return a.Ref == allowance.Ref })
		did, does := c.trial.before.Counts(allowance, c.now), isStored && c.trial.After.Counts(allowance, c.now)
		switch {
		case did && !isStored:
			counts[ended]++
		case did && !does:
			counts[held]++
		case does && !did:
			counts[revived]++
		}
	}
	for _, fate := range []fate{ended, held, revived} {
		if count := counts[fate]; count > 0 {
			text := counted(count, "allowance", "for an hour "+fate.one, "for an hour "+fate.many) + fate.rest
			facts = append(facts, Fact{Text: text, kind: "allowance " + fate.one})
		}
	}
	return facts
}
