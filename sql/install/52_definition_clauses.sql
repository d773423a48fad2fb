
-- Names and clauses for the definitions that follow; see 55_definitions.sql.

CREATE FUNCTION colocate.identity_of(catalog regclass, object oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (pg_identify_object(catalog, object, 0)).identity;

-- NULL for no function.
CREATE FUNCTION colocate.function_name(function oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT format('%s.%I', pronamespace::regnamespace, proname)
            FROM pg_proc WHERE oid = function);

CREATE FUNCTION colocate.operator_name(operator oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
            FROM pg_operator WHERE oid = operator);

CREATE FUNCTION colocate.collate_clause(collation_oid oid, type_oid oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT 'COLLATE ' || collation_oid::regcollation
            FROM pg_type WHERE oid = type_oid AND typcollation <> collation_oid);

CREATE FUNCTION colocate.option_list(options text[]) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT '(' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
            FROM pg_options_to_table(options));

CREATE FUNCTION colocate.role_name(role_oid oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN CASE role_oid WHEN 0 THEN 'PUBLIC' ELSE role_oid::regrole::text END;

-- A dropped column is created and dropped again, since nodes exchange attribute numbers.
CREATE FUNCTION colocate.column_list(rel oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(string_agg(concat_ws(' ', quote_ident(a.attname),
            CASE WHEN a.attisdropped THEN 'int4' ELSE format_type(a.atttypid, a.atttypmod) END,
            CASE a.attcompression WHEN 'p' THEN 'COMPRESSION pglz' WHEN 'l' THEN 'COMPRESSION lz4' END,
            colocate.collate_clause(a.attcollation, a.atttypid),
            'GENERATED ALWAYS AS (' || pg_get_expr(d.adbin, rel) || ')'
                || CASE a.attgenerated WHEN 's' THEN ' STORED' ELSE ' VIRTUAL' END,
            CASE WHEN n.convalidated THEN format('CONSTRAINT %I NOT NULL', n.conname)
                                          || CASE WHEN n.connoinherit THEN ' NO INHERIT' ELSE '' END
                 WHEN a.attnotnull AND n.oid IS NULL THEN 'NOT NULL' END), ', ' ORDER BY a.attnum), '')
        FROM pg_attribute a
        LEFT JOIN pg_attrdef d ON d.adrelid = rel AND d.adnum = a.attnum AND a.attgenerated <> ''
        LEFT JOIN pg_constraint n ON n.conrelid = rel AND n.contype = 'n' AND n.conkey[1] = a.attnum
        WHERE a.attrelid = rel AND a.attnum > 0);
END
$$;

REVOKE ALL ON FUNCTION
    colocate.identity_of, colocate.function_name, colocate.operator_name, colocate.collate_clause,
    colocate.option_list, colocate.role_name, colocate.column_list
FROM PUBLIC;
