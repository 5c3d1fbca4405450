package models

import "context"

// ToolListing is how a grant's client learns of its tools. It gives and takes no rights.
type ToolListing string

// The listings.
const (
	ListAll    ToolListing = "all"
	ListSearch ToolListing = "search"
)

// Check refuses a listing that is not one of those.
func (l ToolListing) Check() error { return OneOf("listing", l, ListAll, ListSearch) }

// SetToolListing changes the listing of one of the actor's own grants.
func (c *Change) SetToolListing(ctx context.Context, grantID string, listing ToolListing) error {
	if err := listing.Check(); err != nil {
		return err
	}
	grant, err := OwnGrant(ctx, c, c.Workspace.ID, c.Actor, grantID)
	if err != nil || grant.Listing == listing {
		return err
	}
	if _, err := c.ExecContext(ctx, "UPDATE grants SET listing = ? WHERE id = ?", listing, grant.ID); err != nil {
		return err
	}
	before := Fields{"grant": grant.ID, "listing": string(grant.Listing)}
	after := Fields{"grant": grant.ID, "listing": string(listing)}
	return c.Record(ctx, "grant.listing", grant.Email+" / "+grant.Client, before, after)
}
