-- A row that changes its partition is still one row, to cursors, statements and constraints alike.
CREATE ZONE z WITH PARTITIONS = 5, REPLICAS = 2;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE SCHEMA plain;
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned

-- Runs DDL for the distributed tables, with their placement, and for their plain twins.
CREATE PROCEDURE test.make(statement text, placement text = '') LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    PERFORM colocate.ddl(statement || ' ' || placement);
    SET LOCAL search_path = plain, public;
    EXECUTE statement;
END $$;

-- Runs a block of PL/pgSQL and rolls it back. Its outcome is an error, or "n" and the tables' rows.
CREATE FUNCTION test.attempt(block text, tables text, path text, OUT summary text, OUT rows text[])
LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE format('DO %L', format($b$
        DECLARE c refcursor := 'c'; r record; n bigint := 0;
        BEGIN %s; SET CONSTRAINTS ALL IMMEDIATE; PERFORM set_config('test.n', n::text, true); END$b$, block));
    summary := 'n = ' || current_setting('test.n');
    EXECUTE (SELECT format('SELECT array_agg(r ORDER BY r) FROM (%s) s',
                           string_agg(format('SELECT %1$L || x::text r FROM %1$s x', t), ' UNION ALL '))
             FROM string_to_table(tables, ' ') t) INTO rows;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN NULL;
    WHEN OTHERS THEN summary := 'error ' || SQLSTATE;
END $$;
CREATE FUNCTION same(tables text, block text) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN (d.summary, d.rows) IS NOT DISTINCT FROM (p.summary, p.rows) THEN 'same: ' || d.summary
                ELSE format('DIFFERENT: %s, but plain tables give %s: %s', d.summary, p.summary,
                            ARRAY(SELECT test.row_differences(d.rows, p.rows) WHERE d.rows <> p.rows)) END
    FROM test.attempt(block, tables, 'public') d, test.attempt(block, tables, 'plain, public') p
$$;

-- A job on the node of a key. The plain tables exist only on this node.
CREATE PROCEDURE job(key int, statement text) LANGUAGE plpgsql AS $$
BEGIN
    IF current_schema = 'plain' THEN
        EXECUTE statement;
    ELSE
        PERFORM colocate.run_at('t', key, statement);
    END IF;
END $$;

