package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
)

type botCommand struct {
	Create   botCreateCommand   `cmd:"" help:"Add a bot, and print its client id and secret."`
	List     botListCommand     `cmd:"" help:"List the bots."`
	Transfer botTransferCommand `cmd:"" help:"Give a bot another owner, and print its new secret. The old one ends."`
	Rotate   botRotateCommand   `cmd:"" help:"Print a new secret for a bot. The old one ends, with its tokens."`
	Delete   botDeleteCommand   `cmd:"" help:"Delete a bot, and end its tokens."`
}

type botCreateCommand struct {
	Name  string   `arg:""`
	Owner string   `required:"" placeholder:"EMAIL" help:"The member whose rights it borrows."`
	Tools []string `placeholder:"TOOL" help:"Its tools, CONNECTION/reads or CONNECTION/*. Default: all that read."`
}

func (c *botCreateCommand) Run(ctx context.Context, env *environment) error {
	return env.change(ctx, func(_ *web.App, change *models.Change) (string, error) {
		owner, err := bots.FindOwner(ctx, change, c.Owner)
		if err != nil {
			return "", err
		}
		tools, err := c.tools(ctx, change)
		if err != nil {
			return "", err
		}
		bot, err := bots.Create(ctx, change, c.Name, owner, tools)
		if err != nil {
			return "", err
		}
		return newSecret(ctx, change, bot)
	})
}

func (c *botCreateCommand) tools(ctx context.Context, change *models.Change) (models.BotTools, error) {
	if c.Tools == nil {
		return bots.DefaultTools(), nil
	}
	// An empty variable in a script must not stand for every tool that reads.
	if len(c.Tools) == 0 {
		return models.BotTools{}, models.Invalid("tools", "--tools names no tool")
	}
	catalogue, err := registry.LoadCatalogue(ctx, change, change.Workspace.ID)
	if err != nil {
		return models.BotTools{}, err
	}
	return catalogue.Parse(c.Tools)
}

func newSecret(ctx context.Context, change *models.Change, bot *models.Bot) (string, error) {
	credentials, err := bots.Rotate(ctx, change, bot)
	return string(rawjson.Must(credentials)), err
}

type botListCommand struct{}

func (botListCommand) Run(ctx context.Context, env *environment) error {
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		state, err := app.Guard.State(ctx, workspace.ID)
		if err != nil {
			return err
		}
		if len(state.Bots) == 0 {
			fmt.Println("There are no bots.")
			return nil
		}
		catalogue, err := registry.LoadCatalogue(ctx, app.DB, workspace.ID)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, "NAME\tOWNER\tSTATUS\tCLIENT ID\tTOOLS") // Flush reports a failure
		for _, bot := range state.Bots {
			status := cmp.Or(string(state.StopOf(bot, time.Now())), state.PauseOf(bot), "active")
			tools := strings.Join(state.Offered(catalogue.Entries(bot.BotTools)), ", ")
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
				bot.Name, cmp.Or(bot.OwnerEmail, "-"), status, bot.ID, cmp.Or(tools, "nothing"))
		}
		return table.Flush()
	})
}

type botTransferCommand struct {
	Name  string `arg:""`
	Owner string `required:"" placeholder:"EMAIL" help:"Its new owner, who is told but not asked."`
}

func (c *botTransferCommand) Run(ctx context.Context, env *environment) error {
	return env.changeBot(ctx, c.Name, func(change *models.Change, bot *models.Bot) (string, error) {
		owner, err := bots.FindOwner(ctx, change, c.Owner)
		if err != nil {
			return "", err
		}
		if err := bots.Transfer(ctx, change, bot, owner); err != nil {
			return "", err
		}
		return newSecret(ctx, change, bot)
	})
}

type botRotateCommand struct {
	Name string `arg:""`
}

func (c *botRotateCommand) Run(ctx context.Context, env *environment) error {
	return env.changeBot(ctx, c.Name, func(change *models.Change, bot *models.Bot) (string, error) {
		return newSecret(ctx, change, bot)
	})
}

type botDeleteCommand struct {
	Name string `arg:""`
}

func (c *botDeleteCommand) Run(ctx context.Context, env *environment) error {
	return env.changeBot(ctx, c.Name, func(change *models.Change, bot *models.Bot) (string, error) {
		return "Deleted the bot " + bot.Name + ".", bots.Delete(ctx, change, bot)
	})
}

// changeBot is change for a command about one bot.
func (e *environment) changeBot(
	ctx context.Context, name string, fn func(*models.Change, *models.Bot) (string, error),
) error {
	return e.change(ctx, func(_ *web.App, c *models.Change) (string, error) {
		bot, err := models.FindBot(ctx, c, c.Workspace.ID, name)
		if err != nil {
			return "", err
		}
		return fn(c, bot)
	})
}
