-- SQL and functions that run where their rows are.
CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
CREATE ZONE all_nodes WITH REPLICAS = ALL;
CREATE TABLE kind (id int PRIMARY KEY) ZONE all_nodes;
CREATE TABLE d (k int PRIMARY KEY, v int CHECK (v < 1000), kind int REFERENCES kind) ZONE z;
CREATE TABLE log (id serial, k int, note text) COLOCATE BY (k) ZONE z;
INSERT INTO kind VALUES (1), (2);
INSERT INTO d SELECT i, 0, 1 FROM generate_series(1, 30) i;
CREATE FUNCTION home(relation regclass, key int) RETURNS text
    RETURN (SELECT node FROM colocate.placements WHERE zone = 'z' AND role = 'primary'
            AND partition = colocate.partition_of(relation, key));
SELECT min(k) FILTER (WHERE home('d', k) = 'node1') AS k1,
       min(k) FILTER (WHERE home('d', k) = 'node2') AS k2,
       min(k) FILTER (WHERE home('d', k) = 'node3') AS k3 FROM d \gset

-- run_at
SELECT bool_and(node = home('d', k) AND echo = k)
FROM d, colocate.run_at('d', k, 'SELECT colocate.node_name(), $1', k) r (node text, echo int);
SELECT * FROM colocate.run_at('d', :k2, 'SELECT $1, $2, $3', 'a', ARRAY[1.5], NULL::date)
    r (a text, b numeric[], c date);
SELECT * FROM colocate.run_at('d', :k2, 'SELECT count(*) FROM d JOIN kind ON kind = id') r (n int8);
SELECT count(*), sum(i) FROM colocate.run_at('d', :k2, 'SELECT generate_series(1, 100000)') r (i int);
CREATE TABLE pair (a int, b text) COLOCATE BY (a, b) ZONE z;
SELECT r.node = p.node
FROM colocate.run_at('pair', (7, 'x'), 'SELECT colocate.node_name()') r (node text),
    colocate.placements p
WHERE zone = 'z' AND role = 'primary' AND partition = colocate.partition_of('pair', 7, 'x');

-- A setting that it resets is reset for the other nodes too.
SET timezone = 'Pacific/Chatham';
SELECT * FROM colocate.run_at('d', :k2, $$RESET timezone;
    SELECT count(*) FROM d WHERE (date '2020-01-01' + k * 0)::timestamptz = '2020-01-01'$$) r (n int8);
RESET timezone;

