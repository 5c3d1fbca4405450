package main

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
)

type explainCommand struct {
	Email   string `arg:""`
	Tool    string `arg:"" help:"The tool's name, as agents see it."`
	Surface string `default:"mcp" enum:"mcp,assistant,reader" help:"Where the call would come from: mcp, assistant or reader."`
	Args    string `placeholder:"JSON" help:"The call's arguments. Without them, gate 8 is skipped."`
	JSON    bool   `name:"json" help:"Print one JSON object."`
}

func (c *explainCommand) Run(ctx context.Context, env *environment) error {
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		question := guard.Question{WorkspaceID: workspace.ID, Surface: models.Surface(c.Surface), Tool: c.Tool}
		// An address with no account is no member, which gate 3 says.
		if user, err := models.FindUser(ctx, app.DB, c.Email); err == nil {
			question.UserID = user.ID
		} else if !models.HasCode(err, models.CodeNotFound) {
			return err
		}
		if c.Args != "" {
			question.Arguments = jsontext.Value(c.Args)
		}
		decision, err := app.Guard.Explain(ctx, question)
		if err != nil {
			return err
		}
		explanation := decision.Explain()
		if c.JSON {
			fmt.Println(rawjson.Must(explanation))
			return nil
		}
		for _, step := range explanation.Trace {
			fmt.Printf("%2d  %-18s %-8s %s\n", step.Gate, step.Name, step.Verdict, step.Detail)
		}
		fmt.Printf("\nOutcome: %s\n", explanation.Outcome)
		if explanation.Error != "" {
			fmt.Printf("Error:   %s\nThe agent is told: %s\n", explanation.Error, explanation.Message)
		}
		return nil
	})
}
