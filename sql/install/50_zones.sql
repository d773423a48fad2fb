
-- What CREATE, ALTER and DROP ZONE become.  The options alternate between name and value.
CREATE PROCEDURE colocate.zone_ddl(action text, zone_name text, if_flag boolean, options text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_zone_ddl';

CREATE FUNCTION colocate.create_zone(name text, partitions int DEFAULT 25, replicas int DEFAULT 1,
                                     if_not_exists boolean DEFAULT false,
                                     storage_profiles text DEFAULT 'default',
                                     nodes_filter text DEFAULT '$..*',
                                     auto_scale_up int DEFAULT 2147483647,
                                     auto_scale_down int DEFAULT 2147483647) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_zone';
COMMENT ON FUNCTION colocate.create_zone IS 'CREATE ZONE; 2147483647 stands for ALL and for OFF';

CREATE FUNCTION colocate.alter_zone(name text, replicas int DEFAULT NULL,
                                    nodes_filter text DEFAULT NULL, auto_scale_up int DEFAULT NULL,
                                    auto_scale_down int DEFAULT NULL,
                                    if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_alter_zone';
COMMENT ON FUNCTION colocate.alter_zone IS 'ALTER ZONE ... SET; what is left out stays as it is';

CREATE FUNCTION colocate.rename_zone(name text, new_name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_rename_zone';
COMMENT ON FUNCTION colocate.rename_zone IS 'ALTER ZONE ... RENAME TO';

CREATE FUNCTION colocate.set_default_zone(name text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_set_default_zone';
COMMENT ON FUNCTION colocate.set_default_zone IS 'ALTER ZONE ... SET DEFAULT';

CREATE FUNCTION colocate.drop_zone(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_drop_zone';
COMMENT ON FUNCTION colocate.drop_zone IS 'DROP ZONE';

CREATE FUNCTION colocate.set_node_attributes(node_name text, attributes jsonb) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_set_node_attributes';
COMMENT ON FUNCTION colocate.set_node_attributes IS 'replaces what the filters of zones see of a node';

CREATE FUNCTION colocate.rebalance_plan(OUT zone text, OUT partition int4, OUT action text,
                                        OUT node text) RETURNS SETOF record
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'colocate_rebalance_plan';
COMMENT ON FUNCTION colocate.rebalance_plan IS 'what colocate.rebalance() would do';
