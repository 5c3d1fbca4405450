-- Searches use the index below, which is filled in batches, off the call's path.
DROP INDEX ai_actions_user;
DROP INDEX ai_actions_tool;

-- Purges counts the steps of purges, so that the indexer can tell when what it has read is gone.
CREATE TABLE action_progress (next_id BIGINT NOT NULL, purges BIGINT NOT NULL DEFAULT 0);
INSERT INTO action_progress (next_id) VALUES (0);

-- For each value of a field, and each block of 256 ids that has it: one bit an id.
CREATE TABLE action_index (
    workspace_id TEXT NOT NULL,
    field        TEXT NOT NULL,
    value        TEXT NOT NULL,
    block        BIGINT NOT NULL,
    bits         {bytes} NOT NULL,
    PRIMARY KEY (workspace_id, field, value, block)
) {clustered};

CREATE TABLE action_values (
    workspace_id TEXT NOT NULL,
    field        TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, field, value)
) {clustered};

-- Calls by hour since 1970, in all and by the value of a few fields.
CREATE TABLE action_counts (
    workspace_id TEXT NOT NULL,
    field        TEXT NOT NULL,
    hour         BIGINT NOT NULL,
    value        TEXT NOT NULL,
    ran          BIGINT NOT NULL,
    failed       BIGINT NOT NULL,
    parked       BIGINT NOT NULL,
    refused      BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, field, hour, value)
) {clustered};

-- Calls by client, grant and session. The parent is the path of the levels above.
CREATE TABLE action_groups (
    workspace_id TEXT NOT NULL,
    parent       TEXT NOT NULL,
    value        TEXT NOT NULL,
    user_email   TEXT NOT NULL,
    ran          BIGINT NOT NULL,
    failed       BIGINT NOT NULL,
    parked       BIGINT NOT NULL,
    refused      BIGINT NOT NULL,
    first_at     {time} NOT NULL,
    last_at      {time} NOT NULL,
    PRIMARY KEY (workspace_id, parent, value)
);
CREATE INDEX action_groups_recent ON action_groups (workspace_id, parent, last_at);
