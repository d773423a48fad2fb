
-- Ignite's views of the catalog, with the columns of its release 3.1 and their older names.

CREATE SCHEMA system;
GRANT USAGE ON SCHEMA system TO PUBLIC;

-- Ignite folds unquoted names to upper case.  A name that cannot have been folded stays as it is.
CREATE FUNCTION colocate.ignite_name(name text) RETURNS varchar
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN name COLLATE "C" ~ '^(?![0-9$])([a-z0-9_$]|[^\x01-\x7f])+$'
                THEN upper(name COLLATE "default") ELSE name COLLATE "default" END;

CREATE VIEW system.zones AS
SELECT z.*, zone_name AS name, zone_partitions AS partitions, zone_replicas AS replicas,
       zone_consistency_mode AS consistency_mode,
       -- A commit waits for every replica that is written.  Partitions may differ in that.
       (SELECT count(*) FROM colocate.replica WHERE zone = zone_id AND state <> 'stale'
        GROUP BY partition ORDER BY 1 DESC LIMIT 1)::int4 AS zone_quorum_size
FROM (SELECT colocate.ignite_name(name) AS zone_name,
             partitions AS zone_partitions,
             replicas AS zone_replicas,
             scale_up AS data_nodes_auto_adjust_scale_up,
             scale_down AS data_nodes_auto_adjust_scale_down,
             coalesce(nodes_filter, '$..*')::varchar AS data_nodes_filter,
             is_default AS is_default_zone,
             'STRONG_CONSISTENCY'::varchar AS zone_consistency_mode,
             id AS zone_id
      FROM colocate.zone) z;

CREATE VIEW system.tables AS
SELECT t.*, schema_name AS schema, table_name AS name, table_id AS id,
       table_pk_index_id AS pk_index_id, table_colocation_columns AS colocation_key_index,
       zone_name AS zone
FROM (SELECT colocate.ignite_name(n.nspname) AS schema_name,
             colocate.ignite_name(c.relname) AS table_name,
             t.id AS table_id,
             (SELECT indexrelid::int4 FROM pg_index WHERE indrelid = c.oid AND indisprimary)
                 AS table_pk_index_id,
             colocate.ignite_name(z.name) AS zone_name,
             coalesce(s.spcname::text COLLATE "default", 'default')::varchar AS storage_profile,
             (SELECT coalesce(string_agg(colocate.ignite_name(k.name), ', ' ORDER BY k.place), '')
              FROM unnest(colocate.column_names(t.relid, t.key)) WITH ORDINALITY AS k (name, place)
             )::varchar AS table_colocation_columns,
             n.oid::int4 AS schema_id,
             z.id AS zone_id
      FROM colocate.dist_table t
      JOIN colocate.zone z ON z.id = t.zone
      JOIN pg_class c ON c.oid = t.relid
      JOIN pg_namespace n ON n.oid = c.relnamespace
      LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace
      WHERE NOT t.is_directory) t;

CREATE VIEW system.indexes AS
SELECT i.*, index_type AS type, is_unique_index AS is_unique, index_columns AS columns,
       index_state AS status
FROM (SELECT i.indexrelid::int4 AS index_id,
             colocate.ignite_name(ic.relname) AS index_name,
             t.id AS table_id,
             colocate.ignite_name(c.relname) AS table_name,
             n.oid::int4 AS schema_id,
             colocate.ignite_name(n.nspname) AS schema_name,
             (CASE am.amname WHEN 'btree' THEN 'SORTED'
                             ELSE upper(am.amname::text COLLATE "default") END)::varchar AS index_type,
             i.indisunique AS is_unique_index,
             (SELECT string_agg(
                         coalesce(colocate.ignite_name(a.attname),
                                  pg_get_indexdef(i.indexrelid, k, true)) ||
                         CASE WHEN am.amname <> 'btree' THEN ''
                              WHEN i.indoption[k - 1] & 1 = 1 THEN ' DESC' ELSE ' ASC' END,
                         ', ' ORDER BY k)
              FROM generate_series(1, i.indnkeyatts::int4) k
              LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[k - 1]
             )::varchar COLLATE "default" AS index_columns,
             (CASE WHEN i.indisvalid THEN 'AVAILABLE'
                   WHEN i.indisready THEN 'BUILDING' ELSE 'REGISTERED' END)::varchar AS index_state
      FROM colocate.dist_table t
      JOIN pg_class c ON c.oid = t.relid
      JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_index i ON i.indrelid = c.oid
      JOIN pg_class ic ON ic.oid = i.indexrelid
      JOIN pg_am am ON am.oid = ic.relam
      WHERE NOT t.is_directory) i;

CREATE VIEW system.zone_storage_profiles AS
SELECT colocate.ignite_name(z.name) AS zone_name, p.name::varchar AS storage_profile,
       p.place = 1 AS is_default_profile, z.id AS zone_id
