package assistant

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// typedSecrets is what a user typed into a tool's form that neither the chat's page nor its model may be given.
type typedSecrets struct {
	// call is the form's call as it is to run. The chat's entries hold it masked.
	call     provider.Call
	redactor audit.Redactor
	// short finds the secrets that are too short for the redactor, where they stand as a word.
	short []*regexp.Regexp
}

// secretKeys returns the keys that the tool masks now, which is none if it is gone.
func (a *Assistant) secretKeys(ctx context.Context, workspaceID, name string) (rawjson.Names, error) {
	state, err := a.Guard.State(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	keys := rawjson.Names{}
	if tool := state.ToolsByName[name]; tool != nil {
		maps.Copy(keys, tool.Masked())
	}
	return keys, nil
}

// conceal masks, as the trail does, the arguments of a chat that began with a form, and wherever a result repeats them.
func (a *Assistant) conceal(ctx context.Context, chat *Chat) error {
	if len(chat.Entries) < 2 || !chat.Entries[0].Manual {
		return nil
	}
	call := &chat.Entries[1].Calls[0]
	keys, err := a.secretKeys(ctx, chat.WorkspaceID, call.Tool)
	if err != nil {
		return err
	}
	maps.Copy(keys, chat.Entries[0].SecretKeys)
	arguments := jsontext.Value(call.Arguments)
	chat.typed = typedSecrets{call: *call, redactor: audit.Redactor{Names: keys}, short: shortSecrets(arguments, keys)}
	call.Arguments = string(chat.typed.redactor.Learn(arguments))
	chat.Entries = chat.typed.mask(chat.Entries)
	return nil
}

func shortSecrets(arguments jsontext.Value, keys rawjson.Names) (found []*regexp.Regexp) {
	const maxFound = 16
	rawjson.Replace(arguments, func(key string, token jsontext.Value) jsontext.Value {
		if !keys.Has(key) || token.Kind() != '"' && token.Kind() != '0' || len(found) == maxFound {
			return nil
		}
		if text := rawjson.Plain(token); text != "" && len(text) < secrets.MinMaskedLength {
			found = append(found, regexp.MustCompile(`(^|[^\pL\pN])`+regexp.QuoteMeta(text)+`($|[^\pL\pN])`))
		}
		return nil
	})
	return found
}

// mask returns the entries with the secrets masked in tools' results.
func (s typedSecrets) mask(entries []Entry) []Entry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if entry.Role != provider.Tool {
			continue
		}
		text := s.redactor.MaskText(entry.Text)
		for _, secret := range s.short {
			text = secret.ReplaceAllString(text, "${1}"+secrets.Masked+"${2}")
		}
		entries[i].Text = text
	}
	return entries
}

// toRun is the call that an entry's call stands for.
func (c *Chat) toRun(call provider.Call) provider.Call {
	if c.turn()[0].Manual {
		return c.typed.call
	}
	return call
}
