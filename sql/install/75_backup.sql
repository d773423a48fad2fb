
-- The tables that an ordinary dump has put in colocate.default_zone, and whose key nobody has chosen.
CREATE TABLE colocate.provisional (
    id int4 PRIMARY KEY
);

-- While this is locked in SHARE mode, nothing commits on this node.
CREATE TABLE colocate.commit_hold ();

CREATE FUNCTION colocate.create_restore_point(name text, OUT node text, OUT lsn pg_lsn)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_restore_point';
COMMENT ON FUNCTION colocate.create_restore_point IS 'one point to which every node can be recovered';
