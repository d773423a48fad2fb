-- A session has its own role's rights and settings on every node.
SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ROLE alice LOGIN PASSWORD :'password';
CREATE ROLE bob LOGIN NOINHERIT PASSWORD :'password';
CREATE ROLE auditor;
GRANT auditor TO bob;
GRANT CREATE ON SCHEMA public TO alice;
CREATE ZONE z WITH PARTITIONS = 6;

\c :node2
\c - alice
CREATE TABLE d (k int PRIMARY KEY, tenant text, secret int, at timestamptz) ZONE z;
INSERT INTO d SELECT i, 't' || i % 3, i * 10, '2024-02-03 20:00+00' FROM generate_series(1, 30) i;
CREATE VIEW totals AS SELECT tenant, sum(secret) FROM d GROUP BY tenant;
CREATE VIEW as_caller WITH (security_invoker) AS SELECT secret FROM d;
CREATE FUNCTION secret_of(int) RETURNS int SECURITY DEFINER
    RETURN (SELECT secret FROM d WHERE k = $1);
GRANT SELECT ON totals, as_caller TO bob;
GRANT SELECT (k, tenant, at), UPDATE (tenant) ON d TO bob;
GRANT SELECT ON d TO auditor;

\c :node3
\c - bob
SELECT count(k) FROM d;
SELECT sum(secret) FROM d;
UPDATE d SET tenant = tenant WHERE k < 10;
UPDATE d SET secret = 0;
DELETE FROM d;
COPY d TO stdout;
SELECT * FROM totals ORDER BY 1;
SELECT count(*) FROM as_caller;
SELECT sum(secret_of(k)) FROM d;
BEGIN;
UPDATE d SET tenant = 'mine' WHERE k > 20;
SET LOCAL ROLE auditor;
SELECT current_user, sum(secret) FROM d WHERE tenant = 'mine';
ROLLBACK;

-- DDL is refused as on one server, and changes nothing elsewhere.
ALTER TABLE d ADD COLUMN x int;
DROP TABLE d CASCADE;
TRUNCATE d;
CREATE INDEX ON d (tenant);
GRANT SELECT ON d TO PUBLIC;
CREATE FUNCTION mine() RETURNS int RETURN 1;
\set VERBOSITY sqlstate
ALTER ROLE bob SUPERUSER;
SET ROLE alice;
BEGIN;
LOCK d;
ROLLBACK;
\set VERBOSITY default

-- Row security, with a setting.
\c :node1
\c - alice
ALTER TABLE d ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_tenant ON d USING (tenant = current_setting('app.tenant'));
\c :node3
\c - bob
SET app.tenant = 't1';
SELECT tenant, count(*) FROM d GROUP BY 1;
BEGIN;
SET LOCAL app.tenant = 't2';
SELECT tenant, count(*) FROM d GROUP BY 1;
SAVEPOINT s;
SELECT set_config('app.tenant', 't0', true);
SELECT tenant, count(*) FROM d GROUP BY 1;
ROLLBACK TO s;
SELECT tenant, count(*) FROM d GROUP BY 1;
COMMIT;
SELECT tenant, count(*) FROM d GROUP BY 1;
UPDATE d SET tenant = 't2';

-- Settings that change a result.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SELECT at::date, at::text, count(*) FROM d WHERE at::date > date '03/02/2024' GROUP BY 1, 2;
SET TimeZone = 'UTC';
SELECT at::date, count(*) FROM d GROUP BY 1;

-- Not even a table's owner reaches its leaves, the catalog or the functions that read it.
\c - alice
CREATE FUNCTION attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'done';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT DISTINCT statement, attempt(format(statement, oid::regclass))
FROM pg_class, unnest('{TABLE %s, DELETE FROM %s, DROP TABLE %s}'::text[]) AS statement
WHERE relname = 'd' AND oid <> 'd'::regclass ORDER BY 1;
SELECT statement, attempt(statement) FROM unnest(ARRAY[
    'TABLE colocate.secret',
    'DELETE FROM colocate.shared_object',
    'SELECT colocate.definition(1260, 10)',
    'SELECT colocate.role_definition(10)']) AS statement;

