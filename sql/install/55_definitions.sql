
-- The statements that create an object on another node; see src/ddl/schema/definition.c.  They are
-- read and run with search_path = pg_catalog, so the reg* types print qualified names.  A statement
-- that comes out NULL is skipped.  Columns that some versions lack are read through to_jsonb().

CREATE FUNCTION colocate.creation(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_class', 'pg_constraint' THEN
        RETURN;  -- see table_definition.c
    WHEN 'pg_trigger', 'pg_rewrite', 'pg_policy', 'pg_statistic_ext' THEN
        RETURN QUERY SELECT colocate.table_part_definition(catalog, object);
    WHEN 'pg_type' THEN
        RETURN QUERY SELECT colocate.type_definition(object);
    WHEN 'pg_proc' THEN
        RETURN QUERY SELECT CASE prokind WHEN 'a' THEN colocate.aggregate_definition(object)
                                         ELSE pg_get_functiondef(object) END
                     FROM pg_proc WHERE oid = object;
    WHEN 'pg_operator', 'pg_opfamily', 'pg_opclass', 'pg_amop', 'pg_amproc' THEN
        RETURN NEXT colocate.operator_definition(catalog, object);
    WHEN 'pg_cast' THEN
        RETURN NEXT colocate.cast_definition(object);
    WHEN 'pg_collation' THEN
        RETURN NEXT colocate.collation_definition(object);
    WHEN 'pg_ts_dict', 'pg_ts_config' THEN
        RETURN QUERY SELECT colocate.text_search_definition(catalog, object);
    WHEN 'pg_namespace' THEN
        RETURN NEXT 'CREATE SCHEMA ' || object::regnamespace;
    WHEN 'pg_extension' THEN
        RETURN QUERY SELECT format('CREATE EXTENSION %I SCHEMA %s VERSION %L', extname,
                                   extnamespace::regnamespace, extversion)
                     FROM pg_extension WHERE oid = object;
    WHEN 'pg_default_acl' THEN
        RETURN QUERY SELECT colocate.default_privileges_definition(object);
    END CASE;
END
$$;

-- Stage 0 creates the object, stage 1 alters it, and later stages wait for the other objects.
-- Planning would take longer than the queries, and their plans must suit a catalog that grows.
CREATE FUNCTION colocate.definition(catalog oid, object oid)
    RETURNS TABLE (stage int8, statement text) LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp
    SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    IF catalog = 'pg_authid'::regclass THEN
        RETURN QUERY SELECT * FROM colocate.role_definition(object);
    ELSIF catalog = 'pg_database'::regclass THEN
        RETURN QUERY SELECT 1::int8, 'ALTER DATABASE this ' || colocate.setting_clauses(0, object);
    ELSE
        RETURN QUERY SELECT 0::int8, colocate.creation(catalog, object);
        RETURN QUERY SELECT * FROM colocate.subtable_definition(catalog, object);
    END IF;
END
$$;

REVOKE ALL ON FUNCTION
    colocate.creation, colocate.definition
FROM PUBLIC;