-- It is part of the transaction, on every node.
BEGIN;
UPDATE d SET v = 1;
SELECT * FROM colocate.run_at('d', :k2, 'UPDATE d SET v = v + 1; UPDATE d SET v = v * 10;
                                         SELECT sum(v) FROM d') r (sum int8);
SAVEPOINT s;
SELECT colocate.run_at('d', :k3, 'DELETE FROM d');
SELECT count(*) FROM d;
ROLLBACK TO s;
UPDATE d SET v = v + 1;
COMMIT;
SELECT v, count(*) FROM d GROUP BY v;
BEGIN READ ONLY;
SELECT colocate.run_at('d', :k2, 'DELETE FROM d');
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM colocate.run_at('d', :k2, 'UPDATE d SET v = 0 WHERE k = $1 RETURNING v', :k2) r (v int);
SELECT colocate.run_at('d', :k3, 'SELECT');
ROLLBACK;

-- An exception block undoes its writes on all nodes, and catches their errors.
CREATE FUNCTION careful(key int, other int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    caught text := '';
BEGIN
    INSERT INTO log (k, note) VALUES (key, 'before'), (other, 'before');
    BEGIN
        INSERT INTO log (k, note) VALUES (key, 'undone');
        BEGIN
            INSERT INTO log (k, note) VALUES (other, 'undone');
        EXCEPTION WHEN OTHERS THEN RAISE;
        END;
        INSERT INTO d VALUES (other);
    EXCEPTION WHEN unique_violation THEN caught := SQLSTATE;
    END;
    BEGIN
        INSERT INTO log (k, note) SELECT key, repeat('undone', 50) FROM generate_series(1, 3000);
        RAISE 'no';
    EXCEPTION WHEN raise_exception THEN NULL;
    END;
    BEGIN
        INSERT INTO log (k, note) VALUES (key, 'kept'), (other, 'kept');
    EXCEPTION WHEN OTHERS THEN RAISE;
    END;
    RAISE NOTICE 'on %', colocate.node_name();
    RETURN caught;
END $$;
SELECT colocate.route_function('careful(int, int)', 'd', 'key');
SELECT careful(:k2, :k1), careful(:k2, :k3), careful(:k2, :k2), careful(:k1, :k3);
SELECT note, count(*), count(DISTINCT id) FROM log GROUP BY note ORDER BY note;
SELECT * FROM colocate.verify();

-- Shuffles, cursors and large writes, beside a scan that the caller has open.
CREATE TABLE big (k int PRIMARY KEY, other int, pad text) ZONE z;
SELECT colocate.run_at('d', :k2, $$INSERT INTO big
    SELECT i, 5001 - i, repeat('x', 200) FROM generate_series(1, 5000) i$$);
BEGIN;
SET LOCAL colocate.shuffle = always;
DECLARE outside CURSOR FOR SELECT * FROM big;
MOVE 10 FROM outside;
SELECT * FROM colocate.run_at('d', :k2, 'SELECT count(*) FROM big a JOIN big b ON a.other = b.k')
    r (n int8);
SELECT sum(n) = (SELECT count(*) FROM big
                 WHERE colocate.partition_of('big', k) = colocate.partition_of('big', other)) AS same
FROM colocate.run_per_partition('d', 'SELECT count(*) FROM big a JOIN big b ON a.other = b.k')
    r (n int8);
SELECT colocate.run_at('d', :k3, $$DECLARE left_open CURSOR FOR SELECT * FROM big; MOVE left_open;
    DO 'DECLARE r record; BEGIN FOR r IN SELECT * FROM big LOOP CONTINUE WHEN r.k % 100 > 0;
        BEGIN UPDATE big SET k = -k WHERE k = r.k; PERFORM 1 / (r.k % 200);
        EXCEPTION WHEN division_by_zero THEN NULL; END; END LOOP; END';
    INSERT INTO big SELECT generate_series(1, 5000) ON CONFLICT (k) DO UPDATE SET pad = 'y'$$);
MOVE ALL FROM outside;
\echo :ROW_COUNT
COMMIT;
SELECT k < 0 AS moved, left(pad, 1) AS pad, count(*) FROM big GROUP BY 1, 2 ORDER BY 1, 2;

-- Errors come back whole, and can be caught.
SELECT colocate.run_at('d', :k2, 'UPDATE d SET v = 1000 WHERE k = $1', :k2);
SELECT colocate.run_at('d', :k3, 'UPDATE d SET kind = 9 WHERE k = $1', :k3);
SELECT test.outcome(format($$SELECT colocate.run_at('d', %s, 'INSERT INTO d VALUES (%s)')$$, :k2, k),
                    'public') FROM unnest(ARRAY[:k1, :k2, :k3]) k;
SELECT * FROM colocate.run_at('d', :k2, 'SELECT 1') r (a text);
SELECT * FROM colocate.run_at('d', :k2, 'SELECT 1, 2') r (a int);
SELECT colocate.run_at('d', :k2, 'SELECT 1; SELEKT 2');
SELECT colocate.run_at('d', :k2, 'COMMIT');
SELECT colocate.run_at('d', :k1, 'TRUNCATE log');
SELECT colocate.run_at('d', :k2, $$SELECT colocate.create_zone('no')$$);
SELECT colocate.run_at('d', :k2, $$SELECT colocate.run_at('d', $1, 'SELECT')$$, :k3);
SELECT colocate.run_at('d', true, 'SELECT');
SELECT colocate.run_at('pair', 1, 'SELECT');
SELECT colocate.run_at('pg_class', 1, 'SELECT');
SELECT colocate.run_at('d', 1, NULL);

-- Routed functions of each shape, from another node.
CREATE FUNCTION rows_of(key bigint) RETURNS TABLE (node text, v int) LANGUAGE sql STABLE
    AS 'SELECT colocate.node_name(), v FROM d WHERE k IN (key, key + 1)';
CREATE FUNCTION nodes_of(int, anyelement) RETURNS SETOF text LANGUAGE sql
    AS 'SELECT colocate.node_name() || $2 UNION ALL SELECT NULL';
CREATE PROCEDURE bump(OUT node text, key int, INOUT amount int) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE d SET v = v + amount WHERE k = key RETURNING v INTO amount;
    node := colocate.node_name();
END $$;
CREATE PROCEDURE commits(key int) LANGUAGE plpgsql AS 'BEGIN COMMIT; END';
SELECT colocate.route_function('rows_of(bigint)', 'd', 'key'),
       colocate.route_function('nodes_of(int, anyelement)', 'd', '$1'),
       colocate.route_function('bump(int, int)', 'd', 'key'),
       colocate.route_function('commits(int)', 'd', 'key');
\c :node3
SELECT * FROM rows_of(:k2);
SELECT rows_of(:k1), nodes_of(:k3, 1), nodes_of(:k2, 'x'::text);
CALL bump(NULL, :k1, 5);
CALL commits(:k2);
-- A STABLE function does not see what its own statement writes.
WITH u AS (UPDATE d SET v = 0 RETURNING k)
SELECT (SELECT count(*) FROM u), (SELECT min(v) FROM rows_of(:k2 + (SELECT 0 * min(k) FROM u)));
SELECT colocate.unroute_function('bump(int, int)');
CALL bump(NULL, :k1, 5);
SELECT colocate.unroute_function('bump(int, int)');
SELECT colocate.route_function('bump(int, int)', 'd', 'node');
SELECT colocate.route_function('bump(int, int)', 'pair', 'key');
SELECT colocate.route_function('abs(int)', 'd', '$1');
DROP PROCEDURE commits;
CREATE TABLE here (k int);
CREATE FUNCTION turns_local(key int) RETURNS int RETURN 1;
SELECT colocate.route_function('turns_local(int)', 'd', 'key');
CREATE OR REPLACE FUNCTION turns_local(key int) RETURNS int RETURN (SELECT k FROM here);
SELECT colocate.route_function('turns_local(int)', 'd', 'key');
SELECT colocate.route_function('bump(int, int)', 'pair', 'key', 'amount');
SELECT * FROM colocate.routes ORDER BY function::text;
DROP TABLE pair;
SELECT * FROM colocate.run_on_nodes('SELECT colocate.node_name(), count(*) FROM colocate.route')
    r (node text, routes int8) ORDER BY node;
\c :node1

-- Chains, triggers and deferred constraints.
CREATE TABLE album (id int, k int, PRIMARY KEY (id, k)) COLOCATE BY (k) ZONE z;
CREATE TABLE track (id int, album int, kind int REFERENCES kind DEFERRABLE INITIALLY DEFERRED)
    COLOCATE BY (album) REFERENCES album (id) ZONE z;
CREATE FUNCTION note_track() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN INSERT INTO log (k, note) VALUES (NEW.id, TG_NAME); RETURN NULL; END$$;
CREATE TRIGGER at_once AFTER INSERT ON track FOR EACH ROW EXECUTE FUNCTION note_track();
CREATE CONSTRAINT TRIGGER later AFTER INSERT ON track INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION note_track();
DELETE FROM log;
SELECT count(*) FROM d, colocate.run_at('album', k, 'INSERT INTO album VALUES ($1 + 100, $1);
    INSERT INTO track VALUES ($1, $1 + 100, 1) RETURNING id', k) r (id int);
SELECT note, count(*) FROM log GROUP BY note ORDER BY note;
SELECT bool_and(node = home('d', k) AND n = 1)
FROM d, colocate.run_at('track', k + 100, 'SELECT colocate.node_name(), count(*) FROM track
                                           WHERE album = $1', k + 100) r (node text, n int8);
SELECT colocate.run_at('d', :k2, 'INSERT INTO track VALUES (0, 101, 9)');
-- A check that is pending here follows a row that is moved there.
BEGIN;
INSERT INTO track VALUES (0, :k1 + 100, 9);
SELECT colocate.run_at('d', :k2, 'UPDATE album SET k = $1 WHERE id = $2', :k3, :k1 + 100);
COMMIT;

-- run_per_partition
SELECT count(*), sum(n) AS rows, sum(joined) AS joined, bool_and(own) AS own, min(kinds) AS kinds,
       sum(pinned) AS pinned, count(pinned) AS answered
FROM colocate.run_per_partition('d', $$
    SELECT count(*), (SELECT count(*) FROM album JOIN track ON album = album.id),
        bool_and(colocate.partition_of('d', k) = colocate.current_partition()),
        (SELECT count(*) FROM kind), (SELECT count(*) FROM track WHERE album = 105) FROM d$$)
    r (n int8, joined int8, own bool, kinds int8, pinned int8);
BEGIN;
DELETE FROM log;
SELECT colocate.run_per_partition('d', $$
    INSERT INTO log (k, note) SELECT k, repeat('x', 300) FROM d, generate_series(1, 200);
    DO 'BEGIN DELETE FROM log; RAISE ''no''; EXCEPTION WHEN raise_exception THEN NULL; END';
    UPDATE log SET note = 'y'$$);
SELECT count(*), count(DISTINCT id), min(note) FROM log;
COMMIT;
\set VERBOSITY terse
SELECT colocate.run_per_partition('d', 'INSERT INTO log (k) VALUES (1)');
SELECT colocate.run_per_partition('d', 'UPDATE d SET kind = 2');
SELECT colocate.run_per_partition('d', 'UPDATE d SET kind = 2', in_turn => true);
SELECT kind, count(*) FROM d GROUP BY kind;
SELECT * FROM colocate.run_on_nodes('SELECT count(*) FROM d', in_turn => true) r (n int8);
CREATE ZONE copies WITH PARTITIONS = 4, REPLICAS = 3;
CREATE TABLE copied (k int) COLOCATE BY (k) ZONE copies;
INSERT INTO copied SELECT generate_series(1, 20);
SELECT count(*), sum(n)
FROM colocate.run_per_partition('copied', 'SELECT count(*) FROM copied, kind') r (n int8);

-- The caller's rights and settings.
CREATE ROLE alice LOGIN PASSWORD :'password';
GRANT SELECT ON d TO alice;
ALTER TABLE d ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON d USING (k <= current_setting('app.tenant')::int);
CREATE FUNCTION count_all(key int) RETURNS text SECURITY DEFINER
    RETURN (SELECT count(*) FROM d) || ' on ' || colocate.node_name() || ' for ' || session_user;
SELECT colocate.route_function('count_all(int)', 'd', 'key');
\c - alice
SET app.tenant = 4;
SELECT * FROM colocate.run_at('d', :k2, 'SELECT current_user, count(*) FROM d') r (who name, n int8);
SELECT sum(n) FROM colocate.run_per_partition('d', 'SELECT count(*) FROM d') r (n int8);
SELECT count_all(:k3);
SELECT colocate.run_at('d', :k2, 'DELETE FROM d');
SELECT careful(:k2, :k2);
SELECT colocate.unroute_function('count_all(int)');
\c - postgres
SET ROLE alice;
SELECT count_all(:k2);
SELECT * FROM colocate.run_at('d', :k2, 'SELECT session_user, current_user') r (session name, role name);
RESET ROLE;
SELECT * FROM colocate.verify();
