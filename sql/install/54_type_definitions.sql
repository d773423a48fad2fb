
-- The definitions of types, and of what works on their values.

CREATE FUNCTION colocate.type_definition(object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    t pg_type := (SELECT r FROM pg_type r WHERE oid = object);
    name text := colocate.identity_of('pg_type', object);
BEGIN
    CASE t.typtype
    WHEN 'e' THEN
        RETURN QUERY
            SELECT format('CREATE TYPE %s AS ENUM (%s)', name,
                          string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder))
            FROM pg_enum WHERE enumtypid = object;
    WHEN 'c' THEN
        RETURN NEXT format('CREATE TYPE %s AS (%s)', name, colocate.column_list(t.typrelid));
        RETURN QUERY SELECT format('ALTER TYPE %s DROP ATTRIBUTE %I', name, attname)
                     FROM pg_attribute WHERE attrelid = t.typrelid AND attisdropped;
    WHEN 'd' THEN
        -- From PostgreSQL 17 on, NOT NULL is a constraint of its own.
        RETURN NEXT concat_ws(' ', 'CREATE DOMAIN', name, format_type(t.typbasetype, t.typtypmod),
            colocate.collate_clause(t.typcollation, t.typbasetype),
            'DEFAULT (' || pg_get_expr(t.typdefaultbin, 0) || ')',
            CASE WHEN t.typnotnull AND current_setting('server_version_num')::int4 < 170000
                 THEN 'NOT NULL' END);
    WHEN 'r' THEN
        RETURN QUERY
            SELECT format('CREATE TYPE %s AS RANGE (%s)', name, concat_ws(', ',
                'SUBTYPE = ' || rngsubtype::regtype,
                format('SUBTYPE_OPCLASS = %s.%I', opcnamespace::regnamespace, opcname),
                'COLLATION = ' || nullif(rngcollation, 0)::regcollation,
                'SUBTYPE_DIFF = ' || colocate.function_name(rngsubdiff),
                'MULTIRANGE_TYPE_NAME = ' || rngmultitypid::regtype))
            FROM pg_range JOIN pg_opclass c ON c.oid = rngsubopc WHERE rngtypid = object;
    END CASE;
END
$$;

CREATE FUNCTION colocate.aggregate_definition(object oid) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    a pg_aggregate := (SELECT r FROM pg_aggregate r WHERE aggfnoid::oid = object);
    modes jsonb := '{"r": "READ_ONLY", "s": "SHAREABLE", "w": "READ_WRITE"}';
BEGIN
    RETURN format('CREATE OR REPLACE AGGREGATE %s(%s) (%s)', colocate.function_name(object),
        coalesce(nullif(pg_get_function_arguments(object), ''), '*'), concat_ws(', ',
        'SFUNC = ' || colocate.function_name(a.aggtransfn),
        'STYPE = ' || a.aggtranstype::regtype,
        'SSPACE = ' || nullif(a.aggtransspace, 0),
        'INITCOND = ' || quote_literal(a.agginitval),
        'FINALFUNC = ' || colocate.function_name(a.aggfinalfn),
        'FINALFUNC_EXTRA = ' || a.aggfinalextra,
        'FINALFUNC_MODIFY = ' || (modes ->> a.aggfinalmodify::text),
        'COMBINEFUNC = ' || colocate.function_name(a.aggcombinefn),
        'SERIALFUNC = ' || colocate.function_name(a.aggserialfn),
        'DESERIALFUNC = ' || colocate.function_name(a.aggdeserialfn),
        'MSFUNC = ' || colocate.function_name(a.aggmtransfn),
        'MINVFUNC = ' || colocate.function_name(a.aggminvtransfn),
        'MSTYPE = ' || nullif(a.aggmtranstype, 0)::regtype,
        'MSSPACE = ' || nullif(a.aggmtransspace, 0),
        'MINITCOND = ' || quote_literal(a.aggminitval),
        'MFINALFUNC = ' || colocate.function_name(a.aggmfinalfn),
        'MFINALFUNC_EXTRA = ' || a.aggmfinalextra,
        'MFINALFUNC_MODIFY = ' || (modes ->> a.aggmfinalmodify::text),
        'SORTOP = ' || colocate.operator_name(a.aggsortop),
        CASE a.aggkind WHEN 'h' THEN 'HYPOTHETICAL' END,
        (SELECT 'PARALLEL = ' || CASE proparallel WHEN 's' THEN 'SAFE' WHEN 'r' THEN 'RESTRICTED' END
         FROM pg_proc WHERE oid = object)));
END
$$;

-- The members that an operator class cannot do without, or one loose member of a family.
CREATE FUNCTION colocate.family_members(catalog regclass, object oid) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH wanted (classid, objid) AS (
            SELECT catalog::oid, object
            UNION ALL
            SELECT classid, objid FROM pg_depend
            WHERE refclassid = catalog AND refobjid = object AND deptype = 'i'
        ), members (member) AS (
            SELECT format('OPERATOR %s %s%s', amopstrategy, amopopr::regoperator,
                          (SELECT format(' FOR ORDER BY %s.%I', opfnamespace::regnamespace, opfname)
                           FROM pg_opfamily WHERE oid = amopsortfamily))
            FROM wanted JOIN pg_amop ON classid = 'pg_amop'::regclass AND objid = oid
            UNION ALL
            SELECT format('FUNCTION %s (%s, %s) %s', amprocnum, amproclefttype::regtype,
                          amprocrighttype::regtype, amproc::regprocedure)
            FROM wanted JOIN pg_amproc ON classid = 'pg_amproc'::regclass AND objid = oid
        )
        SELECT string_agg(member, ', ' ORDER BY member COLLATE "C") FROM members);
