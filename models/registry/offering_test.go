package registry

import (
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestAListedResourceOrPromptIsValidForClients(t *testing.T) {
	for offered, want := range map[string]string{
		`{"uri":"a://b","name":"b","size":3,"x":null}`:                           `{"uri":"a://b","name":"b","size":3,"x":null}`,
		`{"uri":"a://b","description":null,"mimeType":7}`:                        `{"uri":"a://b","name":"a://b"}`,
		`{"uri":"a://b","name":"b","icons":[{"sizes":"48x48"}],"_meta":[]}`:      `{"uri":"a://b","name":"b"}`,
		`{"uri":"a://b","name":"b","annotations":{"priority":2,"audience":[]}}`:  `{"uri":"a://b","name":"b","annotations":{"audience":[]}}`,
		`{"uri":"a://b","name":"b","annotations":{"lastModified":"2030-01-15"}}`: `{"uri":"a://b","name":"b","annotations":{}}`,
	} {
		if got := string(ValidResource(parseOffering(models.OfferResource, offered).Object).JSON()); got != want {
			t.Errorf("%s: got %s", offered, got)
		}
	}
	const prompt = `{"name":"p","title":null,"arguments":[{"name":"a","required":"yes","description":null},{},3]}`
	if got := string(validPrompt(parseOffering(models.OfferPrompt, prompt)).JSON()); got != `{"name":"p","arguments":[{"name":"a"}]}` {
		t.Errorf("the prompt: got %s", got)
	}
}

func TestOnlyWordingOfAResourceOrPromptMayChangeUnreviewed(t *testing.T) {
	for _, c := range []struct {
		kind              models.OfferKind
		accepted, offered string
		isOtherwise       bool
	}{
		{models.OfferPrompt, `{"arguments":[{"name":"a"}]}`, `{"title":"T","arguments":[{"name":"a","description":"D"}]}`, false},
		{models.OfferPrompt, `{"arguments":[{"name":"a"}]}`, `{"arguments":[{"name":"a","required":true}]}`, true},
		{models.OfferPrompt, `{}`, `{"arguments":[{"name":"a"}]}`, true},
		{models.OfferResource, `{"description":"a"}`, `{"description":"b"}`, false},
		{models.OfferResource, `{}`, `{"_meta":{"ui":{"csp":{"connectDomains":["https://example.com"]}}}}`, true},
		{models.OfferLinks, `{}`, `{"` + models.ListedLiveKey + `":true}`, true},
		{models.OfferLinks, `{"` + models.ListedLiveKey + `":true}`, `{}`, false},
		{models.OfferInstructions, `{"instructions":"a"}`, `{"instructions":"b"}`, false},
	} {
		if got := behavesOtherwise(&models.Tool{Kind: c.kind, Accepted: c.accepted, Offered: c.offered}); got != c.isOtherwise {
			t.Errorf("%s to %s: got %t", c.accepted, c.offered, got)
		}
	}
}
