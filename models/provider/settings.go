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

// The limits on the tools of one request.
const (
	// DefaultMaxTools is the most that hosted providers commonly take.
	DefaultMaxTools     = 128
	DefaultMaxToolBytes = 32 << 10

	highestMaxTools     = 100_000
	lowestMaxToolBytes  = 4 << 10 // the search tools need room
	highestMaxToolBytes = 16 << 20
)

// Settings says which model a workspace uses.
type Settings struct {
	bun.BaseModel `bun:"table:providers"`

	WorkspaceID  string `bun:",pk"`
	BaseURL      string `bun:"base_url"`
	Model        string
	MaxTools     int
	MaxToolBytes int
	Extra        Extra
	ByOperator   bool // the operator set BaseURL, so it may be a private address
	SealedKey    []byte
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

func (s *Settings) author() string { return models.Digest(s.BaseURL + "\n" + s.Model)[:16] }

func (s *Settings) keyPlace() string { return "model key " + s.WorkspaceID }

// Fields describes the settings for the trail.
func (s *Settings) Fields() models.Fields {
	if !s.IsSet() {
		return models.Fields{}
	}
	fields := models.Fields{
		"base_url": s.BaseURL, "model": s.Model, "has key": strconv.FormatBool(len(s.SealedKey) > 0),
		"max_tools": strconv.Itoa(s.MaxTools), "max_tool_bytes": strconv.Itoa(s.MaxToolBytes),
	}
	if s.Extra != "" {
		fields["extra"] = string(s.Extra)
	}
	return fields
}

// Spec is what a file or a form says. With neither a base URL nor a model, it removes the model.
// A limit or an Extra that is nil stays as it is.
type Spec struct {
	BaseURL, Model         string
	MaxTools, MaxToolBytes *int
	Extra                  *Extra
	// APIKey replaces the stored key. Nil keeps it, unless the base URL changes.
	APIKey *string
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
	if !settings.IsSet() {
		settings.MaxTools, settings.MaxToolBytes, settings.Extra = DefaultMaxTools, DefaultMaxToolBytes, ""
	}
	settings.MaxTools = *cmp.Or(spec.MaxTools, &settings.MaxTools)
	settings.MaxToolBytes = *cmp.Or(spec.MaxToolBytes, &settings.MaxToolBytes)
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
	case settings.MaxToolBytes < lowestMaxToolBytes || settings.MaxToolBytes > highestMaxToolBytes:
		return nil, models.Invalid("max_tool_bytes", "max_tool_bytes must be a whole number from %d to %d",
			lowestMaxToolBytes, highestMaxToolBytes)
	}
	settings.Extra, err = cmp.Or(spec.Extra, &settings.Extra).cleaned()
	return &settings, err
}

func (s *Settings) apiKey(key *secrets.Key) (string, error) {
	if len(s.SealedKey) == 0 {
		return "", nil
	}
	plain, err := key.Open(s.SealedKey, s.keyPlace())
	return string(plain), err
}
