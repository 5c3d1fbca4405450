ALTER TABLE connections ADD COLUMN by_operator BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE connections ADD COLUMN identity TEXT NOT NULL DEFAULT '{}';
ALTER TABLE connections ADD COLUMN max_calls INTEGER NOT NULL DEFAULT 64;
ALTER TABLE connections ADD COLUMN read_only BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE connections ADD COLUMN spec TEXT NOT NULL DEFAULT '';
ALTER TABLE connections ADD COLUMN spec_digest TEXT NOT NULL DEFAULT '';
ALTER TABLE connections ADD COLUMN operations TEXT NOT NULL DEFAULT '{}';
ALTER TABLE connection_health ADD COLUMN account TEXT NOT NULL DEFAULT '';

-- An OpenAPI document that came as a file. One at a URL is fetched when it is needed.
CREATE TABLE connection_documents (
    connection_id TEXT PRIMARY KEY REFERENCES connections (id) ON DELETE CASCADE,
    body          {bytes} NOT NULL
);

-- Removing a member erases theirs.
CREATE TABLE personal_credentials (
    id               TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL,
    connection_id    TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    user_id          TEXT NOT NULL,
    sealed           {bytes} NOT NULL,
    sealed_masks     {bytes} NOT NULL,
    created_at       {time} NOT NULL,
    refreshing_until {time},
    UNIQUE (connection_id, user_id),
    FOREIGN KEY (workspace_id, user_id) REFERENCES members (workspace_id, user_id) ON DELETE CASCADE
);
CREATE INDEX personal_credentials_member ON personal_credentials (workspace_id, user_id);
