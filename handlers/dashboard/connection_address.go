package dashboard

import (
	"errors"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// errNeedsReview rolls back a save that has to be reviewed first.
var errNeedsReview = errors.New("the connection would get a new address, identity or choice of tools")

// UpdateAddress saves a connection's address and secrets. A new address or identity is reviewed, since it erases them,
// and so is what changes its tools. Anything else is saved at once: a review that found nothing to change would confirm a guess at a secret.
func UpdateAddress(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	edit := &addressEdit{Visit: v, connection: row.Connection.Connection}
	isFromReview := v.values().Has(sealedFieldsField)
	if err := edit.read(isFromReview); err != nil {
		return v.retry(err, edit.show)
	}
	if !isFromReview {
		if err := v.changeWithState(edit.saveInPlace); err == nil {
			return edit.finish()
		} else if !errors.Is(err, errNeedsReview) {
			return v.retry(err, edit.show)
		}
	}
	carried, err := v.sealForm(edit.place(), edit.spec.Document)
	if err != nil {
		return err
	}
	p := proposal{title: "Change a connection", next: "/connections/" + row.Name, change: edit.save, form: edit.show}
	return v.proposeCarrying(p, carried, edit.finish)
}

// addressEdit is one submission of the form for a connection's address.
type addressEdit struct {
	*Visit
	connection *models.Connection
	spec       registry.ConnectionSpec
	saved      *models.Connection
}

// documentNameField keeps an uploaded file's name among the sealed fields.
const documentNameField = "document_name"

// place binds the sealed form to its author and its connection.
func (e *addressEdit) place() string {
	return "address form of " + e.Actor.UserID + " for " + e.connection.ID
}

func (e *addressEdit) read(isFromReview bool) (err error) {
	var document []byte
	if isFromReview {
		if document, err = e.openForm(e.place()); err != nil {
			return err
		}
	}
	if e.spec, err = e.connectionSpec(e.connection.Name); err != nil {
		return err
	}
	if document != nil {
		e.spec.Spec, e.spec.Document = e.FormValue(documentNameField), document
	} else if e.spec.Document != nil {
		e.values().Set(documentNameField, e.spec.Spec)
	}
	return nil
}

func (e *addressEdit) save(c *models.Change, state *policy.State) (err error) {
	old := state.Connection(e.connection.Name)
	if old == nil || old.ID != e.connection.ID {
		return errEditedMeanwhile(e.connection.Name)
	}
	if err := e.unchanged(old.Name, views.ConnectionStamp(old.Connection)); err != nil {
		return err
	}
	e.saved, err = registry.SaveConnection(e.ctx, c, e.Key, e.spec)
	return err
}

func (e *addressEdit) saveInPlace(c *models.Change, state *policy.State) error {
	if err := e.save(c, state); err != nil {
		return err
	}
	old := state.Connection(e.saved.Name).Connection
	if registry.Moved(e.Key, old, e.saved) || registry.OffersOtherTools(old, e.saved) {
		return errNeedsReview
	}
	return nil
}

func (e *addressEdit) finish() error {
	if e.saved.Disabled {
		return e.done("/connections/"+e.saved.Name, "Saved.")
	}
	return e.contact(e.saved, "Saved.")
}

// show is the form again. A browser cannot be handed a file, so it names the one to choose.
func (e *addressEdit) show(form views.Form) error {
	if name := form.Get(documentNameField); name != "" {
		form.Set("stored", "Choose "+name+" again.")
	}
	return e.showConnectionEditor(form)
}
