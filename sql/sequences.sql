-- Shared sequences.  One session sees what it would see on one server.
\c :node2
CREATE TABLE d (id serial PRIMARY KEY, v text) COLOCATE BY (id);
CREATE TABLE i (id smallint GENERATED ALWAYS AS IDENTITY, v text) COLOCATE BY (id);
CREATE TEMP SEQUENCE local START 2;
SELECT currval('d_id_seq');
SELECT lastval();
INSERT INTO d (v) VALUES ('a'), ('b') RETURNING id;
SELECT currval('d_id_seq'), lastval();
SELECT nextval('local');
INSERT INTO i (v) VALUES ('a');
SELECT currval('d_id_seq'), currval(pg_get_serial_sequence('i', 'id')), lastval();
SELECT nextval('local'), lastval();
SELECT bool_and(nextval('d_id_seq') = n) AS consecutive FROM generate_series(3, 1000) n;
DISCARD SEQUENCES;
SELECT currval('d_id_seq');

-- setval() and RESTART reach the blocks of other nodes.
\c :node3
SELECT setval('d_id_seq', 5000), currval('d_id_seq');
\c :node2
SELECT nextval('d_id_seq');
SELECT setval('d_id_seq', 7000, false), currval('d_id_seq');
SELECT setval('d_id_seq', 0);
\c :node1
SELECT nextval('d_id_seq');
BEGIN;
ALTER SEQUENCE d_id_seq RESTART 50;
SELECT nextval('d_id_seq');
ROLLBACK;
SELECT nextval('d_id_seq');
ALTER SEQUENCE d_id_seq RESTART 50;
\c :node2
SELECT nextval('d_id_seq');
\c :node3
TRUNCATE d, i RESTART IDENTITY;
\c :node2
INSERT INTO d (v) VALUES ('a') RETURNING id;
INSERT INTO i (v) VALUES ('a') RETURNING id;

-- The triggers of TRUNCATE draw from the restarted sequence.
CREATE FUNCTION refill() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO d (v) VALUES ('trigger');
    RETURN NULL;
END $$;
CREATE TRIGGER refill AFTER TRUNCATE ON d EXECUTE FUNCTION refill();
TRUNCATE d RESTART IDENTITY;
TABLE d;
BEGIN;
SELECT nextval('d_id_seq');
TRUNCATE d RESTART IDENTITY;
ROLLBACK;
\c :node1
SELECT nextval('d_id_seq');
DROP FUNCTION refill CASCADE;
\c :node2
TRUNCATE d RESTART IDENTITY;
INSERT INTO d (v) VALUES ('a');

-- Bounds, in both directions.
CREATE SEQUENCE ends MAXVALUE 100 INCREMENT 3;
SELECT max(nextval('ends')) FROM generate_series(1, 34);
SELECT nextval('ends');
CREATE SEQUENCE wraps INCREMENT -1 MINVALUE 1 MAXVALUE 50 CYCLE;
SELECT bool_and(nextval('wraps') = 50 - n % 50) AS wraps FROM generate_series(0, 299) n;
CREATE SEQUENCE huge START 9223372036854775708 CACHE 20;
SELECT max(nextval('huge')) FROM generate_series(1, 100);
SELECT nextval('huge');

-- A sequence of the open transaction; values are not given back on rollback.
BEGIN;
CREATE SEQUENCE fresh;
SELECT nextval('fresh');
SAVEPOINT s;
SELECT nextval('fresh');
ROLLBACK TO s;
COMMIT;
\c :node3
SELECT nextval('fresh');
BEGIN READ ONLY;
SELECT nextval('fresh');
ROLLBACK;

-- Every way of drawing a value on a node that is not the owner leaves no gap and no repeat.
CREATE SEQUENCE s;
CREATE TABLE drawn (how text, n bigint DEFAULT nextval('s')) COLOCATE BY (how);
CREATE FUNCTION inlined() RETURNS bigint LANGUAGE sql AS $$ SELECT NEXTVAL('s') $$;
CREATE FUNCTION parsed() RETURNS bigint RETURN nextval('s');
CREATE FUNCTION defaulted(n bigint DEFAULT nextval('s')) RETURNS bigint RETURN n;
CREATE FUNCTION simple() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN nextval('s'); END $$;
CREATE PROCEDURE called(n bigint) LANGUAGE sql AS $$ INSERT INTO drawn VALUES ('call', n) $$;
CREATE VIEW viewed AS SELECT nextval('s');
INSERT INTO drawn VALUES ('default', DEFAULT), ('inlined', inlined()), ('parsed', parsed()),
    ('argument', defaulted()), ('plpgsql', simple()), ('view', (TABLE viewed)),
    ('computed', nextval(lower('S')));
CALL called(nextval('s'));
PREPARE p (bigint) AS INSERT INTO drawn VALUES ('execute', $1);
EXECUTE p (nextval('s'));
COPY drawn (how) FROM stdin WHERE how <> 'skipped';
copy
\.
CREATE TABLE local (how text, n bigint DEFAULT nextval('s'));
COPY local (how) FROM stdin;
local copy
\.
ALTER TABLE local ADD m bigint DEFAULT nextval('s');
INSERT INTO drawn VALUES ('update', 0);
UPDATE drawn SET n = nextval('s') WHERE n = 0;
CREATE DOMAIN numbered AS bigint DEFAULT nextval('s');
ALTER TABLE local ADD o numbered;
INSERT INTO drawn SELECT 'select', nextval('s') FROM drawn WHERE n = 1;
INSERT INTO drawn SELECT x.* FROM local, LATERAL (VALUES (how, n), ('alter', m), ('domain', o)) x;
COPY i (v) FROM stdin;
copied
\.
\c :node1
INSERT INTO drawn VALUES ('owner', DEFAULT);
SELECT * FROM drawn ORDER BY n;
INSERT INTO i (v) VALUES ('owner');
SELECT * FROM i ORDER BY id;

