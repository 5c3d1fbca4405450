package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

// environment is the flags that every command takes.
type environment struct {
	Data        string `placeholder:"DIR" help:"Folder of the SQLite file and the key file. Default: behalf in your configuration folder."`
	DatabaseURL string `name:"database-url" placeholder:"URL" help:"Use PostgreSQL instead. Needs BEHALF_SECRET_KEY."`
	Workspace   string `placeholder:"NAME" help:"The workspace to act in, where there are several."`
}

func (e *environment) storage() (web.Storage, error) {
	storage := web.Storage{Dir: e.Data, DatabaseURL: e.DatabaseURL, SecretKey: os.Getenv("BEHALF_SECRET_KEY")}
	if storage.Dir != "" || storage.DatabaseURL != "" {
		return storage, nil
	}
	configDir, err := os.UserConfigDir()
	if err != nil {
		return storage, fmt.Errorf("give a data folder with --data: %w", err)
	}
	storage.Dir = filepath.Join(configDir, "behalf")
	return storage, nil
}

// withApp opens the app for one command. The server need not be running.
func (e *environment) withApp(ctx context.Context, config web.Config, fn func(*web.App) error) (err error) {
	mustExist := config.Storage.MustExist
	if config.Storage, err = e.storage(); err != nil {
		return err
	}
	config.Storage.MustExist = mustExist
	if config.Limits == (models.Limits{}) {
		config.Limits = models.DefaultLimits()
	}
	// A command reports its own troubles, so it logs warnings only while the database opens: they name a snapshot.
	var level slog.LevelVar
	if level.Set(slog.LevelWarn); config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &level}))
	}
	app, err := web.Open(ctx, config)
	if err != nil {
		return err
	}
	level.Set(slog.LevelError)
	return errors.Join(fn(app), app.Close())
}

// workspace is the one that --workspace names, or the only one.
func (e *environment) workspace(ctx context.Context, app *web.App) (*models.Workspace, error) {
	if e.Workspace != "" {
		return models.FindWorkspace(ctx, app.DB, e.Workspace)
	}
	workspaces, err := models.ListWorkspaces(ctx, app.DB)
	switch {
	case err != nil:
		return nil, err
	case len(workspaces) == 0:
		return nil, web.ErrNoWorkspace
	case len(workspaces) == 1:
		return workspaces[0], nil
	}
	names := make([]string, len(workspaces))
	for i, workspace := range workspaces {
		names[i] = workspace.Name
	}
	return nil, fmt.Errorf("there are several workspaces: choose one of %s with --workspace", strings.Join(names, ", "))
}

// existing configures the commands that have no business creating a database.
var existing = web.Config{Storage: web.Storage{MustExist: true}}

func (e *environment) inWorkspace(ctx context.Context, fn func(*web.App, *models.Workspace) error) error {
	return e.withApp(ctx, existing, func(app *web.App) error {
		workspace, err := e.workspace(ctx, app)
		if err != nil {
			return err
		}
		return fn(app, workspace)
	})
}

var operator = models.Operator(models.SurfaceCLI)

// change runs fn as the operator and, once it is committed, prints what fn returned.
func (e *environment) change(ctx context.Context, fn func(*web.App, *models.Change) (string, error)) error {
	return e.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		var report string
		err := app.DB.Change(ctx, workspace.ID, operator, func(c *models.Change) (err error) {
			report, err = fn(app, c)
			return err
		})
		if err == nil {
			fmt.Println(report)
		}
		return err
	})
}

// changeMember is change for a command about one member.
func (e *environment) changeMember(ctx context.Context, email string, fn func(*web.App, *models.Change, *models.Member) (string, error)) error {
	return e.change(ctx, func(app *web.App, c *models.Change) (string, error) {
		member, err := models.FindMember(ctx, c, c.Workspace.ID, email)
		if err != nil {
			return "", err
		}
		return fn(app, c, member)
	})
}
