package guard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// NewClient is the GrantID of a question about a client that has yet to connect, with every tool.
const NewClient = "new"

// maxAnswers bounds the decisions that one question costs.
const maxAnswers = 50

// Question is a call that is only asked about.
type Question struct {
	WorkspaceID string
	Email       string // whose call it is; empty for the asker's own
	Surface     models.Surface
	Tool        string
	Arguments   jsontext.Value // may be nil

	// Client narrows the question to the newest grant of the client with this name.
	Client string
	// GrantID chooses the answer that is shown in full.
	GrantID string
	// Origin is the call in which an agent asks.
	Origin Origin
}

// Answers is what each of a member's clients would get.
type Answers struct {
	// Chosen is the answer that was asked for, or else the one that gets furthest among those that are no bot's.
	Chosen policy.Answer
	// Clients is the member's live grants, then the last grant of each client that has none, each newest first.
	Clients []policy.Answer
	// Omitted counts those that did not fit.
	Omitted int
	Email   string
}

// HasOthers reports whether some client's answer is not the chosen one.
func (a Answers) HasOthers() bool {
	return len(a.Clients) > 1 || len(a.Clients) == 1 && a.Chosen.Grant != nil && a.Chosen.Grant.ID == ""
}

// Explain returns the answers in their public form.
func (a Answers) Explain() policy.Explanation {
	explanation := policy.Explanation{ExplainedAnswer: a.Chosen.Explain()}
	if a.HasOthers() {
		for _, answer := range a.Clients {
			explanation.Clients = append(explanation.Clients, answer.Explain())
		}
	}
	return explanation
}

// Explain decides a call as Call would, for each of the member's clients. It runs and records nothing.
func (g *Guard) Explain(ctx context.Context, asker models.Actor, question Question) (Answers, error) {
	question.Surface = asker.ToolSurface(question.Surface)
	if err := g.checkQuestion(question); err != nil {
		return Answers{}, err
	}
	snap, err := g.states.Current(ctx, question.WorkspaceID)
	if err != nil {
		return Answers{}, err
	}
	user, err := g.userAskedAbout(ctx, snap, asker, question.Email)
	if err != nil {
		return Answers{}, err
	}
	caller := Caller{WorkspaceID: question.WorkspaceID, UserID: user.ID, Surface: question.Surface, anyClient: true}
	in := inquiry{
		purpose: forQuestion, caller: caller, withoutArguments: question.Arguments == nil,
		call: policy.Call{Tool: question.Tool, Arguments: question.Arguments},
	}
	in.readAsAgentsWrite(snap.State, asker)
	var grants []*models.Grant
	if asker.IsAgent() && user.ID == asker.UserID {
		in.caller = in.caller.as(question.Origin.GrantID, question.Origin.SessionID)
	} else if grants, err = g.grantsAskedAbout(ctx, snap.State, question, user); err != nil {
		return Answers{}, err
	} else if question.Client != "" {
		question.GrantID = grants[0].ID
	}
	answers, err := g.answerEach(ctx, snap, in, grants, question.GrantID, user.Email)
	if err == nil && asker.IsAgent() {
		answers.wordForAgent()
	}
	return answers, err
}

// readAsAgentsWrite takes a name that is no entry's for a prompt's or for a URI, if it can be one.
// An agent must write prompt:NAME itself, or the answer would show that a hidden prompt exists.
func (in *inquiry) readAsAgentsWrite(state *policy.State, asker models.Actor) {
	name := in.call.Tool
	switch prompt := models.OfferPrompt.Name(name); {
	case state.ToolsByName[name] != nil:
	case state.ToolsByName[prompt] != nil && !asker.IsAgent():
		in.call.Tool = prompt
	case strings.Contains(name, ":") && models.KindOfName(name) == models.OfferTool || strings.Contains(name, "://"):
		arguments, _ := rawjson.ParseObject(in.call.Arguments) // the name may be a template's, and these say what is read
		in.uri, in.withoutArguments = cmp.Or(arguments.Text("uri"), name), false
		in.call = policy.Call{Tool: policy.UnknownResource, Method: models.MethodRead, Arguments: policy.URIArguments(in.uri)}
	}
}

func (g *Guard) checkQuestion(question Question) error {
	err := models.OneOf("surface", question.Surface, models.SurfaceMCP, models.SurfaceAssistant, models.SurfaceReader)
	if err != nil {
		return err
	}
	if question.Client != "" && question.Surface != models.SurfaceMCP {
		return models.Invalid("client", "only calls on mcp come from a client")
	}
	if question.Arguments == nil {
		return nil
	}
	if err := rawjson.CheckSyntax(question.Arguments, g.config.Limits.JSONDepth); err != nil {
		return models.Invalid("args", "the arguments cannot be read: %s", err)
	}
	return nil
}

