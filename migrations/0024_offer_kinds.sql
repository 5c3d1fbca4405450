-- Empty for a tool. The other rows are a server's resources, templates, links, prompts and instructions.
ALTER TABLE tools ADD COLUMN kind TEXT NOT NULL DEFAULT '';

-- A URI that a connection has given to a member's agent, and that none of its lists has.
CREATE TABLE resource_links (
    workspace_id  TEXT NOT NULL REFERENCES workspaces (id),
    user_id       TEXT NOT NULL REFERENCES users (id),
    digest        TEXT NOT NULL,
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    given_at      {time} NOT NULL,
    PRIMARY KEY (workspace_id, user_id, digest)
);
CREATE INDEX resource_links_by_age ON resource_links (given_at);
