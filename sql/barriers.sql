-- A function sees no row that a policy or a barrier view hides, wherever either is evaluated.
\pset format unaligned
\pset tuples_only on
CREATE ROLE alice;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE TABLE d (k int PRIMARY KEY, owner text, secret text) ZONE z;
CREATE TABLE e (k int PRIMARY KEY) ZONE z;
INSERT INTO d SELECT i, 'bob', 'secret' FROM generate_series(2, 20) i;
INSERT INTO d VALUES (1, 'alice', '1');
INSERT INTO e SELECT k FROM d;
CREATE FUNCTION is_mine(text) RETURNS boolean STABLE COST 10000 LANGUAGE plpgsql
AS 'BEGIN RETURN $1 = current_user; END';
CREATE FUNCTION peek(text) RETURNS boolean IMMUTABLE COST 0.001 LANGUAGE plpgsql
AS $$ BEGIN ASSERT $1 !~ 'secret'; RETURN true; END $$;
CREATE VIEW own WITH (security_barrier) AS SELECT * FROM d WHERE is_mine(owner);
ALTER TABLE d ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON d USING (is_mine(owner));
GRANT ALL ON d, e, own TO alice;

-- The policy stays on the coordinator.
SET ROLE alice;
SELECT test.plan($$SELECT count(*) FROM d WHERE peek(secret)$$);
SELECT count(*) FROM d WHERE peek(secret);
SELECT count(*) FROM own WHERE peek(secret);
SELECT count(*) FROM d JOIN e ON e.k = d.k AND peek(secret || e.k);
SELECT count(*) FROM e WHERE 1 = (SELECT 1 FROM d WHERE secret::int = e.k);
UPDATE own SET owner = owner WHERE peek(secret) RETURNING k;

-- It goes to the nodes.
RESET ROLE;
ALTER POLICY own ON d USING (owner = current_user);
SET ROLE alice;
SELECT test.plan($$SELECT count(*) FROM d WHERE peek(secret)$$);
SELECT count(*) FROM d WHERE peek(secret);
SELECT count(*) FROM e WHERE 1 = (SELECT 1 FROM d WHERE secret::int = e.k);
UPDATE d SET owner = owner WHERE peek(secret) RETURNING k;
INSERT INTO d VALUES (2, 'alice', '') ON CONFLICT (k) DO UPDATE SET secret = '';
