-- DDL on partitioned tables and on tables that inherit.
\pset format unaligned
\pset tuples_only on
CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 4;
CREATE SCHEMA plain;
CREATE VIEW layouts AS SELECT string_agg(format('%s %s %s', name, zone, colocate_by), '; ' ORDER BY name::text) FROM colocate.tables;
SELECT test.compare($$CREATE TABLE event (id int, at int, note text DEFAULT 'none', CHECK (id > 0), PRIMARY KEY (id, at)) PARTITION BY RANGE (at) COLOCATE BY (id) ZONE z$$);
SELECT test.compare($$CREATE TABLE e0 PARTITION OF event FOR VALUES FROM (0) TO (10)$$);
SELECT test.compare($$CREATE TABLE later PARTITION OF event DEFAULT$$);
SELECT test.compare($$INSERT INTO event SELECT i, i FROM generate_series(1, 25) i$$);
SELECT test.compare($$CREATE TABLE e1 PARTITION OF event FOR VALUES FROM (10) TO (20)$$);

-- A table that is attached takes its parent's layout.
SELECT test.compare($$CREATE TABLE e3 (LIKE event INCLUDING CONSTRAINTS) COLOCATE BY (at) ZONE other$$);
SELECT test.compare($$INSERT INTO e3 SELECT i, i FROM generate_series(30, 40) i$$);
SELECT test.compare($$ALTER TABLE event ATTACH PARTITION e3 FOR VALUES FROM (30) TO (40)$$);
SELECT test.compare($$ALTER TABLE event ATTACH PARTITION e3 FOR VALUES FROM (25) TO (41)$$);
SELECT test.compare($$ALTER TABLE event ATTACH PARTITION e3 FOR VALUES FROM (30) TO (41)$$);
SELECT test.compare($$CREATE TABLE e5 (LIKE event INCLUDING ALL) PARTITION BY LIST (id)$$);
SELECT test.compare($$CREATE TABLE e5a PARTITION OF e5 DEFAULT$$);
SELECT test.compare($$INSERT INTO e5 SELECT i, i FROM generate_series(50, 59) i$$);
SELECT test.compare($$ALTER TABLE event ATTACH PARTITION e5 FOR VALUES FROM (50) TO (60)$$);
TABLE layouts;

-- Changes reach every subtable.
SELECT test.compare($$CREATE INDEX event_note ON event (note)$$);
SELECT test.compare($$ALTER TABLE event ADD n int DEFAULT 7, ADD serial_number int GENERATED ALWAYS AS (id * 2) STORED$$);
SELECT test.compare($$ALTER TABLE event ALTER n TYPE bigint USING n + id$$);
SELECT test.compare($$ALTER TABLE event ADD CHECK (n < 40)$$);
SELECT test.compare($$ALTER TABLE event ALTER note SET NOT NULL$$);
SELECT test.compare($$ALTER TABLE event RENAME n TO amount$$);
SELECT test.compare($$ALTER TABLE event DROP serial_number$$);
SELECT test.compare($$CREATE TABLE kind (id int PRIMARY KEY) COLOCATE BY (id) ZONE z$$);
SELECT test.compare($$INSERT INTO kind SELECT generate_series(1, 55)$$);
SELECT test.compare($$ALTER TABLE event ADD FOREIGN KEY (id) REFERENCES kind$$);
SELECT test.compare($$ALTER TABLE event ADD k int DEFAULT 99 REFERENCES kind$$);
SELECT test.compare($$ALTER TABLE event ADD k int DEFAULT 9 REFERENCES kind$$);
SELECT test.compare($$ALTER TABLE event ALTER k TYPE bigint USING k + id$$);
SELECT test.compare($$ALTER TABLE event ALTER k TYPE bigint USING k + 1$$);
SELECT test.compare($$DELETE FROM kind WHERE id = 10$$);
SELECT test.compare($$CREATE TABLE e7 (LIKE event INCLUDING ALL)$$);
SELECT test.compare($$INSERT INTO e7 VALUES (70, 70, '', 0, 99)$$);
SELECT test.compare($$ALTER TABLE event ATTACH PARTITION e7 FOR VALUES FROM (70) TO (80)$$);
SELECT test.compare($$DROP TABLE e7$$);
REINDEX TABLE event;
CLUSTER event USING event_note;
VACUUM event;
DROP INDEX CONCURRENTLY e0_note_idx;

