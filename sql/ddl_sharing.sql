-- What is shared, what stays local, and what happens where the two meet.
CREATE TABLE d (k int PRIMARY KEY, v int) COLOCATE BY (k);
CREATE TABLE mine (k int PRIMARY KEY, v int);
CREATE VIEW over_d AS SELECT * FROM d;
CREATE VIEW over_mine AS SELECT * FROM mine;
CREATE FUNCTION of_mine(mine) RETURNS int RETURN $1.v;
CREATE MATERIALIZED VIEW kept AS SELECT * FROM d;
CREATE TEMP VIEW passing AS SELECT * FROM d;
CREATE VIEW here AS
    SELECT relname AS name FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i' AND relname <> 'here'
    UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    ORDER BY 1;
\c :node2
TABLE here;

-- A shared object cannot come to need a local one.
\c :node1
ALTER TABLE d ADD COLUMN m mine;
\echo :SQLSTATE
CREATE POLICY p ON d USING (k IN (SELECT k FROM over_mine));
CREATE FUNCTION pg_temp.one() RETURNS int RETURN 1;
\set VERBOSITY sqlstate
ALTER TABLE d ALTER v SET DEFAULT pg_temp.one();
\set VERBOSITY default
CREATE FUNCTION limit_of() RETURNS int RETURN 1;
ALTER TABLE d ALTER v SET DEFAULT limit_of();
CREATE OR REPLACE FUNCTION limit_of() RETURNS int RETURN (SELECT max(v) FROM mine);

-- Nor can other nodes enforce a local table's foreign key.
CREATE TABLE refers (k int REFERENCES d);
CREATE TABLE head (k int PRIMARY KEY);
CREATE TABLE line (k int PRIMARY KEY REFERENCES head);
SELECT colocate.distribute('head');
SELECT colocate.distribute('head'), colocate.distribute('line');
SELECT colocate.undistribute('line');
SELECT colocate.undistribute('head');

-- Tables that refer to each other leave together.  One that comes back at once finds the key in place.
ALTER TABLE head ADD FOREIGN KEY (k) REFERENCES line;
SELECT colocate.undistribute('head'), colocate.distribute('head');
SELECT * FROM colocate.verify();
SELECT colocate.undistribute('head'), colocate.undistribute('line');
SELECT conname FROM pg_constraint WHERE contype = 'f' ORDER BY 1;
DROP TABLE line, head;

-- If no table needs it, it becomes local itself.  Dumps make views and sequences this way.
CREATE VIEW later AS SELECT NULL::int AS k;
CREATE OR REPLACE VIEW later AS SELECT k FROM mine;
CREATE SEQUENCE mine_k;
ALTER SEQUENCE mine_k OWNED BY mine.k;
\c :node2
TABLE here;

-- What was local because of a table follows it, there and back.
\c :node1
SELECT colocate.distribute('mine');
\c :node2
TABLE here;
\c :node1
SELECT colocate.undistribute('mine');
\c :node2
TABLE here;

-- Lists may mix both kinds, and leave another node's local objects alone.
CREATE TABLE mine (other text);
\c :node1
CREATE ROLE reader;
GRANT SELECT ON mine, d TO reader;
\c :node2
SELECT has_table_privilege('reader', 'd', 'SELECT') AS shared,
       has_table_privilege('reader', 'mine', 'SELECT') AS local;
\c :node1
DROP VIEW over_mine, over_d, later;
DROP FUNCTION of_mine;
DROP TABLE mine;
\c :node2
TABLE here;

-- A name that is taken on another node.
\c :node1
CREATE TABLE mine (k int) COLOCATE BY (k);
SELECT to_regclass('mine');

-- A local object that would hide a name, or change a generated one.
\c :node2
CREATE TABLE d_v_idx ();
\c :node1
CREATE INDEX ON d (v);
CREATE INDEX by_v ON d (v);
CREATE SCHEMA front;
\c :node2
CREATE TABLE front.d (k int);
\c :node1
SET search_path = front, public;
ALTER TABLE d ADD COLUMN w int;

-- Another node's local dependents count, as they would on one server.
\c :node3
CREATE TYPE color AS ENUM ('red');
CREATE TABLE paint (c color);
\c :node1
DROP TYPE color;
DROP TYPE color CASCADE;
\c :node3
SELECT count(*) AS columns FROM information_schema.columns WHERE table_name = 'paint';

-- Savepoints and transactions reach every node.
BEGIN;
CREATE SCHEMA stays;
SAVEPOINT s;
CREATE SCHEMA goes;
ROLLBACK TO s;
CREATE SCHEMA stays_too;
COMMIT;
BEGIN ISOLATION LEVEL REPEATABLE READ;
CREATE SCHEMA goes_too;
ROLLBACK;
\c :node2
SELECT nspname FROM pg_namespace WHERE nspname ~ '^(stays|goes)' ORDER BY 1;

-- An event trigger fires once, on the node that takes the statement.
CREATE FUNCTION announce() RETURNS event_trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'no % on %', tg_tag, colocate.node_name(); END $$;
CREATE EVENT TRIGGER veto ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'CREATE VIEW')
    EXECUTE FUNCTION announce();
ALTER TABLE d ADD COLUMN x int;
\c :node1
ALTER TABLE d ADD COLUMN x int;
CREATE VIEW allowed AS SELECT x FROM d;

-- A notice comes once, and only the statement itself is repeated.
SELECT 1 AS before \; ALTER TABLE d ADD COLUMN IF NOT EXISTS x int \; CREATE ZONE after;
