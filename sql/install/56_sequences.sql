
-- The code of these also stands in for PostgreSQL's functions.  Plans call next_identity().

CREATE FUNCTION colocate.nextval(regclass) RETURNS int8
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_nextval';
CREATE FUNCTION colocate.next_identity(regclass, internal) RETURNS int8
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_next_identity';
CREATE FUNCTION colocate.setval(regclass, int8) RETURNS int8
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_setval';
CREATE FUNCTION colocate.setval(regclass, int8, bool) RETURNS int8
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_setval';
CREATE FUNCTION colocate.currval(regclass) RETURNS int8
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_currval';
CREATE FUNCTION colocate.lastval() RETURNS int8
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_lastval';

COMMENT ON FUNCTION colocate.nextval IS 'nextval for a shared sequence';
COMMENT ON FUNCTION colocate.setval(regclass, int8) IS 'setval for a shared sequence';
COMMENT ON FUNCTION colocate.setval(regclass, int8, bool) IS 'setval for a shared sequence';
COMMENT ON FUNCTION colocate.currval IS 'currval for a shared sequence';
COMMENT ON FUNCTION colocate.lastval IS 'lastval for shared sequences too';

-- Tells lastval() whether a shared sequence was used last.  Its values are far from any in use.
CREATE UNLOGGED SEQUENCE colocate.lastval_marker
    MINVALUE -9123456789000000000 MAXVALUE -9123456788000000000 CACHE 1000000 CYCLE;
GRANT SELECT ON colocate.lastval_marker TO PUBLIC;

-- Whatever the default privileges are: users call these without naming them.
GRANT EXECUTE ON FUNCTION colocate.nextval, colocate.next_identity, colocate.setval(regclass, int8),
    colocate.setval(regclass, int8, bool), colocate.currval, colocate.lastval TO PUBLIC;
