package web

import (
	"context"
	"fmt"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
)

// mayHavePast reports whether the workspace has no call yet, and nothing sealed, so that its rows can still be dated.
func (s *demoStage) mayHavePast(ctx context.Context) (isNew bool, err error) {
	const untouched = "SELECT NOT EXISTS (SELECT 1 FROM seals) AND NOT EXISTS (SELECT 1 FROM ai_actions)"
	err = s.DB.NewRaw(untouched).Scan(ctx, &isNew)
	return isNew, err
}

// playWeek dates the workspace to the evening before its first scene, and then plays the scenes.
func (s *demoStage) playWeek(ctx context.Context, createdAt time.Time) error {
	if err := s.addBot(ctx); err != nil {
		return err
	}
	scenes := pastScenes(time.Now())
	founding := storyMarks{{real: createdAt, dated: scenes[0].at.Add(-10 * time.Hour)}}
	if err := backdate(ctx, s.DB, time.Unix(1, 0), founding); err != nil {
		return err
	}
	for _, scene := range scenes {
		play := scenePlay{demoStage: s, scene: scene, marks: storyMarks{{real: models.Now(), dated: scene.at}}}
		if err := play.run(ctx); err != nil {
			return fmt.Errorf("play the demo's week: %w", err)
		}
		if err := backdate(ctx, s.DB, play.marks[0].real, play.marks); err != nil {
			return err
		}
	}
	return nil
}

// scenePlay notes when in the story each step of a scene happens.
type scenePlay struct {
	*demoStage
	scene pastScene
	marks storyMarks
}

func (p *scenePlay) wait(pause time.Duration) {
	now := models.Now()
	p.marks = append(p.marks, storyMark{real: now, dated: p.marks.dated(now).Add(pause)})
}

func (p *scenePlay) run(ctx context.Context) error {
	caller, err := p.sceneCaller(ctx)
	if err != nil {
		return err
	}
	if p.scene.ban != "" {
		return p.whileBanned(ctx, caller)
	}
	card := cardOf(p.makeCalls(ctx, caller))
	for _, verdict := range p.scene.verdicts {
		p.wait(verdictPause)
		if err := p.decide(ctx, card, verdict); err != nil {
			return err
		}
	}
	if card != "" {
		p.wait(p.scene.pause)
		p.call(ctx, caller, p.scene.calls[len(p.scene.calls)-1]) // a repeat collects the outcome
	}
	return nil
}

func (p *scenePlay) sceneCaller(ctx context.Context) (guard.Caller, error) {
	if p.scene.client == nightlyBot {
		return p.botCaller(ctx)
	}
	return p.caller(ctx, p.scene.client)
}

func (p *scenePlay) makeCalls(ctx context.Context, caller guard.Caller) (last guard.Reply) {
	for _, call := range p.scene.calls {
		p.wait(p.scene.pause)
		last = p.call(ctx, caller, call)
	}
	return last
}

// whileBanned has the admin ban the caller's member before the calls, and lift the ban after them.
func (p *scenePlay) whileBanned(ctx context.Context, caller guard.Caller) error {
	admin, err := p.person(ctx, models.RoleAdmin)
	if err != nil {
		return err
	}
	err = p.DB.Change(ctx, p.workspaceID, admin, func(c *models.Change) error {
		member, err := models.GetMember(ctx, c, p.workspaceID, caller.UserID)
		if err != nil {
			return err
		}
		return c.Ban(ctx, member, models.BanTerms{Reason: p.scene.ban})
	})
	if err != nil {
		return err
	}
	p.makeCalls(ctx, caller)
	p.wait(p.scene.pause)
	return p.DB.Change(ctx, p.workspaceID, admin, func(c *models.Change) error {
		bans, err := models.ListBans(ctx, c, p.workspaceID)
		if err != nil {
			return err
		}
		return c.LiftBan(ctx, bans[0].ID)
	})
}
