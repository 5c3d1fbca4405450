ALTER TABLE workspaces ADD COLUMN only_listed_clients BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE grants ADD COLUMN client_id TEXT NOT NULL DEFAULT '';

-- Only a client that an admin registered belongs to a workspace.
CREATE TABLE oauth_clients (
    id            TEXT PRIMARY KEY,
    workspace_id  TEXT NOT NULL,
    origin        TEXT NOT NULL,
    name          TEXT NOT NULL,
    redirect_uris TEXT NOT NULL,
    secret_hash   TEXT NOT NULL,
    used          BOOLEAN NOT NULL,
    created_at    {time} NOT NULL
);

CREATE TABLE client_listings (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    client       TEXT NOT NULL,
    allowed      BOOLEAN NOT NULL,
    PRIMARY KEY (workspace_id, client)
);

-- A code holds the grant that its exchange will make.
CREATE TABLE oauth_codes (
    hash         TEXT PRIMARY KEY,
    grant_json   TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    challenge    TEXT NOT NULL,
    used         BOOLEAN NOT NULL,
    created_at   {time} NOT NULL
);

-- A used token is kept as long as its grant, to notice its reuse.
CREATE TABLE refresh_tokens (
    hash         TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    grant_id     TEXT NOT NULL,
    expires_at   {time} NOT NULL,
    used_at      {time}
);
CREATE INDEX refresh_tokens_unused ON refresh_tokens (grant_id) WHERE used_at IS NULL;

-- A failure before consent belongs to no workspace yet.
CREATE TABLE connection_failures (
    ref          TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    created_at   {time} NOT NULL,
    client       TEXT NOT NULL,
    user_email   TEXT NOT NULL,
    code         TEXT NOT NULL,
    problem      TEXT NOT NULL
);
CREATE INDEX connection_failures_workspace ON connection_failures (workspace_id, created_at);
