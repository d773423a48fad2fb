-- The extension's objects, without OIDs.  Each line of the output begins with its object's name.
SET search_path = pg_catalog;
WITH RECURSIVE extension AS (
    SELECT * FROM pg_extension WHERE extname = 'colocate'
), member AS (
    SELECT classid, objid FROM pg_depend, extension e
    WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, e.oid, 'e')
), object AS (
    -- The members, whatever else is in our schemas, and the parts of all those.
    SELECT * FROM member
    UNION
    SELECT d.classid, d.objid FROM object o
    JOIN pg_depend d ON (d.refclassid, d.refobjid) = (o.classid, o.objid)
    WHERE (d.deptype IN ('a', 'i') OR o.classid = 'pg_namespace'::regclass)
          AND pg_describe_object(d.classid, d.objid, 0) !~ 'pg_toast'
), relation AS (
    SELECT c.tableoid, c.* FROM object JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
), fact (classid, objid, sub, text) AS (
    SELECT classid, objid, 0, 'exists' FROM object
    UNION ALL
    SELECT classid, objid, 0, 'is a member of the extension' FROM member
    UNION ALL
    SELECT classoid, objoid, objsubid, 'comment ' || description FROM pg_description
    UNION ALL
    SELECT classoid, objoid, objsubid, 'initial grant ' || unnest(initprivs) FROM pg_init_privs
    UNION ALL
    SELECT tableoid, oid, 0, 'grant ' || unnest(coalesce(nspacl, acldefault('n', nspowner))) FROM pg_namespace
    UNION ALL
    SELECT tableoid, oid, 0, 'grant ' || unnest(coalesce(relacl, acldefault('r', relowner))) FROM relation
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum, 'grant ' || unnest(attacl) FROM pg_attribute
    UNION ALL
    SELECT tableoid, oid, 0, 'grant ' || unnest(coalesce(proacl, acldefault('f', proowner))) FROM pg_proc
    UNION ALL
    SELECT tableoid, oid, 0,
           format('kind %s, persistence %s, method %s, options %s, row security %s %s, replica identity %s',
                  relkind, relpersistence, (SELECT amname FROM pg_am a WHERE a.oid = relam), reloptions,
                  relrowsecurity, relforcerowsecurity, relreplident)
    FROM relation
    UNION ALL
    SELECT tableoid, oid, 0, CASE relkind WHEN 'i' THEN pg_get_indexdef(oid) ELSE pg_get_viewdef(oid) END
    FROM relation
    UNION ALL
    -- The C code reads columns by position.
    SELECT r.tableoid, r.oid, attnum,
           format('position %s, type %s, collation %s, not null %s, statistics %s, storage %s', attnum,
                  format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attstattarget,
                  attstorage)
    FROM relation r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind <> 'i'
    UNION ALL
    SELECT 'pg_class'::regclass, r.oid, 0, 'is dumped ' || extcondition[array_position(extconfig, r.oid)]
    FROM relation r, extension
    UNION ALL
    SELECT 'pg_class'::regclass, seqrelid, 0, (to_jsonb(s) - 'seqrelid')::text FROM pg_sequence s
    UNION ALL
    SELECT classid, objid, 0, CASE classid
        WHEN 'pg_attrdef'::regclass THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_constraint'::regclass THEN pg_get_constraintdef(objid)
        WHEN 'pg_trigger'::regclass THEN
            (SELECT format('%s, enabled %s', pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE oid = objid)
        WHEN 'pg_policy'::regclass THEN
            (SELECT (polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
                     pg_get_expr(polwithcheck, polrelid))::text FROM pg_policy WHERE oid = objid)
        WHEN 'pg_type'::regclass THEN
            (SELECT string_agg(enumlabel, ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = objid)
        WHEN 'pg_am'::regclass THEN (SELECT amhandler::text FROM pg_am WHERE oid = objid)
        WHEN 'pg_proc'::regclass THEN
            (SELECT CASE prokind WHEN 'a' THEN colocate.aggregate_definition(oid) ELSE pg_get_functiondef(oid) END
             FROM pg_proc WHERE oid = objid)
        END
    FROM object
)
SELECT name || ': ' || line
FROM (SELECT pg_describe_object(classid, objid, sub), text FROM fact JOIN object USING (classid, objid)
      UNION ALL
      SELECT 'extension', 'version ' || extversion FROM extension) AS named (name, text),
     string_to_table(text, E'\n') WITH ORDINALITY AS l (line, place)
ORDER BY name COLLATE "C", text COLLATE "C", place;
