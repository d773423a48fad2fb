
-- The statements that create an object on another node; see src/schema/definition.c.  They are
-- read and run with search_path = pg_catalog, so the reg* types print qualified names.  A statement
-- that comes out NULL is skipped.  Columns that some versions lack are read through to_jsonb().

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

CREATE FUNCTION colocate.table_definition(c pg_class) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    alter_table text := 'ALTER TABLE ' || c.oid::regclass || ' ';
    storage text := concat(
        (SELECT 'USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
        ' WITH ' || colocate.option_list(c.reloptions),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = c.reltablespace));
BEGIN
    IF c.relkind = 'm' THEN
        RETURN NEXT format('CREATE MATERIALIZED VIEW %s %s AS %s WITH NO DATA', c.oid::regclass,
                           storage, rtrim(pg_get_viewdef(c.oid), ';'));
    ELSE
        RETURN NEXT format('CREATE %sTABLE %s (%s) %s',
                           CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, c.oid::regclass,
                           colocate.column_list(c.oid), storage);
    END IF;
    RETURN QUERY
        SELECT alter_table || CASE WHEN a.attisdropped THEN 'DROP ' ELSE 'ALTER ' END
               || quote_ident(a.attname) || change
        FROM pg_attribute a
        LEFT JOIN pg_type t ON t.oid = a.atttypid,
        unnest(CASE WHEN a.attisdropped THEN '{""}' ELSE ARRAY[
            ' SET STATISTICS ' || nullif(a.attstattarget, -1),
            -- Recent minor releases keep a column's version here, which is the server's own.
            ' SET ' || colocate.option_list(ARRAY(SELECT o FROM unnest(a.attoptions) o
                                                  WHERE NOT starts_with(o, 'pg_attver='))),
            ' SET STORAGE ' || CASE nullif(a.attstorage, t.typstorage)
                WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
                WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END] END) AS change
        WHERE a.attrelid = c.oid AND a.attnum > 0
        ORDER BY a.attnum;
    RETURN NEXT alter_table || CASE WHEN c.relrowsecurity THEN 'ENABLE ROW LEVEL SECURITY' END;
    RETURN NEXT alter_table || CASE WHEN c.relforcerowsecurity THEN 'FORCE ROW LEVEL SECURITY' END;
    RETURN NEXT alter_table || 'REPLICA IDENTITY '
        || CASE c.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END;
END
$$;

-- What neither CREATE INDEX nor a constraint's definition says.
CREATE FUNCTION colocate.index_settings(index_oid oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s %I', i.indrelid::regclass, s.action, c.relname)
        FROM pg_index i
        JOIN pg_class c ON c.oid = i.indexrelid,
        LATERAL (VALUES (i.indisreplident, 'REPLICA IDENTITY USING INDEX'),
                        (i.indisclustered, 'CLUSTER ON')) AS s (applies, action)
        WHERE i.indexrelid = index_oid AND s.applies
              -- CLUSTER acts on one node's copy of a materialized view.
              AND (SELECT relkind FROM pg_class WHERE oid = i.indrelid) <> 'm';
    RETURN QUERY
        SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', index_oid::regclass, attnum,
                      attstattarget)
        FROM pg_attribute WHERE attrelid = index_oid AND attstattarget >= 0;
    RETURN QUERY
        SELECT format('ALTER INDEX %s SET TABLESPACE %I', index_oid::regclass, s.spcname)
        FROM pg_class c JOIN pg_tablespace s ON s.oid = c.reltablespace WHERE c.oid = index_oid;
END
$$;

CREATE FUNCTION colocate.sequence_definition(c pg_class) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    s pg_sequence := (SELECT q FROM pg_sequence q WHERE seqrelid = c.oid);
    options text := format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s', s.seqstart,
                           s.seqincrement, s.seqmin, s.seqmax, s.seqcache,
                           CASE WHEN s.seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END);
    served record;
