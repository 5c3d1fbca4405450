package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
)

// Requests is how access to a connection is asked for: off, on for the default, or its terms.
type Requests struct {
	Max       string     `yaml:"max,omitempty"`
	Approvers *Approvers `yaml:"approvers,omitempty"`
	Passkey   bool       `yaml:"passkey,omitempty"`

	off bool
}

type requestTerms Requests

// UnmarshalYAML reads either form.
func (r *Requests) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*requestTerms)(r))
	}
	var on bool
	if node.Decode(&on) != nil {
		return atLine(node.Line, "requests must be off, on, or of the form {max: 8h, approvers: {role: approver, count: 1}}")
	}
	r.off = !on
	return nil
}

// MarshalYAML writes either form.
func (r Requests) MarshalYAML() (any, error) {
	if r.off {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "off"}, nil
	}
	return requestTerms(r), nil
}

// IsZero keeps off from being left out.
func (r *Requests) IsZero() bool { return r == nil }

// requests leaves the terms as they are if the file has none, also with prune: leaving a key out must not loosen them.
func (a application) requests(ctx context.Context, connection *models.Connection, given *Requests) (err error) {
	if given == nil {
		return nil
	}
	terms := models.RequestTerms{Off: given.off, Passkey: given.Passkey}
	if given.Max != "" {
		if terms.Max, err = models.ParseDuration(given.Max); err != nil {
			return err
		}
	}
	if given.Approvers != nil {
		if terms.RoleID, err = a.requestRole(ctx, given.Approvers.Role); err != nil {
			return err
		}
		terms.Count = *cmp.Or(given.Approvers.Count, new(1))
	}
	return a.change.SetRequestTerms(ctx, connection, terms)
}

func (a application) requestRole(ctx context.Context, name string) (string, error) {
	if name == "" {
		const notOwn = "a requester never decides their own request: name a role, or leave approvers out for the owners"
		return "", models.Invalid("approvers", notOwn)
	}
	roles, err := models.ListRoles(ctx, a.change, a.change.Workspace.ID)
	if err != nil {
		return "", err
	}
	role, err := models.FindRole("approvers", roles, name)
	if err != nil {
		return "", err
	}
	return role.ID, nil
}

func describeRequests(connection *models.Connection, roles []*models.Role) *Requests {
	terms := connection.Requests
	if terms.Off {
		return &Requests{off: true}
	}
	described := &Requests{Max: models.FormatDuration(terms.Longest()), Passkey: terms.Passkey}
	if need := connection.RequestNeed(models.LevelView, roles); need.RoleID != "" {
		described.Approvers = &Approvers{need.Role, &need.Count}
	}
	return described
}

// freeRequestRole applies a connection's terms early, so that one file can prune the role that they used to name.
func (a application) freeRequestRole(ctx context.Context, connection *models.Connection) error {
	i := slices.IndexFunc(a.Connections, func(entry Connection) bool { return entry.Name == connection.Name })
	return a.locate(fmt.Sprintf("/connections/%d/requests", i), a.requests(ctx, connection, a.Connections[i].Requests))
}
