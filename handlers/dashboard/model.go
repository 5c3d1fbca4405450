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
		form = formOf("base_url", settings.BaseURL, "model", settings.Model, "extra", string(settings.Extra),
			"max_tools", strconv.Itoa(cmp.Or(settings.MaxTools, provider.DefaultMaxTools)),
			"max_tool_bytes", strconv.Itoa(cmp.Or(settings.MaxToolBytes, provider.DefaultMaxToolBytes)))
	}
	return v.render(views.ModelSettings(v.shell(), settings, form))
}

// SaveModel stores the model and has it call a test tool, or removes it.
func SaveModel(v *Visit) error {
	if v.values().Has("remove") {
		v.Request().PostForm.Del("api_key") // the question would carry it back to the browser
		uses := "chat with the assistant"
		if v.State.Workspace.OffersSurface(models.SurfaceReader) {
			uses += ", or ask the site a question,"
		}
		return v.ask(views.Question{
			Title: "Remove the model?", Yes: "Remove the model", Cancel: modelPath,
			Consequence: "Its key is erased. Nobody can " + uses + " until another is set.",
		}, func() error { return v.saveModel(provider.Spec{}) })
	}
	spec := provider.Spec{
		BaseURL: v.FormValue("base_url"), Model: v.FormValue("model"), Extra: new(provider.Extra(v.FormValue("extra"))),
		MaxTools: v.toolLimit("max_tools"), MaxToolBytes: v.toolLimit("max_tool_bytes"),
	}
	if key := v.FormValue("api_key"); key != "" {
		spec.APIKey = &key
	}
	return v.saveModel(spec)
}

func (v *Visit) toolLimit(field string) *int {
	if !v.values().Has(field) {
		return nil
	}
	limit, _ := strconv.Atoi(strings.TrimSpace(v.FormValue(field))) // what is no number is refused as 0
	return &limit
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
	if err := model.Check(v.ctx); err != nil {
		return v.warn(modelPath, models.Sentence("Saved, but "+err.Error()))
	}
	return v.done(modelPath, "Saved. The model answered. It called a test tool and took its result.")
}
