// Package connector is all that the guard knows of a kind of system. Each kind is a package below this one.
//
// A connector decides nothing and hides nothing from the agent: the gates came before it, and the filter comes after.
package connector

import (
	"context"
	"net/netip"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Connector reaches one kind of system. Its errors should be of type *Error; any other counts as a call that may have run.
type Connector interface {
	List(ctx context.Context, target Target) (Offer, error)
	Call(ctx context.Context, target Target, request Request) (Result, error)
}

// Previewer is a connector that can tell what a call would do, without doing it.
type Previewer interface {
	// Accuracy says how well it can for this tool.
	Accuracy(tool *policy.Tool) Accuracy
	Preview(ctx context.Context, target Target, request Request) (Result, error)
}

// Foreseer is a connector that may know a connection's tools from what is stored, without contacting it.
type Foreseer interface {
	Foresee(ctx context.Context, q models.Querier, connection *models.Connection) (offer Offer, isKnown bool)
}

// Accuracy is how far a preview can be trusted.
type Accuracy int

// The accuracies.
const (
	NoPreview Accuracy = iota
	Estimated          // it may differ from one moment to the next, and its failure says nothing of the call
	Exact              // the call would do just that, or fail just so
)

// HealthWatcher is a connector that keeps processes or sessions, and so reports their health itself.
type HealthWatcher interface {
	WatchesHealth()
}

// Target is one connection, ready to be reached as one member. It holds secrets. A built-in tool's is empty.
type Target struct {
	// Connection has its real addresses, and Credentials include the member's identity.
	*models.Connection
	registry.Credentials
	// Owner is the member whose process or session is used. It is empty for one that all share.
	Owner string
	// OwnSecret is the member's own credential, and Stamp changes whenever that does.
	OwnSecret, Stamp string
	// Token is nil unless the identity is one of OAuth. Headers holds what it was when the target was opened.
	Token Token
	// Masker knows all these secrets, for text that a connector shortens or keeps.
	Masker secrets.Masker
	// AllowPrivate is the private addresses that may be dialled although the operator did not set them.
	AllowPrivate []netip.Prefix
}

// Nobody is the Owner for listing a personal connection's tools while there is no member to list them as.
const Nobody = "nobody"

// Dialling says which addresses may be dialled, for a URL that the operator set or not.
func (t Target) Dialling(byOperator bool) netguard.Policy {
	return netguard.Policy{AllowPrivate: t.AllowPrivate, ByOperator: byOperator, CA: t.CA}
}

// Offer is what a contact with a connection found.
type Offer struct {
	// Tools are MCP definitions.
	Tools []jsontext.Value
	// Others is its resources, prompts and instructions.
	Others []models.Offering
	// Account says in words as whom the system knows the gateway, if it tells.
	Account string
}
