package web

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
)

// demoStage acts as the demo's members and their agents, through the same pipeline as real ones.
type demoStage struct {
	*App
	workspaceID string
	callers     map[demoClient]guard.Caller
	bot         bots.Credentials
}

// demoClient is one agent of the member who has a role.
type demoClient struct{ role, name string }

type demoCall struct{ tool, arguments string }

var demoOperator = models.Operator(models.SurfaceCLI)

func (s *demoStage) change(ctx context.Context, fn func(*models.Change) error) error {
	return s.DB.Change(ctx, s.workspaceID, demoOperator, fn)
}

// caller gives a client its grant the first time that it is asked for.
func (s *demoStage) caller(ctx context.Context, client demoClient) (guard.Caller, error) {
	if caller, isKnown := s.callers[client]; isKnown {
		return caller, nil
	}
	var token string
	err := s.change(ctx, func(c *models.Change) error {
		member, err := models.FindMember(ctx, c, s.workspaceID, DemoEmail(client.role))
		if err == nil {
			token, err = s.Tokens.Issue(ctx, c, member.User, client.name, grants.Terms{Lifetime: 24 * time.Hour})
		}
		return err
	})
	if err != nil {
		return guard.Caller{}, err
	}
	s.callers[client], err = s.callerWith(token)
	return s.callers[client], err
}

func (s *demoStage) callerWith(token string) (guard.Caller, error) {
	session, err := s.Tokens.Verify(token)
	return guard.Caller{
		WorkspaceID: s.workspaceID, UserID: session.UserID, Surface: models.SurfaceMCP,
		GrantID: session.GrantID, SessionID: session.ID,
	}, err
}

func (s *demoStage) call(ctx context.Context, caller guard.Caller, call demoCall) guard.Reply {
	return s.Guard.Call(ctx, guard.Request{Caller: caller, Tool: call.tool, Arguments: jsontext.Value(call.arguments)})
}

// cardOf is the ref of the card that a call opened, or "".
func cardOf(reply guard.Reply) string {
	if reply.Failure == nil || reply.Failure.Code != policy.CodeAwaiting {
		return ""
	}
	return reply.Failure.Ref
}

// person is a member in their browser.
func (s *demoStage) person(ctx context.Context, role string) (models.Actor, error) {
	member, err := models.FindMember(ctx, s.DB, s.workspaceID, DemoEmail(role))
	if err != nil {
		return models.Actor{}, err
	}
	return models.LoadActor(ctx, s.DB, s.workspaceID, member.User.ID, models.SurfaceBrowser)
}

// demoVerdict is what the member who has a role makes of a card.
type demoVerdict struct {
	role, reason string
	rejects      bool
}

func (s *demoStage) decide(ctx context.Context, ref string, v demoVerdict) error {
	actor, err := s.person(ctx, v.role)
	if err != nil {
		return err
	}
	card, err := approval.Get(ctx, s.DB, s.workspaceID, ref)
	if err != nil {
		return err
	}
	verdict := guard.Verdict{Cards: []guard.Shown{{Ref: ref, Stamp: card.PreviewStamp}}, Reason: v.reason}
	if v.rejects {
		_, err = s.Guard.Cards.Reject(ctx, s.workspaceID, actor, verdict)
	} else {
		_, err = s.Guard.Cards.Approve(ctx, s.workspaceID, actor, verdict)
	}
	return err
}

// unlessRefused lets the demo start after someone has changed what a scene relies on.
func unlessRefused(err error) error {
	if _, isRefusal := errors.AsType[*models.Error](err); isRefusal {
		return nil
	}
	return err
}
