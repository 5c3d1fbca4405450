package dashboard

import (
	"bytes"
	"cmp"
	"compress/flate"
	"io"
	"maps"
	"net/url"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// The fields in which a review carries a form that holds secrets, and its file.
const (
	sealedFieldsField = "_sealed"
	sealedFileField   = "_sealed_file"
)

var errSealedForm = models.Conflict("this review can no longer be read, so nothing was saved: fill in the form again")

// sealForm returns the form and its file, which may be nil, as fields that only openForm can read, and only at this place.
func (v *Visit) sealForm(place string, file []byte) (url.Values, error) {
	typed := maps.Clone(v.values())
	maps.DeleteFunc(typed, func(name string, _ []string) bool {
		return strings.HasPrefix(name, "_") && name != views.SeenField // the others belong to one page
	})
	sealed := url.Values{sealedFieldsField: {v.Key.SealText(typed.Encode(), place)}}
	if file == nil {
		return sealed, nil
	}
	// Compressed, so that what could be uploaded can be sent again. Not so the fields, whose length would tell of the secrets.
	var packed bytes.Buffer
	packer, err := flate.NewWriter(&packed, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = packer.Write(file)
	if err := cmp.Or(err, packer.Close()); err != nil {
		return nil, err
	}
	sealed.Set(sealedFileField, v.Key.SealText(packed.String(), place+", its file"))
	return sealed, nil
}

// openForm puts what sealForm took back among the request's fields, and returns the file.
func (v *Visit) openForm(place string) (file []byte, err error) {
	encoded, err := v.Key.OpenText(v.FormValue(sealedFieldsField), place)
	if err != nil {
		return nil, errSealedForm
	}
	typed, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, err
	}
	maps.Copy(v.values(), typed)
	if !v.values().Has(sealedFileField) {
		return nil, nil
	}
	packed, err := v.Key.OpenText(v.FormValue(sealedFileField), place+", its file")
	if err != nil {
		return nil, errSealedForm
	}
	return io.ReadAll(flate.NewReader(strings.NewReader(packed)))
}
