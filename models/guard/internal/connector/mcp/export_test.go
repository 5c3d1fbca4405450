package mcp

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// ListTools is List for tests that look only at tools.
func (p *Pool) ListTools(ctx context.Context, t Target) ([]jsontext.Value, error) {
	offer, err := p.List(ctx, t)
	return offer.Tools, err
}
