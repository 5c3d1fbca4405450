-- A site starts closed: limited, with no domain listed.
ALTER TABLE workspaces ADD COLUMN site_public BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN site_domains TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN site_agent BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN site_questions INTEGER NOT NULL DEFAULT 200;
ALTER TABLE workspaces ADD COLUMN site_signed_out_at {time};

-- A reader's grant has these in place of a user.
ALTER TABLE grants ADD COLUMN reader TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD COLUMN site TEXT NOT NULL DEFAULT '';

-- The words of live revisions. They are bytes so that both databases order them alike.
CREATE TABLE page_words (
    workspace_id TEXT NOT NULL,
    word         {bytes} NOT NULL,
    page_id      TEXT NOT NULL,
    weight       INTEGER NOT NULL,
    first_at     INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, word, page_id),
    FOREIGN KEY (workspace_id, page_id) REFERENCES pages (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX page_words_page ON page_words (workspace_id, page_id);

CREATE TABLE reader_links (
    hash         TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    email        TEXT NOT NULL,
    mailbox      TEXT NOT NULL,
    used         BOOLEAN NOT NULL,
    created_at   {time} NOT NULL
);
CREATE INDEX reader_links_mailbox ON reader_links (mailbox, created_at);
CREATE INDEX reader_links_site ON reader_links (workspace_id, created_at);

-- How many questions were asked, never which. The row with no asker counts the whole site's.
CREATE TABLE site_questions (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    day          TEXT NOT NULL,
    asker        TEXT NOT NULL,
    asked        INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, day, asker)
);

CREATE TABLE mcp_request_events (
    id           {serial},
    ref          TEXT NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL,
    replica_id   TEXT NOT NULL,
    created_at   {time} NOT NULL,
    source       TEXT NOT NULL,
    tool_name    TEXT NOT NULL,
    visitor      TEXT NOT NULL,
    client       TEXT NOT NULL,
    status       TEXT NOT NULL,
    error        TEXT NOT NULL,
    record_count BIGINT NOT NULL,
    duration_ms  BIGINT NOT NULL,
    denied       BOOLEAN NOT NULL DEFAULT FALSE,
    email        TEXT NOT NULL DEFAULT '',
    domain       TEXT NOT NULL DEFAULT '',
    inputs_json  TEXT NOT NULL
);
CREATE INDEX mcp_request_events_workspace ON mcp_request_events (workspace_id, id);
CREATE INDEX mcp_request_events_running ON mcp_request_events (workspace_id, id) WHERE status = 'running';
CREATE INDEX mcp_request_events_denied ON mcp_request_events (workspace_id, created_at) WHERE denied;
CREATE INDEX mcp_request_events_empty ON mcp_request_events (workspace_id, created_at) WHERE status = 'auto_run' AND record_count = 0;
