-- Cursors keep their snapshot and their place while the transaction goes on.
\pset format unaligned
\pset tuples_only on
CREATE TABLE d (k int PRIMARY KEY, v int, pad text) ZONE "Default";
INSERT INTO d SELECT i, 0, repeat('x', 200) FROM generate_series(1, 3000) i;

BEGIN;
DECLARE early CURSOR FOR SELECT count(*), sum(v) FROM d;
DECLARE ordered SCROLL CURSOR WITH HOLD FOR SELECT k, v, length(pad || k) FROM d ORDER BY k;
DECLARE wide CURSOR FOR SELECT * FROM d;
UPDATE d SET v = 1;
FETCH early;
SAVEPOINT s;
FETCH 2 FROM ordered;
MOVE 10 IN wide;
DELETE FROM d;
ROLLBACK TO s;
MOVE 2000 IN ordered;
FETCH 1 FROM ordered;
MOVE ALL IN wide;
\echo :ROW_COUNT
COMMIT;
FETCH BACKWARD 1 FROM ordered;
FETCH LAST FROM ordered;
CLOSE ordered;

-- A scan that a rollback or an error ended leaves nothing open on the nodes.
BEGIN;
SAVEPOINT s;
DECLARE gone CURSOR FOR SELECT * FROM d;
MOVE 500 IN gone;
ROLLBACK TO s;
SELECT 1 / (k - 2999) FROM d ORDER BY 1;
ROLLBACK TO s;
SELECT count(*) FROM (SELECT * FROM d LIMIT 1) s;
TRUNCATE d;
ROLLBACK;

DO $$
DECLARE
    row record;
BEGIN
    FOR row IN SELECT * FROM d LOOP
        CONTINUE WHEN row.k % 100 <> 0;
        BEGIN
            UPDATE d SET v = 2 / (k - 500) + 7 WHERE k = row.k;
        EXCEPTION WHEN division_by_zero THEN
            RAISE NOTICE 'skipped %', row.k;
        END;
    END LOOP;
END $$;
SELECT v, count(*) FROM d GROUP BY v ORDER BY v;

BEGIN;
DECLARE locking CURSOR FOR SELECT k FROM d WHERE k < 4 ORDER BY k FOR UPDATE;
FETCH locking;
UPDATE d SET v = 20 WHERE CURRENT OF locking;
UPDATE d SET v = v + 1 WHERE CURRENT OF locking;
FETCH locking;
DELETE FROM d WHERE CURRENT OF locking;
SELECT k, v FROM d WHERE k < 4 ORDER BY k;
DECLARE reading CURSOR FOR SELECT k FROM d;
MOVE reading;
DELETE FROM d WHERE CURRENT OF reading;
ROLLBACK;

-- The portal of a plain query may leave its locks to the nodes, and then does not know its row.
DO $$
DECLARE
    portal refcursor;
    row record;
BEGIN
    FOR row IN SELECT k FROM d FOR UPDATE LOOP
        SELECT name INTO portal FROM pg_cursors WHERE statement LIKE '%FOR UPDATE';
        DELETE FROM d WHERE CURRENT OF portal;
    END LOOP;
EXCEPTION WHEN feature_not_supported THEN
    RAISE NOTICE 'refused';
END $$;
