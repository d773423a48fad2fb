-- Statements that differ only in their values share a plan, and give what their own would.
\pset format unaligned
\pset tuples_only on
-- Where that is loaded, its plans must not show among the messages.
SET auto_explain.log_level = debug5;
CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
CREATE SCHEMA plain;
SELECT test.compare($$CREATE TABLE item (k int PRIMARY KEY, code varchar(4), price numeric(6, 2), tag int) COLOCATE BY (k) ZONE z$$);
SELECT test.compare($$CREATE TABLE line (k int, n int, v int CHECK (v < 1000), PRIMARY KEY (k, n)) COLOCATE BY (k) ZONE z$$);
SELECT test.compare($$INSERT INTO item SELECT k, 'c' || k % 100, k % 1000, k % 3 FROM generate_series(1, 4000) k$$);
SELECT test.compare($$INSERT INTO line SELECT k, n, n FROM generate_series(1, 200) k, generate_series(1, 10) n$$);
SELECT test.compare($$CREATE INDEX ON item (code)$$);
ANALYZE;

-- The statement for each of the numbers, as %1$s. Returns the outcomes, each with how often it came.
CREATE FUNCTION each(statement text, first int = 1, last int = 12) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT outcome || ' x' || count(*)
    FROM generate_series(first, last) n, test.compare(format(statement, n)) outcome GROUP BY outcome ORDER BY outcome
$$;
CREATE FUNCTION watch(statement text) RETURNS text LANGUAGE sql SET client_min_messages = debug1
    RETURN (test.outcome(statement, 'public')).summary;
-- The same without the plain tables, and with a look at the last run.
CREATE FUNCTION often(statement text, times int = 12, OUT answer text) LANGUAGE plpgsql SET client_min_messages = notice AS $$
BEGIN
    FOR n IN 1..times LOOP
        IF n = times THEN SET LOCAL client_min_messages = debug1; END IF;
        EXECUTE format(statement, n) INTO answer;
    END LOOP;
END $$;

SELECT each($$SELECT * FROM item WHERE k = %1$s$$);
SELECT watch($$SELECT * FROM item WHERE k = 77$$);
SELECT each($$SELECT k FROM item WHERE code = 'c%1$s'$$);
SELECT watch($$SELECT k FROM item WHERE code = 'c77'$$);
SELECT each($$SELECT price, v FROM item JOIN line USING (k) WHERE k = %1$s AND n = 13 - %1$s$$);
SELECT each($$SELECT n FROM line WHERE k = %1$s ORDER BY n LIMIT 1 FOR UPDATE$$);
SELECT each($$SELECT %1$s, k FROM item WHERE k = %1$s AND tag IN (1, %1$s)$$);
SELECT each($$SELECT k FROM item WHERE k = nullif(%1$s, 9)$$);
SELECT each($$UPDATE item SET price = price * %1$s.005 + 1, code = 'x%1$s' WHERE k = %1$s RETURNING *$$);
SELECT watch($$UPDATE item SET price = price * 2.005 + 1, code = 'x' WHERE k = 0 RETURNING *$$);
SELECT each($$UPDATE item SET k = -%1$s WHERE k = %1$s RETURNING *$$);
SELECT each($$INSERT INTO line VALUES (%1$s, 2 * %1$s, %1$s) ON CONFLICT (k, n) DO UPDATE SET v = line.v + excluded.v RETURNING *$$);
SELECT each($$DELETE FROM line WHERE k = %1$s AND n = 1 RETURNING *$$);

-- A value fails as it does while planning, even if no row needs it, and only where it would.
SELECT each($$UPDATE item SET price = %1$s * 1000 WHERE k = 0$$);
SELECT each($$UPDATE item SET tag = tag + 1 / (%1$s - 9) WHERE k = 0$$);
SELECT each($$SELECT k FROM item WHERE %1$s <> 9 AND k = 100 / (%1$s - 9)$$);
SELECT each($$SELECT k FROM item WHERE (tag = 1 AND %1$s <> 9) AND k = 0 / (%1$s - 9)$$, 4, 12);
SELECT each($$SELECT k FROM item WHERE (tag = 1 AND false) AND k = %1$s / 0$$);
SELECT each($$INSERT INTO line VALUES (%1$s, 100, %1$s * 100)$$);

-- None is shared where the values may call for different plans.
SELECT each($$SELECT count(*) FROM item WHERE k < %1$s$$);
SELECT each($$SELECT count(*) FROM item WHERE code = 'c%1$s' AND tag = 1$$);
SELECT watch($$SELECT count(*) FROM item WHERE k < 5000$$), watch($$SELECT count(*) FROM item WHERE code = 'c1' AND tag = 1$$);

