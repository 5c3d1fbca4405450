-- How far a collector has accepted each log. running is a JSON list of the ids up to sent_id that were passed over.
CREATE TABLE log_cursors (
    workspace_id TEXT NOT NULL,
    log          TEXT NOT NULL,
    sent_id      BIGINT NOT NULL,
    running      TEXT NOT NULL,
    PRIMARY KEY (workspace_id, log)
);

-- Its one row names the replica that sends. The turn is free if that is not in replicas.
CREATE TABLE log_sender (
    id         INTEGER PRIMARY KEY CHECK (id = 1),
    replica_id TEXT NOT NULL
);
INSERT INTO log_sender (id, replica_id) VALUES (1, '');

-- The span that parked a card's call, so that its run is in the same trace.
ALTER TABLE approvals ADD COLUMN traceparent TEXT NOT NULL DEFAULT '';
