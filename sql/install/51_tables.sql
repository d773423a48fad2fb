
CREATE FUNCTION colocate.distribute(relation regclass, zone text DEFAULT NULL,
                                    colocate_by text[] DEFAULT NULL, parent text DEFAULT NULL,
                                    by_hash boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_distribute';
COMMENT ON FUNCTION colocate.distribute IS 'distributes a table, or changes its zone or key';

CREATE FUNCTION colocate.undistribute(relation regclass) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_undistribute';
COMMENT ON FUNCTION colocate.undistribute IS 'makes a table local to this node, with all its rows';
