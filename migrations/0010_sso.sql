ALTER TABLE users ADD COLUMN session_salt TEXT NOT NULL DEFAULT '';
ALTER TABLE members ADD COLUMN by_sign_on BOOLEAN NOT NULL DEFAULT FALSE;

-- Those whom sign-on must not bring back.
CREATE TABLE removed_members (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      TEXT NOT NULL REFERENCES users (id),
    PRIMARY KEY (workspace_id, user_id)
);
INSERT INTO removed_members (workspace_id, user_id)
SELECT DISTINCT e.workspace_id, u.id FROM admin_events e JOIN users u ON u.email = e.target
WHERE e.action = 'member.remove' AND NOT EXISTS (SELECT 1 FROM members m WHERE m.workspace_id = e.workspace_id AND m.user_id = u.id);

CREATE TABLE sso_provider (
    id            INTEGER PRIMARY KEY CHECK (id = 1),
    issuer        TEXT NOT NULL,
    client_id     TEXT NOT NULL,
    label         TEXT NOT NULL,
    sealed_secret TEXT NOT NULL
);

CREATE TABLE sso_admissions (
    workspace_id    TEXT PRIMARY KEY REFERENCES workspaces (id),
    domains         TEXT NOT NULL,
    default_role_id TEXT NOT NULL,
    groups_claim    TEXT NOT NULL,
    mappings        TEXT NOT NULL
);

CREATE TABLE sso_identities (
    issuer         TEXT NOT NULL,
    subject        TEXT NOT NULL,
    user_id        TEXT NOT NULL REFERENCES users (id),
    sealed_refresh TEXT NOT NULL,
    standing       TEXT NOT NULL,
    standing_until {time} NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);
