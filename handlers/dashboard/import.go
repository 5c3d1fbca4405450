package dashboard

import (
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/importer"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/views"
)

const (
	// maxPasted leaves room to send the config again, sealed, with the preview.
	maxPasted = 512 << 10
	// testsAtOnce is how many of an import's connections the page waits for at a time.
	testsAtOnce = 8
)

// ImportPage shows the box for an MCP client's config.
func ImportPage(v *Visit) error { return v.showImport(formOf("level", string(models.LevelEdit))) }

func (v *Visit) showImport(form views.Form) error {
	return v.render(views.ImportForm(v.shell(), withoutConfig(form), v.State.Roles))
}

// withoutConfig keeps a pasted config, and the values given for it, out of the page.
func withoutConfig(form views.Form) views.Form {
	form.SecretsDropped = form.Get(mcpconfig.Field) != "" || form.Has(sealedFieldsField)
	form.Values = maps.Clone(form.Values)
	maps.DeleteFunc(form.Values, func(name string, _ []string) bool {
		return name == mcpconfig.Field || strings.HasPrefix(name, views.ImportValuePrefix)
	})
	return form
}

// Import shows what a pasted config holds, and imports it once the operator has agreed to exactly that.
func Import(v *Visit) error {
	hasNewValues := len(v.typedValues()) > 0 // before the earlier ones join them
	job, err := v.pastedImport()
	if err != nil {
		return v.retry(err, v.showImport)
	}
	entries, err := job.Preview(v.ctx)
	if err != nil {
		return v.retry(err, v.showImport)
	}
	report := views.ImportReport{Entries: entries, Environment: job.Environment, Access: job.Access}
	if v.FormValue(views.ConfirmedField) != report.Stamp() {
		return v.previewImport(report, job.Servers, hasNewValues)
	}
	test := func(ctx context.Context, connection *models.Connection) error {
		return v.Guard.Connections.Test(ctx, connection, v.Actor)
	}
	if report.Entries, err = job.Run(v.ctx, test, testsAtOnce); err != nil {
		return v.retry(err, v.showImport)
	}
	return v.render(views.Imported(v.shell(), report, v.firstRunStage() != models.FirstRunOver))
}

func (v *Visit) previewImport(report views.ImportReport, servers []*mcpconfig.Server, hasNewValues bool) error {
	once.DidNothing(v)
	sealed, err := v.sealForm(v.importPlace(), nil)
	if err != nil {
		return err
	}
	return v.render(views.ImportPreview(v.shell(), views.ImportPreviewPage{
		ImportReport: report, Needs: mcpconfig.NeedsOf(servers), Fields: sealed,
		Outdated: v.values().Has(views.ConfirmedField), HasNewValues: hasNewValues,
	}))
}

// importPlace binds the sealed config to its author and workspace.
func (v *Visit) importPlace() string {
	return "import of " + v.Actor.UserID + " into " + v.workspaceID()
}

// pastedImport reads the form. The config's variables and files are only what is typed: never the server's own.
func (v *Visit) pastedImport() (*importer.Import, error) {
	if err := v.openPreviewedForm(); err != nil {
		return nil, err
	}
	config, environment := v.values().Get(mcpconfig.Field), v.values().Get("environment")
	if len(config) > maxPasted {
		return nil, models.Invalid(mcpconfig.Field,
			"the config is larger than the limit of %s: paste only its servers, or use behalf import", models.ByteSize(maxPasted))
	} else if environment == "" {
		return nil, models.Invalid("environment", "choose an environment: rules go by it to decide which calls need approval")
	}
	lookup := func(reference mcpconfig.Reference) (string, bool) {
		value := strings.TrimSpace(v.values().Get(views.ImportValueField(reference)))
		return value, value != "" && (reference.Kind != mcpconfig.Folder || filepath.IsAbs(value))
	}
	servers, err := mcpconfig.Read([]byte(config), mcpconfig.Source{Lookup: lookup})
	if err != nil {
		return nil, err
	}
	job := &importer.Import{
		Key: v.Key, BaseURL: v.BaseURL, Change: v.change, Servers: servers, Environment: models.Environment(environment),
		WhyMissing: whyMissing, Rehearse: v.try,
	}
	if subject := v.values().Get("subject"); subject != "" {
		job.Access = map[string]models.Level{subject: models.Level(v.values().Get("level"))}
	}
	return job, nil
}

func whyMissing(reference mcpconfig.Reference) string {
	if reference.Kind == mcpconfig.Folder {
		return reference.String() + " is needed, as a full path"
	}
	return reference.String() + " has no value"
}

// openPreviewedForm brings back what a preview carried. A value that was typed there replaces the earlier one.
func (v *Visit) openPreviewedForm() error {
	if !v.values().Has(sealedFieldsField) {
		return nil
	}
	typed := v.typedValues()
	_, err := v.openForm(v.importPlace())
	maps.Copy(v.values(), typed)
	return err
}

// typedValues returns the form's values for what the config refers to.
func (v *Visit) typedValues() url.Values {
	typed := url.Values{}
	for name, values := range v.values() {
		if strings.HasPrefix(name, views.ImportValuePrefix) && values[0] != "" {
			typed[name] = values
		}
	}
	return typed
}
