package models

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

const (
	// LinkLifetime is how long a link stays readable after a connection last gave it.
	LinkLifetime = 30 * 24 * time.Hour
	// linkRenewal spares a write each time that the same link is given.
	linkRenewal = 24 * time.Hour
	linkBatch   = 500
)

// resourceLink keeps only a digest: a URI is part of a result, which a connection may not want recorded.
type resourceLink struct {
	bun.BaseModel `bun:"table:resource_links,alias:link"`

	WorkspaceID  string `bun:",pk"`
	UserID       string `bun:",pk"`
	Digest       string `bun:",pk"`
	ConnectionID string
	GivenAt      time.Time
}

// Links is the URIs that connections have given to one member's agents. Each belongs to the first that gave it.
type Links struct {
	DB                  *DB
	WorkspaceID, UserID string
}

func (l Links) find(ctx context.Context, q Querier, uris []string) (map[string]resourceLink, error) {
	found := map[string]resourceLink{}
	for batch := range slices.Chunk(uris, linkBatch) {
		byDigest := make(map[string]string, len(batch))
		digests := make([]string, len(batch))
		for i, uri := range batch {
			digests[i] = Digest(uri)
			byDigest[digests[i]] = uri
		}
		var rows []resourceLink
		query := q.NewSelect().Model(&rows).Where("workspace_id = ? AND user_id = ?", l.WorkspaceID, l.UserID)
		if err := query.Where("digest IN (?)", bun.List(digests)).Scan(ctx); err != nil {
			return nil, err
		}
		for _, row := range rows {
			found[byDigest[row.Digest]] = row
		}
	}
	return found, nil
}

// Giver returns the id of the connection that gave the URI, or else its other spelling, or "".
func (l Links) Giver(ctx context.Context, uri, otherSpelling string) (string, error) {
	found, err := l.find(ctx, l.DB, []string{uri, otherSpelling})
	return cmp.Or(found[uri].ConnectionID, found[otherSpelling].ConnectionID), err
}

// Give notes that a connection has given these URIs, and returns those that belong to another.
func (l Links) Give(ctx context.Context, connectionID string, uris []string) (taken []string, err error) {
	uris = slices.Compact(slices.Sorted(slices.Values(uris)))
	found, err := l.find(ctx, l.DB, uris)
	if err != nil {
		return nil, err
	}
	var due []resourceLink
	for _, uri := range uris {
		known, isKnown := found[uri]
		if !isKnown || known.ConnectionID == connectionID && time.Since(known.GivenAt) > linkRenewal {
			due = append(due, resourceLink{
				WorkspaceID: l.WorkspaceID, UserID: l.UserID, Digest: Digest(uri), ConnectionID: connectionID, GivenAt: Now(),
			})
		}
	}
	if len(due) > 0 {
		err = l.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
			if err := storeLinks(ctx, tx, due); err != nil {
				return err
			}
			found, err = l.find(ctx, tx, uris) // another connection may have come first
			return err
		})
	}
	return slices.DeleteFunc(uris, func(uri string) bool { return found[uri].ConnectionID == connectionID }), err
}

func storeLinks(ctx context.Context, tx bun.Tx, links []resourceLink) error {
	for batch := range slices.Chunk(links, linkBatch) {
		_, err := tx.NewInsert().Model(&batch).On("CONFLICT (workspace_id, user_id, digest) DO UPDATE").
			Set("given_at = EXCLUDED.given_at").Where("link.connection_id = EXCLUDED.connection_id").Exec(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

// SweepLinks forgets the links that have run out.
func SweepLinks(ctx context.Context, db *DB) error {
	_, err := db.WriteOne(ctx, "DELETE FROM resource_links WHERE given_at < ?", Now().Add(-LinkLifetime))
	return err
}
