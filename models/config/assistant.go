package config

import (
	"cmp"
	"context"

	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Assistant is the workspace's model.
type Assistant struct {
	BaseURL      string      `yaml:"base_url"`
	Model        string      `yaml:"model"`
	APIKey       *string     `yaml:"api_key,omitempty"`
	MaxTools     *int        `yaml:"max_tools,omitempty"`
	MaxToolBytes *int        `yaml:"max_tool_bytes,omitempty"`
	Extra        *JSONObject `yaml:"extra,omitempty"`
}

func (a application) assistant(ctx context.Context) error {
	if a.Assistant == nil && !a.prune {
		return nil
	}
	entry := cmp.Or(a.Assistant, new(Assistant))
	spec := provider.Spec{
		BaseURL: entry.BaseURL, Model: entry.Model, APIKey: entry.APIKey,
		MaxTools: entry.MaxTools, MaxToolBytes: entry.MaxToolBytes, Extra: (*provider.Extra)(entry.Extra),
	}
	if spec.APIKey != nil && *spec.APIKey == registry.KeepSecret {
		spec.APIKey = nil
	}
	if a.prune {
		spec.MaxTools = cmp.Or(spec.MaxTools, new(provider.DefaultMaxTools))
		spec.MaxToolBytes = cmp.Or(spec.MaxToolBytes, new(provider.DefaultMaxToolBytes))
		spec.Extra = cmp.Or(spec.Extra, new(provider.Extra))
	}
	return a.locate("/assistant", provider.Save(ctx, a.change, a.key, spec))
}

func describeAssistant(model *provider.Settings) *Assistant {
	if !model.IsSet() {
		return nil
	}
	entry := &Assistant{
		BaseURL: model.BaseURL, Model: model.Model, MaxTools: &model.MaxTools, MaxToolBytes: &model.MaxToolBytes,
	}
	if model.Extra != "" {
		entry.Extra = new(JSONObject(model.Extra))
	}
	return entry
}
