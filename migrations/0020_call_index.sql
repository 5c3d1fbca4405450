-- The index now holds calls, and not rows. The server fills it again from the trail.
DROP TABLE action_index;
DROP TABLE action_values;
DROP TABLE action_counts;
DROP TABLE action_groups;
UPDATE action_progress SET next_id = 0;

-- What calls have in common, as JSON: a caller, a session, a tool or a result. Uses counts its rows of call_index.
CREATE TABLE call_labels (
    id           {serial},
    workspace_id TEXT NOT NULL,
    kind         TEXT NOT NULL,
    fields       TEXT NOT NULL,
    uses         BIGINT NOT NULL,
    UNIQUE (workspace_id, kind, fields)
);

-- For each row of ai_actions, the call that it belongs to. Counted is 1 for the call's own row, and 0 for a card's step.
-- At is in microseconds since 1970, and a quarter is 15 minutes, the unit of every time zone's offset.
CREATE TABLE call_index (
    workspace_id TEXT NOT NULL,
    quarter      BIGINT NOT NULL,
    session      BIGINT NOT NULL,
    caller       BIGINT NOT NULL,
    result       BIGINT NOT NULL,
    id           BIGINT NOT NULL,
    call_id      BIGINT NOT NULL,
    tool         BIGINT NOT NULL,
    at           BIGINT NOT NULL,
    counted      INTEGER NOT NULL,
    words        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, quarter, session, caller, result, id)
) {clustered};
CREATE INDEX call_index_call_id ON call_index (call_id);
CREATE INDEX call_index_session ON call_index (session, at);
CREATE INDEX call_index_caller ON call_index (caller, at, counted, tool);
CREATE INDEX call_index_result ON call_index (result, at, counted, tool);
CREATE INDEX call_index_tool ON call_index (tool, at, counted);

-- The roll-up of call_index.
CREATE TABLE call_counts (
    workspace_id TEXT NOT NULL,
    quarter      BIGINT NOT NULL,
    session      BIGINT NOT NULL,
    caller       BIGINT NOT NULL,
    result       BIGINT NOT NULL,
    calls        BIGINT NOT NULL,
    uses         BIGINT NOT NULL,
    first_at     BIGINT NOT NULL,
    last_at      BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, quarter, session, caller, result)
) {clustered};

-- Where in call_index a word of the arguments is. As bytes, it sorts alike on both databases.
CREATE TABLE call_words (
    workspace_id TEXT NOT NULL,
    word         {bytes} NOT NULL,
    quarter      BIGINT NOT NULL,
    session      BIGINT NOT NULL,
    uses         BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, word, quarter, session)
) {clustered};

-- The rows before action_progress.next_id that call_index lacks, since their call still runs or waits.
CREATE TABLE call_pending (id BIGINT PRIMARY KEY);
