package policy

import (
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestMatchOfLeavesTheCallerOpen(t *testing.T) {
	s := newScene()
	for when, want := range map[string]Match{
		`tool.effect == "write" && connection.environment == "production"`: MatchesAll,
		`tool.effect == "read"`:                                MatchesNone,
		`user.email == "ana@example.com"`:                      MatchesSome,
		`has(args.path)`:                                       MatchesSome,
		`!grant.read_untrusted`:                                MatchesSome,
		`args.path == "a" && connection.name == "other"`:       MatchesNone,
		`"editor" in user.roles || tool.name == "files_write"`: MatchesAll,
		`not a condition`:                                      MatchesAll,
	} {
		if got := s.state.MatchOf(NewRule(&models.Rule{Expression: when}, nil), s.tool); got != want {
			t.Errorf("%s: got %d, want %d", when, got, want)
		}
	}
}
