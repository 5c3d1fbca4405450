package config

import (
	"context"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Over is a rule's limit.
type Over struct {
	Calls int    `yaml:"calls"`
	Per   string `yaml:"per"`
}

func describeOver(over models.Over) *Over {
	if !over.IsSet() {
		return nil
	}
	return &Over{over.Calls, models.FormatDuration(over.Per)}
}

// notPaused is how a file ends a member's pause.
const notPaused models.Pause = "none"

// memberPauses leaves alone those whom the file does not name, also with prune: an older file must not end a pause.
func (a application) memberPauses(ctx context.Context) error {
	for _, email := range slices.Sorted(maps.Keys(a.PausedMembers)) {
		if err := a.memberPause(ctx, email, a.PausedMembers[email]); err != nil {
			return a.locate("/paused_members/"+email, err)
		}
	}
	return nil
}

func (a application) memberPause(ctx context.Context, email string, pause models.Pause) error {
	if err := models.OneOf("pause", pause, models.PauseAll, models.PauseWrites, notPaused); err != nil {
		return err
	}
	member, err := models.FindMember(ctx, a.change, a.change.Workspace.ID, email)
	if err != nil {
		return err
	}
	if pause == notPaused {
		pause = models.PauseNone
	}
	return a.change.PauseMember(ctx, member, pause)
}

func describeMemberPauses(state *policy.State) map[string]models.Pause {
	pauses := map[string]models.Pause{}
	for _, member := range state.PausedMembers() {
		pauses[member.User.Email] = state.MemberPauses[member.User.ID].Pause
	}
	return pauses
}