-- "t" has a unique key, "bag" has none, "login" a global one, and "note" follows "t" by a cascade.
CALL test.make('CREATE TABLE t (k int PRIMARY KEY, v int)', 'ZONE z');
CALL test.make('CREATE TABLE bag (k int, v int)', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE TABLE login (k int, v int UNIQUE)', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE TABLE topic (k int PRIMARY KEY, v int)', 'ZONE z');
CALL test.make('CREATE TABLE note (k int REFERENCES topic ON UPDATE CASCADE, v int)', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE TABLE album (album int PRIMARY KEY, artist int)', 'COLOCATE BY (artist) ZONE z');
CALL test.make('CREATE TABLE track (track int PRIMARY KEY, album int, v int)',
               'COLOCATE BY (album) REFERENCES album (album) ZONE z');
CALL test.make('CREATE TABLE play (track int, v int)', 'COLOCATE BY (track) REFERENCES track (track) ZONE z');
SELECT format('INSERT INTO %s.%s SELECT i, i FROM generate_series(1, 12) i', s, t)
FROM unnest('{public,plain}'::text[]) s, unnest('{t,bag,login,topic,note,album,play}'::text[]) t \gexec
SELECT format('INSERT INTO %s.track SELECT i, (i + 1) / 2, 0 FROM generate_series(1, 12) i', s)
FROM unnest('{public,plain}'::text[]) s \gexec

-- A cursor follows its row through any number of moves, by itself or by other statements.
BEGIN;
DECLARE c CURSOR FOR SELECT * FROM t WHERE k = 1 FOR UPDATE;
FETCH c;
UPDATE t SET k = 20 WHERE CURRENT OF c RETURNING *;
SAVEPOINT s;
UPDATE t SET k = 21 WHERE CURRENT OF c RETURNING *;
ROLLBACK TO s;
UPDATE t SET v = 0 WHERE CURRENT OF c RETURNING *;
UPDATE t SET k = 22 WHERE k = 20;
DELETE FROM t WHERE CURRENT OF c RETURNING *;
DELETE FROM t WHERE CURRENT OF c RETURNING *;
ROLLBACK;
SELECT name, same(name, replace($$
    OPEN c FOR SELECT * FROM @ WHERE v <= 4 ORDER BY v FOR UPDATE;
    LOOP
        FETCH c INTO r;
        EXIT WHEN NOT FOUND;
        FOR i IN 1..3 LOOP
            UPDATE @ SET k = k + 100 WHERE CURRENT OF c;
            UPDATE @ SET v = v + 100 WHERE k % 100 = r.k;
            UPDATE @ SET k = k + 1000 WHERE k % 100 = r.k;
        END LOOP;
        BEGIN
            UPDATE @ SET k = -k WHERE CURRENT OF c;
            RAISE 'undo';
        EXCEPTION WHEN raise_exception THEN END;
        UPDATE @ SET k = r.k WHERE CURRENT OF c;
        UPDATE @ SET v = -v WHERE CURRENT OF c;
        n := n + FOUND::int;
    END LOOP$$, '@', name))
FROM unnest('{t,bag,login}'::text[]) name;

-- A key that is shifted onto that of a neighbour; rows that are yet to be fetched are then passed over.
SELECT i, same('t', format($$
    OPEN c FOR SELECT * FROM t WHERE k >= %s ORDER BY k FOR SHARE;
    FETCH c INTO r;
    UPDATE t SET k = k - 1;
    DELETE FROM t WHERE CURRENT OF c;
    FETCH c INTO r;
    n := FOUND::int$$, i))
FROM generate_series(2, 8) i;

-- Moves by a cascade, by MERGE and ON CONFLICT, and by jobs on each node.
SELECT same('topic note', $$
    OPEN c FOR SELECT * FROM note ORDER BY k FOR UPDATE;
    FOR i IN 1..6 LOOP
        FETCH c INTO r;
        UPDATE topic SET k = k + 100 WHERE k = i;
        UPDATE note SET v = 0 WHERE CURRENT OF c;
    END LOOP$$);
SELECT same('t', $$
    OPEN c FOR SELECT * FROM t ORDER BY k FOR UPDATE;
    FOR i IN 1..6 LOOP
        FETCH c INTO r;
        MERGE INTO t USING (SELECT) s ON k = i WHEN MATCHED THEN UPDATE SET k = k + 100;
        INSERT INTO t VALUES (i + 100) ON CONFLICT (k) DO UPDATE SET k = t.k + 100;
        CALL job(i, 'UPDATE t SET k = k + 100 WHERE v = ' || i);
        UPDATE t SET v = 0 WHERE CURRENT OF c;
    END LOOP$$);
SELECT same('t', $$
    OPEN c FOR SELECT * FROM t ORDER BY k FOR UPDATE;
    FOR i IN 1..6 LOOP
        FETCH c INTO r;
        BEGIN
            CALL job(i, format('UPDATE t SET k = k + 100 WHERE k = %s; SELECT 1 / 0', i));
        EXCEPTION WHEN division_by_zero THEN END;
        UPDATE t SET k = k + 200 WHERE CURRENT OF c;
        CALL job(i, 'SELECT');
        DELETE FROM t WHERE CURRENT OF c;
    END LOOP$$);

-- A row that has moved with its parent is unchanged, whether it was fetched before or is after.
SELECT move, same('album track play', format($$
    OPEN c FOR SELECT * FROM play WHERE track <= 6 ORDER BY track FOR UPDATE;
    LOOP
        FETCH c INTO r;
        EXIT WHEN NOT FOUND;
        n := n + 1;
        %s;
        UPDATE play SET v = v + 100 WHERE CURRENT OF c;
        UPDATE play SET v = 0 WHERE track = 4;
        UPDATE album SET artist = artist + 3;
        UPDATE play SET v = v + 100, track = track + 6 WHERE CURRENT OF c;
    END LOOP$$, move))
FROM (VALUES ('UPDATE album SET artist = artist + 1'),
             ($$CALL job(n::int, 'UPDATE album SET artist = artist + 1')$$)) m (move);

-- So it is for a statement whose own function or trigger moves the parents.
CREATE FUNCTION shift() RETURNS int LANGUAGE sql AS 'UPDATE album SET artist = artist + 1; SELECT 1';
CREATE FUNCTION shift_trigger() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM shift(); RETURN coalesce(NEW, OLD); END';
CREATE FUNCTION log_trigger() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO bag VALUES (OLD.v, NEW.v); RETURN NULL; END';
CREATE FUNCTION spoil() RETURNS int LANGUAGE sql AS 'SELECT shift(); UPDATE track SET v = 7; SELECT 1';
CREATE TABLE test.statements AS SELECT * FROM unnest(ARRAY[
    'UPDATE track SET v = v + shift() WHERE track < 5',
    'UPDATE track SET album = album + shift() WHERE track < 5',
    'DELETE FROM track WHERE track < 5 AND shift() = 1',
    'UPDATE track SET v = v + shift() FROM (VALUES (1), (3), (1)) s (i) WHERE track = i',
    'MERGE INTO track USING (VALUES (1), (3)) s (i) ON track = i WHEN MATCHED THEN UPDATE SET v = shift()',
    'MERGE INTO track USING (VALUES (1), (1)) s (i) ON track = i WHEN MATCHED THEN UPDATE SET v = shift()',
    'INSERT INTO track VALUES (1, 1), (3, 2), (20, 1) ON CONFLICT (track) DO UPDATE SET v = shift()',
    'UPDATE track SET v = 1; INSERT INTO track VALUES (1, 1), (3, 2) ON CONFLICT (track) DO UPDATE SET v = shift()',
    'INSERT INTO track VALUES (1, 1), (1, 1) ON CONFLICT (track) DO UPDATE SET v = shift()',
    'INSERT INTO track VALUES (20, 1), (1, 1), (20, 1) ON CONFLICT (track) DO UPDATE SET v = shift()',
    'UPDATE track SET v = spoil() WHERE track = 1']) WITH ORDINALITY s (statement, n);
SELECT n, same('album track', statement || '; GET DIAGNOSTICS n = ROW_COUNT') FROM test.statements ORDER BY n;
BEGIN;
CALL test.make('CREATE TRIGGER a BEFORE UPDATE OR DELETE ON track FOR EACH ROW EXECUTE FUNCTION shift_trigger()');
CALL test.make('CREATE TRIGGER b AFTER UPDATE OR DELETE ON track FOR EACH ROW EXECUTE FUNCTION log_trigger()');
SELECT n, same('track bag', statement || '; GET DIAGNOSTICS n = ROW_COUNT') FROM test.statements
WHERE n NOT IN (8, 11) ORDER BY n;
ROLLBACK;
BEGIN ISOLATION LEVEL REPEATABLE READ;
CALL test.make('CREATE TRIGGER a BEFORE INSERT ON track FOR EACH ROW EXECUTE FUNCTION shift_trigger()');
SELECT same('album track', 'INSERT INTO track VALUES (1, 1), (3, 2) ON CONFLICT (track) DO ' || action)
FROM unnest('{NOTHING, UPDATE SET v = 1}'::text[]) action;
ROLLBACK;

-- A statement meets a row again that it has moved, or that its function has.
CREATE FUNCTION evict(int) RETURNS int LANGUAGE sql AS 'UPDATE t SET k = k + 100 WHERE k = $1; SELECT 1';
SELECT same('t bag login', statement || '; GET DIAGNOSTICS n = ROW_COUNT') FROM unnest(ARRAY[
    'UPDATE t SET k = k + 100 FROM generate_series(2, 25) i WHERE k = i / 2',
    'UPDATE login SET k = k + 100 FROM generate_series(2, 25) i WHERE k = i / 2',
    'UPDATE bag SET k = bag.k + 100 FROM t a, t b WHERE bag.v = a.k AND b.k < 3',
    'WITH m AS (UPDATE t SET k = k + 100 RETURNING v) DELETE FROM t USING m WHERE t.v = m.v',
    'WITH m AS (UPDATE t SET k = k + 100 RETURNING v) SELECT count(*) INTO r FROM m, LATERAL (SELECT FROM t WHERE v = m.v FOR UPDATE) s',
    'MERGE INTO t USING generate_series(2, 25) i ON k = i / 2 WHEN MATCHED THEN UPDATE SET k = k + 100',
    'UPDATE t SET v = evict(k)',
    'DELETE FROM t WHERE evict(k) = 1']) statement;

-- An update of unique values succeeds if some order of its rows lets it, and only then.
CALL test.make('CREATE TABLE pair (k int, a text, b int, UNIQUE (k, b))', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE UNIQUE INDEX ON pair (lower(a)) WHERE b > 0');
CALL test.make('CREATE TABLE slot (k int, EXCLUDE (k WITH =))', 'COLOCATE BY (k) ZONE z');
SELECT format($$INSERT INTO %1$s.pair VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 0); INSERT INTO %1$s.slot VALUES (1), (2)$$, s)
FROM unnest('{public,plain}'::text[]) s \gexec
SELECT same('t login topic note pair slot', statement) FROM unnest(ARRAY[
    'UPDATE t SET k = k - 1',
    'UPDATE t SET k = 13 - k',
    'UPDATE t SET k = k % 12 + 1',
    'UPDATE t SET k = CASE k WHEN 7 THEN 8 WHEN 8 THEN 7 ELSE -k END',
    'UPDATE t SET k = 13 - k WHERE k < 7',
    'UPDATE topic SET k = 13 - k',
    'UPDATE album SET album = 13 - album',
    'MERGE INTO t USING bag ON t.k = bag.k WHEN MATCHED THEN UPDATE SET k = 13 - t.k',
    'UPDATE login SET v = 13 - v',
    'UPDATE login SET k = 13 - k',
    'UPDATE login SET k = k + 1, v = 13 - v',
    $$UPDATE pair SET a = translate(a, 'ab', 'BA')$$,
    $$UPDATE pair SET a = translate(a, 'bc', 'CB')$$,
    $$UPDATE pair SET k = k + 1, a = translate(a, 'ab', 'xA') WHERE k < 3$$,
    'UPDATE slot SET k = 3 - k']) statement;
UPDATE t SET k = 3 - k WHERE k < 3;
BEGIN;
UPDATE t SET k = k + 1;
SELECT min(k), max(k), count(*) FROM t;
ROLLBACK;

-- An update checks a foreign key if it changes it, or if the transaction has written the row.
CALL test.make('CREATE TABLE p (id int PRIMARY KEY)', 'ZONE z');
CALL test.make('CREATE TABLE spread (k int, id int, v int)', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE TABLE copied (k int, id int, v int)', 'ZONE everywhere');
CALL test.make('CREATE TABLE late (k int, id int, v int)', 'COLOCATE BY (k) ZONE z');
CALL test.make('CREATE TABLE chained (k int, id int, v int)', 'COLOCATE BY (k) REFERENCES album (album) ZONE z');
CREATE TABLE test.children AS SELECT unnest('{spread,copied,late,chained}'::text[]) AS name;
SELECT format('INSERT INTO %s.p VALUES (1)', s) FROM unnest('{public,plain}'::text[]) s \gexec
SELECT format('INSERT INTO %s.%s SELECT i, 999, 0 FROM generate_series(1, 6) i', s, name)
FROM unnest('{public,plain}'::text[]) s, test.children \gexec
SELECT format('CALL test.make(%L)', format('ALTER TABLE %s ADD FOREIGN KEY (id) REFERENCES p %s NOT VALID',
                                           name, CASE name WHEN 'late' THEN 'INITIALLY DEFERRED' END))
FROM test.children \gexec
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE %I SET v = 1 WHERE k = 20', TG_TABLE_NAME);
    EXECUTE format('DELETE FROM %I WHERE k = 20 AND id = 999', TG_TABLE_NAME);
    RETURN NULL;
END $$;
SELECT format('CALL test.make(%L)',
              format('CREATE TRIGGER touch AFTER INSERT ON %s FOR EACH ROW WHEN (NEW.k = 20) EXECUTE FUNCTION touch()', name))
FROM test.children \gexec
SELECT n, array_agg(same(name, replace(block, '@', name)) ORDER BY name) FROM test.children, unnest(ARRAY[
    'UPDATE @ SET v = 1',
    'UPDATE @ SET id = id, k = k + 1',
    'UPDATE album SET artist = artist + 1; UPDATE album SET artist = artist + 1; UPDATE @ SET v = 1',
    'UPDATE album SET artist = artist + 1; UPDATE @ SET id = id, k = k + 1',
    'PERFORM FROM @ FOR UPDATE; UPDATE @ SET v = 1',
    'BEGIN UPDATE @ SET v = 1; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN END; UPDATE @ SET v = 2',
    'BEGIN UPDATE @ SET v = 1; EXCEPTION WHEN division_by_zero THEN END; UPDATE @ SET v = 2',
    'UPDATE @ SET v = 1; UPDATE album SET artist = artist + 1; UPDATE @ SET v = 2',
    'UPDATE @ SET v = 1; MERGE INTO @ USING (SELECT) s ON k = 2 WHEN MATCHED THEN UPDATE SET v = 2',
    $$UPDATE @ SET v = 1; CALL job(2, 'UPDATE @ SET v = 2')$$,
    'UPDATE @ SET v = 1; SET LOCAL session_replication_role = replica; UPDATE @ SET v = 2',
    'UPDATE @ SET id = 1 WHERE k < 4; UPDATE @ SET id = NULL WHERE k = 4; UPDATE @ SET v = 2',
    'INSERT INTO @ VALUES (7, 1); UPDATE @ SET v = 1 WHERE k = 7; UPDATE @ SET v = 2 WHERE k = 7',
    'INSERT INTO @ VALUES (20, 1), (20, 999)',
    'SET LOCAL session_replication_role = replica; INSERT INTO @ VALUES (7, 999);
     SET LOCAL session_replication_role = origin; UPDATE @ SET v = 1 WHERE k = 7']) WITH ORDINALITY b (block, n)
GROUP BY n ORDER BY n;
SELECT DISTINCT same('spread', format('UPDATE spread SET v = 1; UPDATE spread SET v = 2 WHERE k = %s', k))
FROM generate_series(1, 6) k;
SELECT same('spread', $$
    INSERT INTO spread VALUES (7, 1);
    PERFORM set_config('session_replication_role', 'replica', true);
    DELETE FROM p;
    PERFORM set_config('session_replication_role', 'origin', true);
    UPDATE spread SET v = 1 WHERE k = 7$$);

-- A failed job has moved a row within its node. Its command ids then serve for ordinary writes.
CALL test.make('CREATE TABLE mother (id int, home int)', 'COLOCATE BY (home) ZONE z');
CALL test.make('CREATE TABLE kid (id int)', 'COLOCATE BY (id) REFERENCES mother (id) ZONE z');
SELECT min(k) AS here, max(k) AS there
FROM (SELECT node, min(k) AS k
      FROM generate_series(101, 150) k JOIN colocate.placements ON partition = colocate.partition_of('t', k)
      WHERE zone = 'z' AND role = 'primary' AND node <> colocate.node_name() GROUP BY node, partition) s
GROUP BY node ORDER BY count(*) DESC, node LIMIT 1 \gset
SELECT format('INSERT INTO %1$s.mother VALUES (%2$s, %2$s); INSERT INTO %1$s.kid VALUES (%2$s)', s, :here)
FROM unnest('{public,plain}'::text[]) s \gexec
SELECT DISTINCT same('late', format($$
    INSERT INTO bag VALUES (%1$s);
    BEGIN
        CALL job(%1$s, 'UPDATE mother SET home = %2$s WHERE home = %1$s; SELECT 1 / 0');
    EXCEPTION WHEN division_by_zero THEN END;
    %3$s
    INSERT INTO late VALUES (%2$s, 999);
    UPDATE late SET v = 1 WHERE k = %2$s$$, :here, :there, repeat('DELETE FROM plain.t WHERE false;', i)))
FROM generate_series(0, 3) i;

-- SERIALIZABLE may update a row again, wherever its parent is. A check that is pending is not lost.
CREATE TABLE valid (k int, id int REFERENCES p, v int) COLOCATE BY (k) ZONE z;
INSERT INTO valid SELECT i, 1, 0 FROM generate_series(1, 3) i;
SELECT 'BEGIN ISOLATION LEVEL SERIALIZABLE', change, change, 'COMMIT'
FROM generate_series(1, 3) k, format('UPDATE valid SET v = v + 1 WHERE k = %s', k) change \gexec
SELECT sum(v) FROM valid;

-- So may runs that work at the same time, although they cannot reach the parent.
BEGIN;
INSERT INTO valid SELECT i, 1, 0 FROM generate_series(4, 20) i;
SELECT colocate.run_per_partition('valid', 'UPDATE valid SET v = v + 1; UPDATE valid SET v = v + 1');
SELECT sum(v) FROM valid;
ROLLBACK;
CREATE FUNCTION retouch_all() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN PERFORM colocate.run_per_partition('valid', 'UPDATE valid SET v = 1'); RETURN NULL; END$$;
CREATE TRIGGER "A" AFTER INSERT ON valid FOR EACH ROW EXECUTE FUNCTION retouch_all();
CREATE FUNCTION orphan_is_refused(key int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO valid VALUES (key, 999);
    PERFORM colocate.run_per_partition('valid', 'UPDATE valid SET v = 1');
    SET CONSTRAINTS ALL IMMEDIATE;
    RETURN false;
EXCEPTION WHEN foreign_key_violation OR feature_not_supported THEN
    RETURN true;
END $$;
SELECT bool_and(orphan_is_refused(k)) FROM generate_series(4, 12) k;
DROP TRIGGER "A" ON valid;
BEGIN;
INSERT INTO valid VALUES (20, 1);
ALTER TABLE valid ALTER CONSTRAINT valid_id_fkey DEFERRABLE INITIALLY DEFERRED;
SELECT bool_and(orphan_is_refused(k)) FROM generate_series(4, 12) k;
ROLLBACK;

CREATE FUNCTION retouch() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN UPDATE valid SET v = 1 WHERE k = NEW.k; RETURN NULL; END';
CREATE TRIGGER "A" AFTER INSERT ON valid FOR EACH ROW EXECUTE FUNCTION retouch();
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO valid VALUES (999, 999);
COMMIT;

-- The check takes no further round trip for a row that has just been checked.
BEGIN;
INSERT INTO spread SELECT i, 1 FROM generate_series(11, 16) i;
SELECT colocate.round_trips() AS before \gset
UPDATE spread SET v = 1 WHERE k = 11;
UPDATE spread SET v = 1 WHERE k = 12;
UPDATE spread SET v = 1 WHERE k = 13;
SELECT colocate.round_trips() - :before =
       count(*) FILTER (WHERE node <> colocate.node_name())
FROM generate_series(11, 13) k JOIN colocate.placements ON partition = colocate.partition_of('spread', k)
WHERE zone = 'z' AND role = 'primary';
ROLLBACK;

-- A backup changes the same one of two equal rows as its primary, if that can make a difference.
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.v = 1 AND pg_trigger_depth() = 1 THEN
        UPDATE bag SET v = 9 WHERE k = OLD.k AND ctid <> OLD.ctid;
    END IF;
    RETURN NEW;
END $$;
BEGIN;
CALL test.make('CREATE TRIGGER bump BEFORE UPDATE ON bag FOR EACH ROW EXECUTE FUNCTION bump()');
SELECT same('bag', 'INSERT INTO bag VALUES (30, 0), (30, 1); UPDATE bag SET v = v + 1 WHERE k = 30');
ROLLBACK;

-- It does not search through the others for each row, which would take many minutes.
CREATE TABLE twins (k int) COLOCATE BY (k) ZONE z;
INSERT INTO twins SELECT 1 FROM generate_series(1, 40000);
BEGIN;
INSERT INTO twins SELECT 1 FROM generate_series(1, 40000);
DELETE FROM twins;
COMMIT;

-- A ctid tells all of a table's rows apart, wherever it is used.
SELECT same(name, replace('DELETE FROM @; INSERT INTO @ (k, v) SELECT i % 7, i % 7 % 2 FROM generate_series(1, 21) i; '
                          || statement || '; GET DIAGNOSTICS n = ROW_COUNT; UPDATE @ SET k = 0', '@', name))
FROM unnest('{bag,copied}'::text[]) name, unnest(ARRAY[
    'DELETE FROM @ WHERE ctid NOT IN (SELECT min(ctid) FROM @ GROUP BY v)',
    'DELETE FROM @ WHERE ctid <> ALL (ARRAY(SELECT max(ctid) FROM @ GROUP BY k))',
    'DELETE FROM @ a USING @ b WHERE a.v = b.v AND a.ctid > b.ctid',
    'DELETE FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE a.k = b.k AND a.ctid > b.ctid)',
    'DELETE FROM @ WHERE ctid IN (SELECT ctid FROM (SELECT ctid, row_number() OVER (PARTITION BY v) FROM @) s WHERE row_number > 1)',
    'DELETE FROM @ WHERE ctid = ANY (ARRAY(SELECT ctid FROM @ WHERE v = 1 LIMIT 4 FOR UPDATE SKIP LOCKED))',
    'DELETE FROM @ WHERE ctid >= (SELECT max(ctid) FROM @ WHERE v = 1) AND v = 1',
    'WITH gone AS (DELETE FROM @ WHERE v = 1 RETURNING ctid) INSERT INTO @ (k, v) SELECT 0, count(DISTINCT ctid) FROM gone',
    'MERGE INTO @ a USING (SELECT k, min(ctid) AS kept FROM @ GROUP BY k) s ON a.k = s.k AND a.ctid <> kept WHEN MATCHED THEN DELETE']) statement;

SELECT * FROM colocate.verify();
