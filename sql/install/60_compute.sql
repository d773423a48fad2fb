
CREATE FUNCTION colocate.run_at(relation regclass, key "any", sql text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_run_at';
COMMENT ON FUNCTION colocate.run_at(regclass, "any", text) IS 'runs SQL on the node of a key';

CREATE FUNCTION colocate.run_at(relation regclass, key "any", sql text, VARIADIC arguments "any")
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_run_at';
COMMENT ON FUNCTION colocate.run_at(regclass, "any", text, "any")
    IS 'runs SQL with parameters on the node of a key';

CREATE FUNCTION colocate.run_per_partition(relation regclass, sql text, in_turn bool DEFAULT false)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_run_per_partition';
COMMENT ON FUNCTION colocate.run_per_partition IS 'runs SQL on each partition''s rows';

CREATE FUNCTION colocate.run_on_nodes(sql text, in_turn bool DEFAULT false)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_run_on_nodes';
COMMENT ON FUNCTION colocate.run_on_nodes IS 'runs SQL on every node';

CREATE FUNCTION colocate.current_partition() RETURNS int4
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_current_partition';
COMMENT ON FUNCTION colocate.current_partition IS 'the partition that run_per_partition() is at';

CREATE FUNCTION colocate.route_function(function regprocedure, relation regclass,
                                        VARIADIC argument_names text[])
    RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_route_function';
COMMENT ON FUNCTION colocate.route_function IS 'makes calls run on the node of their key';

CREATE FUNCTION colocate.unroute_function(function regprocedure)
    RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_unroute_function';
COMMENT ON FUNCTION colocate.unroute_function IS 'makes calls run where they are made';

CREATE VIEW colocate.routes AS
SELECT r.function, t.relid AS relation, r.arguments
FROM colocate.route r JOIN colocate.dist_table t ON t.id = r.dist_table;
COMMENT ON VIEW colocate.routes IS 'each routed function, and the positions of its key arguments';
GRANT SELECT ON colocate.routes TO PUBLIC;
