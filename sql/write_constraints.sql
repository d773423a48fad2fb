-- Unique and exclusion constraints are checked in the leaves, and report as the user's table.
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE SCHEMA app;
CREATE TABLE app.u (k int CONSTRAINT one_k PRIMARY KEY) ZONE z;
CREATE TABLE app.booking (room int4range, during int4range,
    CONSTRAINT no_overlap EXCLUDE USING gist (room WITH =, during WITH &&)) COLOCATE BY (room) ZONE z;
INSERT INTO app.u SELECT generate_series(1, 6);
INSERT INTO app.booking SELECT int4range(i, i + 1), '[1,5)' FROM generate_series(1, 6) i;

CREATE FUNCTION violation(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    s text;
    t text;
    c text;
    detail text;
BEGIN
    EXECUTE statement;
    RETURN 'none';
EXCEPTION WHEN unique_violation OR exclusion_violation THEN
    GET STACKED DIAGNOSTICS s = SCHEMA_NAME, t = TABLE_NAME, c = CONSTRAINT_NAME, detail = PG_EXCEPTION_DETAIL;
    RETURN format('%s.%s %s: %s', s, t, c, regexp_replace(detail, '=\((\d|\[\d,\d\))', '=(key', 'g'));
END $$;
-- Six keys, so that some are on this node and some are not.
CREATE VIEW violations WITH (security_invoker) AS
SELECT DISTINCT violation(format(statement, i, i + 1))
FROM generate_series(1, 6) i,
    unnest(ARRAY['INSERT INTO app.u VALUES (%s)', 'INSERT INTO app.u SELECT %s FROM generate_series(1, 2)',
                 'INSERT INTO app.booking VALUES (int4range(%s, %s), ''[3,9)'')']) statement
ORDER BY 1;
TABLE violations;

-- The values are shown only to those who may read them.
CREATE ROLE clerk;
GRANT USAGE ON SCHEMA app TO clerk;
GRANT SELECT ON violations TO clerk;
GRANT INSERT ON app.u, app.booking TO clerk;
SET ROLE clerk;
TABLE violations;
RESET ROLE;
GRANT SELECT ON app.u, app.booking TO clerk;
SET ROLE clerk;
TABLE violations;
RESET ROLE;
ALTER TABLE app.u OWNER TO clerk;
ALTER TABLE app.u ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY blind ON app.u FOR INSERT WITH CHECK (true);
SET ROLE clerk;
TABLE violations;
RESET ROLE;

-- An exclusion constraint as an arbiter, right after it has been rebuilt
REINDEX TABLE app.booking;
WITH new AS (
    INSERT INTO app.booking SELECT int4range(i, i + 1), during
    FROM generate_series(5, 8) i, unnest('{"[4,7)", "[6,8)", NULL}'::int4range[]) during
    ON CONFLICT DO NOTHING RETURNING *)
SELECT * FROM new ORDER BY 1, 2;

-- Deferrable constraints
CREATE TABLE seat (k int, n int, v int, CONSTRAINT one_seat UNIQUE (k, n) DEFERRABLE) COLOCATE BY (k) ZONE z;
CREATE TABLE slot (k int4range, during int4range, v int,
    EXCLUDE USING gist (k WITH =, during WITH &&) DEFERRABLE INITIALLY DEFERRED) COLOCATE BY (k) ZONE z;
CALL test.make_plain_copies();
\pset tuples_only on
\pset format unaligned
SELECT test.compare($$INSERT INTO seat SELECT k, n FROM generate_series(1, 6) k, generate_series(1, 3) n$$);
SELECT test.compare($$UPDATE seat SET n = n + 1$$);
SELECT test.compare($$UPDATE seat SET k = k + 1$$);
SELECT DISTINCT test.compare(format('UPDATE seat SET n = 2 WHERE k = %s', k)) FROM generate_series(2, 7) k;
SELECT DISTINCT test.compare(format('INSERT INTO seat VALUES (%s, 2)', k)) FROM generate_series(2, 7) k;
SELECT test.compare($$INSERT INTO seat VALUES (2, 2) ON CONFLICT DO NOTHING$$);
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT test.compare($$INSERT INTO seat SELECT k, n, 1 FROM seat$$);
SELECT test.compare($$DELETE FROM seat WHERE v IS NULL$$);
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
COPY seat FROM stdin;
3	9	0
3	2	0
\.
UPDATE seat SET v = 7;
COMMIT;
BEGIN;
INSERT INTO slot SELECT int4range(i, i + 1), int4range(v, v + 5), v FROM generate_series(1, 6) i, generate_series(1, 2) v;
UPDATE slot SET during = '[10,11)' WHERE v = 2;
COMMIT;
BEGIN;
INSERT INTO slot VALUES ('[2,3)', '[2,3)');
COMMIT;
SELECT count(*) FROM slot;

SELECT * FROM colocate.verify();
