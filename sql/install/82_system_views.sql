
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
       -- A commit waits for every replica that is in sync.
       least(zone_replicas, (SELECT count(*) FROM colocate.member))::int4 AS zone_quorum_size
FROM (SELECT colocate.ignite_name(name) AS zone_name,
             partitions AS zone_partitions,
             replicas AS zone_replicas,
             -- Ignite's value for OFF: partitions never move by a timer.
             2147483647 AS data_nodes_auto_adjust_scale_up,
             2147483647 AS data_nodes_auto_adjust_scale_down,
             '$..*'::varchar AS data_nodes_filter,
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
             z.storage_profiles[1]::varchar AS storage_profile,
             (SELECT coalesce(string_agg(colocate.ignite_name(k.name), ', ' ORDER BY k.place), '')
              FROM unnest(colocate.column_names(t.relid, t.key)) WITH ORDINALITY AS k (name, place)
             )::varchar AS table_colocation_columns,
             n.oid::int4 AS schema_id,
             z.id AS zone_id
      FROM colocate.dist_table t
      JOIN colocate.zone z ON z.id = t.zone
      JOIN pg_class c ON c.oid = t.relid
      JOIN pg_namespace n ON n.oid = c.relnamespace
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

COMMENT ON VIEW system.zones IS 'the zones, as Ignite shows them';
COMMENT ON VIEW system.tables IS 'the distributed tables, as Ignite shows them';
COMMENT ON VIEW system.indexes IS 'the indexes of distributed tables, as Ignite shows them';
GRANT SELECT ON system.zones, system.tables, system.indexes TO PUBLIC;
