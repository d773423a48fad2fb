
-- The sessions of all nodes, and their waits for locks.

CREATE FUNCTION colocate.read_stat_activity()
    RETURNS TABLE (node text, session_node text, session_pid int4, pid int4, usename name,
                   application_name text, backend_xid xid, backend_xmin xid, backend_type text,
                   client_addr inet, client_port int4, backend_start timestamptz,
                   xact_start timestamptz, query_start timestamptz, state_change timestamptz,
                   wait_event_type text, wait_event text, state text, query text)
    LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'colocate_read_stat_activity';

CREATE VIEW colocate.stat_activity AS
SELECT node, pid, session_node, session_pid, backend_type, usename, application_name, client_addr,
       client_port, backend_start, xact_start, query_start, state_change, wait_event_type,
       wait_event, state, backend_xid, backend_xmin, query
FROM colocate.read_stat_activity();
COMMENT ON VIEW colocate.stat_activity IS 'the processes of every node, and the sessions that they work for';

CREATE FUNCTION colocate.cancel_backend(node_name text, pid int4) RETURNS boolean
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_cancel_backend';
COMMENT ON FUNCTION colocate.cancel_backend IS 'pg_cancel_backend on any node';

CREATE FUNCTION colocate.terminate_backend(node_name text, pid int4, timeout int8 DEFAULT 0)
    RETURNS boolean LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_terminate_backend';
COMMENT ON FUNCTION colocate.terminate_backend IS 'pg_terminate_backend on any node';

CREATE FUNCTION colocate.read_lock_waits()
    RETURNS TABLE (node text, locktype text, mode text, relation text, partition int4,
                   wait_start timestamptz, pid int4, session_node text, session_pid int4,
                   blocking_pid int4, blocking_gid text, blocking_session_node text,
                   blocking_session_pid int4)
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'colocate_read_lock_waits';

CREATE VIEW colocate.lock_waits AS
WITH process AS MATERIALIZED (SELECT * FROM colocate.stat_activity)
SELECT w.node, w.locktype, w.mode, w.relation, w.partition, w.wait_start,
       w.pid, w.session_node, w.session_pid, s.usename, s.query,
       w.blocking_pid, w.blocking_gid, w.blocking_session_node, w.blocking_session_pid,
       b.usename AS blocking_usename, b.state AS blocking_state,
       b.xact_start AS blocking_xact_start, b.query AS blocking_query
FROM colocate.read_lock_waits() w
LEFT JOIN process s ON (s.node, s.pid) = (w.session_node, w.session_pid)
LEFT JOIN process b ON (b.node, b.pid) = (w.blocking_session_node, w.blocking_session_pid);
COMMENT ON VIEW colocate.lock_waits IS 'which session waits for which, on every node';

GRANT SELECT ON colocate.stat_activity, colocate.lock_waits TO PUBLIC;
