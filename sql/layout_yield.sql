-- A key or a chain that colocate chose gives way to DDL.
CREATE ZONE z WITH PARTITIONS = 2;
CREATE ZONE other WITH PARTITIONS = 1;
CREATE ZONE r WITH REPLICAS = ALL;
CREATE DOMAIN number AS int;
CREATE TABLE shelf (shelfid number, room int, PRIMARY KEY (shelfid, room)) COLOCATE BY (room) ZONE z;
CREATE TABLE book (bookid int, shelfid int) COLOCATE BY (shelfid) ZONE z;
INSERT INTO shelf SELECT g, g % 4 FROM generate_series(1, 9) g;
INSERT INTO book SELECT g, g % 9 + 1 FROM generate_series(1, 27) g;

-- Runs a statement and undoes it.  The query shows what it left.
CREATE FUNCTION after(ddl text, query text) RETURNS text LANGUAGE plpgsql
SET client_min_messages = warning AS $$
DECLARE
    result text;
BEGIN
    EXECUTE ddl;
    EXECUTE query INTO result;
    RAISE USING ERRCODE = 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN result;
    WHEN OTHERS THEN RETURN SQLSTATE;
END $$;
\c :node2
SELECT ddl, after(ddl, $$
    SELECT format('%s, %s rows', chain, (SELECT count(*) FROM book WHERE shelfid = '3'))
    FROM colocate.tables WHERE name = 'book'::regclass $$)
FROM unnest(ARRAY[
    'DROP TABLE shelf',
    'ALTER TABLE shelf DROP shelfid',
    'DROP DOMAIN number CASCADE',
    'ALTER TABLE shelf DROP CONSTRAINT shelf_pkey; INSERT INTO shelf VALUES (3, 7)',
    'ALTER TABLE shelf ALTER shelfid TYPE int USING shelfid / 4',
    'ALTER TABLE shelf ALTER shelfid TYPE bigint',
    'ALTER TABLE shelf ALTER shelfid TYPE bigint USING shelfid::bigint',
    'ALTER TABLE book ALTER shelfid TYPE text',
    $$SELECT colocate.distribute('book', zone => 'other')$$,
    $$SELECT colocate.undistribute('shelf')$$,
    $$SELECT colocate.distribute('shelf', NULL, '{room}', 'book(bookid)')$$,
    $$SELECT colocate.distribute('book', NULL, '{shelfid}', 'shelf(shelfid)'); DROP TABLE shelf$$
]) ddl;

-- No chain is inferred to a parent that repeats a value.
DROP TABLE book;
INSERT INTO shelf VALUES (3, 7);
CREATE TABLE book (bookid int, shelfid int) COLOCATE BY (shelfid) ZONE z;

-- Keys
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE c (a int, b int) ZONE r;
CREATE TABLE d (a int PRIMARY KEY, m mood, b int) ZONE z;
INSERT INTO c VALUES (1, 2);
INSERT INTO d VALUES (1, 'sad', 1), (2, 'glad', 2);
ALTER TABLE c DROP a;
ALTER TABLE d ALTER a TYPE json USING to_json(a), DROP CONSTRAINT d_pkey;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
SELECT * FROM colocate.verify();
DROP TYPE mood CASCADE;
\c :node3
SELECT * FROM c, d WHERE d.b = 2;
ALTER TABLE shelf DROP room;

-- A cascade may reach a key through a generated column, or start at a role.
CREATE ROLE lender;
CREATE DOMAIN lent AS int;
ALTER DOMAIN lent OWNER TO lender;
CREATE FUNCTION twice(lent) RETURNS int IMMUTABLE RETURN 2 * $1;
CREATE TABLE g (g int GENERATED ALWAYS AS (twice(a)) STORED, a lent, b int) ZONE z;
INSERT INTO g (a, b) VALUES (1, 1), (2, 2), (3, 3);
SELECT ddl, after(ddl, 'SELECT to_json(r) FROM g r WHERE b = 2')
FROM unnest(ARRAY['ALTER TABLE g DROP a', 'ALTER TABLE g DROP a CASCADE', 'DROP FUNCTION twice CASCADE',
    'DROP DOMAIN lent CASCADE', 'DROP OWNED BY lender', 'DROP OWNED BY lender CASCADE']) ddl;
DROP OWNED BY lender CASCADE;

-- EXPLAIN ANALYZE makes what the statement alone would.
DO $$ BEGIN
    EXECUTE 'EXPLAIN ANALYZE CREATE MATERIALIZED VIEW m AS TABLE c';
    EXECUTE 'EXPLAIN ANALYZE CREATE TABLE e WITH (colocate.zone = z) AS TABLE c';
    SET LOCAL colocate.default_zone = r;
    EXECUTE 'EXPLAIN ANALYZE SELECT * INTO f FROM c';
    EXECUTE 'EXPLAIN CREATE TABLE not_made AS TABLE c';
END $$;
\c :node1
SELECT *, to_regclass('not_made') FROM m, e, f;

-- toast.* parameters reach the leaves, and outlast a rewrite.
CREATE TABLE t1 (k int, v text) WITH (toast.autovacuum_enabled = off, colocate.zone = r);
CREATE TABLE t2 (k int, v text) ZONE r;
ALTER TABLE t2 SET (toast.vacuum_truncate = off);
ALTER TABLE t1 ALTER k TYPE bigint;
INSERT INTO t1 VALUES (1, repeat('x', 1000000));
VACUUM FULL t1;
TRUNCATE t2;
\c :node2
SET colocate.show_leaves = on;
SELECT DISTINCT c.relname, t.reloptions FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
WHERE c.relname IN ('t1', 't2') ORDER BY 1;
ALTER TABLE t2 RESET (toast.vacuum_truncate);
SELECT colocate.undistribute('t1');
SELECT DISTINCT c.relname, t.reloptions FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
WHERE c.relname IN ('t1', 't2') ORDER BY 1;
SELECT * FROM colocate.verify();
