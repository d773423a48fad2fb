-- A faulty file gives the error that an ordinary table gives, with the same line.
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE batched (k int PRIMARY KEY, v text CHECK (v <> 'bad')) ZONE z;
CREATE TABLE replicated (LIKE batched INCLUDING ALL) ZONE everywhere;
CREATE TABLE numbered (k int PRIMARY KEY, v text CHECK (v <> 'bad'), n serial) ZONE z;
CREATE TABLE by_row (k int PRIMARY KEY, v text CHECK (v <> 'bad'), r float8 DEFAULT random()) ZONE z;
CREATE TABLE numbered_by_row (LIKE by_row INCLUDING ALL, n int GENERATED ALWAYS AS IDENTITY) ZONE z;
CREATE TABLE before_trigger (LIKE batched INCLUDING ALL) ZONE z;
CREATE TABLE after_trigger (LIKE batched INCLUDING ALL) ZONE z;
CREATE TABLE parent (k int, g int, PRIMARY KEY (k, g)) COLOCATE BY (g) ZONE z;
CREATE TABLE child (LIKE batched INCLUDING ALL) COLOCATE BY (k) REFERENCES parent (k) ZONE z;
CREATE TABLE child_by_row (LIKE by_row INCLUDING ALL) COLOCATE BY (k) REFERENCES parent (k) ZONE z;
CREATE TABLE excluding (k int, v text CHECK (v <> 'bad'), EXCLUDE (k WITH =)) COLOCATE BY (k) ZONE z;
CREATE TABLE indexed (k int, v text) COLOCATE BY (k) ZONE z;
CREATE INDEX ON indexed (v);
CREATE INDEX ON indexed ((1 / (k % 1000 - 700))) WHERE v = 'divide';
CREATE TABLE global (LIKE batched INCLUDING ALL, g int GENERATED ALWAYS AS IDENTITY) COLOCATE BY (g) ZONE z;
CREATE TABLE three_keys (a int UNIQUE, k int, v text, b int, UNIQUE (k, b)) COLOCATE BY (k) ZONE z;
CREATE UNIQUE INDEX ON three_keys (v);
INSERT INTO parent SELECT i, i % 50 FROM generate_series(1, 1500) i;
CALL test.make_plain_copies();

CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.k % 600 = 0 THEN
        PERFORM FROM public.parent LIMIT 1;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER look BEFORE INSERT ON before_trigger FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER look BEFORE INSERT ON plain.before_trigger FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER look AFTER INSERT ON after_trigger FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER look AFTER INSERT ON plain.after_trigger FOR EACH ROW EXECUTE FUNCTION look();

CREATE FUNCTION path() RETURNS text RETURN current_setting('data_directory') || '/input';

-- Row i has the key i, unless "faults" has another key or value for it.
CREATE PROCEDURE write_file(count int, faults jsonb, options text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$COPY (SELECT coalesce((f->>0)::int, i), coalesce(f->>1, repeat('v', 20))
                            FROM generate_series(1, %s) i, jsonb_extract_path(%L, i::text) f
                            ORDER BY i) TO %L (%s)$q$, count, faults, path(), options);
END $$;

CREATE FUNCTION load(target text, options text, columns text DEFAULT 'k, v') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    context text;
BEGIN
    EXECUTE format('COPY %s (%s) FROM %L (%s)', target, columns, path(), options);
    RAISE 'loaded';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;

    -- Random values, places of rows and the statement's text differ.
    RETURN concat_ws(' | ', SQLSTATE, SQLERRM, substring(detail FROM '^Key.*'),
                     substring(context FROM '^(.*?)\nSQL statement "COPY'));
END $$;

CREATE FUNCTION try(count int, faults jsonb, options text DEFAULT 'FORMAT text',
                    tables text[] DEFAULT '{batched, replicated, numbered, by_row, numbered_by_row,
                        before_trigger, after_trigger, child, child_by_row, excluding, global}')
RETURNS SETOF text LANGUAGE sql AS $$
    CALL write_file(count, faults, options);
    SELECT CASE WHEN ours = theirs THEN ours ELSE format('DIFFERENT: %s, not %s', ours, theirs) END
    FROM unnest(tables) t, load('public.' || t, options) ours, load('plain.' || t, options) theirs
$$;

\pset format unaligned
\pset tuples_only on

-- One duplicate, long before the end.
SELECT try(8000, '{"20": [3]}');

-- Several in one batch, for every partition and in different orders.
SELECT try(60, (SELECT jsonb_object_agg(30 + i, jsonb_build_array((i + shift) % 20 + 1))
                FROM generate_series(1, 20) i), tables => '{batched, after_trigger}')
FROM generate_series(0, 6) shift;

-- A duplicate in an earlier batch comes before a row that fails as it is read.
SELECT try(1100, '{"990": [3], "1050": [null, "bad"]}');

-- Within a batch it does not, unless the rows go in one by one.
SELECT try(50, '{"10": [3], "20": [null, "bad"]}');

-- Lines are not rows, and a long one is cut between characters.
SELECT try(30, jsonb_build_object(2, '[null, "a\nb\nc"]'::jsonb, 9, jsonb_build_array(1, repeat('x', 96) || U&'\20AC\20AC\20AC')),
           'FORMAT csv, HEADER', '{batched, by_row, child_by_row}');
SELECT try(30, '{"9": [2], "10": [1]}', 'FORMAT binary', '{batched, by_row}');

-- Other errors of indexes.
SELECT try(2000, '{"700": [null, "divide"], "1700": [null, "divide"]}', tables => '{indexed}');
SELECT regexp_replace(r, 'index row .* \|', 'index row too large |')
FROM generate_series(1, 4) k,
    try(30, jsonb_build_object(7, jsonb_build_array(k, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i))),
        tables => '{indexed}') r;

-- Global keys are checked after the rows, and one after another.  Here each of the three keys has
-- duplicates anywhere, or a few on one line.
CREATE FUNCTION try_three_keys(count int, lines int[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$COPY (SELECT CASE WHEN i = ANY (l[1:2]) THEN i / 2 ELSE i END,
                                   CASE WHEN i = ANY (l[3:4]) THEN i / 3 ELSE i END,
                                   CASE WHEN i = ANY (l[5:6]) THEN i / 4 ELSE i END, 0
                            FROM generate_series(1, %s) i, CAST(%L AS int[]) l) TO %L$q$,
                   count, lines, path());
    RETURN (SELECT CASE WHEN ours = theirs THEN split_part(ours, '"', 2)
                        ELSE format('DIFFERENT: %s, not %s', ours, theirs) END
            FROM load('public.three_keys', 'FORMAT text', 'a, k, v, b') ours,
                load('plain.three_keys', 'FORMAT text', 'a, k, v, b') theirs);
END $$;
SELECT try_three_keys(count, ARRAY(SELECT count - abs(hashint4(6 * round + i)) % spread
                                   FROM generate_series(1, 6) i)), count(*)
FROM (VALUES (40, 4, 30), (40, 30, 30), (3000, 2900, 10), (18000, 17000, 2)) sizes (count, spread, rounds),
    generate_series(1, rounds) round
GROUP BY 1 ORDER BY 1;

-- From a client, with rows that are filtered out.
COPY batched FROM stdin WHERE v <> 'skip';
1	one
1	skip
2	two
3	three
2	again
3	again
1	again
\.

-- The statement itself fails, also when it takes values from a sequence.
BEGIN;
COPY numbered_by_row (k, v) FROM stdin;
1	one
2	two
3	three
3	again
\.
ROLLBACK;

SELECT count(*) FROM batched;
SELECT * FROM colocate.verify();
