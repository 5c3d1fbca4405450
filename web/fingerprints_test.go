package web_test

import (
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAnEarlierReleasesFingerprintsMaskAndAreNoChange(t *testing.T) {
	t.Parallel()
	app, header := New(t), "headers: {X-Key: "+sharedSecret+"}"
	server := app.ConnectHTTP("up", upstreamtest.Options{}, header)
	connection := app.Connection("up")
	masker, err := registry.OpenMasker(app.Key, connection)
	Must(t, err)
	for i := range masker {
		masker[i].Sample = 0
	}
	connection.SealedMasks = app.Key.Seal(rawjson.Must(masker), "connection masks "+connection.ID)
	_, err = app.DB.WriteOne(t.Context(), "UPDATE connections SET sealed_masks = ?", connection.SealedMasks)
	Must(t, err)

	app = app.Restart()
	headers := app.Client("editor").Call("up_env", `{}`).Text()
	Contains(t, headers, "[masked]")
	Lacks(t, headers, sharedSecret)
	app.Connect("up", header, "url: "+server.URL)
	Equal(t, "the revision", app.Connection("up").Revision, connection.Revision)
}
