-- Primary keys and unique indexes that lack the colocation key.
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE TABLE account (id int PRIMARY KEY, tenant int, email text UNIQUE, v int)
    COLOCATE BY (tenant) ZONE z;
INSERT INTO account SELECT i, i % 10, 'u' || i, 0 FROM generate_series(1, 200) i;
CALL test.make_plain_copies();

-- NULLs are in any partition, also under a constraint that has not been validated.
SELECT CASE WHEN :SERVER_VERSION_NUM >= 180000 THEN 'NOT NULL code' ELSE 'CHECK (code IS NOT NULL)' END AS required \gset
CREATE TABLE coupon (tenant int, code int UNIQUE) COLOCATE BY (tenant) ZONE z;
INSERT INTO coupon SELECT generate_series(1, 20);
ALTER TABLE coupon ADD :required NOT VALID;
SELECT code, count(*) FROM coupon GROUP BY code;
DROP TABLE coupon;

-- Errors name the user's objects, and the first constraint that is violated.
CREATE FUNCTION pg_temp.fields(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    s text; t text; c text;
BEGIN
    EXECUTE statement;
EXCEPTION WHEN unique_violation THEN
    GET STACKED DIAGNOSTICS s = SCHEMA_NAME, t = TABLE_NAME, c = CONSTRAINT_NAME;
    RETURN concat_ws(' ', s, t, c);
END $$;
SELECT DISTINCT pg_temp.fields(format('INSERT INTO account VALUES (%s, %s, ''u1'')', id, tenant))
FROM (VALUES (1), (500)) i (id), generate_series(0, 9) tenant ORDER BY 1;
INSERT INTO account VALUES (1, 2, 'u1');
INSERT INTO account VALUES (500, 2, 'u1');
INSERT INTO account VALUES (500, 1, 'a'), (500, 2, 'b');
UPDATE account SET email = 'u2' WHERE id = 1;

-- A lookup reads one partition, and a join or grouping by the key stays on the nodes.
SELECT test.check($$SELECT * FROM account WHERE id = 17$$);
SELECT test.check($$SELECT * FROM account WHERE email = 'u18'$$);
SELECT test.check($$SELECT count(*) FROM account WHERE email = 'nobody'$$);
SELECT test.check($$SELECT * FROM account WHERE id IN (1, 11, 21)$$);
SELECT test.check($$SELECT id, sum(v) FROM account GROUP BY id$$);

-- An update that leaves the keys alone runs on the nodes.
SELECT test.check($$UPDATE account SET v = v + 1$$);

SELECT test.compare(statement) FROM unnest(ARRAY[
    $$UPDATE account SET tenant = tenant + 1 WHERE id <= 50$$,
    $$SELECT * FROM account WHERE id = 17$$,
    $$UPDATE account SET id = id + 1000, email = email || 'x' WHERE tenant = 3$$,
    $$UPDATE account SET id = id, email = email$$,
    $$UPDATE account SET email = NULL WHERE id % 7 = 0$$,
    $$UPDATE account SET email = 'n' || id WHERE id % 14 = 0$$,
    $$SELECT * FROM account WHERE email IS NULL$$,
    $$DELETE FROM account WHERE id % 5 = 0$$,
    $$INSERT INTO account SELECT i, 99, 'u' || i FROM generate_series(5, 200, 5) i$$,
    $$WITH d AS (DELETE FROM account WHERE tenant = 99 RETURNING *)
      INSERT INTO account SELECT id, 98, email FROM d$$,
    $$MERGE INTO account a USING generate_series(190, 210) i ON a.id = i
      WHEN MATCHED AND i % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET email = 'm' || i
      WHEN NOT MATCHED THEN INSERT VALUES (i, i, 'm' || i)$$,

    $$INSERT INTO account VALUES (1, 77, 'new') ON CONFLICT DO NOTHING$$,
    $$INSERT INTO account VALUES (700, 77, 'u1') ON CONFLICT DO NOTHING$$,
    $$INSERT INTO account VALUES (700, 77, 'u1') ON CONFLICT (id) DO NOTHING$$,
    $$INSERT INTO account VALUES (1, 2, 'u1') ON CONFLICT (email) DO NOTHING$$,
    $$INSERT INTO account SELECT 701, i, 'twin' FROM generate_series(1, 9) i ON CONFLICT DO NOTHING$$,
    $$INSERT INTO account SELECT 702, i FROM generate_series(1, 9) i ON CONFLICT (id) DO UPDATE SET v = 1$$,
    $$INSERT INTO account SELECT i, i, 'c' || i, 5 FROM generate_series(195, 215) i
      ON CONFLICT (id) DO UPDATE SET v = excluded.v, email = excluded.email RETURNING *$$,
    $$INSERT INTO account VALUES (900, 41, 'u1')
      ON CONFLICT ON CONSTRAINT account_email_key DO UPDATE SET tenant = excluded.tenant RETURNING *$$,
    $$SELECT * FROM account WHERE id = 1$$,
    $$TRUNCATE account$$,
    $$INSERT INTO account SELECT i, i % 3, 'u' || i FROM generate_series(1, 30000) i$$,
    $$UPDATE account SET id = id - 1$$,
    $$DELETE FROM account WHERE id > 20$$]) statement;

-- An insert waits once more for each such key, and a load makes batches.
CREATE TABLE bare (k int, id int) COLOCATE BY (k) ZONE z;
CREATE TABLE keyed (k int, id int UNIQUE) COLOCATE BY (k) ZONE z;
SELECT max(test.trips(format('INSERT INTO keyed VALUES (%s, -%1$s)', i))
           - test.trips(format('INSERT INTO bare VALUES (%s, -%1$s)', i)))
FROM generate_series(1, 50) i;
SELECT test.trips('INSERT INTO keyed SELECT i, i FROM generate_series(1, 20000) i') < 50;
SELECT test.trips('DELETE FROM keyed WHERE id > 0') < 100;

-- Work on another node keeps the directory too.
SELECT * FROM generate_series(1, 3) k,
    colocate.run_at('keyed', k, format('INSERT INTO keyed VALUES (%s, %1$s) RETURNING id', k)) r (id int);
SELECT * FROM generate_series(4, 6) k,
    colocate.run_at('keyed', k, format('SELECT k FROM keyed WHERE id = %s', k - 3)) r (found int);

-- A rollback gives the value back.
BEGIN;
SAVEPOINT s;
INSERT INTO account VALUES (100, 1, 'once');
ROLLBACK TO s;
INSERT INTO account VALUES (100, 2, 'once');
DELETE FROM account WHERE id = 100;
INSERT INTO account VALUES (100, 3, 'once');
SELECT tenant FROM account WHERE email = 'once';
COMMIT;

-- Expressions, predicates, NULLs, collations, operator classes and types without a hash.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE odd (k int, name text, live bool, a int, b int, cash money, mood mood, n numeric, p text,
                  UNIQUE NULLS NOT DISTINCT (a, b), UNIQUE (cash), UNIQUE (mood), UNIQUE (n) INCLUDE (a))
    COLOCATE BY (k) ZONE z;
CREATE UNIQUE INDEX odd_name ON odd (lower(name)) WHERE live;
CREATE UNIQUE INDEX odd_pattern ON odd (p COLLATE "C" text_pattern_ops DESC);
INSERT INTO odd VALUES (1, 'Ann', true, NULL, NULL, 1, 'sad', 1.0, 'p');
INSERT INTO odd (k, a, name, live) VALUES (2, 1, 'ANN', true);
INSERT INTO odd (k, a, name, live) VALUES (2, 1, 'ANN', false);
UPDATE odd SET live = true WHERE k = 2;
INSERT INTO odd (k) VALUES (2);
INSERT INTO odd (k, a, n) VALUES (2, 2, 1.00);
INSERT INTO odd (k, a, p) VALUES (2, 2, 'p');
SELECT pg_temp.fields($$INSERT INTO odd (k, a, cash) VALUES (2, 2, 1)$$);
ALTER TYPE mood RENAME VALUE 'sad' TO 'low';
INSERT INTO odd (k, a, mood) VALUES (2, 2, 'low');
INSERT INTO odd (k, a, name, live) VALUES (3, 3, 'ann', true)
    ON CONFLICT (lower(name)) WHERE live DO UPDATE SET n = 1.000, b = 9 RETURNING k, name, n;
INSERT INTO odd (k) VALUES (2);
SELECT count(*) FROM colocate.verify();
DELETE FROM odd;

-- Deferred constraints
CREATE TABLE seat (k int, place int UNIQUE DEFERRABLE, v int) COLOCATE BY (k) ZONE z;
CREATE INDEX ON seat (v);
INSERT INTO seat SELECT i, i FROM generate_series(1, 20) i;
UPDATE seat SET place = 21 - place;
INSERT INTO seat VALUES (30, 1);
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO seat VALUES (30, 1);
SELECT k FROM seat WHERE place = 1 ORDER BY k;
DELETE FROM seat WHERE k = 20;
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO seat VALUES (31, 1);
UPDATE seat SET v = 1 WHERE k = 31;
COMMIT;

-- Entries follow the rows that move with their parent.
CREATE TABLE album (id int PRIMARY KEY, artist int) COLOCATE BY (artist) ZONE z;
CREATE TABLE track (id int PRIMARY KEY, album int) COLOCATE BY (album) REFERENCES album (id) ZONE z;
INSERT INTO track SELECT i, i % 10 FROM generate_series(1, 100) i;
INSERT INTO album SELECT i, i % 3 FROM generate_series(0, 9) i;
UPDATE album SET artist = artist + 5;
SELECT count(*) FROM generate_series(1, 100) i WHERE EXISTS (SELECT FROM track WHERE id = i OFFSET 0);
SELECT test.plan($$SELECT * FROM track t JOIN album a ON a.id = t.album WHERE t.id = 5$$);

-- Only who may read the columns learns the value.
CREATE ROLE writer LOGIN PASSWORD :'password';
GRANT INSERT ON account TO writer;
\c - writer
INSERT INTO account VALUES (1, 50, 'hidden');
INSERT INTO account VALUES (50, 50, 'fine');
\c :node2
SELECT email FROM account WHERE id = 50;
SELECT count(*) FROM colocate.verify();
