-- Each grant's rows of ai_actions before action_progress.next_id. The indexer adds them many at a time. An index on
-- the trail itself cost each commit a page for each of its grants.
CREATE TABLE grant_rows (
    grant_id TEXT NOT NULL,
    id       BIGINT NOT NULL,
    PRIMARY KEY (grant_id, id)
) {clustered};
INSERT INTO grant_rows SELECT grant_id, id FROM ai_actions WHERE id < (SELECT next_id FROM action_progress);
DROP INDEX ai_actions_grant;

{postgres}
-- write_trail makes a batch of writes in one round trip, so that no replica holds the trail's lock across the network.
-- As a function it keeps its plans in the server's session, which also works behind a pooler.
--
-- It returns the new rows that it left out, by ref: null if the row's version is not its workspace's, or else when each
-- full counter has room again. Times of counters are in microseconds since 1970, by the replica's clock.
CREATE FUNCTION write_trail(trail_lock BIGINT, replica TEXT, sent_at BIGINT, new_rows JSONB, outcomes JSONB) RETURNS JSONB
LANGUAGE plpgsql
-- A plan that was made for an empty trail must also serve a long one.
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    left_out  JSONB;
    locked_at BIGINT;
    item      RECORD;
    finished  CONSTANT TEXT[] := ARRAY(SELECT o ->> 'ref' FROM jsonb_array_elements(outcomes) o);
    is_reader CONSTANT JSONB := '[{"source": "reader"}]';
BEGIN
    -- With the lock, rows become visible in the order of their ids, so a cursor misses none.
    PERFORM pg_advisory_xact_lock(trail_lock);
    locked_at := sent_at + 1e6 * EXTRACT(EPOCH FROM clock_timestamp() - statement_timestamp());

    SELECT COALESCE(jsonb_object_agg(r.ref, NULL), '{}') INTO left_out
    FROM jsonb_to_recordset(new_rows) AS r (ref TEXT, workspace_id TEXT, version BIGINT)
    WHERE r.version >= 0 AND r.version IS DISTINCT FROM (SELECT w.version FROM workspaces w WHERE w.id = r.workspace_id);

    FOR item IN
        SELECT r.ref, r.counts FROM jsonb_to_recordset(new_rows) AS r (ref TEXT, counts JSONB)
        WHERE r.counts IS NOT NULL AND NOT left_out ? r.ref
    LOOP
        WITH place AS (
            SELECT c.counter, c.per, c.waived, next.seq,
                COALESCE((SELECT ends_at FROM counted_calls WHERE counter = c.counter AND seq = next.seq - c.calls), 0) AS room_at
            FROM jsonb_to_recordset(item.counts) AS c (counter TEXT, calls BIGINT, per BIGINT, waived BOOLEAN),
                LATERAL (SELECT 1 + COALESCE(
                    (SELECT seq FROM counted_calls WHERE counter = c.counter ORDER BY seq DESC LIMIT 1), 0) AS seq OFFSET 0) AS next
        ), filled AS (
            SELECT jsonb_object_agg(counter, room_at) AS until FROM place WHERE NOT waived AND room_at > locked_at
        ), taken AS (
            INSERT INTO counted_calls (counter, seq, ends_at, room_at)
            SELECT counter, seq, locked_at + per, room_at FROM place, filled WHERE until IS NULL
        )
        SELECT CASE WHEN until IS NULL THEN left_out ELSE left_out || jsonb_build_object(item.ref, until) END
        INTO left_out FROM filled;
    END LOOP;

    INSERT INTO ai_actions (ref, workspace_id, replica_id, created_at, user_id, user_email, client, grant_id, session_id,
        source, tool_name, connection, environment, risk_tier, status, error, gate, preview, approval_ref, record_count,
        duration_ms, inputs_exact, trace, inputs_json, result_json, replay_of, untrusted)
    SELECT ref, workspace_id, replica, created_at, user_id, user_email, client, grant_id, session_id,
        source, tool_name, connection, environment, risk_tier, status, error, gate, preview, approval_ref, record_count,
        duration_ms, inputs_exact, trace, inputs_json, result_json, replay_of, untrusted
    FROM jsonb_populate_recordset(NULL::ai_actions, new_rows) WHERE source <> 'reader' AND NOT left_out ? ref;

    -- ANY bounds what is read, whichever way the join runs.
    -- IS NOT DISTINCT FROM keeps the plan off the index of running rows, which is full of dead entries.
    UPDATE ai_actions a SET status = o.status, error = o.error, gate = o.gate, record_count = o.record_count,
        duration_ms = o.duration_ms, result_json = o.result_json, approval_ref = o.approval_ref, untrusted = o.untrusted,
        trace = o.trace
    FROM jsonb_populate_recordset(NULL::ai_actions, outcomes) o
    WHERE a.ref = ANY (finished) AND a.ref = o.ref AND o.source <> 'reader' AND a.status IS NOT DISTINCT FROM 'running';

    IF new_rows @> is_reader THEN
        INSERT INTO mcp_request_events (ref, workspace_id, replica_id, created_at, source, tool_name, visitor, client,
            status, error, record_count, duration_ms, inputs_json)
        SELECT ref, workspace_id, replica, created_at, via, tool_name, user_email, client,
            status, error, record_count, duration_ms, inputs_json
        FROM jsonb_to_recordset(new_rows) AS r (ref TEXT, workspace_id TEXT, created_at TIMESTAMPTZ, source TEXT, via TEXT,
            tool_name TEXT, user_email TEXT, client TEXT, status TEXT, error TEXT, record_count BIGINT, duration_ms BIGINT,
            inputs_json TEXT)
        WHERE source = 'reader' AND NOT left_out ? ref;
    END IF;
    IF outcomes @> is_reader THEN
        UPDATE mcp_request_events e SET status = o.status, error = o.error, record_count = o.record_count, duration_ms = o.duration_ms
        FROM jsonb_populate_recordset(NULL::ai_actions, outcomes) o
        WHERE e.ref = ANY (finished) AND e.ref = o.ref AND o.source = 'reader' AND e.status IS NOT DISTINCT FROM 'running';
    END IF;
    RETURN left_out;
END
$$;
{/postgres}
