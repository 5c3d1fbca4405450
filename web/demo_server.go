package web

import (
	"context"
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web/deploys"
)

const deploysName = "deploys"

// deploysEntry is shared, since its services are the whole team's.
const deploysEntry = `
connections:
  - name: deploys
    environment: production
    command: %s
    sharing: shared
    accept_tools: true
    redact: [email]
    access: {"role:admin": own, "role:approver": own, "role:editor": edit, "role:viewer": view}
    tools:
      deploy: {headline: "Deploy {service} {version}"}
      set_config:
        headline: Change the configuration of {service}
        before: {tool: get_config, args: {service: "{service}"}, after: config}
`

// deploysCommand changes nothing else, so what a visitor has set stays.
const deploysCommand = "connections: [{name: deploys, command: %s, accept_tools: true}]"

func (s *demoStage) applyServer(ctx context.Context, entry string, command []string) error {
	list := strings.ReplaceAll(string(rawjson.Must(command)), "${", "$${")
	return s.apply(ctx, fmt.Sprintf(entry, list))
}

// followServer points the connection at this binary, which `go run` and upgrades move.
func (s *demoStage) followServer(ctx context.Context, command []string) error {
	if _, err := models.FindConnection(ctx, s.DB, s.workspaceID, deploysName); err != nil {
		return unlessRefused(err) // a visitor may have deleted it
	}
	return unlessRefused(s.applyServer(ctx, deploysCommand, command))
}

// stageConfigChange leaves a card that its requester has approved, and that waits for an approver.
func (s *demoStage) stageConfigChange(ctx context.Context) error {
	caller, err := s.caller(ctx, opsAgent)
	if err != nil {
		return unlessRefused(err)
	}
	s.call(ctx, caller, demoCall{"deploys_read_logs", `{"service":"checkout"}`})
	config := strings.NewReplacer("replicas: 6", "replicas: 1", "timeout: 5s", "timeout: 30s").Replace(deploys.FirstConfig)
	arguments := fmt.Sprintf(`{"service":"checkout","config":%q}`, config)
	ref := cardOf(s.call(ctx, caller, demoCall{"deploys_set_config", arguments}))
	if ref == "" {
		return nil // a visitor has changed the rules
	}
	return unlessRefused(s.decide(ctx, ref, demoVerdict{role: opsAgent.role, reason: "For the slow checkouts."}))
}
