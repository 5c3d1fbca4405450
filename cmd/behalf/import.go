package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/importer"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/web"
)

type importCommand struct {
	File        string   `arg:"" help:"A config of Claude, Cursor, VS Code, Gemini CLI, opencode or Codex, or - for standard input."`
	Access      []string `placeholder:"WHO=LEVEL" help:"Give access, such as role:editor=edit or ana@example.com=view. Without it, nobody gets any."`
	Environment string   `default:"production" placeholder:"E" help:"Of the new connections: development, staging or production (the default)."`
	DryRun      bool     `help:"Print what the file holds. Change nothing, and contact no server."`
	limitFlags  `group:"Limits"`
}

// contactsAtOnce is few, since each may be a download and a process.
const contactsAtOnce = 4

func (c *importCommand) Run(ctx context.Context, env *environment) error {
	access, err := c.levels()
	if err != nil {
		return err
	}
	storage, err := env.storage()
	if err != nil {
		return err
	}
	servers, err := c.read(storage.Dir)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	return env.withApp(ctx, web.Config{Limits: c.limits()}, func(app *web.App) error {
		workspace, err := env.workspaceName(ctx, app)
		if err != nil {
			return err
		}
		job := &importer.Import{
			Key: app.Key, BaseURL: app.BaseURL(), Servers: servers, WhyMissing: mcpconfig.Reference.WhyMissing,
			Environment: models.Environment(c.Environment), Access: access, GrantsLater: true,
			Change: func(fn func(*models.Change) error) error {
				return app.DB.ChangeOrCreate(ctx, workspace, operator, fn)
			},
			Rehearse: func(fn func(*models.Change) error) error { return app.DB.Rehearse(ctx, workspace, operator, fn) },
		}
		announce := sync.OnceFunc(func() { fmt.Println("Listing the servers' tools. A first download can take a minute.") })
		discover := func(ctx context.Context, connection *models.Connection) error {
			announce()
			return app.Guard.Connections.Discover(ctx, connection, operator)
		}
		var entries []*importer.Entry
		if c.DryRun {
			entries, err = job.Preview(ctx)
		} else {
			entries, err = job.Run(ctx, discover, contactsAtOnce)
		}
		if err != nil {
			return explainRefusal(ctx, env, app, err)
		}
		if err := c.report(linkTo(app, workspace), servers, entries); err != nil || c.DryRun {
			return err
		}
		return c.printNext(ctx, env, app, workspace, entries)
	})
}

// workspaceName is the workspace that --workspace names, the only one, or the one to create.
func (e *environment) workspaceName(ctx context.Context, app *web.App) (string, error) {
	if e.Workspace != "" {
		return e.Workspace, nil
	}
	only, err := e.workspace(ctx, app)
	if errors.Is(err, web.ErrNoWorkspace) {
		return models.DefaultWorkspace, nil
	} else if err != nil {
		return "", err
	}
	return only.Name, nil
}

func (c *importCommand) levels() (map[string]models.Level, error) {
	levels := map[string]models.Level{}
	for _, given := range c.Access {
		at := strings.LastIndex(given, "=")
		if at < 0 {
			return nil, fmt.Errorf("--access %s lacks its level: write it like role:editor=edit", given)
		}
		if _, isRepeated := levels[given[:at]]; isRepeated {
			return nil, fmt.Errorf("%s is given access twice", given[:at])
		}
		levels[given[:at]] = models.Level(given[at+1:])
	}
	return levels, nil
}

func (c *importCommand) read(dataFolder string) (_ []*mcpconfig.Server, err error) {
	source, path := os.Stdin, ""
	if c.File != "-" {
		if path, err = filepath.Abs(c.File); err != nil {
			return nil, err
		}
		if source, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err) // the caller names the file
		}
		defer func() { _ = source.Close() }() // only read
	}
	data, err := io.ReadAll(io.LimitReader(source, mcpconfig.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return mcpconfig.Read(data, mcpconfig.OnThisMachine(path, dataFolder))
}

func (c *importCommand) report(link linker, servers []*mcpconfig.Server, entries []*importer.Entry) error {
	for i, entry := range entries {
		fmt.Printf("%s: %s\n", entry.Name, c.headline(entry))
		for _, line := range c.details(link, servers[i], entry) {
			fmt.Println("  " + models.OneLine(line))
		}
	}
	isRefused := func(e *importer.Entry) bool { return e.Outcome == importer.Refused }
	found, outcomes := models.Plural(len(entries), "server"), importer.Summary(entries)
	if c.DryRun {
		fmt.Printf("Dry run. Found %s, which would be: %s. Nothing was changed or contacted.\n", found, outcomes)
	} else {
		fmt.Printf("Found %s: %s.\n", found, outcomes)
	}
	if slices.ContainsFunc(entries, isRefused) && !slices.ContainsFunc(entries, (*importer.Entry).Exists) {
		return errors.New("none of the file's servers can be imported")
	}
	return nil
}

func (c *importCommand) headline(entry *importer.Entry) string {
	switch {
	case entry.Reason != "":
		return fmt.Sprintf("%s, because %s", entry.Outcome, entry.Reason)
	case entry.Outcome == importer.Present:
		return string(entry.Outcome)
	case c.DryRun:
		return fmt.Sprintf("would be %s (%s)", entry.Outcome, c.Environment)
	}
	return fmt.Sprintf("%s (%s)", entry.Outcome, c.Environment)
}

func (c *importCommand) details(link linker, server *mcpconfig.Server, entry *importer.Entry) []string {
	if !entry.Exists() {
		return nil
	}
	lines := append([]string{entry.Address}, entry.Notes...)
	if entry.Outcome == importer.Kept {
		return lines
	}
	var taken []string
	for _, need := range server.Needs {
		if need.Given && need.Kind != mcpconfig.Folder {
			taken = append(taken, need.String())
		}
	}
	if len(taken) > 0 && entry.Changes() {
		lines = append(lines, "It takes from this machine: "+strings.Join(taken, ", ")+".")
	}
	if entry.Granted {
		lines = append(lines, "Access: "+strings.Join(c.Access, ", "))
	}
	switch {
	case entry.Disabled:
		lines = append(lines, "It is disabled. Enable it at "+link("/connections/"+entry.Name+"/edit"))
	case entry.SignsIn && !entry.IsListed():
		lines = append(lines, "It wants OAuth. Next, each member with access connects their account at "+
			link("/accounts/"+entry.Name), "Its tools are listed and accepted when the first one has.")
	case entry.Failure != "":
		lines = append(lines, strings.Split("It is saved, but its tools could not be listed: "+entry.Failure, "\n")...)
	case !c.DryRun && entry.IsListed():
		lines = append(lines, entry.ToolCount())
		if len(entry.Tools) > 0 && entry.Outcome != importer.Present {
			lines = append(lines, strings.Join(entry.Tools, ", "))
		}
	}
	return lines
}
