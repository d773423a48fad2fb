
-- Sizes on disk.  Each function checks the right to call its counterpart in PostgreSQL.

CREATE FUNCTION colocate.relation_size(rel regclass, fork text DEFAULT 'main',
                                       all_replicas boolean DEFAULT false) RETURNS int8
    LANGUAGE c STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'colocate_relation_size';
CREATE FUNCTION colocate.table_size(rel regclass, all_replicas boolean DEFAULT false) RETURNS int8
    LANGUAGE c STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'colocate_table_size';
CREATE FUNCTION colocate.indexes_size(rel regclass, all_replicas boolean DEFAULT false) RETURNS int8
    LANGUAGE c STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'colocate_indexes_size';
CREATE FUNCTION colocate.total_relation_size(rel regclass, all_replicas boolean DEFAULT false)
    RETURNS int8
    LANGUAGE c STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'colocate_total_relation_size';

CREATE FUNCTION colocate.partition_sizes(rel regclass)
    RETURNS TABLE (partition int4, node text, role text, state text, relation_size int8,
                   table_size int8, indexes_size int8, total_relation_size int8)
    LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 50
    AS 'MODULE_PATHNAME', 'colocate_partition_sizes';

COMMENT ON FUNCTION colocate.relation_size IS 'pg_relation_size over all partitions';
COMMENT ON FUNCTION colocate.table_size IS 'pg_table_size over all partitions';
COMMENT ON FUNCTION colocate.indexes_size IS 'pg_indexes_size over all partitions';
COMMENT ON FUNCTION colocate.total_relation_size IS 'pg_total_relation_size over all partitions';
COMMENT ON FUNCTION colocate.partition_sizes IS 'the size of each replica of a table or index';

-- Plans call this in place of PostgreSQL's functions, whoever asks.
CREATE FUNCTION colocate.redirected_size(rel regclass, fork text, stock_function oid) RETURNS int8
    LANGUAGE c STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'colocate_redirected_size';
GRANT EXECUTE ON FUNCTION colocate.redirected_size TO PUBLIC;
