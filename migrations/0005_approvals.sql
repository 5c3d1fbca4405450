ALTER TABLE connections ADD COLUMN untrusted BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE ai_actions ADD COLUMN untrusted BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX ai_actions_untrusted ON ai_actions (grant_id, id) WHERE untrusted;
CREATE INDEX ai_actions_approval ON ai_actions (approval_ref) WHERE approval_ref <> '';

-- With no role, a rule that asks for approval asks the requester.
CREATE TABLE rules (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    name         TEXT NOT NULL,
    expression   TEXT NOT NULL,
    verdict      TEXT NOT NULL,
    role_id      TEXT NOT NULL,
    approvals    INTEGER NOT NULL,
    lifetime     BIGINT NOT NULL,
    channels     TEXT,
    allow_hour   BOOLEAN NOT NULL,
    UNIQUE (workspace_id, name)
);

-- A card has the ref of the call that parked. Its holder is that call's grant, or its chat.
CREATE TABLE approvals (
    ref              TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL REFERENCES workspaces (id),
    user_id          TEXT NOT NULL,
    user_email       TEXT NOT NULL,
    client           TEXT NOT NULL,
    grant_id         TEXT NOT NULL,
    session_id       TEXT NOT NULL,
    source           TEXT NOT NULL,
    holder           TEXT NOT NULL,
    tool_name        TEXT NOT NULL,
    title            TEXT NOT NULL,
    connection       TEXT NOT NULL,
    environment      TEXT NOT NULL,
    risk             TEXT NOT NULL,
    digest           TEXT NOT NULL,
    needs            TEXT NOT NULL,
    deciders         TEXT NOT NULL,
    untrusted_ref    TEXT NOT NULL,
    state            TEXT NOT NULL,
    reason           TEXT NOT NULL,
    ended_by         TEXT NOT NULL,
    run_ref          TEXT NOT NULL,
    collected        BOOLEAN NOT NULL,
    preview_stamp    TEXT NOT NULL,
    sealed_arguments {bytes},
    sealed_preview   {bytes},
    sealed_reply     {bytes},
    created_at       {time} NOT NULL,
    expires_at       {time} NOT NULL,
    ended_at         {time}
);
CREATE UNIQUE INDEX approvals_pending ON approvals (holder, digest) WHERE NOT collected;
CREATE INDEX approvals_live ON approvals (workspace_id, expires_at) WHERE ended_at IS NULL;
CREATE INDEX approvals_workspace ON approvals (workspace_id, created_at);

CREATE TABLE approval_votes (
    ref        TEXT NOT NULL REFERENCES approvals (ref) ON DELETE CASCADE,
    user_id    TEXT NOT NULL,
    email      TEXT NOT NULL,
    comment    TEXT NOT NULL,
    allow_hour BOOLEAN NOT NULL,
    created_at {time} NOT NULL,
    PRIMARY KEY (ref, user_id)
);

-- An allowance has the ref of the card whose approvers gave it.
CREATE TABLE allowances (
    ref          TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    holder       TEXT NOT NULL,
    user_id      TEXT NOT NULL,
    user_email   TEXT NOT NULL,
    client       TEXT NOT NULL,
    tool_name    TEXT NOT NULL,
    binding      TEXT NOT NULL,
    needs        TEXT NOT NULL,
    approvers    TEXT NOT NULL,
    expires_at   {time} NOT NULL
);
