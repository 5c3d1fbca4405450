-- The URL and the signing secret are sealed together. Only a URL that the operator set may be private.
CREATE TABLE webhooks (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    name         TEXT NOT NULL,
    sealed       {bytes} NOT NULL,
    by_operator  BOOLEAN NOT NULL,
    updated_at   {time} NOT NULL,
    UNIQUE (workspace_id, name)
);

-- The outbox. A target is an address or a webhook's id. It is no foreign key, so that
-- deleting a webhook cannot fail the transaction that is enqueuing for it.
CREATE TABLE notifications (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    event        TEXT NOT NULL,
    subject      TEXT NOT NULL,
    path         TEXT NOT NULL,
    channel      TEXT NOT NULL,
    target       TEXT NOT NULL,
    state        TEXT NOT NULL,
    attempts     BIGINT NOT NULL,
    last_error   TEXT NOT NULL,
    created_at   {time} NOT NULL,
    due_at       {time} NOT NULL
);
CREATE INDEX notifications_due ON notifications (due_at) WHERE state = 'pending';
CREATE INDEX notifications_recent ON notifications (workspace_id, created_at);
