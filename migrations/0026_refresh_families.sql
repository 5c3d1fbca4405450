-- Why Behalf revoked a grant by itself. Empty if someone asked it to.
ALTER TABLE grants ADD COLUMN revoked_for TEXT NOT NULL DEFAULT '';

-- A token shares its first half with those that replace it, and family is that half's digest. So a replaced
-- token is recognized after its row has gone. Earlier rows have no family, and last as long as their grant.
ALTER TABLE refresh_tokens ADD COLUMN family TEXT NOT NULL DEFAULT '';
ALTER TABLE refresh_tokens ADD COLUMN created_at {time};
DROP INDEX refresh_tokens_unused;
CREATE INDEX refresh_tokens_by_grant ON refresh_tokens (grant_id, created_at);
CREATE INDEX refresh_tokens_by_family ON refresh_tokens (family);