-- The code in a definition runs with its owner's rights on the nodes that build it.
CREATE FUNCTION not_superuser(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'alice' THEN
        RAISE 'runs as % on %', current_user, colocate.node_name();
    END IF;
    RETURN true;
END $$;
CREATE DOMAIN checked AS int CHECK (not_superuser(VALUE));
CREATE VIEW literal AS SELECT '{1}'::checked[] AS list;
CREATE TABLE folded (
    k int CHECK (not_superuser(1)),
    list checked[] DEFAULT '{1}',
    g boolean GENERATED ALWAYS AS (not_superuser(2)) STORED
);
CREATE INDEX ON folded (k) WHERE not_superuser(3);
SELECT colocate.distribute('folded', 'z', '{k}');

-- Roles change everywhere.
\c :node1
\c - postgres
ALTER ROLE bob RENAME TO carol;
REVOKE auditor FROM carol;
DROP OWNED BY auditor;
DROP ROLE auditor;
\c :node3
SELECT rolname FROM pg_roles WHERE rolname IN ('alice', 'bob', 'carol', 'auditor') ORDER BY 1;

-- Index expressions run as the table's owner, also when a superuser rebuilds or checks it.
SET ROLE alice;
CREATE TABLE stored (k int PRIMARY KEY, v int);
CREATE INDEX ON stored (not_superuser(v));
CREATE UNIQUE INDEX ON stored (v) WHERE not_superuser(5);
INSERT INTO stored SELECT i, i FROM generate_series(1, 30) i;
RESET ROLE;
SELECT colocate.distribute('stored', 'z');
SELECT colocate.distribute('stored', colocate_by => '{k, v}');
ALTER TABLE stored ALTER k TYPE bigint;
CREATE UNIQUE INDEX CONCURRENTLY ON stored (k) WHERE not_superuser(v) AND not_superuser(4);
REINDEX TABLE stored;
VACUUM (FULL, ANALYZE) stored;
SELECT * FROM colocate.verify();
SELECT colocate.undistribute('stored');

-- Nothing that everybody may call has more rights than its caller, or looks up names as it runs.
SELECT p.oid::regprocedure FROM pg_proc p JOIN pg_language l ON l.oid = prolang
WHERE pronamespace = 'colocate'::regnamespace AND has_function_privilege('alice', p.oid, 'EXECUTE')
  AND (prosecdef OR (lanname <> 'c' AND prosqlbody IS NULL));
SET ROLE alice;
SELECT statement, attempt(statement) FROM unnest(ARRAY[
    $$SELECT colocate.init_cluster('c', 'n', '')$$,
    $$SELECT colocate.add_node('n', '')$$,
    $$SELECT colocate.fence_node('node1')$$,
    $$SELECT colocate.remove_node('node1')$$,
    $$SELECT colocate.set_node_attributes('node1', '{}')$$,
    $$SELECT colocate.create_restore_point('p')$$,
    $$SELECT colocate.verify()$$,
    $$SELECT colocate.drop_zone('z')$$,
    $$SELECT colocate.set_default_zone('z')$$,
    $$CALL colocate.rebalance()$$]) AS statement;
RESET ROLE;

-- The functions that plans call do not depend on the default privileges.
CREATE DATABASE strict;
\c strict
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
CREATE EXTENSION colocate;
CREATE ZONE z WITH PARTITIONS = 2;
CREATE TABLE t (k serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY) ZONE z;
GRANT ALL ON t, t_k_seq TO alice;
SET ROLE alice;
INSERT INTO t DEFAULT VALUES RETURNING *;
UPDATE t SET k = 2 RETURNING *;
