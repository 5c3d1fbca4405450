-- The facts from which access follows, each with the time during which it held. Rows are closed, and never deleted.
-- Times are in microseconds since 1970, and 0 is none. It has no foreign keys: it must outlive what it describes.
CREATE TABLE access_history (
    id           {serial},
    workspace_id TEXT NOT NULL,
    kind         TEXT NOT NULL,
    owner_id     TEXT NOT NULL,
    subject_id   TEXT NOT NULL,
    name         TEXT NOT NULL,
    environment  TEXT NOT NULL,
    disabled     BOOLEAN NOT NULL,
    level        TEXT NOT NULL,
    request_ref  TEXT NOT NULL,
    ends_at      BIGINT NOT NULL,
    opened_at    BIGINT NOT NULL,
    opened_by    TEXT NOT NULL,
    closed_at    BIGINT NOT NULL
);
CREATE INDEX access_history_owner ON access_history (workspace_id, kind, closed_at, owner_id);
CREATE INDEX access_history_subject ON access_history (workspace_id, kind, closed_at, subject_id);

-- The workspaces that are older than access_history. complete_since is null until their admin log has been read.
CREATE TABLE access_history_starts (
    workspace_id   TEXT PRIMARY KEY REFERENCES workspaces (id),
    complete_since {time}
);
INSERT INTO access_history_starts (workspace_id) SELECT id FROM workspaces;

-- A call's result now says whether it was sent. The server fills the index again from the trail.
DELETE FROM call_index;
DELETE FROM call_counts;
DELETE FROM call_words;
DELETE FROM call_pending;
DELETE FROM call_labels;
UPDATE action_progress SET next_id = 0, purges = purges + 1;
