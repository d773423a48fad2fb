-- What runs on another node runs as the session's user, with its settings and no more rights.
-- The functions claim to be immutable so that they are sent to the rows.
CREATE ZONE z WITH PARTITIONS=6;
CREATE TABLE t (k int PRIMARY KEY) ZONE z;
INSERT INTO t SELECT generate_series(1, 30);
CREATE ROLE alice LOGIN PASSWORD :'password';
CREATE ROLE bob;
GRANT bob TO alice;
GRANT SELECT ON t TO PUBLIC;

CREATE FUNCTION value_of(k int, expression text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    result text;
BEGIN
    IF colocate.node_name() = 'node1' THEN
        RETURN NULL;
    END IF;
    EXECUTE 'SELECT ' || expression INTO result;
    RETURN colocate.node_name() || ': ' || result;
END
$$;
CREATE FUNCTION on_others(expression text) RETURNS text LANGUAGE sql
    AS $$ SELECT string_agg(v, ', ' ORDER BY v)
          FROM (SELECT public.value_of(k, expression) FROM public.t GROUP BY 1) s (v) $$;
CREATE FUNCTION as_bob(expression text) RETURNS text LANGUAGE sql SECURITY DEFINER
    AS $$ SELECT public.on_others(expression) $$;
ALTER FUNCTION as_bob OWNER TO bob;

-- Settings follow SET, SET LOCAL and rollbacks.
SET TimeZone = 'Asia/Tokyo';
SELECT on_others($$current_setting('TimeZone')$$);
BEGIN;
SAVEPOINT s;
SET LOCAL TimeZone = 'Europe/Oslo';
SELECT on_others($$current_setting('TimeZone')$$);
ROLLBACK TO s;
SELECT on_others($$current_setting('TimeZone')$$);
SELECT on_others(format('now() = %L', now()));
COMMIT;

-- What a function sets on a node does not outlast the request.
SELECT on_others($$set_config('TimeZone', 'UTC', false)$$);
SELECT on_others($$current_setting('TimeZone')$$);

-- Text is not converted on the way.
SET client_encoding = 'LATIN1';
SELECT on_others(format('ascii(%L)', chr(1046)));
RESET client_encoding;

\c - alice
SELECT on_others('current_user');
BEGIN;
SET LOCAL ROLE bob;
SELECT on_others('current_user');
RESET ROLE;
SELECT on_others('current_user');
COMMIT;
SELECT as_bob('current_user');

\set VERBOSITY terse
SELECT on_others($$set_config('role', 'postgres', false)$$);
SELECT as_bob($$set_config('role', 'none', false)$$);
SELECT on_others('secret FROM colocate.secret');
\set VERBOSITY sqlstate
SELECT on_others($$set_config('session_authorization', 'postgres', false)$$);
SELECT on_others($$set_config('session_authorization', NULL, false)$$);

-- A role that a function takes on a node lasts only for that request.
SELECT on_others($$set_config('role', 'bob', false)$$);
SELECT on_others('current_user');

-- A node does not reach for other nodes.
SELECT on_others('count(*) FROM public.t');
