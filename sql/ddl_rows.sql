-- DDL on tables that have rows, against plain tables.
CREATE ZONE z WITH PARTITIONS = 4, REPLICAS = 2;
CREATE DOMAIN small AS int;
CREATE TABLE d (k int PRIMARY KEY, v int, t text, s small) ZONE z;
CREATE TABLE e (k int, n int, PRIMARY KEY (k, n)) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT i, nullif(i % 7, 0), i::text, i FROM generate_series(1, 40) i;
INSERT INTO e SELECT i, 1 FROM generate_series(30, 41) i;
\c :node2
CALL test.make_plain_copies();

-- Constraints are checked against the rows of every node.
SELECT test.compare('ALTER TABLE d ALTER v SET NOT NULL');
SELECT test.compare('ALTER TABLE d ADD CHECK (k <> 17)');
SELECT test.compare('ALTER TABLE d ADD CONSTRAINT not_17 CHECK (k <> 17) NOT VALID');
SELECT test.compare('ALTER TABLE d VALIDATE CONSTRAINT not_17');
SELECT test.compare('DELETE FROM d WHERE k = 17');
SELECT test.compare('ALTER TABLE d VALIDATE CONSTRAINT not_17');
SELECT test.compare('ALTER TABLE e ADD FOREIGN KEY (k) REFERENCES d');
SELECT test.compare('DELETE FROM e WHERE k = 41');
SELECT test.compare('ALTER TABLE e ADD FOREIGN KEY (k) REFERENCES d');
SELECT test.compare('INSERT INTO e VALUES (41, 1)');
SELECT test.compare('ALTER TABLE d ADD COLUMN missing int NOT NULL');

-- Columns come, go and change.
SELECT test.compare('ALTER TABLE d ADD COLUMN c int DEFAULT 3, ADD COLUMN at timestamptz DEFAULT now()');
SELECT test.compare('ALTER TABLE d ADD COLUMN g int GENERATED ALWAYS AS (k * 2) STORED');
SELECT test.compare('ALTER TABLE d ALTER t TYPE numeric USING t::numeric / 4');
SELECT test.compare('ALTER TABLE d ALTER v TYPE int USING 1 / (v - 3)');
SELECT test.compare('ALTER TABLE e ALTER k TYPE bigint');
SELECT test.compare('ALTER TABLE d DROP COLUMN v');
SELECT test.compare('ALTER TABLE d RENAME t TO quarter');
SELECT test.compare('INSERT INTO d (k, quarter) VALUES (100, 25) RETURNING k, c, g');
SELECT test.compare('CREATE INDEX ON d (quarter)');
SELECT test.compare('SELECT k FROM d WHERE quarter = 2');
SELECT test.compare('CREATE UNIQUE INDEX ON e (k, (n * 0))');
SELECT test.compare('INSERT INTO e VALUES (30, 2)');
SELECT test.compare('TRUNCATE d');
SELECT test.compare('TRUNCATE e');
DROP SCHEMA plain CASCADE;

-- So is a domain's.
ALTER DOMAIN small ADD CHECK (VALUE <> 23);
ALTER DOMAIN small ADD CHECK (VALUE <> 17);

-- A rewrite checks deferrable constraints at once.
CREATE TABLE seat (k int, n int, UNIQUE (k, n) INITIALLY DEFERRED) COLOCATE BY (k) ZONE z;
INSERT INTO seat VALUES (1, 2), (1, 3);
ALTER TABLE seat ALTER n TYPE bigint USING n / 2;
ALTER TABLE seat ALTER n TYPE bigint;

-- DDL and rows in one transaction.
BEGIN;
ALTER TABLE d ADD COLUMN r float8 DEFAULT random();
INSERT INTO d (k) VALUES (101);
CREATE SCHEMA moved;
ALTER TABLE d SET SCHEMA moved;
ALTER TABLE moved.d RENAME TO renamed;
UPDATE moved.renamed SET c = 4 WHERE k > 99;
COMMIT;
\c :node3
SELECT count(*), count(DISTINCT r) AS randoms, sum(c) FROM moved.renamed;

CREATE TABLE copied WITH (colocate.by = 'k') AS SELECT k, c FROM moved.renamed;
CREATE MATERIALIZED VIEW summary AS SELECT sum(c) FROM copied;
DELETE FROM copied WHERE k < 100;
TABLE summary;
REFRESH MATERIALIZED VIEW summary;
TABLE summary;
SELECT * FROM colocate.verify();
-- A dropped column keeps its compression method in the catalog.
CREATE ZONE packed WITH (partitions = 3);
CREATE TABLE packed (k int PRIMARY KEY, gone text COMPRESSION pglz, v int);
INSERT INTO packed VALUES (1, 'x', 2);
ALTER TABLE packed DROP COLUMN gone;
SELECT 'distributed' FROM colocate.distribute('packed', 'packed');
TABLE packed;
DROP TABLE packed;
DROP ZONE packed;
