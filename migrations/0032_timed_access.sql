-- A row that has an end stops counting at that moment.
ALTER TABLE member_roles ADD COLUMN ends_at {time};

-- A subject has at most one standing row, one that ends, and one for each request that was granted.
CREATE TABLE access_entries (
    workspace_id  TEXT NOT NULL REFERENCES workspaces (id),
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    subject_id    TEXT NOT NULL,
    level         TEXT NOT NULL,
    ends_at       {time},
    request_ref   TEXT NOT NULL DEFAULT ''
);
INSERT INTO access_entries (workspace_id, connection_id, subject_id, level)
    SELECT workspace_id, connection_id, subject_id, level FROM connection_access;
DROP TABLE connection_access;
ALTER TABLE access_entries RENAME TO connection_access;
CREATE UNIQUE INDEX connection_access_line ON connection_access (connection_id, subject_id, request_ref, (ends_at IS NULL));
CREATE INDEX connection_access_workspace ON connection_access (workspace_id, subject_id);
