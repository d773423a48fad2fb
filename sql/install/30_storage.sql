
-- The access method of shells: the user's tables, whose rows are in the nodes' leaves.

CREATE FUNCTION colocate.table_handler(internal) RETURNS table_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_table_handler';
REVOKE ALL ON FUNCTION colocate.table_handler(internal) FROM PUBLIC;

CREATE ACCESS METHOD colocate TYPE TABLE HANDLER colocate.table_handler;
COMMENT ON ACCESS METHOD colocate IS 'tables whose rows are spread over the nodes';
