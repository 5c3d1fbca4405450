package firstrun

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func TestAServerIsReadyOnlyIfItAnswersAndHasAnAcceptedTool(t *testing.T) {
	listed, failing := time.Unix(1, 0), &models.Health{}
	tool := func(kind models.OfferKind, state models.ToolState) []*policy.Tool {
		return []*policy.Tool{{Kind: kind, State: state}}
	}
	accepted := tool(models.OfferTool, models.ToolAccepted)
	answered, personal := models.Connection{DiscoveredAt: listed}, models.Identity{Mode: models.IdentityOAuth}
	disabled := models.Connection{DiscoveredAt: listed, Disabled: true}
	for name, c := range map[string]struct {
		row    models.Connection
		tools  []*policy.Tool
		health *models.Health
		want   ServerState
	}{
		"just saved":       {want: ServerUnlisted},
		"never answered":   {health: failing, want: ServerFailing},
		"wants an account": {row: models.Connection{Identity: personal}, health: failing, want: ServerAwaitsAccount},
		"no tools":         {row: answered, want: ServerEmpty},
		"only a prompt":    {row: answered, tools: tool(models.OfferPrompt, models.ToolAccepted), want: ServerEmpty},
		"to review":        {row: answered, tools: tool(models.OfferTool, models.ToolNew), want: ServerAwaitsReview},
		"serving":          {row: answered, tools: accepted, health: &models.Health{Healthy: true}, want: ServerReady},
		"failing since":    {row: answered, tools: accepted, health: failing, want: ServerFailing},
		"disabled":         {row: disabled, tools: accepted, want: ServerDisabled},
	} {
		if got := stateOf(&policy.Connection{Connection: &c.row, Tools: c.tools}, c.health); got != c.want {
			t.Errorf("%s: got state %d, want %d", name, got, c.want)
		}
	}
}
