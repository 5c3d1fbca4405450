-- A rule with over_calls matches only past that many calls within over_per. Its counts are kept under count_id.
ALTER TABLE rules ADD COLUMN over_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rules ADD COLUMN over_per BIGINT NOT NULL DEFAULT 0;
ALTER TABLE rules ADD COLUMN count_id TEXT NOT NULL DEFAULT '';

-- The calls that ran under one limit for one user, numbered in order. Times are in microseconds since 1970.
-- A call leaves the window at ends_at. The window had room for it from room_at.
CREATE TABLE counted_calls (
    counter TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    room_at BIGINT NOT NULL,
    PRIMARY KEY (counter, seq)
) {clustered};

-- Until ends_at, nobody is told again that the counter's user is over its limit.
CREATE TABLE limit_episodes (
    counter TEXT PRIMARY KEY,
    ends_at {time} NOT NULL
);

-- The card has its approvals, and waits until this rule's limit has room.
ALTER TABLE approvals ADD COLUMN limited_by TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN limited_until {time};

CREATE TABLE member_pauses (
    workspace_id TEXT NOT NULL,
    user_id      TEXT NOT NULL,
    pause        TEXT NOT NULL,
    paused_by    TEXT NOT NULL,
    created_at   {time} NOT NULL,
    PRIMARY KEY (workspace_id, user_id),
    FOREIGN KEY (workspace_id, user_id) REFERENCES members (workspace_id, user_id) ON DELETE CASCADE
);
