package openapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
)

// Connector reaches APIs that an OpenAPI document describes.
type Connector struct {
	db     *models.DB
	limits models.Limits

	mu         sync.Mutex
	transports map[trust]*http.Transport
}

// trust is what sets apart the connections that cannot share a transport.
type trust struct {
	byOperator bool
	ca         string
}

// NewConnector returns a connector that reads stored documents from db.
func NewConnector(db *models.DB, limits models.Limits) *Connector {
	return &Connector{db: db, limits: limits, transports: map[trust]*http.Transport{}}
}

func (c *Connector) transportFor(target connector.Target) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := trust{target.ByOperator, target.CA}
	if c.transports[key] == nil {
		c.transports[key] = target.Dialling(target.ByOperator).Transport()
	}
	return c.transports[key]
}

// List imports the operations of the connection's document.
func (c *Connector) List(ctx context.Context, target connector.Target) (connector.Offer, error) {
	document, err := c.document(ctx, target)
	if err != nil {
		return connector.Offer{}, err
	}
	return c.offerOf(document, target.Connection)
}

// maxForeseenBytes bounds a document that is imported for a review, which holds the workspace's lock meanwhile.
const maxForeseenBytes = 2 << 20

// Foresee imports a stored document. One at a URL may have changed since it was fetched.
func (c *Connector) Foresee(ctx context.Context, q models.Querier, connection *models.Connection) (connector.Offer, bool) {
	if connection.FetchesSpec() {
		return connector.Offer{}, false
	}
	document, err := connection.StoredDocument(ctx, q)
	if err != nil || len(document) > maxForeseenBytes {
		return connector.Offer{}, false
	}
	offer, err := c.offerOf(document, connection)
	return offer, err == nil
}

func (c *Connector) offerOf(document []byte, target *models.Connection) (connector.Offer, error) {
	picked := target.Operations
	blocked := slices.Concat(picked.Block, target.HeaderNames)
	if target.Identity.Header != "" {
		blocked = append(blocked, target.Identity.Header)
	}
	tools, err := Import(document, Options{Tags: picked.Tags, Search: picked.Search, Blocked: blocked})
	if limit := c.limits.ToolsPerConnection; len(tools) > limit {
		return connector.Offer{}, fmt.Errorf("the document has more than the limit of %d operations: pick some by tag or search", limit)
	}
	return connector.Offer{Tools: tools}, err
}

func (c *Connector) document(ctx context.Context, target connector.Target) ([]byte, error) {
	if target.FetchesSpec() {
		return c.fetchDocument(ctx, target)
	}
	return target.StoredDocument(ctx, c.db)
}

// httpStatus is how readResult begins the text of an error.
var httpStatus = regexp.MustCompile(`^HTTP \d{3}`)

// Call sends an operation.
func (c *Connector) Call(ctx context.Context, target connector.Target, request connector.Request) (connector.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, c.limits.CallTimeout)
	defer cancel()
	api := Target{
		URL: target.URL, Headers: target.Headers, OwnAccount: target.Identity.IsPersonal() || target.Token != nil,
		Transport: c.transportFor(target), MaxResultBytes: c.limits.ResultBytes, Traceparent: request.Traceparent,
	}
	result, err := Call(ctx, api, request.Tool.Operation, request.Arguments)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		message := fmt.Sprintf("The API did not answer within the time limit of %s.", c.limits.CallTimeout)
		err = &connector.Error{Message: message, MayHaveRun: connector.AsError(err).MayHaveRun}
	}
	return connector.Result{JSON: result, Status: httpStatus.FindString(connector.ErrorText(result))}, err
}

// Close ends the network connections that are idle.
func (c *Connector) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
}
