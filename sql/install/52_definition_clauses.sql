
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

CREATE FUNCTION colocate.role_name(role_oid oid) RETURNS text
    LANGUAGE sql STABLE STRICT
    RETURN CASE role_oid WHEN 0 THEN 'PUBLIC' ELSE role_oid::regrole::text END;

CREATE FUNCTION colocate.column_list(rel oid) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'colocate_column_list';

REVOKE ALL ON FUNCTION
    colocate.identity_of, colocate.function_name, colocate.operator_name, colocate.collate_clause,
    colocate.role_name, colocate.column_list
FROM PUBLIC;
