ALTER TABLE workspaces ADD COLUMN pages_on BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE ai_actions ADD COLUMN replay_of TEXT NOT NULL DEFAULT '';

-- A preview permits one run. The run's reply is kept, encrypted, to answer repeats.
CREATE TABLE previews (
    id           {serial},
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    grant_id     TEXT NOT NULL,
    digest       TEXT NOT NULL,
    expires_at   {time} NOT NULL,
    run_ref      TEXT NOT NULL,
    sealed_reply {bytes}
);
CREATE INDEX previews_call ON previews (grant_id, digest, id);

-- The live_ columns are the frozen revision that readers see. Edits never touch them.
CREATE TABLE pages (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    id           TEXT NOT NULL,
    title        TEXT NOT NULL,
    body         TEXT NOT NULL,
    version      BIGINT NOT NULL,
    state        TEXT NOT NULL,
    edited_by    TEXT NOT NULL,
    edited_via   TEXT NOT NULL,
    edited_at    {time} NOT NULL,
    approved_by  TEXT NOT NULL,
    review_note  TEXT NOT NULL,
    scheduled_at {time},
    live_title   TEXT NOT NULL,
    live_body    TEXT NOT NULL,
    live_at      {time},
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX pages_due ON pages (scheduled_at) WHERE state = 'scheduled';

CREATE TABLE suggestions (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    page_id      TEXT NOT NULL,
    base_body    TEXT NOT NULL,
    body         TEXT NOT NULL,
    author       TEXT NOT NULL,
    via          TEXT NOT NULL,
    created_at   {time} NOT NULL,
    state        TEXT NOT NULL,
    decided_by   TEXT NOT NULL,
    FOREIGN KEY (workspace_id, page_id) REFERENCES pages (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX suggestions_page ON suggestions (workspace_id, page_id);

-- Campaigns, personas and accounts: each is a number and a name.
CREATE TABLE campaign_items (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    kind         TEXT NOT NULL,
    id           BIGINT NOT NULL,
    name         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, kind, id)
);

CREATE TABLE campaign_targets (
    workspace_id TEXT NOT NULL,
    campaign_id  BIGINT NOT NULL,
    kind         TEXT NOT NULL,
    item_id      BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, campaign_id, kind, item_id),
    FOREIGN KEY (workspace_id, kind, item_id) REFERENCES campaign_items (workspace_id, kind, id)
);

-- A page made again under a deleted one's id goes on from its version, so that no old form approves the new text.
CREATE TABLE deleted_pages (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    id           TEXT NOT NULL,
    version      BIGINT NOT NULL
);
