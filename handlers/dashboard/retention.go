package dashboard

import (
	"fmt"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Retention shows how long the trail is kept, and how far it is sealed.
func Retention(v *Visit) error { return v.showRetention(views.Form{}) }

func (v *Visit) showRetention(form views.Form) error {
	sealedAt, err := chain.SealedUntil(v.ctx, v.DB, v.workspaceID(), v.Actor)
	if err != nil {
		return err
	}
	if w := v.State.Workspace; form.Values == nil {
		form = formOf("rows", w.KeepRows.String(), "payloads", w.KeepPayloads.String())
	}
	return v.render(views.Retention(v.shell(), form, sealedAt, v.Chain.KeyID()))
}

// SaveRetention changes how long the trail is kept.
func SaveRetention(v *Visit) error {
	return v.propose(proposal{"Change the retention", "/settings/retention", "Saved. What is past it is erased within the hour.", func(c *models.Change, _ *policy.State) error {
		if err := v.unchanged("the retention", c.Workspace.Retention()); err != nil {
			return err
		}
		return c.SetRetention(v.ctx, v.FormValue("rows"), v.FormValue("payloads"))
	}, v.showRetention})
}

// Checkpoint downloads a signed checkpoint of the trail.
func Checkpoint(v *Visit) error {
	checkpoint, err := v.Chain.Checkpoint(v.ctx, v.workspaceID())
	if err != nil {
		return err
	}
	file, err := checkpoint.File()
	if err != nil {
		return err
	}
	v.download(fmt.Sprintf("%s-checkpoint-%d.json", v.State.Workspace.Name, checkpoint.Seal))
	return v.Blob(http.StatusOK, "application/json", file)
}
