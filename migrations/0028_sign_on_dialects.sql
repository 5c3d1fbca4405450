-- The operator's scopes, and the way of sending the secret that last worked. Empty leaves each to Behalf.
ALTER TABLE sso_provider ADD COLUMN scopes TEXT NOT NULL DEFAULT '';
ALTER TABLE sso_provider ADD COLUMN auth_method TEXT NOT NULL DEFAULT '';

-- True if the refresh token ends with its user's session at the provider.
ALTER TABLE sso_identities ADD COLUMN session_bound BOOLEAN NOT NULL DEFAULT FALSE;
