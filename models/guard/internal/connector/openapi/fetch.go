package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/netguard"
)

const maxDocumentRedirects = 5

var errRedirects = errors.New("its address redirects too often: give the one that it ends at")

// Read reads a document of up to limit bytes.
func Read(source io.Reader, limit int) ([]byte, error) {
	document, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(document) > limit {
		return nil, fmt.Errorf("the document is larger than the limit of %s", models.ByteSize(limit))
	}
	return document, err
}

// fetchDocument sends the connection's headers only to the API's own origin, and not where another origin redirects to.
func (c *Connector) fetchDocument(ctx context.Context, target connector.Target) ([]byte, error) {
	atAPI := true
	authorise := func(request *http.Request, earlier []*http.Request) error {
		atAPI = atAPI && target.SharesOrigin(request.URL.String())
		request.Header.Del("Referer") // it would carry a credential in the document's URL
		for name, value := range target.Headers {
			request.Header.Del(name)
			if atAPI {
				request.Header.Set(name, value)
			}
		}
		if len(earlier) > maxDocumentRedirects {
			return errRedirects
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.Spec, nil)
	if err != nil {
		return nil, err
	}
	_ = authorise(request, nil) // the first request is no redirect
	// Where a redirect leads, the operator did not choose.
	transport := netguard.OnlyAt(target.Dialling(target.SpecByOperator), target.Spec)
	response, err := (&http.Client{Transport: transport, CheckRedirect: authorise, Timeout: c.limits.CallTimeout}).Do(request)
	if errors.Is(err, errRedirects) {
		return nil, notFetched(errRedirects)
	}
	if err != nil {
		return nil, notFetched(explained(err))
	}
	defer func() { _ = response.Body.Close() }()
	document, err := Read(response.Body, c.limits.DocumentBytes)
	if status := response.StatusCode; status != http.StatusOK {
		advice := netguard.StatusAdvice(response.Request.URL, status, document)
		return nil, &connector.Error{
			Message: fmt.Sprintf("the document's server answered with HTTP status %d: %s", status, advice),
			// A member's own account may be good for calls, though not for the document.
			Unauthorized: status == http.StatusUnauthorized && atAPI && target.Token != nil && target.Identity.IsShared(),
		}
	}
	if err != nil && document != nil { // it was cut off, and not too large
		return nil, notFetched(explained(err))
	}
	return document, err
}

func notFetched(cause error) error { return fmt.Errorf("the document could not be fetched: %w", cause) }
