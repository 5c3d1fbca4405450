-- A bot's id is its client id. It calls under grant_id, which is replaced with each secret and each owner.
CREATE TABLE bots (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    name         TEXT NOT NULL,
    owner_id     TEXT REFERENCES users (id),
    offered_to   TEXT REFERENCES users (id),
    scope        TEXT NOT NULL,
    awaited      TEXT,
    secret_hash  TEXT NOT NULL,
    grant_id     TEXT REFERENCES grants (id),
    created_at   {time} NOT NULL
);
CREATE UNIQUE INDEX bots_name ON bots (workspace_id, LOWER(name));
