package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/openapi"
	"github.com/behalf-gateway/behalf/models/netguard"
)

const maxDocumentRedirects = 5

func (g *Guard) readBounded(source io.Reader) ([]byte, error) {
	limit := g.config.Limits.DocumentBytes
	document, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(document) > limit {
		return nil, fmt.Errorf("the document is larger than the limit of %s", models.ByteSize(limit))
	}
	return document, err
}

// ReadDocument reads an OpenAPI document from a file, and refuses one that cannot be imported.
func (g *Guard) ReadDocument(source io.Reader) ([]byte, error) {
	document, err := g.readBounded(source)
	if err == nil {
		err = openapi.Check(document)
	}
	if err != nil {
		return nil, models.Invalid("spec", "%s", err)
	}
	return document, nil
}

func (g *Guard) importOperations(ctx context.Context, r *reach) (tools []jsontext.Value, err error) {
	var document []byte
	if r.FetchesSpec() {
		document, err = g.fetchDocument(ctx, r)
	} else {
		document, err = r.StoredDocument(ctx, g.config.DB)
	}
	if err != nil {
		return nil, err
	}
	blocked := slices.Concat(r.Operations.Block, r.HeaderNames)
	if r.Identity.Header != "" {
		blocked = append(blocked, r.Identity.Header)
	}
	tools, err = openapi.Import(document, openapi.Options{Tags: r.Operations.Tags, Search: r.Operations.Search, Blocked: blocked})
	if limit := g.config.Limits.ToolsPerConnection; len(tools) > limit {
		return nil, fmt.Errorf("the document has more than the limit of %d operations: pick some by tag or search", limit)
	}
	return tools, err
}

// fetchDocument sends the connection's headers only to the API's own origin, and not where another origin redirects to.
func (g *Guard) fetchDocument(ctx context.Context, r *reach) ([]byte, error) {
	atAPI := true
	authorise := func(request *http.Request, earlier []*http.Request) error {
		atAPI = atAPI && r.SharesOrigin(request.URL.String())
		request.Header.Del("Referer") // it would carry a credential in the document's URL
		for name, value := range r.Headers {
			if request.Header.Del(name); atAPI {
				request.Header.Set(name, value)
			}
		}
		if len(earlier) > maxDocumentRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Spec, nil)
	if err != nil {
		return nil, err
	}
	_ = authorise(request, nil) // the first request is no redirect
	// Where a redirect leads, the operator did not choose.
	transport := netguard.OnlyAt(g.addressPolicy(r.SpecByOperator), r.Spec)
	response, err := (&http.Client{Transport: transport, CheckRedirect: authorise, Timeout: g.config.Limits.CallTimeout}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("the document could not be fetched: %w", cmp.Or(netguard.Refusal(err), errors.Unwrap(err)))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the document's server answered with HTTP status %d", response.StatusCode)
	}
	return g.readBounded(response.Body)
}