-- Nor where the planner needs a parameter's value.
CREATE TABLE ticket (k int, kind text) COLOCATE BY (k) ZONE z;
CREATE UNIQUE INDEX ON ticket (k) WHERE kind = 'open';
DO $$ BEGIN
    FOR i IN 1..12 LOOP
        EXECUTE 'INSERT INTO ticket VALUES (1, ''open'') ON CONFLICT (k) WHERE kind = $1 DO NOTHING' USING 'open'::text;
    END LOOP;
END $$;
TABLE ticket;

-- Settings, DDL and rights.
CREATE SCHEMA other;
CREATE FUNCTION factor() RETURNS int IMMUTABLE LANGUAGE sql RETURN 2;
CREATE FUNCTION other.factor() RETURNS int IMMUTABLE LANGUAGE sql RETURN 3;
CREATE FUNCTION scaled(int) RETURNS int STABLE LANGUAGE sql AS 'SELECT $1 * factor()';
SELECT often('SELECT scaled(k) FROM item WHERE k = 100');
SET search_path = other, public;
SELECT often('SELECT scaled(k) FROM item WHERE k = 100', 1);
RESET search_path;
SELECT often($$SELECT '=' || (0.1::float8 + 0.2) FROM item WHERE k = 100$$);
SET extra_float_digits = 0;
SELECT often($$SELECT '=' || (0.1::float8 + 0.2) FROM item WHERE k = 100$$, 1);
RESET extra_float_digits;
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
SELECT often($$SELECT to_tsvector('words', 'running') FROM item WHERE k = 100$$);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH simple;
SELECT often($$SELECT to_tsvector('words', 'running') FROM item WHERE k = 100$$, 1);
CREATE FUNCTION given(n int = scaled(1)) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
SELECT often('SELECT given() FROM item WHERE k = 100');
SET search_path = other, public;
SELECT often('SELECT given() FROM item WHERE k = 100', 1);
RESET search_path;
SELECT often($$SELECT to_tsvector('words', coalesce('running', code)) FROM item WHERE k = 100$$);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH english_stem;
SELECT often($$SELECT to_tsvector('words', coalesce('running', code)) FROM item WHERE k = 100$$, 1);
CREATE FUNCTION first(int, int) RETURNS int STRICT LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
SELECT often('SELECT first(k, NULL) FROM item WHERE k = 100');
ALTER FUNCTION first CALLED ON NULL INPUT;
SELECT often('SELECT first(k, NULL) FROM item WHERE k = 100', 1);
CREATE DOMAIN amount AS int;
CREATE DOMAIN balance AS amount;
SELECT often('SELECT k::balance FROM item WHERE k = 100');
ALTER DOMAIN amount ADD CHECK (VALUE < 100);
SELECT often('SELECT k::balance FROM item WHERE k = 100', 1);
CREATE FUNCTION today() RETURNS date STABLE LANGUAGE sql AS $$SELECT '1-2-2026'::date$$;
SELECT often('SELECT extract(day FROM today()) FROM item WHERE k = 100');
SET datestyle = dmy;
SELECT often('SELECT extract(day FROM today()) FROM item WHERE k = 100', 1);
RESET datestyle;
SELECT each($$SELECT tag FROM item WHERE k = %1$s$$, 21, 32);
SET enable_indexscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT tag FROM item WHERE k = 1;
RESET enable_indexscan;
RESET enable_bitmapscan;
SELECT each($$UPDATE item SET tag = %1$s WHERE k = %1$s RETURNING tag$$, 21, 32);
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.tag := -new.tag; RETURN new; END';
CREATE TRIGGER negate BEFORE UPDATE ON item FOR EACH ROW EXECUTE FUNCTION negate();
UPDATE item SET tag = 5 WHERE k = 40 RETURNING tag;
CREATE ROLE reader;
GRANT SELECT ON item TO reader;
SET ROLE reader;
SELECT format('SELECT tag FROM item WHERE k = %s', k) FROM generate_series(101, 107) k \gexec
RESET ROLE;
REVOKE SELECT ON item FROM reader;
SET ROLE reader;
SELECT tag FROM item WHERE k = 101;
RESET ROLE;
DROP ROLE reader;
DROP TABLE item, line, plain.item, plain.line;

