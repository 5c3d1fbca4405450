package models

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// SessionStore keeps browser sessions in the database, so they survive restarts and serve every replica.
type SessionStore struct {
	DB *DB
	// Prefix keeps one cookie's sessions from being found, and so renewed, under another's name.
	Prefix string
}

// Find returns the data of a session that has not expired.
func (s SessionStore) Find(tokenHash string) (data []byte, found bool, err error) {
	err = s.DB.QueryRowContext(context.Background(), "SELECT data FROM browser_sessions WHERE token_hash = ? AND expires_at > ?", s.Prefix+tokenHash, Now()).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, false, nil
	}
	return data, err == nil, err
}

// Commit creates or replaces a session.
func (s SessionStore) Commit(tokenHash string, data []byte, expiry time.Time) error {
	_, err := s.DB.WriteOne(context.Background(), `INSERT INTO browser_sessions (token_hash, data, expires_at) VALUES (?, ?, ?)
		ON CONFLICT (token_hash) DO UPDATE SET data = excluded.data, expires_at = excluded.expires_at`, s.Prefix+tokenHash, data, expiry)
	return err
}

// Delete ends a session.
func (s SessionStore) Delete(tokenHash string) error {
	_, err := s.DB.WriteOne(context.Background(), "DELETE FROM browser_sessions WHERE token_hash = ?", s.Prefix+tokenHash)
	return err
}

// Sweep removes expired sessions.
func (s SessionStore) Sweep(ctx context.Context) error {
	_, err := s.DB.WriteOne(ctx, "DELETE FROM browser_sessions WHERE expires_at <= ?", Now())
	return err
}
