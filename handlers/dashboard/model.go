package dashboard

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/views"
)

const modelPath = "/settings/assistant"

// ModelSettings shows which model the assistant uses.
func ModelSettings(v *Visit) error { return v.showModel(views.Form{}) }

func (v *Visit) showModel(form views.Form) error {
	settings, err := provider.Load(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	if form.SecretsDropped = form.Get("api_key") != ""; form.Values == nil {
		form = formOf("base_url", settings.BaseURL, "model", settings.Model, "max_tools", strconv.Itoa(cmp.Or(settings.MaxTools, provider.DefaultMaxTools)))
	}
	return v.render(views.ModelSettings(v.shell(), settings, form))
}

// SaveModel stores the model and asks it for one word, or removes it.
func SaveModel(v *Visit) error {
	if v.values().Has("remove") {
		v.Request().PostForm.Del("api_key") // the question would carry it back to the browser
		return v.ask(views.Question{
			Title: "Remove the model?", Yes: "Remove the model", Cancel: modelPath,
			Consequence: "Its key is erased. Nobody can chat with the assistant, or ask the site a question, until another is set.",
		}, func() error { return v.saveModel(provider.Spec{}) })
	}
	spec := provider.Spec{BaseURL: v.FormValue("base_url"), Model: v.FormValue("model")}
	if spec.MaxTools, _ = strconv.Atoi(strings.TrimSpace(v.FormValue("max_tools"))); spec.MaxTools == 0 {
		spec.MaxTools = -1 // refused, with the field marked
	}
	if key := v.FormValue("api_key"); key != "" {
		spec.APIKey = &key
	}
	return v.saveModel(spec)
}

func (v *Visit) saveModel(spec provider.Spec) error {
	err := v.change(func(c *models.Change) error {
		old, err := provider.Load(v.ctx, c, c.Workspace.ID)
		if err := cmp.Or(err, v.unchanged("the model", old.Fields())); err != nil {
			return err
		}
		return provider.Save(v.ctx, c, v.Key, spec)
	})
	if err != nil {
		return v.retry(err, v.showModel)
	}
	model, err := v.Assistant.Model(v.ctx, v.workspaceID())
	if err != nil {
		return err
	} else if !model.Settings.IsSet() {
		return v.done(modelPath, "No model is set.")
	}
	if _, err := model.Complete(v.ctx, []provider.Message{{Role: provider.User, Text: "Answer with the word OK."}}, nil, provider.Listener{}); err != nil {
		return v.warn(modelPath, "Saved, but "+err.Error())
	}
	return v.done(modelPath, "Saved. The model answered.")
}
