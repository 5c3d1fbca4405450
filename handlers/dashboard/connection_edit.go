package dashboard

import (
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// EditConnection shows a connection's settings.
func EditConnection(v *Visit) error { return v.showConnectionEditor(formOf()) }

// showConnectionEditor fills whichever of the page's forms was not the one submitted.
func (v *Visit) showConnectionEditor(form views.Form) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	// A checkbox that is not ticked is not sent. The field beside it tells whether its form was.
	unticked := map[string]bool{"read_only": form.Has("dsn"), "redact_kinds": form.Has("redact")}
	for name, stored := range connectionForm(row.Connection.Connection).Values {
		if !form.Has(name) && !unticked[name] {
			form.Values[name] = stored
		}
	}
	return v.render(views.ConnectionEditor(v.shell(), row, withoutSecrets(form), v.Personal.CallbackURL(v.State.Workspace.Name, row.Name)))
}

func connectionForm(c *models.Connection) views.Form {
	kept := func(names []string, separator string) (lines string) {
		for _, name := range names {
			lines += name + separator + registry.KeepSecret + "\n"
		}
		return lines
	}
	form := formOf("environment", string(c.Environment), "prefix", c.Prefix, "record", string(c.Record), "untrusted", strconv.FormatBool(c.Untrusted), "max_calls", strconv.Itoa(c.MaxCalls),
		"url", registry.Editable(c.URL), "command", registry.Editable(models.JoinCommand(c.Command)), "headers", kept(c.HeaderNames, ": "), "env", kept(c.EnvNames, "="),
		"plain", strings.Join(c.Masking.Plain, ", "), "secret", strings.Join(c.Masking.Secret, ", "),
		"dsn", registry.KeepSecret, "read_only", strconv.FormatBool(c.ReadOnly),
		"tags", strings.Join(c.Operations.Tags, ", "), "search", c.Operations.Search, "block", strings.Join(c.Operations.Block, ", "),
		"ca", c.CA, "sharing", string(c.Sharing), "mode", string(c.Identity.Mode), "scopes", strings.Join(c.Identity.Scopes, " "))
	for name, value := range identityFields(new(c.Identity)) {
		form.Set(name, *value)
	}
	fillRedaction(form, c.Redact)
	if c.FetchesSpec() {
		form.Set("spec", registry.Editable(c.Spec))
	} else {
		form.Set("stored", "With neither, "+c.Spec+" stays.")
	}
	return form
}

func (v *Visit) proposeConnectionEdit(p proposal, fn func(*models.Change, *models.Connection) error) error {
	p.form = v.showConnectionEditor
	return v.proposeForConnection(p, func(c *models.Change, connection *policy.Connection) error {
		if err := v.unchanged(connection.Name, views.ConnectionStamp(connection.Connection)); err != nil {
			return err
		}
		return fn(c, connection.Connection)
	})
}

func (v *Visit) proposeSpec(title, done string, spec registry.ConnectionSpec) error {
	spec.Name = v.Param("name")
	return v.proposeConnectionEdit(proposal{title: title, done: done}, func(c *models.Change, _ *models.Connection) error {
		_, err := registry.SaveConnection(v.ctx, c, v.Key, spec)
		return err
	})
}

// UpdateConnection saves what decides how a connection's tools are named and gated.
func UpdateConnection(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	calls, _ := strconv.Atoi(v.FormValue("max_calls")) // anything else is 0, which is refused
	return v.proposeSpec("Change a connection", "The connection is saved.", registry.ConnectionSpec{
		MaxCalls:    &calls,
		Environment: models.Environment(v.FormValue("environment")), Prefix: new(strings.TrimSpace(v.FormValue("prefix"))), Untrusted: new(v.FormValue("untrusted") == "true"),
		Record:    models.Recording(v.FormValue("record")),
		Redact:    v.typedRedaction(row.Redact),
		Isolation: registry.Isolation{Sharing: models.Sharing(v.FormValue("sharing"))},
	})
}

// DisableConnection disables or enables a connection.
func DisableConnection(v *Visit) error {
	if v.FormValue("disabled") == "yes" {
		return v.proposeSpec("Disable a connection", "The connection is disabled. Its running calls are cancelled.", registry.ConnectionSpec{Disabled: new(true)})
	}
	return v.proposeSpec("Enable a connection", "The connection is enabled.", registry.ConnectionSpec{Disabled: new(false)})
}

// DeleteConnection deletes a connection.
func DeleteConnection(v *Visit) error {
	p := proposal{title: "Delete a connection", next: "/connections", done: "The connection is deleted. Its calls stay in the trail."}
	return v.proposeConnectionEdit(p, func(c *models.Change, connection *models.Connection) error {
		return registry.DeleteConnection(v.ctx, c, connection)
	})
}