FROM colocate.zone z, unnest(z.storage_profiles) WITH ORDINALITY AS p (name, place);

CREATE VIEW system.schemas AS
SELECT oid::int4 AS schema_id, colocate.ignite_name(nspname) AS schema_name
FROM pg_namespace
WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'colocate');

-- A type that Ignite lacks goes by its own name.
CREATE FUNCTION colocate.ignite_type(type regtype) RETURNS varchar
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN CASE type::oid
        WHEN 'int2'::regtype THEN 'INT16' WHEN 'int4'::regtype THEN 'INT32'
        WHEN 'int8'::regtype THEN 'INT64' WHEN 'float4'::regtype THEN 'FLOAT'
        WHEN 'float8'::regtype THEN 'DOUBLE' WHEN 'numeric'::regtype THEN 'DECIMAL'
        WHEN 'text'::regtype THEN 'STRING' WHEN 'varchar'::regtype THEN 'STRING'
        WHEN 'bpchar'::regtype THEN 'STRING' WHEN 'bytea'::regtype THEN 'BYTE_ARRAY'
        WHEN 'time'::regtype THEN 'TIME' WHEN 'timestamp'::regtype THEN 'DATETIME'
        WHEN 'timestamptz'::regtype THEN 'TIMESTAMP' ELSE upper(type::text) END;

CREATE VIEW system.table_columns AS
SELECT c.*, schema_name AS schema, column_type AS type, is_nullable_column AS nullable,
       column_precision AS prec, column_scale AS scale, column_length AS length
FROM (SELECT t.schema_name, t.table_name, t.table_id,
             colocate.ignite_name(a.attname) AS column_name,
             colocate.ignite_type(a.atttypid) AS column_type,
             NOT a.attnotnull AS is_nullable_column,
             -- A type's modifier is its length plus 4, or for numeric holds precision and scale.
             CASE WHEN a.atttypid = 'numeric'::regtype THEN (nullif(a.atttypmod, -1) - 4) >> 16
                  WHEN a.atttypid = ANY ('{time, timetz, timestamp, timestamptz}'::regtype[])
                  THEN coalesce(nullif(a.atttypmod, -1), 6) END AS column_precision,
             CASE WHEN a.atttypid = 'numeric'::regtype
                  THEN (((nullif(a.atttypmod, -1) - 4) & 2047) # 1024) - 1024 END AS column_scale,
             CASE WHEN a.atttypid = ANY ('{varchar, bpchar}'::regtype[])
                  THEN nullif(a.atttypmod, -1) - 4 END AS column_length,
             (row_number() OVER (PARTITION BY t.table_id ORDER BY a.attnum))::int4 - 1
                 AS column_ordinal,
             t.schema_id,
             (SELECT k FROM pg_index i, generate_series(0, i.indnkeyatts - 1) k
              WHERE i.indrelid = d.relid AND i.indisprimary AND i.indkey[k] = a.attnum)
                 AS pk_column_ordinal,
             array_position(d.key, a.attnum) - 1 AS colocation_column_ordinal
      FROM system.tables t
      JOIN colocate.dist_table d ON d.id = t.table_id
      JOIN pg_attribute a ON a.attrelid = d.relid AND a.attnum > 0 AND NOT a.attisdropped) c;

CREATE VIEW system.index_columns AS
SELECT s.schema_id, s.schema_name, s.table_id, s.table_name, s.index_id, s.index_name,
       coalesce(colocate.ignite_name(a.attname), pg_get_indexdef(i.indexrelid, k + 1, true))::varchar
           COLLATE "default" AS column_name,
       k AS column_ordinal,
       CASE WHEN s.index_type = 'SORTED'
            THEN CASE WHEN i.indoption[k] & 1 = 0 THEN 'ASC' ELSE 'DESC' END ||
                 CASE WHEN i.indoption[k] & 2 = 0 THEN '_NULLS_LAST' ELSE '_NULLS_FIRST' END
       END::varchar AS column_collation
FROM system.indexes s
JOIN pg_index i ON i.indexrelid = s.index_id::oid
CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k];

COMMENT ON VIEW system.zones IS 'the zones, as Ignite shows them';
COMMENT ON VIEW system.tables IS 'the distributed tables, as Ignite shows them';
COMMENT ON VIEW system.indexes IS 'the indexes of distributed tables, as Ignite shows them';
COMMENT ON VIEW system.zone_storage_profiles IS 'the tablespaces that each zone offers its tables';
COMMENT ON VIEW system.schemas IS 'the schemas of this node, as Ignite shows them';
COMMENT ON VIEW system.table_columns IS 'the columns of distributed tables, as Ignite shows them';
COMMENT ON VIEW system.index_columns IS 'the keys of their indexes, as Ignite shows them';
GRANT SELECT ON ALL TABLES IN SCHEMA system TO PUBLIC;