END
$$;

CREATE FUNCTION colocate.operator_definition(catalog regclass, object oid) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_operator' THEN
        RETURN (SELECT format('CREATE OPERATOR %s.%s (%s)', oprnamespace::regnamespace, oprname,
                    concat_ws(', ', 'FUNCTION = ' || colocate.function_name(oprcode),
                        'LEFTARG = ' || nullif(oprleft, 0)::regtype,
                        'RIGHTARG = ' || oprright::regtype,
                        'COMMUTATOR = ' || colocate.operator_name(oprcom),
                        'NEGATOR = ' || colocate.operator_name(oprnegate),
                        'RESTRICT = ' || colocate.function_name(oprrest),
                        'JOIN = ' || colocate.function_name(oprjoin),
                        CASE WHEN oprcanhash THEN 'HASHES' END,
                        CASE WHEN oprcanmerge THEN 'MERGES' END))
                FROM pg_operator WHERE oid = object);
    WHEN 'pg_opfamily' THEN
        RETURN 'CREATE OPERATOR FAMILY ' || colocate.identity_of(catalog, object);
    WHEN 'pg_opclass' THEN
        RETURN (SELECT format('CREATE OPERATOR CLASS %s.%I %s FOR TYPE %s USING %I FAMILY %s.%I AS %s',
                    opcnamespace::regnamespace, opcname, CASE WHEN opcdefault THEN 'DEFAULT' END,
                    opcintype::regtype, amname, opfnamespace::regnamespace, opfname,
                    concat_ws(', ', 'STORAGE ' || coalesce(nullif(opckeytype, 0), opcintype)::regtype,
                              colocate.family_members(catalog, object)))
                FROM pg_opclass c
                JOIN pg_opfamily f ON f.oid = opcfamily
                JOIN pg_am a ON a.oid = opcmethod
                WHERE c.oid = object);
    ELSE
        RETURN (SELECT format('ALTER OPERATOR FAMILY %s ADD %s',
                              colocate.identity_of(refclassid, refobjid),
                              colocate.family_members(catalog, object))
                FROM pg_depend
                WHERE classid = catalog AND objid = object AND refclassid = 'pg_opfamily'::regclass
                      AND deptype = 'a');
    END CASE;
END
$$;

CREATE FUNCTION colocate.cast_definition(object oid) RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT format('CREATE CAST %s %s%s', colocate.identity_of('pg_cast', oid),
                CASE castmethod WHEN 'f' THEN 'WITH FUNCTION ' || castfunc::regprocedure
                                WHEN 'i' THEN 'WITH INOUT' ELSE 'WITHOUT FUNCTION' END,
                CASE castcontext WHEN 'a' THEN ' AS ASSIGNMENT' WHEN 'i' THEN ' AS IMPLICIT' END)
            FROM pg_cast WHERE oid = object);

CREATE FUNCTION colocate.collation_definition(object oid) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    c jsonb := (SELECT to_jsonb(r) FROM pg_collation r WHERE oid = object);
BEGIN
    RETURN format('CREATE COLLATION %s (%s)', object::regcollation, concat_ws(', ',
        'PROVIDER = ' || CASE c ->> 'collprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin'
                                                   ELSE 'libc' END,
        'DETERMINISTIC = ' || (c ->> 'collisdeterministic'),
        'LOCALE = ' || quote_literal(coalesce(c ->> 'colllocale', c ->> 'colliculocale')),
        'LC_COLLATE = ' || quote_literal(c ->> 'collcollate'),
        'LC_CTYPE = ' || quote_literal(c ->> 'collctype'),
        'RULES = ' || quote_literal(c ->> 'collicurules'),
        -- A node whose library would sort or hash differently then warns.
        'VERSION = ' || quote_literal(c ->> 'collversion')));
END
$$;

CREATE FUNCTION colocate.text_search_definition(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF catalog = 'pg_ts_dict'::regclass THEN
        RETURN QUERY
            SELECT format('CREATE TEXT SEARCH DICTIONARY %s (TEMPLATE = %s%s)', oid::regdictionary,
                          colocate.identity_of('pg_ts_template', dicttemplate), ', ' || dictinitoption)
            FROM pg_ts_dict WHERE oid = object;
        RETURN;
    END IF;
    RETURN QUERY
        SELECT format('CREATE TEXT SEARCH CONFIGURATION %s (PARSER = %s)', oid::regconfig,
                      colocate.identity_of('pg_ts_parser', cfgparser))
        FROM pg_ts_config WHERE oid = object;
    RETURN QUERY
        SELECT format('ALTER TEXT SEARCH CONFIGURATION %s ADD MAPPING FOR %I WITH %s',
                      object::regconfig, token.alias,
                      string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno))
        FROM pg_ts_config c
        JOIN pg_ts_config_map ON mapcfg = c.oid
        JOIN LATERAL ts_token_type(cfgparser) AS token ON token.tokid = maptokentype
        WHERE c.oid = object
        GROUP BY token.alias;
END
$$;

REVOKE ALL ON FUNCTION
    colocate.type_definition, colocate.aggregate_definition, colocate.family_members,
    colocate.operator_definition, colocate.cast_definition, colocate.collation_definition,
    colocate.text_search_definition
FROM PUBLIC;
