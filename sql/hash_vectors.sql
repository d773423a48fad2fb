-- Stored rows depend on every bit of these hashes, so the expected output may only be added to.
CREATE FUNCTION key_hash(VARIADIC "any") RETURNS int8 LANGUAGE c AS 'colocate', 'colocate_key_hash';
CREATE FUNCTION remainder(hash int8, divisor int) RETURNS int
    RETURN mod(hash + CASE WHEN hash < 0 THEN 2::numeric ^ 64 ELSE 0 END, divisor);
CREATE ZONE few WITH PARTITIONS = 7;
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN code AS varchar(3);

-- Each value's hash, and whether a table with such a key goes by it.
CREATE FUNCTION vectors(type text, keys text[]) RETURNS TABLE (key text, hash text, used bool)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE t (k %s) WITH (colocate.zone = few, colocate.by = k)', type);
    FOREACH key IN ARRAY keys LOOP
        EXECUTE format('SELECT lpad(to_hex(h), 16, ''0''), colocate.partition_of(''t'', k) = remainder(h, 7)
                        FROM (SELECT %L::%s) v (k), key_hash(k) h', key, type) INTO hash, used;
        RETURN NEXT;
    END LOOP;
    DROP TABLE t;
END $$;

\pset format unaligned
\pset null NULL
SELECT hash, used, type, key FROM (VALUES
    ('bool', '{false, true, NULL}'::text[]),
    ('int2', '{0, 1, -1, 32767}'),
    ('int4', '{0, 1, -1, 2147483647, NULL}'),
    ('int8', '{0, 1, -1, 9000000000, -9223372036854775808}'),
    ('oid', '{1, 4294967295}'),
    ('numeric', '{0, 1, -1, 1.5, 1.500, 12345678901234567890.123, NaN, Infinity}'),
    ('float4', '{0, -0, 1.5, 0.1, NaN}'),
    ('float8', '{0, -0, 1.5, 0.1, NaN, -Infinity}'),
    ('text', '{"", sad, NL, "NL ", "a text that is longer than one round of the hash", NULL}'),
    ('text COLLATE "C"', '{sad}'),
    ('varchar(9)', '{"", sad, "NL "}'),
    ('char(3)', '{"", NL, "NL "}'),
    ('"char"', '{a}'),
    ('name', '{"", sad}'),
    ('citext', '{sad, SAD}'),
    ('bytea', '{"", sad, "\\x00ff80"}'),
    ('uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'),
    ('date', '{2024-02-29, 1970-01-01, infinity}'),
    ('time', '{00:00, 12:34:56.789}'),
    ('timetz', '{12:34:56+02}'),
    ('timestamp', '{2024-02-29 12:00, 1969-12-31 23:59:59.999999, -infinity}'),
    ('timestamptz', '{2024-02-29 12:00+00, 2024-02-29 21:00+09, infinity}'),
    ('interval', '{0, 1 day, 24 hours, 1 month, 30 days, -1.5 seconds}'),
    ('inet', '{192.0.2.1, 192.0.2.1/24, 2001:db8::1}'),
    ('cidr', '{192.0.2.0/24}'),
    ('macaddr', '{08:00:2b:01:02:03}'),
    ('macaddr8', '{08:00:2b:01:02:03:04:05}'),
    ('mood', '{sad, glad}'),
    ('code', '{"", sad}'),
    ('int[]', '{"{}", "{1,2}", "{2,1}", "{1,NULL}"}'),
    ('text[]', '{"{sad,glad}"}'),
    ('int4range', '{empty, "[1,3)", "[1,2]", "[1,)"}'),
    ('tstzrange', '{"[2024-02-29 12:00+00,2024-03-01 00:00+00)"}'),
    ('int4multirange', '{"{}", "{[1,3),[5,7)}"}'),
    ('jsonb', ARRAY['null', '"sad"', '1.50', '[1, true]', '{"a": 1, "b": [null]}', '{"b": [null], "a": 1}'])
    ) AS v (type, keys), vectors(type, keys);

-- Beyond ASCII, in UTF8
SELECT to_hex(key_hash(U&'caf\00E9 \+01F3B5'::text));

-- Several columns
CREATE TABLE triple (a int, b text, c date) COLOCATE BY (a, b, c) ZONE few;
SELECT to_hex(h), colocate.partition_of('triple', a, b, c) = remainder(h, 7) AS used
FROM (VALUES (1, 'sad', date '2024-02-29'), (1, 'sad', NULL), (1, NULL, NULL), (NULL, 'sad', NULL),
             (NULL, NULL, NULL)) v (a, b, c), key_hash(a, b, c) h;
SELECT to_hex(key_hash(1, 2)), to_hex(key_hash(2, 1));
