
CREATE FUNCTION colocate.ddl(statements text) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_ddl';
COMMENT ON FUNCTION colocate.ddl(text) IS 'runs DDL that may use ZONE and COLOCATE BY';