BEGIN
    SELECT d.deptype, a.attrelid::regclass AS rel, a.attname, a.attidentity, a.atttypid INTO served
    FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = d.classid;

    IF served.deptype = 'i' THEN
        RETURN NEXT format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                           served.rel, served.attname,
                           CASE served.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                           c.oid::regclass, CASE served.atttypid WHEN s.seqtypid THEN options END);
        IF served.atttypid <> s.seqtypid THEN
            RETURN NEXT format('ALTER SEQUENCE %s AS %s %s RESTART', c.oid::regclass,
                               s.seqtypid::regtype, options);
        END IF;
        RETURN;
    END IF;
    RETURN NEXT format('CREATE %sSEQUENCE %s AS %s %s',
                       CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, c.oid::regclass,
                       s.seqtypid::regtype, options);
    IF served.deptype = 'a' THEN
        -- It must have the table's owner first.
        RETURN NEXT format('ALTER SEQUENCE %s OWNER TO %s', c.oid::regclass, c.relowner::regrole);
        RETURN NEXT format('ALTER SEQUENCE %s OWNED BY %s.%I', c.oid::regclass, served.rel,
                           served.attname);
    END IF;
END
$$;

CREATE FUNCTION colocate.relation_definition(rel oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = rel);
BEGIN
    CASE c.relkind
    WHEN 'r', 'm' THEN
        RETURN QUERY SELECT colocate.table_definition(c);
    WHEN 'S' THEN
        RETURN QUERY SELECT colocate.sequence_definition(c);
    WHEN 'v' THEN
        RETURN NEXT format('CREATE OR REPLACE VIEW %s%s AS %s', rel::regclass,
                           ' WITH ' || colocate.option_list(c.reloptions), pg_get_viewdef(rel));
    WHEN 'i' THEN
        RETURN NEXT pg_get_indexdef(rel);
        RETURN QUERY SELECT colocate.index_settings(rel);
    END CASE;
END
$$;

CREATE FUNCTION colocate.constraint_definition(object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
BEGIN
    IF c.contypid <> 0 THEN
        RETURN NEXT format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', c.contypid::regtype, c.conname,
                           pg_get_constraintdef(object));
    ELSIF c.contype <> 'n' OR NOT c.convalidated THEN  -- or else it is in the list of columns
        RETURN NEXT format('ALTER TABLE %s ADD CONSTRAINT %I %s', c.conrelid::regclass, c.conname,
                           pg_get_constraintdef(object));
    END IF;
    IF c.contype IN ('p', 'u', 'x') THEN
        RETURN NEXT (SELECT 'ALTER INDEX ' || oid::regclass || ' SET '
                            || colocate.option_list(reloptions)
                     FROM pg_class WHERE oid = c.conindid);
        RETURN QUERY SELECT colocate.index_settings(c.conindid);
    END IF;
END
$$;

CREATE FUNCTION colocate.firing_statement(rel regclass, kind text, name name, enabled "char")
    RETURNS text LANGUAGE sql STABLE
    RETURN 'ALTER TABLE ' || rel || CASE enabled WHEN 'D' THEN ' DISABLE '
        WHEN 'R' THEN ' ENABLE REPLICA ' WHEN 'A' THEN ' ENABLE ALWAYS ' END
        || kind || ' ' || quote_ident(name);

CREATE FUNCTION colocate.table_part_definition(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_attrdef' THEN
        RETURN QUERY
            SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname,
                          pg_get_expr(adbin, adrelid))
            FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
            WHERE d.oid = object AND attgenerated = '';
    WHEN 'pg_trigger' THEN
        RETURN NEXT pg_get_triggerdef(object);
        RETURN QUERY SELECT colocate.firing_statement(tgrelid, 'TRIGGER', tgname, tgenabled)
                     FROM pg_trigger WHERE oid = object;
    WHEN 'pg_rewrite' THEN
        RETURN NEXT pg_get_ruledef(object);
        RETURN QUERY SELECT colocate.firing_statement(ev_class, 'RULE', rulename, ev_enabled)
                     FROM pg_rewrite WHERE oid = object;
    WHEN 'pg_policy' THEN
        RETURN QUERY
            SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname,
                polrelid::regclass, CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                            WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                (SELECT string_agg(colocate.role_name(r), ', ') FROM unnest(polroles) AS r),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
            FROM pg_policy WHERE oid = object;
    WHEN 'pg_statistic_ext' THEN
        RETURN NEXT pg_get_statisticsobjdef(object);
        RETURN QUERY
            SELECT format('ALTER STATISTICS %s SET STATISTICS %s',
                          colocate.identity_of(catalog, object), stxstattarget)
            FROM pg_statistic_ext WHERE oid = object AND stxstattarget >= 0;
    END CASE;
