// Package provider talks to a workspace's language model, over OpenAI-compatible Chat Completions.
package provider

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/uptrace/bun"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// DefaultMaxTools is the most tools that hosted providers commonly take in one request.
const DefaultMaxTools = 128

const highestMaxTools = 100_000

// Settings says which model a workspace uses.
type Settings struct {
	bun.BaseModel `bun:"table:providers"`

	WorkspaceID string `bun:",pk"`
	BaseURL     string `bun:"base_url"`
	Model       string
	MaxTools    int
	ByOperator  bool // the operator set BaseURL, so it may be a private address
	SealedKey   []byte
}

// Load returns the workspace's settings. With no model set, they are empty.
func Load(ctx context.Context, q models.Querier, workspaceID string) (*Settings, error) {
	settings := &Settings{WorkspaceID: workspaceID}
	if err := q.NewSelect().Model(settings).WherePK().Scan(ctx); !errors.Is(err, sql.ErrNoRows) {
		return settings, err
	}
	return settings, nil
}

// IsSet reports whether there is a model.
func (s *Settings) IsSet() bool { return s.Model != "" }

func (s *Settings) keyPlace() string { return "model key " + s.WorkspaceID }

// Fields describes the settings for the trail.
func (s *Settings) Fields() models.Fields {
	if !s.IsSet() {
		return models.Fields{}
	}
	return models.Fields{"base_url": s.BaseURL, "model": s.Model, "max_tools": strconv.Itoa(s.MaxTools), "has key": strconv.FormatBool(len(s.SealedKey) > 0)}
}

// Spec is what a file or a form says. With neither a base URL nor a model, it removes the model.
type Spec struct {
	BaseURL  string `yaml:"base_url"`
	Model    string `yaml:"model"`
	MaxTools int    `yaml:"max_tools,omitempty"`
	// APIKey replaces the stored key. Nil keeps it, unless the base URL changes.
	APIKey *string `yaml:"api_key,omitempty"`
}

// Save stores the settings. A new address erases the key, so that nobody can steer it to another server.
func Save(ctx context.Context, c *models.Change, key *secrets.Key, spec Spec) error {
	old, err := Load(ctx, c, c.Workspace.ID)
	if err := cmp.Or(c.Actor.Require(models.SettingsManage), err); err != nil {
		return err
	}
	settings, err := spec.appliedTo(*old)
	if err != nil {
		return err
	}
	if settings.BaseURL != old.BaseURL {
		settings.ByOperator, settings.SealedKey = c.Actor.Operator, nil
	}
	stored, err := settings.apiKey(key)
	if err != nil {
		return err
	}
	given := strings.TrimSpace(*cmp.Or(spec.APIKey, &stored))
	if !httpguts.ValidHeaderFieldValue(given) {
		return models.Invalid("api_key", "the key holds a line break or another control character")
	}
	if settings.SealedKey = nil; given != "" && settings.IsSet() {
		settings.SealedKey = key.Seal([]byte(given), settings.keyPlace())
	}
	after := settings.Fields()
	if given != stored && settings.IsSet() {
		after["secrets changed"] = "api_key"
	}
	if maps.Equal(old.Fields(), after) {
		return nil
	}
	if _, err := c.NewInsert().Model(settings).On("CONFLICT (workspace_id) DO UPDATE").Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "assistant.settings", c.Workspace.Name, old.Fields(), after)
}

func (spec Spec) appliedTo(settings Settings) (_ *Settings, err error) {
	settings.BaseURL = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(spec.BaseURL), "/"), "/chat/completions")
	settings.MaxTools = cmp.Or(spec.MaxTools, DefaultMaxTools)
	if settings.Model, err = models.CleanText("model", spec.Model, 200); err != nil || settings.BaseURL+settings.Model == "" {
		return &settings, err
	}
	switch address, err := url.Parse(settings.BaseURL); {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || address.User != nil || address.RawQuery != "":
		return nil, models.Invalid("base_url", "the base_url must be of the form https://host/v1, with no password or query")
	case settings.Model == "":
		return nil, models.Invalid("model", "name the model")
	case settings.MaxTools < 1 || settings.MaxTools > highestMaxTools:
		return nil, models.Invalid("max_tools", "max_tools must be a whole number from 1 to %d", highestMaxTools)
	}
	return &settings, nil
}

func (s *Settings) apiKey(key *secrets.Key) (string, error) {
	if len(s.SealedKey) == 0 {
		return "", nil
	}
	plain, err := key.Open(s.SealedKey, s.keyPlace())
	return string(plain), err
}