-- So it is in COPY's filter and in partition bounds.
\c :node2
CREATE SEQUENCE t;
CREATE TABLE parted (n bigint) PARTITION BY LIST (n);
CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (nextval('t'));
CREATE TABLE part2 (n bigint CHECK (n < colocate.nextval('t')));
ALTER TABLE parted ATTACH PARTITION part2 FOR VALUES IN (nextval('t'));
COPY parted FROM stdin WHERE nextval('t') = 3;
2
\.
\c :node1
SELECT nextval('t');

-- And by the paths that no planner sees.  A value drawn on node2 alone would come again on node1.
\c :node2
CREATE SEQUENCE u;
CREATE EXTENSION autoinc;
CREATE OPERATOR @# (FUNCTION = nextval, RIGHTARG = regclass);
CREATE OPERATOR <# (FUNCTION = setval, LEFTARG = regclass, RIGHTARG = bigint);
CREATE FUNCTION alias(regclass) RETURNS bigint LANGUAGE internal STRICT AS 'nextval_oid';
CREATE FUNCTION current(regclass) RETURNS bigint LANGUAGE internal STRICT AS 'currval_oid';
CREATE FUNCTION same(regclass) RETURNS regclass RETURN $1;
CREATE AGGREGATE draws(*) (SFUNC = same, STYPE = regclass, INITCOND = 'public.u',
    FINALFUNC = nextval);
CREATE DOMAIN counted AS int CHECK (VALUE = nextval('u'));
CREATE TABLE paths (k int, n int CHECK (k <> 1 OR n = nextval('u'))) COLOCATE BY (k);
CREATE TRIGGER fills BEFORE INSERT ON paths FOR EACH ROW EXECUTE FUNCTION autoinc(n, u);
CREATE TRIGGER counts BEFORE UPDATE ON paths FOR EACH ROW WHEN (nextval('u') < 0)
    EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT @# 'u', alias('u'), current('u'), lastval();
SELECT draws(*);
SELECT 4::counted;
INSERT INTO paths VALUES (2, NULL), (1, 6) RETURNING n, currval('u');
UPDATE paths SET n = 0 WHERE k = 2;
ALTER TABLE paths ADD m bigint DEFAULT nextval(lower('U'));
SET jit_above_cost = 0;
SET jit_inline_above_cost = 0;
SELECT @# 'u';
\c :node1
SELECT nextval('u');
\c :node3
SELECT 'u' <# 100;
\c :node2
SELECT nextval('u');

-- An ALTER TABLE may restart an identity and then draw from it.
CREATE TABLE renumbered (k int, id int GENERATED BY DEFAULT AS IDENTITY) COLOCATE BY (k);
INSERT INTO renumbered SELECT generate_series(1, 3);
ALTER TABLE renumbered ALTER id RESTART, ALTER id TYPE bigint USING nextval('renumbered_id_seq');
\c :node3
SELECT min(id), max(id), (SELECT last_value FROM renumbered_id_seq) FROM renumbered;

-- One ALTER TABLE may draw both directly and through functions.
\c :node3
CREATE TABLE filled WITH (colocate.by = 'k') AS SELECT 1 AS k;
ALTER TABLE filled ADD a bigint DEFAULT nextval('s'), ADD b bigint DEFAULT simple();
ALTER TABLE filled ADD c bigint DEFAULT defaulted();
\c :node1
SELECT a, b, c, nextval('s') FROM filled;

-- A new column's sequence goes on from the rows that it filled, and so does a local table's.
\c :node3
ALTER TABLE i ADD COLUMN number serial;
CREATE TABLE was_local (id serial PRIMARY KEY);
INSERT INTO was_local SELECT FROM generate_series(1, 5);
SELECT colocate.distribute('was_local');
\c :node2
INSERT INTO i (v) VALUES ('next') RETURNING number;
INSERT INTO was_local DEFAULT VALUES RETURNING id;
SELECT colocate.undistribute('was_local');
INSERT INTO was_local DEFAULT VALUES RETURNING id;

-- An identity column needs no rights on its sequence; all else does.
CREATE ROLE clerk;
CREATE TABLE j (id int GENERATED ALWAYS AS IDENTITY) COLOCATE BY (id);
GRANT INSERT, SELECT ON d, j TO clerk;
SET ROLE clerk;
INSERT INTO j DEFAULT VALUES RETURNING id;
INSERT INTO d DEFAULT VALUES;
SELECT currval('j_id_seq');
SELECT setval('j_id_seq', 1);
\set VERBOSITY terse
DO $$ BEGIN PERFORM colocate.next_identity('j_id_seq', NULL);
      EXCEPTION WHEN undefined_function OR feature_not_supported THEN RAISE 'refused'; END $$;
COPY drawn (how) FROM stdin;
