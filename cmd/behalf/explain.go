package main

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
)

type explainCommand struct {
	Email   string `arg:""`
	Tool    string `arg:"" help:"The tool's name, as agents see it."`
	Surface string `default:"mcp" enum:"mcp,assistant,reader" help:"Where the call would come from: mcp, assistant or reader."`
	Client  string `placeholder:"NAME" help:"Ask under the newest grant of this client. Without it, every client of the member is asked."`
	Args    string `placeholder:"JSON" help:"The call's arguments. Without them, gate 8 is skipped."`
	JSON    bool   `name:"json" help:"Print one JSON object."`
}

func (c *explainCommand) Run(ctx context.Context, env *environment) error {
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		question := guard.Question{
			WorkspaceID: workspace.ID, Email: c.Email, Surface: models.Surface(c.Surface), Tool: c.Tool, Client: c.Client,
		}
		if c.Args != "" {
			question.Arguments = jsontext.Value(c.Args)
		}
		answers, err := app.Guard.Explain(ctx, models.Operator(models.SurfaceCLI), question)
		if err != nil {
			return err
		}
		if c.JSON {
			fmt.Println(rawjson.Must(answers.Explain()))
			return nil
		}
		printClients(answers)
		printAnswer(answers)
		return nil
	})
}

func printClients(answers guard.Answers) {
	if !answers.HasOthers() {
		return
	}
	for _, answer := range answers.Clients {
		fmt.Printf("%-24s %-18s %s\n", models.OneLine(answer.Grant.Client), answer.Grant.ID, answer.Summary())
	}
	if answers.Omitted > 0 {
		fmt.Printf("and %d more: name one with --client\n", answers.Omitted)
	}
	fmt.Println()
}

func printAnswer(answers guard.Answers) {
	answer := answers.Chosen
	if grant := answer.Grant; grant != nil && grant.ID != "" {
		fmt.Printf("Through %s (%s):\n", models.OneLine(grant.Client), grant.ID)
	} else if grant != nil && answers.HasOthers() {
		fmt.Println("Only bots are connected: name one with --client. Through a new client, with every tool:")
	} else if grant != nil {
		fmt.Println("No client is connected. Through a new one, with every tool:")
	}
	deciding := answer.Deciding()
	for _, step := range deciding.Trace.Named() {
		fmt.Printf("%2d  %-18s %-8s %s\n", step.Gate, step.Name, step.Verdict, step.Detail)
	}
	if answer.Doubt != "" {
		fmt.Printf("\nOutcome: %s\n%s If that is no obstacle: %s\n", answer.Summary(), answer.Doubt, answer.Outcome)
		return
	}
	fmt.Printf("\nOutcome: %s\n", answer.Outcome)
	if answer.WaitsForPasskey() {
		fmt.Println("Each approval needs a passkey.")
	}
	if answer.Obstacle == nil {
		return
	}
	if answer.Outcome != policy.Refuse {
		fmt.Println("Once confirmed, it is refused.")
	}
	fmt.Printf("Error:   %s\nThe agent is told: %s\n", deciding.Code, deciding.Message)
	for _, fix := range answer.Fixes {
		fmt.Printf("Fix:     %s. Who can: %s\n", fix.Change, fix.Who)
	}
}
