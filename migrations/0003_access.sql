-- An account whose address is not verified may only ever be in the workspace that made it.
ALTER TABLE users ADD COLUMN created_in TEXT NOT NULL DEFAULT '';

CREATE TABLE invites (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    email        TEXT NOT NULL,
    role_ids     TEXT NOT NULL,
    token_hash   TEXT NOT NULL UNIQUE,
    inviter_id   TEXT NOT NULL REFERENCES users (id),
    expires_at   {time} NOT NULL,
    UNIQUE (workspace_id, email)
);

CREATE INDEX ai_actions_tool ON ai_actions (workspace_id, tool_name, id);
CREATE INDEX ai_actions_time ON ai_actions (workspace_id, created_at);
