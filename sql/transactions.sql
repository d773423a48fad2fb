-- Transactions, savepoints and exception blocks across nodes.
CREATE ZONE z WITH REPLICAS=2, PARTITIONS=6;
CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
CREATE VIEW summary AS SELECT v, count(*) FROM t GROUP BY v ORDER BY v;

BEGIN;
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
ROLLBACK;
TABLE summary;

-- Savepoints that nodes hear of late, or never.
BEGIN;
SAVEPOINT unused;
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
SAVEPOINT a;
SAVEPOINT b;
UPDATE t SET v = 1;
RELEASE b;
SAVEPOINT c;
UPDATE t SET v = 2;
ROLLBACK TO c;
TABLE summary;
ROLLBACK TO a;
TABLE summary;
UPDATE t SET v = 3 WHERE k <= 10;
SAVEPOINT d;
UPDATE t SET v = 1 / (k - 20);
ROLLBACK TO d;
COMMIT;
TABLE summary;

-- An exception block undoes its own writes, and sees all of a remote error.
DO $$
DECLARE
    failed int := 0;
    tab text;
    con text;
BEGIN
    FOR i IN 21 .. 40 LOOP
        BEGIN
            INSERT INTO t VALUES (i + 100, 4);
            INSERT INTO t VALUES (i, 4);
        EXCEPTION WHEN unique_violation THEN
            GET STACKED DIAGNOSTICS tab = TABLE_NAME, con = CONSTRAINT_NAME;
            failed := failed + (tab = 't' AND con = 't_pkey')::int;
        END;
    END LOOP;
    RAISE NOTICE '% failed', failed;
END
$$;
TABLE summary;

-- A procedure commits and rolls back as it goes.
DO $$
BEGIN
    DELETE FROM t WHERE v = 4;
    COMMIT;
    DELETE FROM t;
    ROLLBACK;
END
$$;
TABLE summary;

-- A cursor and a stable function keep their snapshot while the transaction writes.
CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql STABLE
    AS $$ BEGIN RETURN (SELECT sum(v) FROM t); END $$;
BEGIN;
DECLARE c CURSOR FOR SELECT sum(v) FROM t;
WITH changed AS (UPDATE t SET v = total() RETURNING v) SELECT min(v), max(v) FROM changed;
FETCH c;
SELECT total(), total();
ROLLBACK;

-- A failure at the commit itself undoes the writes on every node.
CREATE TABLE here (k int UNIQUE DEFERRABLE INITIALLY DEFERRED);
BEGIN;
UPDATE t SET v = 9;
INSERT INTO here VALUES (1), (1);
COMMIT;
TABLE summary;

-- The errors below name whichever node comes first.
\set VERBOSITY sqlstate

BEGIN;
UPDATE t SET v = 9;
PREPARE TRANSACTION 'mine';
BEGIN;
PREPARE TRANSACTION 'colocate:1:1:0:3';
ROLLBACK;

BEGIN;
TABLE summary;
PREPARE TRANSACTION 'only read';
COMMIT PREPARED 'only read';

-- SERIALIZABLE reads and writes on one node, and on all.
SET default_transaction_isolation = serializable;
SELECT format('UPDATE t SET v = 5 WHERE k = %s AND v = 3', k) FROM generate_series(1, 6) k \gexec
SELECT count(*) FROM t;
INSERT INTO t SELECT k, 6 FROM generate_series(200, 230) k;
RESET default_transaction_isolation;
TABLE summary;

SELECT * FROM colocate.verify();
SELECT count(*) FROM pg_prepared_xacts;
