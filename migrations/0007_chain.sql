-- Lengths of time in nanoseconds; 0 is for ever. Payloads start at 30 days.
ALTER TABLE workspaces ADD COLUMN keep_rows BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN keep_payloads BIGINT NOT NULL DEFAULT 2592000000000000;
ALTER TABLE connections ADD COLUMN record TEXT NOT NULL DEFAULT 'everything';

-- One batch of one log. The primary key is what lets only one replica extend a chain.
CREATE TABLE seals (
    workspace_id   TEXT NOT NULL,
    seq            BIGINT NOT NULL,
    log            TEXT NOT NULL,
    created_at     {time} NOT NULL,
    first_id       BIGINT NOT NULL,
    through_id     BIGINT NOT NULL,
    blanked_id     BIGINT NOT NULL,
    removed_id     BIGINT NOT NULL,
    previous       {bytes},
    entries_digest {bytes} NOT NULL,
    signature      {bytes} NOT NULL,
    entries        {bytes},
    PRIMARY KEY (workspace_id, seq)
);
CREATE INDEX seals_log ON seals (workspace_id, log, through_id, seq, first_id);
CREATE INDEX seals_filled ON seals (workspace_id, log, through_id) WHERE entries IS NOT NULL;

-- How far the blanking of payloads has come. The seals say how far it may go.
CREATE TABLE purge_progress (
    workspace_id TEXT NOT NULL,
    log          TEXT NOT NULL,
    blanked_id   BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, log)
);

CREATE INDEX approvals_ended ON approvals (workspace_id, ended_at);
CREATE INDEX approvals_filled ON approvals (workspace_id, ended_at) WHERE sealed_preview IS NOT NULL OR sealed_reply IS NOT NULL;
