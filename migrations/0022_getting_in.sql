-- An invite for someone who is a member already gives no role: it only lets them choose a first password.
ALTER TABLE invites ADD COLUMN for_member BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE invites ADD COLUMN delivery TEXT NOT NULL DEFAULT 'shown';
ALTER TABLE invites ADD COLUMN delivery_at {time};
ALTER TABLE invites ADD COLUMN failure TEXT NOT NULL DEFAULT '';
CREATE INDEX invites_by_delivery ON invites (delivery, workspace_id);

-- A link that sets a password. It works only while the account's stamp is this one.
CREATE TABLE password_links (
    token_hash TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users (id),
    stamp      TEXT NOT NULL,
    mailed     BOOLEAN NOT NULL,
    expires_at {time} NOT NULL
);
CREATE INDEX password_links_by_user ON password_links (user_id);