END
$$;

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
        'RULES = ' || quote_literal(c ->> 'collicurules')));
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

-- The SET clauses for a role, for this database, or for both; zero stands for all.
CREATE FUNCTION colocate.setting_clauses(role_oid oid, database_oid oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- A list of names is stored quoted, and would be quoted again as one name.
    RETURN QUERY
        SELECT format('SET %I TO %s', option_name,
            CASE WHEN option_name IN ('search_path', 'temp_tablespaces', 'local_preload_libraries',
                                      'session_preload_libraries')
            THEN (SELECT coalesce(string_agg(quote_literal(coalesce(replace(m[1], '""', '"'),
                                                                    lower(m[2]))), ', '), $e$''$e$)
                  FROM regexp_matches(option_value, '"((?:[^"]|"")*)"|([^\s,"]+)', 'g') AS m)
            ELSE quote_literal(option_value) END)
        FROM pg_db_role_setting, pg_options_to_table(setconfig)
        WHERE setrole = role_oid AND setdatabase = database_oid;
END
$$;

CREATE FUNCTION colocate.role_definition(object oid) RETURNS TABLE (stage int8, statement text)
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    r pg_authid := (SELECT a FROM pg_authid a WHERE oid = object);
    alter_role text := format('ALTER ROLE %I ', r.rolname);
    this oid := (SELECT oid FROM pg_database WHERE datname = current_database());
BEGIN
    RETURN QUERY SELECT 0::int8, format('CREATE ROLE %I PASSWORD %L', r.rolname, r.rolpassword);
    RETURN QUERY
        SELECT 1::int8, alter_role || string_agg(CASE WHEN has THEN '' ELSE 'NO' END || word, ' ')
               || ' CONNECTION LIMIT ' || r.rolconnlimit
               || coalesce(' VALID UNTIL ' || quote_literal(r.rolvaliduntil), '')
        FROM (VALUES (r.rolsuper, 'SUPERUSER'), (r.rolinherit, 'INHERIT'),
                     (r.rolcreaterole, 'CREATEROLE'), (r.rolcreatedb, 'CREATEDB'),
                     (r.rolcanlogin, 'LOGIN'), (r.rolreplication, 'REPLICATION'),
                     (r.rolbypassrls, 'BYPASSRLS')) AS attribute (has, word);
    RETURN QUERY SELECT 1::int8, format('COMMENT ON ROLE %I IS ', r.rolname)
                                 || quote_literal(shobj_description(object, 'pg_authid'));
    RETURN QUERY SELECT 1::int8, alter_role || colocate.setting_clauses(object, 0);
    RETURN QUERY
        SELECT 1::int8, alter_role || 'IN DATABASE this ' || colocate.setting_clauses(object, this);

    -- From PostgreSQL 16 on, a membership has options and an OID, and rests on its grantor's.
    RETURN QUERY
        SELECT coalesce((j ->> 'oid')::int8, 2),
               format('GRANT %s TO %s', roleid::regrole, member::regrole)
               || CASE WHEN j ? 'oid'
                       THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', admin_option::text,
                                   j ->> 'inherit_option', j ->> 'set_option')
                            || coalesce(' GRANTED BY ' || nullif(grantor, 10)::regrole, '')
                       WHEN admin_option THEN ' WITH ADMIN OPTION' ELSE '' END
        FROM pg_auth_members m, to_jsonb(m) AS j
        WHERE object IN (roleid, member);
