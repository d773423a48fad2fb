
-- What CREATE, ALTER and DROP ZONE become.  The options alternate between name and value.
CREATE PROCEDURE colocate.zone_ddl(action text, zone_name text, if_flag boolean, options text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_zone_ddl';

CREATE FUNCTION colocate.create_zone(name text, partitions int DEFAULT 25, replicas int DEFAULT 1,
                                     if_not_exists boolean DEFAULT false,
                                     storage_profiles text DEFAULT 'default') RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_zone';
COMMENT ON FUNCTION colocate.create_zone IS 'CREATE ZONE; 2147483647 replicas stand for ALL';

CREATE FUNCTION colocate.rename_zone(name text, new_name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_rename_zone';
COMMENT ON FUNCTION colocate.rename_zone IS 'ALTER ZONE ... RENAME TO';

CREATE FUNCTION colocate.set_default_zone(name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_set_default_zone';
COMMENT ON FUNCTION colocate.set_default_zone IS 'ALTER ZONE ... SET DEFAULT';

CREATE FUNCTION colocate.drop_zone(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_drop_zone';
COMMENT ON FUNCTION colocate.drop_zone IS 'DROP ZONE';
