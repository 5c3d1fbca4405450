package policy

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomCaller adds a member who differs from the others in anything that a gate might ask.
func randomCaller(random *rand.Rand, s *scene, name string) Caller {
	scope := func() models.Scope {
		return oneOf(random, models.Everything(), models.Everything(), readsOnly, models.Scope{},
			models.Scope{Tools: []string{"files_write"}}, models.Scope{Tools: []string{"list_pages"}},
			models.Scope{Sources: map[string]models.Reach{"c": oneOf(random, models.ReachAll, models.ReachReads)}})
	}
	member := s.addMember(name, oneOf(random, s.state.Roles...))
	member.User.Verified, member.Suspended = random.IntN(4) > 0, random.IntN(20) == 0
	member.User.Email = name + oneOf(random, "@example.com", "@example.org")
	if random.IntN(2) == 0 {
		member.Delegation = &models.Delegation{Scope: scope(), ExpiresAt: oneOf(random, forGood, noon, inAnHour)}
	}
	if random.IntN(3) == 0 {
		entry := &models.AccessEntry{SubjectID: name, Level: oneOf(random, models.Levels...)}
		s.files.Access = append(s.files.Access, entry)
	}
	if random.IntN(2) == 0 {
		s.files.Accounts[name] = new(models.PersonalCredential)
	}
	if random.IntN(20) == 0 {
		s.ban(name, forGood)
	}
	pause := oneOf(random, models.PauseNone, models.PauseNone, models.PauseWrites, models.PauseAll)
	s.state.MemberPauses[name] = models.MemberPause{Pause: pause}
	grant := &models.Grant{
		ID: oneOf(random, "g", models.BotGrantKind) + "_" + name, WorkspaceID: "w", UserID: name, Client: name,
		Scope: scope(), ExpiresAt: noon.Add(24 * time.Hour), PausedBy: oneOf(random, "", "admin"),
		Listing: oneOf(random, models.ListAll, models.ListSearch),
	}
	if random.IntN(5) == 0 {
		return Caller{Surface: models.SurfaceAssistant, UserID: name}
	}
	return Caller{Surface: models.SurfaceMCP, UserID: name, Grant: grant}
}

func TestCallersOfOneStandingAreShownTheSameTools(t *testing.T) {
	const callers = 3000
	modes := []models.IdentityMode{models.IdentityShared, models.IdentityHeader, models.IdentitySecret}
	for seed, mode := range modes {
		random, s := rand.New(rand.NewPCG(uint64(seed), 0)), newScene()
		s.state.MemberPauses = models.MemberPauses{}
		s.files.Identity = models.Identity{Mode: mode, Domain: "example.com"}
		s.addTool("chat_only", nil, models.EffectRead).Surfaces = []models.Surface{models.SurfaceAssistant}
		shown := map[Standing]string{}
		for i := range callers {
			facts := NewFacts(s.state, randomCaller(random, s, strconv.Itoa(i)), noon)
			tools, _ := List(facts)
			standing := StandingOf(facts)
			if earlier, isKnown := shown[standing]; isKnown && earlier != namesOf(tools) {
				t.Fatalf("%s: caller %d is shown %q, and one of that standing %q", mode, i, namesOf(tools), earlier)
			}
			shown[standing] = namesOf(tools)
		}
		if len(shown) > callers/2 {
			t.Errorf("%s: %d callers have %d standings, so few share a list", mode, callers, len(shown))
		}
	}
}
