CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE signing_keys (
    id         TEXT PRIMARY KEY,
    sealed     {bytes} NOT NULL,
    created_at {time} NOT NULL
);

CREATE TABLE replicas (
    id      TEXT PRIMARY KEY,
    seen_at {time} NOT NULL
);

CREATE TABLE browser_sessions (
    token_hash TEXT PRIMARY KEY,
    data       {bytes} NOT NULL,
    expires_at {time} NOT NULL
);

CREATE TABLE users (
    id            TEXT PRIMARY KEY,
    email         TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    verified      BOOLEAN NOT NULL,
    operator      BOOLEAN NOT NULL,
    created_at    {time} NOT NULL
);

CREATE TABLE workspaces (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    plan       TEXT NOT NULL,
    pause      TEXT NOT NULL,
    version    BIGINT NOT NULL,
    created_at {time} NOT NULL
);

CREATE TABLE roles (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    name         TEXT NOT NULL,
    description  TEXT NOT NULL,
    permissions  TEXT NOT NULL,
    built_in     BOOLEAN NOT NULL,
    UNIQUE (workspace_id, name)
);

CREATE TABLE members (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      TEXT NOT NULL REFERENCES users (id),
    created_at   {time} NOT NULL,
    PRIMARY KEY (workspace_id, user_id)
);
CREATE INDEX members_user ON members (user_id);

CREATE TABLE member_roles (
    workspace_id TEXT NOT NULL,
    user_id      TEXT NOT NULL,
    role_id      TEXT NOT NULL REFERENCES roles (id),
    PRIMARY KEY (workspace_id, user_id, role_id),
    FOREIGN KEY (workspace_id, user_id) REFERENCES members (workspace_id, user_id) ON DELETE CASCADE
);

-- A ban with no workspace holds on the whole server.
CREATE TABLE bans (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT REFERENCES workspaces (id),
    user_id      TEXT NOT NULL REFERENCES users (id),
    reason       TEXT NOT NULL,
    created_by   TEXT NOT NULL,
    created_at   {time} NOT NULL,
    expires_at   {time},
    lifted_by    TEXT NOT NULL,
    lifted_at    {time}
);
CREATE INDEX bans_user ON bans (user_id);

CREATE TABLE connections (
    id             TEXT PRIMARY KEY,
    workspace_id   TEXT NOT NULL REFERENCES workspaces (id),
    name           TEXT NOT NULL,
    kind           TEXT NOT NULL,
    environment    TEXT NOT NULL,
    prefix         TEXT NOT NULL,
    url            TEXT NOT NULL,
    command        TEXT NOT NULL,
    env_names      TEXT NOT NULL,
    header_names   TEXT NOT NULL,
    sealed_secrets {bytes},
    sealed_masks   {bytes},
    revision       BIGINT NOT NULL,
    accept_tools   BOOLEAN NOT NULL,
    disabled       BOOLEAN NOT NULL,
    pause          TEXT NOT NULL,
    discovered_at  {time},
    created_at     {time} NOT NULL,
    UNIQUE (workspace_id, name)
);

CREATE TABLE connection_health (
    connection_id TEXT PRIMARY KEY REFERENCES connections (id) ON DELETE CASCADE,
    healthy       BOOLEAN NOT NULL,
    checked_at    {time} NOT NULL,
    last_error    TEXT NOT NULL,
    last_error_at {time}
);

-- A subject is a user's id or a role's id.
CREATE TABLE connection_access (
    workspace_id  TEXT NOT NULL REFERENCES workspaces (id),
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    subject_id    TEXT NOT NULL,
    level         TEXT NOT NULL,
    PRIMARY KEY (connection_id, subject_id)
);

CREATE TABLE tools (
    id            TEXT PRIMARY KEY,
    workspace_id  TEXT NOT NULL REFERENCES workspaces (id),
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    upstream_name TEXT NOT NULL,
    name          TEXT NOT NULL,
    state         TEXT NOT NULL,
    accepted      TEXT NOT NULL,
    offered       TEXT NOT NULL,
    problem       TEXT NOT NULL,
    UNIQUE (connection_id, upstream_name),
    UNIQUE (workspace_id, name)
);

-- Keyed by upstream name, since a file may set up a tool before it is discovered.
-- The source is a connection's id, or 'builtin'.
CREATE TABLE tool_settings (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    source_id    TEXT NOT NULL,
    tool         TEXT NOT NULL,
    settings     TEXT NOT NULL,
    PRIMARY KEY (workspace_id, source_id, tool)
);

-- Outlives membership: a member who returns does not come back with everything delegated.
CREATE TABLE delegations (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      TEXT NOT NULL REFERENCES users (id),
    scope        TEXT NOT NULL,
    expires_at   {time},
    locked       BOOLEAN NOT NULL,
    PRIMARY KEY (workspace_id, user_id)
);

CREATE TABLE grants (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      TEXT REFERENCES users (id),
    client       TEXT NOT NULL,
    scope        TEXT NOT NULL,
    created_at   {time} NOT NULL,
    expires_at   {time} NOT NULL,
    revoked_at   {time}
);
CREATE INDEX grants_user ON grants (workspace_id, user_id);

-- The trail copies names and has no foreign keys: it must outlive what it describes.
CREATE TABLE ai_actions (
    id            {serial},
    ref           TEXT NOT NULL UNIQUE,
    workspace_id  TEXT NOT NULL,
    replica_id    TEXT NOT NULL,
    created_at    {time} NOT NULL,
    user_id       TEXT NOT NULL,
    user_email    TEXT NOT NULL,
    client        TEXT NOT NULL,
    grant_id      TEXT NOT NULL,
    session_id    TEXT NOT NULL,
    source        TEXT NOT NULL,
    tool_name     TEXT NOT NULL,
    connection    TEXT NOT NULL,
    environment   TEXT NOT NULL,
    risk_tier     TEXT NOT NULL,
    status        TEXT NOT NULL,
    error         TEXT NOT NULL,
    gate          INTEGER NOT NULL,
    preview       BOOLEAN NOT NULL,
    approval_ref  TEXT NOT NULL,
    record_count  BIGINT NOT NULL,
    duration_ms   BIGINT NOT NULL,
    inputs_exact  BOOLEAN NOT NULL,
    trace         TEXT NOT NULL,
    inputs_json   TEXT NOT NULL,
    result_json   TEXT NOT NULL
);
CREATE INDEX ai_actions_workspace ON ai_actions (workspace_id, id);
CREATE INDEX ai_actions_user ON ai_actions (user_id, id);
CREATE INDEX ai_actions_grant ON ai_actions (grant_id, id);
CREATE INDEX ai_actions_running ON ai_actions (replica_id) WHERE status = 'running';

CREATE TABLE admin_events (
    id           {serial},
    ref          TEXT NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL,
    created_at   {time} NOT NULL,
    actor        TEXT NOT NULL,
    source       TEXT NOT NULL,
    action       TEXT NOT NULL,
    target       TEXT NOT NULL,
    before_json  TEXT NOT NULL,
    after_json   TEXT NOT NULL
);
CREATE INDEX admin_events_workspace ON admin_events (workspace_id, id);