// userAskedAbout holds that only those who may read access ask about others, and only the operator about strangers.
func (g *Guard) userAskedAbout(
	ctx context.Context, snap *snapshot.Snapshot, asker models.Actor, email string,
) (*models.User, error) {
	email = cmp.Or(strings.TrimSpace(email), asker.Email)
	if !strings.EqualFold(email, asker.Email) {
		if err := asker.Require(models.AccessRead); err != nil {
			return nil, err
		}
	}
	if member := snap.MemberAt(email); member != nil {
		return member.User, nil
	}
	if asker.Surface != models.SurfaceCLI {
		const stranger = " is not a member of this workspace, so gate 3 refuses all their calls"
		return nil, &models.Error{Code: models.CodeNotFound, Field: "user", Message: models.Clip(email, 80) + stranger}
	}
	user, err := models.FindUser(ctx, g.config.DB, email)
	if models.HasCode(err, models.CodeNotFound) {
		return &models.User{Email: email}, nil
	}
	return user, err
}

func (g *Guard) grantsAskedAbout(
	ctx context.Context, state *policy.State, question Question, user *models.User,
) ([]*models.Grant, error) {
	if question.Surface != models.SurfaceMCP {
		return nil, nil
	}
	grants, err := models.GrantsOf(ctx, g.config.DB, question.WorkspaceID, user.ID)
	if err != nil || question.Client == "" {
		// The bot of such a grant is deleted, or has a newer one.
		isPast := func(grant *models.Grant) bool {
			return grant.IsBot() && state.BotGrant(grant.ID) == nil && grant.ID != question.GrantID
		}
		return presentGrants(slices.DeleteFunc(grants, isPast), time.Now()), err
	}
	for _, isNamed := range []func(string, string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(grants, func(g *models.Grant) bool { return isNamed(g.Client, question.Client) }); i >= 0 {
			return grants[i : i+1], nil
		}
	}
	return nil, models.Invalid("client", "%s has no client named %q", user.Email, models.Clip(question.Client, 80))
}

// presentGrants takes grants newest first. It keeps the live ones, then the last of each client that has none.
func presentGrants(grants []*models.Grant, now time.Time) (present []*models.Grant) {
	type client struct {
		name  string
		isBot bool
	}
	named := map[client]bool{}
	for _, grant := range grants {
		if grant.IsLiveAt(now) {
			present = append(present, grant)
			named[client{grant.Client, grant.IsBot()}] = true
		}
	}
	for _, grant := range grants {
		if !named[client{grant.Client, grant.IsBot()}] {
			present = append(present, grant)
			named[client{grant.Client, grant.IsBot()}] = true
		}
	}
	return present
}

// answerEach asks under each grant. With none to choose, or for NewClient, it also asks as the inquiry's own caller.
func (g *Guard) answerEach(
	ctx context.Context, snap *snapshot.Snapshot, in inquiry, grants []*models.Grant, chosenID, email string,
) (answers Answers, err error) {
	answers = Answers{Email: email, Omitted: max(len(grants)-maxAnswers, 0)}
	for _, grant := range grants[:len(grants)-answers.Omitted] {
		underGrant := in
		underGrant.caller = in.caller.as(grant.ID, "")
		answer, err := g.answer(ctx, snap, underGrant, email)
		if err != nil {
			return Answers{}, err
		}
		answers.Clients = append(answers.Clients, answer)
	}
	if chosen, found := choose(answers.Clients, chosenID); found && chosenID != NewClient {
		answers.Chosen = chosen
		return answers, nil
	}
	answers.Chosen, err = g.answer(ctx, snap, in, email)
	return answers, err
}

// choose takes a bot's answer only by its grant's id: a question about a member is about the clients that they use.
func choose(answers []policy.Answer, grantID string) (furthest policy.Answer, found bool) {
	for _, answer := range answers {
		if answer.Grant != nil && answer.Grant.ID == grantID {
			return answer, true
		}
		isBot := answer.Grant != nil && answer.Grant.IsBot()
		if !isBot && (!found || answer.GetsFurther(furthest)) {
			furthest, found = answer, true
		}
	}
	return furthest, found
}

func (g *Guard) answer(ctx context.Context, snap *snapshot.Snapshot, in inquiry, email string) (policy.Answer, error) {
	ruled, err := g.decider.decide(ctx, snap, &in)
	if err != nil {
		return policy.Answer{}, err
	}
	return ruled.answer(email), nil
}

// wordForAgent leaves out the fixes, which name other members, and what tells a hidden tool from an absent one.
func (a *Answers) wordForAgent() {
	word := func(answer *policy.Answer) {
		answer.Fixes = nil
		if answer.Code == policy.CodeUnknownTool {
			answer.Trace[len(answer.Trace)-1].Detail = "No tool of this name is available on this surface."
		}
	}
	word(&a.Chosen)
	for i := range a.Clients {
		word(&a.Clients[i])
	}
}
