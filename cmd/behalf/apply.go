package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/web"
)

type applyCommand struct {
	File       string `arg:"" help:"A YAML file, or - for standard input."`
	DryRun     bool   `help:"Print what would change and its impact, and change nothing."`
	Prune      bool   `help:"Also remove the members, roles, rules, connections, webhooks, bots, tool settings and model that the file does not name."`
	limitFlags `group:"Limits"`
}

func (c *applyCommand) Run(ctx context.Context, env *environment) error {
	file, err := c.read()
	if err != nil {
		return err
	}
	return env.withApp(ctx, web.Config{Limits: c.limits()}, func(app *web.App) error {
		if err := file.Resolve(filepath.Dir(c.File), app.Guard.Connections.ReadDocument); err != nil {
			return fmt.Errorf("%s: %w (nothing was changed)", c.File, err)
		}
		name := env.Workspace
		if name == "" {
			only, err := env.workspace(ctx, app)
			if err != nil && !errors.Is(err, web.ErrNoWorkspace) {
				return err
			}
			name = cmp.Or(only, &models.Workspace{Name: models.DefaultWorkspace}).Name
		}
		if c.DryRun {
			return c.rehearse(ctx, app, name, file)
		}
		applied, err := c.apply(ctx, app, name, file)
		if err != nil {
			return err
		}
		if err := discover(ctx, app, applied.Workspace.ID, file); err != nil {
			return err
		}
		state, err := app.Guard.State(ctx, applied.Workspace.ID)
		if err != nil {
			return err
		}
		printWarnings(c.warnings(file, state))
		botWarnings, err := file.BotWarnings(ctx, app.DB, applied.Workspace.ID)
		if err != nil {
			return err
		}
		printWarnings(botWarnings)
		if len(file.Members) == 0 {
			return nil
		}
		return reportNewcomers(ctx, app, applied.Workspace.ID)
	})
}

// reportNewcomers says how the members who have no way in get one. With a provider, they just sign on.
func reportNewcomers(ctx context.Context, app *web.App, workspaceID string) error {
	if provider, err := sso.LoadProvider(ctx, app.DB); err != nil || provider.IsSet() {
		return err
	}
	newcomers, err := accounts.Newcomers(ctx, app.DB, workspaceID)
	if len(newcomers) > 0 {
		fmt.Printf("%s cannot sign in yet. Invite them at %s/members, or run: behalf user password-link --cannot-sign-in\n",
			models.Plural(len(newcomers), "member"), app.BaseURL())
	}
	return err
}

// apply changes the workspace, and prints what it changed.
func (c *applyCommand) apply(
	ctx context.Context, app *web.App, workspace string, file *config.File,
) (applied *models.Change, err error) {
	err = app.DB.ChangeIfNeeded(ctx, workspace, operator, func(change *models.Change) error {
		applied = change
		return file.Apply(ctx, change, app.Key, app.Registry, c.Prune)
	})
	if err != nil {
		return nil, c.refusal(err)
	}
	c.report(applied.Events)
	return applied, nil
}

func (c *applyCommand) refusal(err error) error {
	return fmt.Errorf("%s: %w (nothing was changed)%s", c.File, err, excerptOf(err))
}

// excerptOf is the lines that point at a mistake in a rule's condition. Any other error has none.
func excerptOf(err error) string {
	if mistake, ok := errors.AsType[*policy.ConditionError](err); ok && mistake.HasPlace() {
		return "\n" + mistake.Excerpt().String()
	}
	return ""
}

func (c *applyCommand) rehearse(ctx context.Context, app *web.App, workspace string, file *config.File) error {
	reviewer := impact.Reviewer{
		DB: app.DB, Key: app.Key, Registry: app.Registry, Chain: app.Chain,
		WouldCancel: app.Guard.Cards.WouldCancel, Foresee: app.Guard.Connections.Foresee,
	}
	var trial *impact.Trial
	var events []*models.AdminEvent
	err := app.DB.Rehearse(ctx, workspace, operator, func(change *models.Change) error {
		before, err := app.Registry.Load(ctx, change, change.Workspace.ID)
		if err != nil {
			return err
		}
		apply := func() error { return file.Apply(ctx, change, app.Key, app.Registry, c.Prune) }
		trial, err = reviewer.Try(ctx, change, before, apply)
		events = change.Events
		return err
	})
	if err != nil {
		return c.refusal(err)
	}
	c.report(events)
	if len(trial.Events) == 0 {
		return nil
	}
	report, err := reviewer.Measure(ctx, trial)
	if err != nil {
		return err
	}
	fmt.Println(report)
	printWarnings(report.Warnings)
	printWarnings(models.Without(c.warnings(file, trial.After), report.Warnings))
	return nil
}