END
$$;

CREATE FUNCTION colocate.default_privileges_definition(object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    d pg_default_acl := (SELECT r FROM pg_default_acl r WHERE oid = object);
    head text := format('ALTER DEFAULT PRIVILEGES FOR ROLE %s%s', d.defaclrole::regrole,
                        ' IN SCHEMA ' || nullif(d.defaclnamespace, 0)::regnamespace);
    kind text := CASE d.defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES'
        WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS'
        WHEN 'L' THEN 'LARGE OBJECTS' END;
BEGIN
    RETURN NEXT format('%s REVOKE ALL ON %s FROM PUBLIC, %s', head, kind, d.defaclrole::regrole);
    RETURN QUERY
        SELECT format('%s GRANT %s ON %s TO %s%s', head, privilege_type, kind,
                      colocate.role_name(grantee), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM aclexplode(nullif(d.defaclacl, '{}'));
END
$$;

CREATE FUNCTION colocate.creation(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_class' THEN
        RETURN QUERY SELECT colocate.relation_definition(object);
    WHEN 'pg_constraint' THEN
        RETURN QUERY SELECT colocate.constraint_definition(object);
    WHEN 'pg_attrdef', 'pg_trigger', 'pg_rewrite', 'pg_policy', 'pg_statistic_ext' THEN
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

-- What PostgreSQL or an extension made, where its privileges have been changed since.
CREATE FUNCTION colocate.regranted_objects() RETURNS TABLE (catalog oid, object oid)
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT DISTINCT o.classid, o.objid
        FROM (SELECT tableoid, oid, 0, relacl FROM pg_class
              UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, attacl FROM pg_attribute
              UNION ALL SELECT tableoid, oid, 0, proacl FROM pg_proc
              UNION ALL SELECT tableoid, oid, 0, typacl FROM pg_type
              UNION ALL SELECT tableoid, oid, 0, lanacl FROM pg_language
              UNION ALL SELECT tableoid, oid, 0, nspacl FROM pg_namespace) AS o (classid, objid, sub, acl)
        LEFT JOIN pg_init_privs i ON (i.classoid, i.objoid, i.objsubid) = (o.classid, o.objid, o.sub)
        WHERE o.acl IS NOT NULL AND o.acl IS DISTINCT FROM i.initprivs
              AND (o.objid < 16384 OR (o.classid, o.objid) IN
                   (SELECT classid, objid FROM pg_depend WHERE deptype = 'e'));
END
$$;

-- Stage 0 creates the object, stage 1 amends it, and later stages wait for the other objects.
CREATE FUNCTION colocate.definition(catalog oid, object oid)
    RETURNS TABLE (stage int8, statement text) LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF catalog = 'pg_authid'::regclass THEN
        RETURN QUERY SELECT * FROM colocate.role_definition(object);
    ELSIF catalog = 'pg_database'::regclass THEN
        RETURN QUERY SELECT 1::int8, 'ALTER DATABASE this ' || colocate.setting_clauses(0, object);
    ELSE
        RETURN QUERY SELECT 0::int8, colocate.creation(catalog, object);
    END IF;
END
$$;

REVOKE ALL ON FUNCTION
    colocate.identity_of, colocate.function_name, colocate.operator_name, colocate.collate_clause,
    colocate.option_list, colocate.role_name, colocate.column_list, colocate.table_definition,
    colocate.index_settings, colocate.sequence_definition, colocate.relation_definition,
    colocate.constraint_definition, colocate.firing_statement, colocate.table_part_definition,
    colocate.type_definition, colocate.aggregate_definition, colocate.family_members,
    colocate.operator_definition, colocate.cast_definition, colocate.collation_definition,
    colocate.text_search_definition, colocate.setting_clauses, colocate.role_definition,
    colocate.default_privileges_definition, colocate.creation, colocate.regranted_objects,
    colocate.definition
    FROM PUBLIC;
