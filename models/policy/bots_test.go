package policy

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

func TestWhatStopsABot(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene, *models.Bot)
		want   BotStop
	}{
		"nothing":       {func(*scene, *models.Bot) {}, ""},
		"a pause":       {func(s *scene, _ *models.Bot) { s.state.Workspace.Pause = models.PauseAll }, ""},
		"a ban, ended":  {func(s *scene, _ *models.Bot) { s.ban("ana", noon) }, ""},
		"a ban":         {func(s *scene, _ *models.Bot) { s.ban("ana", noon.Add(time.Second)) }, BotOwnerBanned},
		"a suspension":  {func(s *scene, _ *models.Bot) { s.member.Suspended = true }, BotOwnerSuspended},
		"no role left":  {func(s *scene, _ *models.Bot) { s.member.Roles = nil }, BotOwnerLapsed},
		"no owner":      {func(_ *scene, bot *models.Bot) { bot.OwnerID = "" }, BotOwnerless},
		"no secret":     {func(_ *scene, bot *models.Bot) { bot.SecretHash, bot.Grant = "", nil }, BotWithoutSecret},
		"a revocation":  {func(s *scene, _ *models.Bot) { s.grant.RevokedAt = noon }, BotRevoked},
		"a block":       {func(s *scene, bot *models.Bot) { s.state.Listings[bot.ID] = false }, BotNotAdmitted},
		"an allow-list": {func(s *scene, _ *models.Bot) { s.state.Workspace.OnlyListedClients = true }, BotNotAdmitted},
	} {
		s := newScene()
		s.grant.ID, s.grant.ClientID = "gbot_1", "bot_1"
		bot := &models.Bot{ID: "bot_1", OwnerID: "ana", SecretHash: "digest", Grant: s.grant}
		c.change(s, bot)
		if got := s.state.StopOf(bot, s.now); got != c.want || (got.Explain() == "") != (got == "") {
			t.Errorf("%s: got %q (%s), want %q", name, got, got.Explain(), c.want)
		}
	}
}

func TestOnlyABotsGrantMakesClientBotTrue(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   Outcome
	}{
		"a bot":               {func(s *scene) { s.grant.ID = "gbot_1" }, Refuse},
		"a client named so":   {func(s *scene) { s.grant.Client = "gbot_1" }, Allow},
		"the assistant's own": {func(s *scene) { s.surface = models.SurfaceAssistant }, Allow},
	} {
		s := newScene()
		s.deny("client.bot")
		c.change(s)
		if got := Decide(s.facts()).Outcome; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
