
-- The definitions of roles, with their settings and privileges.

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

REVOKE ALL ON FUNCTION
    colocate.setting_clauses, colocate.role_definition, colocate.default_privileges_definition,
    colocate.regranted_objects
FROM PUBLIC;