// warnings speaks of rules only if the file can have changed them, or who approves under them.
func (c *applyCommand) warnings(file *config.File, state *policy.State) (warnings []string) {
	if c.Prune || len(file.Rules)+len(file.Members) > 0 {
		warnings = impact.RuleWarnings(new(policy.State), state)
	}
	for _, entry := range file.Roles {
		if role := models.RoleNamed(state.Roles, entry.Name); role != nil && role.Warning() != "" {
			warnings = append(warnings, role.Warning())
		}
	}
	for _, tool := range state.Tools {
		if err := registry.CheckCard(tool, tool.Settings); err != nil {
			warnings = append(warnings, fmt.Sprintf("the cards of %s will be incomplete: %s", tool.Name, err))
		}
	}
	return warnings
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "behalf: warning:", warning)
	}
}

func (c *applyCommand) read() (file *config.File, err error) {
	source := os.Stdin
	if c.File != "-" {
		if source, err = os.Open(c.File); err != nil {
			return nil, err
		}
		defer func() { _ = source.Close() }() // only read
	}
	if file, err = config.Parse(source, os.LookupEnv); err != nil {
		return nil, fmt.Errorf("%s: %w", c.File, err)
	}
	return file, nil
}

func (c *applyCommand) report(events []*models.AdminEvent) {
	for _, event := range events {
		fmt.Println(event)
	}
	switch {
	case len(events) == 0:
		fmt.Println("Nothing to change.")
	case c.DryRun:
		fmt.Printf("Dry run: %s would be made. Nothing was changed.\n", models.Plural(len(events), "change"))
	default:
		fmt.Printf("Made %s.\n", models.Plural(len(events), "change"))
	}
}

// discover lists the tools of the file's connections, so that they work as soon as the command returns.
// One that cannot be reached is a warning: it is saved, and the server keeps trying.
func discover(ctx context.Context, app *web.App, workspaceID string, file *config.File) error {
	for _, entry := range file.Connections {
		connection, err := models.FindConnection(ctx, app.DB, workspaceID, entry.Name)
		if err != nil {
			return err
		}
		if connection.Disabled {
			continue
		}
		if err := app.Guard.Connections.Discover(ctx, connection, operator); models.HasCode(err, models.CodeConflict) {
			fmt.Fprintf(os.Stderr, "behalf: warning: %s is saved, but its tools could not be listed: %s\n", entry.Name, err)
			continue
		} else if err != nil {
			return err
		}
		state, err := app.Guard.State(ctx, workspaceID)
		if err != nil {
			return err
		}
		if found := state.Connection(entry.Name); found != nil {
			reportTools(linkTo(app, state.Workspace.Name), found, entry)
		}
		if err := warnOfSandbox(ctx, app, connection); err != nil {
			return err
		}
	}
	return nil
}

func reportTools(link linker, connection *policy.Connection, entry config.Connection) {
	accepted := connection.InState(models.ToolAccepted)
	fmt.Printf("%s: %s accepted", connection.Name, policy.Summary(accepted))
	if withheld := len(connection.Withheld()); withheld > 0 {
		fmt.Printf(", %d withheld; review them at %s", withheld, link("/connections/"+connection.Name))
	}
	fmt.Println()
	if unusable := connection.InState(models.ToolUnusable); len(unusable) > 0 {
		fmt.Fprintf(os.Stderr, "behalf: warning: %s of %s cannot be served; its page says why\n", policy.Summary(unusable), connection.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(entry.Tools)) {
		offered := slices.ContainsFunc(connection.Tools, func(tool *policy.Tool) bool { return tool.UpstreamName == name })
		if !offered && !registry.StandsForOthers(name) {
			fmt.Fprintf(os.Stderr, "behalf: warning: %s offers no tool named %q; tools are set by their upstream name, without the prefix\n", connection.Name, name)
		}
	}
}
