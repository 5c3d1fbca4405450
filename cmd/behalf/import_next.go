package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/importer"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/web"
)

// printNext says what still stands between the imported servers and an agent's call.
func (c *importCommand) printNext(
	ctx context.Context, env *environment, app *web.App, name string, entries []*importer.Entry,
) error {
	workspace, err := models.FindWorkspace(ctx, app.DB, name)
	if err != nil {
		return err
	}
	state, err := app.Guard.State(ctx, workspace.ID)
	if err != nil {
		return err
	}
	setup, err := env.setupAdvice(ctx, app)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if connection := state.Connection(entry.Name); connection != nil && entry.Failure == "" {
			if err := warnOfSandbox(ctx, app, connection.Connection); err != nil {
				return err
			}
		}
	}
	link := linkTo(app, name)
	closed := slices.DeleteFunc(slices.Clone(entries), func(e *importer.Entry) bool {
		connection := state.Connection(e.Name)
		return !e.Exists() || connection == nil || len(connection.Access) > 0
	})
	if len(closed) > 0 {
		c.printClosed(env, state, link, closed)
	}
	isUsable := func(e *importer.Entry) bool { return len(e.Tools) > 0 && !slices.Contains(closed, e) }
	switch {
	case setup != "":
		fmt.Printf("\n%s\n", setup)
	case slices.ContainsFunc(entries, isUsable):
		fmt.Printf("\nNext, connect your client at %s\n", link("/connect"))
		fmt.Println("Then remove these servers from its own config, or it can go around Behalf.")
	}
	return nil
}

// printClosed is for the entries whose access list is empty.
func (c *importCommand) printClosed(env *environment, state *policy.State, link linker, closed []*importer.Entry) {
	names := make([]string, len(closed))
	for i, entry := range closed {
		names[i] = entry.Name
	}
	fmt.Printf("\nNobody gets access to %s, not even an admin. ", strings.Join(names, ", "))
	if slices.ContainsFunc(closed, func(e *importer.Entry) bool { return !e.IsAsImported() }) {
		fmt.Printf("Give it at %s\n", link("/connections"))
		return
	}
	who, subject := "admins", models.RolePrefix+models.RoleAdmin
	if len(state.Roster) == 1 {
		who, subject = state.Roster[0].User.Email, state.Roster[0].User.Email
	}
	words := []string{c.File, "--access", subject + "=" + string(models.LevelEdit)}
	if c.Environment != string(models.Production) {
		words = append(words, "--environment", c.Environment)
	}
	if env.Workspace != "" {
		words = append(words, "--workspace", env.Workspace)
	}
	line := "behalf import " + shellquote.Join(words...) + env.storageFlags()
	fmt.Printf("To let %s read and write, run:\n\n  %s\n", who, line)
}

// explainRefusal adds the way out to a refusal of --access that may only come too early, or in the wrong folder.
func explainRefusal(ctx context.Context, env *environment, app *web.App, refusal error) error {
	if coded, isCoded := errors.AsType[*models.Error](refusal); !isCoded || coded.Field != models.AccessField {
		return refusal
	}
	setup, err := env.setupAdvice(ctx, app)
	if err != nil || setup == "" {
		return refusal
	}
	const hint = "Nothing was imported. --access role:admin=edit works before there are members."
	return fmt.Errorf("%w\n%s\n%s", refusal, hint, setup)
}
