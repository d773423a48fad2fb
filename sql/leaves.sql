-- Leaves follow their shell, whatever changes it.
SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ZONE z WITH PARTITIONS = 3, REPLICAS = 2;
CREATE SCHEMA elsewhere;
CREATE ROLE alice;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 2;

-- The distinct shapes of this node's tables and indexes with names like t*.
CREATE VIEW shapes AS
SELECT relname, pg_get_userbyid(relowner) AS owner, reloptions,
       (SELECT string_agg(attnum || ' ' || attname || ' ' || format_type(atttypid, atttypmod),
                          ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
       count(*) AS shell_and_leaves
FROM pg_class c WHERE relname ~ '^t($|[2_])' AND oid >= 16384 AND relkind IN ('r', 'i')
GROUP BY 1, 2, 3, 4 ORDER BY 1;

CREATE TABLE t (k int PRIMARY KEY, a varchar(5), m mood, n int) COLOCATE BY (k) ZONE z;
INSERT INTO t SELECT k, k, 'sad', k FROM generate_series(1, 12) k;
CREATE INDEX t_twice ON t (twice(n)) WHERE n > 0;
CREATE INDEX t_a ON t (a DESC);
ALTER TABLE t ALTER a TYPE text, ADD b text DEFAULT 'missing', SET (fillfactor = 60);
ALTER TABLE t RENAME a TO label;
ALTER TABLE t RENAME CONSTRAINT t_pkey TO t_key;
ALTER INDEX t_a SET (fillfactor = 50);
ALTER TABLE t OWNER TO alice;
ALTER TABLE t RENAME TO t2;
ALTER TABLE t2 SET SCHEMA elsewhere;
\c :node2
TABLE shapes;
ALTER TABLE elsewhere.t2 SET SCHEMA public;
ALTER TABLE t2 RENAME TO t;
CREATE TABLE elsewhere.u (k int PRIMARY KEY) ZONE z;
SELECT 'elsewhere'::regnamespace::oid AS elsewhere \gset

-- Users hear of their own objects only.
DROP SCHEMA elsewhere;
DROP SCHEMA elsewhere CASCADE;
SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'pg_colocate_' || :elsewhere || '%';
DROP ROLE alice;
DROP FUNCTION twice;
DROP FUNCTION twice CASCADE;
DROP TYPE mood CASCADE;
\c :node3
TABLE shapes;
SELECT * FROM t WHERE k < 4 ORDER BY k;

-- One value on all nodes, also in an index that the same statement builds
ALTER TABLE t ADD added timestamptz DEFAULT now(), ADD UNIQUE (added, k);
SET enable_seqscan = off;
SELECT count(*) FROM t WHERE added = (SELECT min(added) FROM t);
RESET enable_seqscan;

-- VACUUM FULL of the shell comes before that of the leaves, which still need its missing values.
VACUUM FULL t;
SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND atthasmissing ORDER BY attnum;
SELECT count(b), count(added) FROM t;

-- Rewrites
ALTER TABLE t ALTER k TYPE bigint USING k + 100, ADD r float8 DEFAULT random();
SELECT count(DISTINCT r), min(k), min(b) FROM t;
SELECT label FROM t WHERE k = 105;
ALTER TABLE t ALTER k TYPE int USING 1;
CREATE TABLE empty (k int, v int) COLOCATE BY (k) ZONE z;
ALTER TABLE empty ALTER v TYPE text;
INSERT INTO empty VALUES (1, 'one') RETURNING *;

-- Foreign keys are validated against the new rows.
CREATE TABLE parent (id int PRIMARY KEY) ZONE z;
CREATE TABLE child (id int PRIMARY KEY, p int REFERENCES parent) ZONE z;
INSERT INTO parent SELECT generate_series(1, 9);
INSERT INTO child SELECT id, id FROM parent;
ALTER TABLE parent ALTER id TYPE bigint;
ALTER TABLE child ALTER p TYPE bigint, ADD q int DEFAULT 3 REFERENCES parent, ADD r int REFERENCES parent;
\set VERBOSITY terse
ALTER TABLE parent ALTER id TYPE int USING id + 1;
ALTER TABLE child ADD s int DEFAULT 10 REFERENCES parent;
ALTER TABLE child ADD s int DEFAULT 10, ADD CONSTRAINT late FOREIGN KEY (s) REFERENCES parent NOT VALID,
    VALIDATE CONSTRAINT late;
ALTER TABLE child ADD CONSTRAINT late FOREIGN KEY (id) REFERENCES parent NOT VALID;
ALTER TABLE child ADD s int, VALIDATE CONSTRAINT late;
ALTER TABLE child DROP q, ADD q int DEFAULT 10,
    ADD CONSTRAINT child_q_fkey FOREIGN KEY (q) REFERENCES parent NOT VALID;
\set VERBOSITY default
SELECT conname, convalidated FROM pg_constraint WHERE confrelid = 'parent'::regclass ORDER BY 1;

-- Only the coordinator evaluates a new column's default.
SET app.tenant = 'acme';
CREATE FUNCTION parents() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM parent';
ALTER TABLE child ADD tenant text NOT NULL DEFAULT current_setting('app.tenant'),
    ADD n bigint DEFAULT parents(), ALTER n SET DEFAULT 0, ADD IF NOT EXISTS s int DEFAULT 1;
SELECT DISTINCT tenant, n, s FROM child;

-- A write in the middle of a rewrite would be lost.
CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO empty VALUES (2);
END $$;
CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit();
ALTER TABLE child DROP r;
\set VERBOSITY terse
ALTER TABLE empty ALTER k TYPE bigint;
\set VERBOSITY default
DROP EVENT TRIGGER audit;
SELECT k FROM empty ORDER BY k;

-- No rewrite, but another hash
CREATE TABLE padded (k text) COLOCATE BY (k) ZONE z;
INSERT INTO padded SELECT k || '  ' FROM generate_series(1, 12) k;
ALTER TABLE padded ALTER k TYPE bpchar;
SELECT count(*) FROM generate_series(1, 12) i WHERE EXISTS (SELECT FROM padded WHERE k = i::bpchar);
SELECT * FROM colocate.verify();

-- Leaves enforce unique and exclusion constraints.
CREATE TABLE booking (room int4range, during int4range,
                      EXCLUDE USING gist (room WITH =, during WITH &&)) COLOCATE BY (room) ZONE z;
INSERT INTO booking VALUES ('[1,1]', '[1,5)'), ('[2,2]', '[1,5)');
INSERT INTO booking VALUES ('[1,1]', '[4,6)');
ALTER TABLE booking DROP CONSTRAINT booking_room_during_excl;
INSERT INTO booking VALUES ('[1,1]', '[4,6)');
CREATE UNIQUE INDEX ON booking (room);

CREATE TABLE seat (k int, n int) COLOCATE BY (k) ZONE z;
INSERT INTO seat VALUES (1, 1), (1, 2);
CREATE UNIQUE INDEX seat_key ON seat (k, n);
ALTER TABLE seat ADD UNIQUE USING INDEX seat_key DEFERRABLE;
UPDATE seat SET n = 3 - n;
UPDATE seat SET n = 1;

-- What would break the layout
ALTER TABLE t ADD EXCLUDE (n WITH =);
ALTER TABLE t DROP k;
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET ACCESS METHOD heap;
CREATE TABLE local (LIKE t);
ALTER TABLE local SET ACCESS METHOD colocate;
ALTER TABLE t INHERIT local;
REINDEX TABLE CONCURRENTLY t;

-- Maintenance gives leaves new files, on other nodes too.
CREATE VIEW files AS SELECT oid, relname, relfilenode FROM pg_class
WHERE relname IN ('t', 't_key', 't_a') AND relnamespace <> 'public'::regnamespace;
CREATE TABLE files_before AS TABLE files;
CREATE VIEW renewed AS SELECT relname, count(*) FROM (TABLE files EXCEPT TABLE files_before) f
GROUP BY 1 ORDER BY 1;
\c :node1
REINDEX INDEX t_a;
\c :node3
TABLE renewed;
\c :node1
CLUSTER t USING t_key;
\c :node3
TABLE renewed;
SELECT count(*), min(b) FROM t;

-- TRUNCATE happens between its triggers.
CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % rows', TG_WHEN, (SELECT count(*) FROM t);
    RETURN NULL;
END $$;
CREATE TRIGGER before BEFORE TRUNCATE ON t EXECUTE FUNCTION report();
CREATE TRIGGER after AFTER TRUNCATE ON t EXECUTE FUNCTION report();
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (1);
TRUNCATE t;
ROLLBACK;
SELECT count(*) FROM t;

-- Concurrently
CREATE INDEX CONCURRENTLY ON t (n) WHERE n > 1;
CREATE INDEX CONCURRENTLY ON t (n);
CREATE INDEX CONCURRENTLY IF NOT EXISTS t_n_idx ON t (n);
DROP INDEX CONCURRENTLY t_key;
DROP INDEX CONCURRENTLY t_n_idx1;
\set VERBOSITY terse
CREATE UNIQUE INDEX CONCURRENTLY failed ON booking (room);
\set VERBOSITY default
\c :node1
SELECT relname, indisvalid, count(*) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE relname LIKE 't_n_idx%' OR relname = 'failed' GROUP BY 1, 2 ORDER BY 1;
DELETE FROM booking WHERE during = '[4,6)';
REINDEX INDEX failed;
INSERT INTO booking VALUES ('[1,1]', '[4,6)');
SET enable_seqscan = off;
SELECT k FROM t WHERE n = 5;
RESET enable_seqscan;

-- New storage makes a failed index valid, on every node.
CREATE TABLE mended (k int, n int) COLOCATE BY (k) ZONE z;
INSERT INTO mended VALUES (1, 0), (2, 0);
\set VERBOSITY terse
CREATE INDEX CONCURRENTLY ON mended ((1 / n));
CREATE UNIQUE INDEX CONCURRENTLY ON mended (n);
TRUNCATE mended;
\c :node2
SELECT indexrelid::regclass, indisvalid FROM pg_index WHERE indrelid = 'mended'::regclass ORDER BY 1;
ALTER TABLE mended ADD r float8 DEFAULT random();
\c :node1
INSERT INTO mended VALUES (1, 1), (2, 1);
\set VERBOSITY default
SELECT * FROM colocate.verify();

-- No ordinary role gets at a leaf, a catalog table or the secret.
GRANT pg_read_all_data, pg_write_all_data TO alice;
SELECT min(oid::regclass::text) AS leaf FROM pg_class
WHERE relname = 't' AND relnamespace <> 'public'::regnamespace \gset
\set VERBOSITY sqlstate
SET ROLE alice;
TABLE :leaf;
DELETE FROM :leaf;
TRUNCATE :leaf;
ALTER TABLE :leaf ADD x int;
COPY :leaf TO STDOUT;
TABLE colocate.secret;
DELETE FROM colocate.dist_table;
SELECT colocate.distribute('booking');
RESET ROLE;
\set VERBOSITY default

CREATE ROLE bob;
REASSIGN OWNED BY alice TO bob;
DROP ROLE alice;
\c :node2
SELECT DISTINCT owner FROM shapes;
DROP OWNED BY bob CASCADE;
\c :node3
TABLE shapes;