-- A plan is for one subtable, and for all values that lead there.
SELECT test.compare($$CREATE TABLE event (k int, day date, kind varchar, v int, PRIMARY KEY (k, day, kind)) PARTITION BY RANGE (day) COLOCATE BY (k) ZONE z$$);
SELECT test.compare($$CREATE TABLE jan PARTITION OF event FOR VALUES FROM ('2026-01-01') TO ('2026-02-01')$$);
SELECT test.compare($$CREATE TABLE feb PARTITION OF event FOR VALUES FROM ('2026-02-01') TO ('2026-03-01') PARTITION BY LIST (kind)$$);
SELECT test.compare($$CREATE TABLE feb_a PARTITION OF feb FOR VALUES IN ('a')$$);
SELECT test.compare($$CREATE TABLE feb_rest PARTITION OF feb DEFAULT PARTITION BY HASH (k)$$);
SELECT test.compare($$CREATE TABLE feb_0 PARTITION OF feb_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0)$$);
SELECT test.compare($$CREATE TABLE feb_1 PARTITION OF feb_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1)$$);
SELECT each(format($$INSERT INTO event VALUES (%%1$s, date '2026-01-01' + %%1$s, %L, 1)
                     ON CONFLICT (k, day, kind) DO UPDATE SET v = event.v + 1 RETURNING *$$, kind), -1, 60)
FROM unnest('{a,b,a}'::text[]) kind;
SELECT each(format($$SELECT tableoid::regclass, * FROM event WHERE k = %%1$s AND day = date '2026-01-01' + %%1$s AND kind = %L$$, kind), -1, 60)
FROM unnest('{a,b}'::text[]) kind;
SELECT each($$UPDATE event SET v = -%1$s WHERE k = %1$s AND day = date '2026-01-01' + %1$s AND kind = 'b' RETURNING *$$, -1, 60);
SELECT each($$SELECT v FROM event WHERE k = %1$s AND day = date '2026-01-01' + %1$s AND kind = 'a' AND day IN ('2026-01-10', '2026-02-10')$$, -1, 60);
PREPARE by_day (int) AS SELECT v FROM event WHERE k = $1 AND day = date '2026-01-01' + $1 AND kind = 'b';
SELECT format('EXECUTE by_day (%s)', k) FROM generate_series(1, 6) k \gexec
SET client_min_messages = debug1;
EXECUTE by_day (20);
RESET client_min_messages;

-- Subtables are locked as they would be by the planner.
CREATE TABLE animal (k int PRIMARY KEY) COLOCATE BY (k) ZONE z;
CREATE TABLE stock (k int PRIMARY KEY) PARTITION BY RANGE (k) COLOCATE BY (k) ZONE z;
CREATE TABLE all_stock PARTITION OF stock DEFAULT;
SELECT often('SELECT count(*) FROM stock JOIN animal USING (k) WHERE k = %s');
BEGIN;
SELECT often('SELECT count(*) FROM stock JOIN animal USING (k) WHERE k = %s', 1);
SELECT mode FROM pg_locks WHERE relation = 'all_stock'::regclass AND pid = pg_backend_pid();
COMMIT;

-- A rule's upsert goes by its own table.
CREATE TABLE inbox (name text PRIMARY KEY) PARTITION BY LIST (name) COLOCATE BY (name) ZONE z;
CREATE TABLE all_inbox PARTITION OF inbox DEFAULT;
CREATE RULE count AS ON INSERT TO inbox DO INSTEAD INSERT INTO stock VALUES (5) ON CONFLICT DO NOTHING;
DO $$ BEGIN FOR i IN 1..12 LOOP EXECUTE format('INSERT INTO inbox VALUES (%L)', i); END LOOP; END $$;
TABLE stock;

-- An upsert runs on its row's node if its subtable is known, and has nothing to fire.
EXPLAIN (COSTS OFF) INSERT INTO event VALUES (1, '2026-01-09', 'a', 0) ON CONFLICT DO NOTHING;
INSERT INTO event VALUES (8, '2026-01-09', 'a', 0) ON CONFLICT (k, day, kind)
    DO UPDATE SET v = 7 WHERE event.tableoid = 'jan'::regclass::oid RETURNING v;
PREPARE upsert (int) AS INSERT INTO event VALUES ($1, '2026-01-09', 'z', 1) ON CONFLICT DO NOTHING RETURNING v;
SET plan_cache_mode = force_generic_plan;
EXECUTE upsert (1);
CREATE FUNCTION double() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.v := 2 * new.v; RETURN new; END';
CREATE TRIGGER double BEFORE INSERT ON jan FOR EACH ROW EXECUTE FUNCTION double();
EXECUTE upsert (2);
DROP TRIGGER double ON jan;
CREATE UNIQUE INDEX ON jan (v) WHERE kind = 'z';
EXECUTE upsert (3);
SELECT * FROM colocate.verify();