-- An index that is built one subtable at a time.
CREATE INDEX by_id ON ONLY e5 (id);
CREATE INDEX CONCURRENTLY by_id_a ON e5a (id);
ALTER INDEX by_id ATTACH PARTITION by_id_a;
SELECT * FROM colocate.run_on_nodes($$SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_id'::regclass$$) r (valid bool);

-- Statistics and sizes.
ANALYZE event;
SELECT * FROM colocate.run_on_nodes($$SELECT inherited, n_distinct, reltuples FROM pg_stats, pg_class
    WHERE schemaname = 'public' AND tablename = 'event' AND attname = 'at' AND pg_class.oid = 'event'::regclass$$) r (a bool, b real, c real);
SELECT pg_table_size('event'), colocate.table_size('event') = sum(pg_table_size(relid)), colocate.table_size('event') > 0
FROM pg_partition_tree('event');
SELECT sum(relation_size) = colocate.relation_size('event_note', all_replicas => true) FROM colocate.partition_sizes('event_note');

-- Detaching and dropping move no rows.
ALTER TABLE event DETACH PARTITION e3 CONCURRENTLY;
SELECT test.compare($$DROP TABLE later$$);
SELECT array_agg(xmin::text || ctid ORDER BY id) AS places FROM e3 \gset
\c :node3
ALTER TABLE event DETACH PARTITION e3 CONCURRENTLY;
ALTER TABLE event DETACH PARTITION e3 FINALIZE;
ALTER TABLE event DETACH PARTITION e0 FINALIZE;
\c :node1
ALTER TABLE plain.event DETACH PARTITION plain.e3 CONCURRENTLY;
SELECT array_agg(xmin::text || ctid ORDER BY id) = :'places' FROM e3;
SELECT test.compare($$SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'e3'::regclass AND contype = 'c'$$);
SELECT test.compare($$SELECT count(*) FROM event$$);
SELECT test.compare($$ALTER TABLE event DETACH PARTITION e5$$);
SELECT test.compare($$TRUNCATE event$$);
SELECT test.compare($$DROP TABLE e3, e5$$);

-- The layout is the whole table's.
SELECT test.compare($$INSERT INTO event SELECT i, i % 10 FROM generate_series(1, 30) i$$);
SELECT colocate.distribute('e0', 'other');
SELECT colocate.undistribute('e0');
CREATE TABLE e9 PARTITION OF event FOR VALUES FROM (90) TO (99) COLOCATE BY (at);
CREATE UNLOGGED TABLE e9 PARTITION OF event FOR VALUES FROM (90) TO (99);
SELECT colocate.distribute('event', 'other', '{at}');
TABLE layouts;
SELECT test.compare($$TABLE event$$);
BEGIN;
SELECT colocate.undistribute('event'), colocate.undistribute('kind');
COMMIT;
TABLE layouts;
SELECT test.compare($$TABLE event$$);
CREATE TABLE stray (LIKE event INCLUDING ALL) ZONE z;
ALTER TABLE event ATTACH PARTITION stray DEFAULT;
CREATE TRIGGER unchanged BEFORE UPDATE ON event FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE e0 DISABLE TRIGGER unchanged;
COMMENT ON TRIGGER unchanged ON e0 IS 'not here';
SELECT colocate.distribute('kind', 'z'), colocate.distribute('event', 'z', '{id}');
SELECT test.compare($$TABLE event$$);
SELECT * FROM colocate.verify();
DROP TABLE event, stray, kind, plain.event, plain.kind;

-- What the nodes could not agree on, or hold.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE feeling (k int, m mood) PARTITION BY HASH (m) COLOCATE BY (k);
CREATE TABLE feeling (k int, m regclass) PARTITION BY LIST (m) COLOCATE BY (k);
CREATE TABLE feeling (k int, m mood) PARTITION BY LIST (m) COLOCATE BY (k) ZONE other;
DROP ZONE other;
CREATE TABLE sad PARTITION OF feeling FOR VALUES IN ('sad');
CREATE TABLE glad PARTITION OF feeling FOR VALUES IN ('glad');
INSERT INTO feeling SELECT i, CASE WHEN i < 8 THEN mood 'sad' ELSE 'glad' END FROM generate_series(1, 20) i;
\c :node2
SELECT count(*) FROM feeling WHERE m = (SELECT mood 'sad');
\c :node1
CREATE TABLE mention (k int) COLOCATE BY (k) REFERENCES feeling (k);
DROP TABLE feeling;

-- A bound's check runs with the owner's rights on every node.
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE FUNCTION humble(int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RETURN current_user = 'alice'; END $$;
CREATE DOMAIN checked AS int CHECK (humble(VALUE));
CREATE TABLE guarded (k int, x checked) PARTITION BY LIST (x) COLOCATE BY (k);
CREATE TABLE guarded1 PARTITION OF guarded FOR VALUES IN (1);
RESET ROLE;
DROP TABLE guarded;

-- Foreign keys are validated against the new rows, whatever the user may read, and in nested statements.
CREATE TABLE kind (id int PRIMARY KEY) ZONE z;
INSERT INTO kind VALUES (1), (2);
GRANT REFERENCES ON kind TO alice;
SET ROLE alice;
CREATE TABLE item (id int PRIMARY KEY, kind int REFERENCES kind, n int) ZONE z;
INSERT INTO item VALUES (1, 1, 7);
ALTER TABLE item ALTER kind TYPE bigint USING kind + 1000;
ALTER TABLE item ALTER kind TYPE bigint USING kind + 1, ALTER n TYPE text;
RESET ROLE;
CREATE FUNCTION add_key() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    ALTER EVENT TRIGGER nested DISABLE;
    ALTER TABLE item ADD FOREIGN KEY (id) REFERENCES kind;
END $$;
UPDATE item SET id = 9;
CREATE EVENT TRIGGER nested ON ddl_command_end EXECUTE FUNCTION add_key();
\set VERBOSITY terse
ALTER TABLE item SET (fillfactor = 50);
\set VERBOSITY default
DROP EVENT TRIGGER nested;
DROP TABLE item, kind;

-- Partitioned tables that refer to each other come and go in any order.
CREATE TABLE hen (id int PRIMARY KEY, egg int) PARTITION BY HASH (id);
CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen) PARTITION BY HASH (id);
CREATE TABLE hen0 PARTITION OF hen FOR VALUES WITH (MODULUS 1, REMAINDER 0) PARTITION BY RANGE (id);
CREATE TABLE hen00 PARTITION OF hen0 FOR VALUES FROM (0) TO (10);
CREATE TABLE egg0 PARTITION OF egg FOR VALUES WITH (MODULUS 1, REMAINDER 0);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;
SELECT colocate.distribute('hen', 'z'), colocate.distribute('egg', 'z');
ALTER TABLE hen0 DETACH PARTITION hen00 CONCURRENTLY;
SELECT * FROM colocate.verify();
DROP TABLE hen00;
SELECT colocate.undistribute('egg'), colocate.undistribute('hen');
TABLE layouts;

-- An index that is half built cannot be described to the other nodes.
CREATE INDEX half ON ONLY hen (egg);
SELECT colocate.distribute('hen', 'z'), colocate.distribute('egg', 'z');
DROP TABLE hen, egg;

-- Inheritance.
CREATE TABLE animal (name text PRIMARY KEY);
CREATE TABLE pet (tag int PRIMARY KEY);
CREATE TABLE dog () INHERITS (animal, pet);
SELECT colocate.distribute('pet', 'other');
TABLE layouts;
SELECT colocate.undistribute('pet');
DROP TABLE animal, pet, dog;
SELECT test.compare($$CREATE TABLE thing (id int, name text CHECK (name <> '')) COLOCATE BY (id) ZONE z$$);
SELECT test.compare($$CREATE TABLE priced (price int DEFAULT 1) COLOCATE BY (price) ZONE other$$);
SELECT test.compare($$CREATE TABLE pump (rate int) INHERITS (thing)$$);
SELECT test.compare($$CREATE TABLE valve (bore int) INHERITS (thing, priced)$$);
SELECT test.compare($$CREATE TABLE pipe (name text, length int, id int, CONSTRAINT thing_name_check CHECK (name <> ''))$$);
SELECT test.compare($$INSERT INTO pipe SELECT 'pipe', i, i FROM generate_series(1, 9) i$$);
SELECT test.compare($$ALTER TABLE pipe INHERIT thing$$);
SELECT test.compare($$INSERT INTO thing SELECT i, 'thing' FROM generate_series(1, 9) i$$);
SELECT test.compare($$INSERT INTO pump SELECT i, 'pump', i FROM generate_series(1, 9) i$$);
SELECT test.compare($$INSERT INTO valve SELECT i, 'valve', i, i FROM generate_series(1, 9) i$$);
SELECT test.compare($$INSERT INTO priced SELECT generate_series(1, 9)$$);
TABLE layouts;
SELECT test.check($$SELECT id, count(*) FROM thing GROUP BY id$$);
SELECT test.check($$SELECT sum(price) FROM priced$$);
SELECT test.check($$UPDATE thing SET name = upper(name) WHERE id = 3$$);
SELECT test.compare($$SELECT tableoid::regclass::text, * FROM thing$$);
SELECT test.compare($$SELECT * FROM ONLY thing$$);
SELECT test.compare($$UPDATE thing SET id = id + 1 WHERE id > 5$$);
SELECT test.compare($$UPDATE priced SET price = price * 2$$);
SELECT test.compare($$DELETE FROM thing USING priced WHERE price = id AND id < 3$$);
SELECT count(*) FROM priced WHERE xmin = pg_current_xact_id()::xid;
SELECT test.compare($$ALTER TABLE thing ADD weight int DEFAULT 3$$);
SELECT test.compare($$ALTER TABLE thing ADD rate int DEFAULT 5$$);
SELECT test.compare($$ALTER TABLE thing DROP name$$);
SELECT test.compare($$ALTER TABLE valve NO INHERIT priced$$);
CREATE TEMP TABLE sketch () INHERITS (thing);
INSERT INTO sketch VALUES (100);
UPDATE thing SET weight = 0 WHERE id IN (3, 100) RETURNING id;
DROP TABLE sketch;
CREATE TEMP TABLE sketch (CHECK (id < 0)) INHERITS (thing);
SELECT id FROM thing WHERE id = 3 FOR UPDATE;
DROP TABLE sketch;

-- Subtables that are chained to each other are rewritten together.
CREATE TABLE base (id int, n int) COLOCATE BY (id) ZONE z;
CREATE TABLE track (code int) INHERITS (base);
CREATE TABLE album (code int) INHERITS (base);
SELECT colocate.distribute('track', colocate_by => '{code}', parent => 'album(code)');
CREATE TABLE disc (album int, code int) COLOCATE BY (album) REFERENCES album (code);
CREATE TABLE side (code int) INHERITS (base) COLOCATE BY (code) REFERENCES disc (code);
INSERT INTO album VALUES (1, 1, 1);
INSERT INTO track VALUES (2, 7, 1);
INSERT INTO disc VALUES (1, 5);
INSERT INTO side VALUES (3, 8, 5);
ALTER TABLE base ALTER n TYPE text;
SELECT * FROM base ORDER BY id;
DROP TABLE side, disc, track, album, base;
ANALYZE thing;
SELECT inherited, n_distinct FROM pg_stats WHERE schemaname = 'public' AND tablename = 'thing' AND attname = 'id' ORDER BY 1;
SELECT * FROM colocate.verify();
DROP TABLE thing CASCADE;
TABLE layouts;
