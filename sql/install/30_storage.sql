
-- The access method of shells: the user's tables, whose rows are in the nodes' leaves.

CREATE FUNCTION colocate.table_handler(internal) RETURNS table_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_table_handler';
REVOKE ALL ON FUNCTION colocate.table_handler(internal) FROM PUBLIC;

CREATE ACCESS METHOD colocate TYPE TABLE HANDLER colocate.table_handler;
COMMENT ON ACCESS METHOD colocate IS 'tables whose rows are spread over the nodes';

-- The planner adds a call to every query of pg_class and its like, whoever asks.
CREATE FUNCTION colocate.schema_is_shown(schema oid) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_schema_is_shown';
GRANT EXECUTE ON FUNCTION colocate.schema_is_shown(oid) TO PUBLIC;

CREATE FUNCTION colocate.relation_is_shown(relation oid) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_relation_is_shown';
GRANT EXECUTE ON FUNCTION colocate.relation_is_shown(oid) TO PUBLIC;
