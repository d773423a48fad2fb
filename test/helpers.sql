-- The schema "test", which every pg_regress and isolation test finds on each node.

CREATE SCHEMA test;
GRANT USAGE ON SCHEMA test TO PUBLIC;

-- Copies the tables of "public", rows included, to ordinary tables in the schema "plain".
CREATE PROCEDURE test.make_plain_copies()
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    name name;
    columns text;
BEGIN
    CREATE SCHEMA IF NOT EXISTS plain;
    GRANT USAGE ON SCHEMA plain TO PUBLIC;
    FOR name, columns IN
        SELECT relname, string_agg(quote_ident(attname), ', ' ORDER BY attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
            AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        GROUP BY relname
    LOOP
        EXECUTE format('DROP TABLE IF EXISTS plain.%I CASCADE', name);
        EXECUTE format('CREATE TABLE plain.%1$I (LIKE public.%1$I INCLUDING ALL) USING heap', name);
        EXECUTE format('INSERT INTO plain.%1$I (%2$s) OVERRIDING SYSTEM VALUE
                        SELECT %2$s FROM public.%1$I', name, columns);
    END LOOP;
END $$;

-- Runs a statement under a search path. The summary is its row count or its SQLSTATE.
CREATE FUNCTION test.outcome(statement text, path text,
                             OUT summary text, OUT message text, OUT rows text[])
LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    result record;
    count bigint;
BEGIN
    PERFORM set_config('search_path', path, true);
    rows := '{}';
    BEGIN
        FOR result IN EXECUTE statement LOOP
            rows := rows || result::text;
        END LOOP;
        count := cardinality(rows);
    EXCEPTION WHEN invalid_cursor_definition THEN
        -- It returns no rows, and has not run yet.
        EXECUTE statement;
        GET DIAGNOSTICS count = ROW_COUNT;
    END;
    summary := count || CASE count WHEN 1 THEN ' row' ELSE ' rows' END;
EXCEPTION WHEN OTHERS THEN
    summary := 'error ' || SQLSTATE;
    message := SQLERRM;
    rows := '{}';
END $$;

CREATE FUNCTION test.row_differences(distributed text[], plain text[]) RETURNS SETOF text
LANGUAGE sql AS $$
    (SELECT 'extra ' || r FROM (SELECT unnest(distributed) EXCEPT ALL SELECT unnest(plain)) d (r)
     ORDER BY r LIMIT 10)
    UNION ALL
    (SELECT 'missing ' || r FROM (SELECT unnest(plain) EXCEPT ALL SELECT unnest(distributed)) p (r)
     ORDER BY r LIMIT 10)
$$;

CREATE FUNCTION test.table_differences() RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT format('table %I: %s', relname, difference)
    FROM pg_class,
        format('TABLE %I', relname) AS statement,
        test.outcome(statement, 'public') d,
        test.outcome(statement, 'plain') p,
        LATERAL (SELECT d.message WHERE d.message IS NOT NULL
                 UNION ALL SELECT test.row_differences(d.rows, p.rows)) differences (difference)
    WHERE relnamespace = to_regnamespace('plain') AND relkind = 'r'
    ORDER BY 1
$$;

CREATE FUNCTION test.has_outer_order_by(statement text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    WHILE statement ~ '\([^()]*\)' LOOP
        statement := regexp_replace(statement, '\([^()]*\)', ' ', 'g');
    END LOOP;
    RETURN statement ~* '\morder\s+by\M';
END $$;

-- Runs a statement on the tables of "public" and on their plain copies, and says "same" or how
-- they differ. After a write it compares the tables too. CREATE TABLE makes a copy without its layout.
CREATE FUNCTION test.compare(statement text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    d record;
    p record;
    differences text[];
BEGIN
    IF to_regnamespace('plain') IS NULL THEN
        RAISE 'there are no plain copies' USING HINT = 'CALL test.make_plain_copies() first.';
    END IF;
    IF statement ~ '^CREATE TABLE .* COLOCATE BY ' THEN
        PERFORM colocate.ddl(statement);
        p := test.outcome(regexp_replace(statement, ' COLOCATE BY .*', ''), 'plain');
        RETURN coalesce(p.message, 'created');
    END IF;
    d := test.outcome(statement, 'public');
    p := test.outcome(statement, 'plain, public');

    IF d.summary <> p.summary THEN
        differences := ARRAY[format('%s, but plain tables give %s',
            concat_ws(' ', d.summary, d.message), concat_ws(' ', p.summary, p.message))];
    END IF;
    IF d.message IS NULL AND p.message IS NULL THEN
        differences := differences || ARRAY(SELECT test.row_differences(d.rows, p.rows));
    END IF;
    IF differences = '{}' AND d.rows <> p.rows AND test.has_outer_order_by(statement) THEN
        differences := ARRAY[format('order %s, but plain tables give %s', d.rows, p.rows)];
    END IF;
    IF statement ~* '\m(insert|update|delete|merge|truncate|alter)\M' THEN
        differences := differences || ARRAY(SELECT test.table_differences());
    END IF;

    IF cardinality(differences) > 0 THEN
        RETURN 'DIFFERENT: ' || array_to_string(differences, E'\n');
    END IF;
    RETURN 'same: ' || d.summary;
END $$;

-- What a plan node does, whatever the method; null for a node that only serves a method.
CREATE FUNCTION test.plan_label(node jsonb, parent text) RETURNS text
LANGUAGE sql AS $$
    SELECT CASE
        WHEN node->>'Custom Plan Provider' = 'Exchange' THEN
            format('Exchange (%s)', concat_ws(', ', node->>'Distribution',
                'partitions: ' || (node->>'Partitions'), 'nodes: ' || (node->>'Nodes')))
        WHEN type = 'ModifyTable' THEN format('%s on %s', node->>'Operation', node->>'Relation Name')
        WHEN node ? 'Relation Name' THEN 'Scan on ' || (node->>'Relation Name')
        WHEN type = 'Custom Scan' THEN nullif(node->>'Custom Plan Provider', 'Read Ahead')
        WHEN node ? 'Join Type' THEN
            CASE node->>'Join Type'
                WHEN 'Inner' THEN ''
                WHEN 'Right' THEN 'Left '
                ELSE replace(node->>'Join Type', 'Right ', '') || ' '
            END || 'Join'
        WHEN type IN ('Aggregate', 'Group', 'Unique') THEN
            concat_ws(' ', nullif(node->>'Partial Mode', 'Simple'), 'Aggregate')
        WHEN type IN ('Sort', 'Incremental Sort') THEN
            CASE WHEN parent !~ 'Join|Aggregate|WindowAgg|SetOp' THEN 'Sort' END
        WHEN type = 'Result' AND node ? 'Plans' THEN NULL
        WHEN type !~ '^(Hash|Materialize|Memoize|Subquery Scan|Bitmap.*)$' THEN type
    END
    FROM (SELECT node->>'Node Type') n (type)
$$;

CREATE FUNCTION test.plan_lines(node jsonb, parent text) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    label text := test.plan_label(node, parent);
    lines text[];
BEGIN
    -- Which input of a join comes first is a matter of cost, so they are sorted.
    SELECT array_agg(CASE WHEN label IS NULL THEN '' ELSE '  ' END || line
                     ORDER BY CASE WHEN label ~ 'Join' THEN child_lines END COLLATE "C", i, j)
    INTO lines
    FROM jsonb_array_elements(node->'Plans') WITH ORDINALITY c (child, i),
        test.plan_lines(child, coalesce(label, parent)) child_lines,
        unnest(child_lines) WITH ORDINALITY l (line, j);
    IF label IS NOT NULL THEN
        lines := label || lines;
    END IF;
    IF node->>'Parent Relationship' IN ('InitPlan', 'SubPlan') THEN
        lines := (node->>'Parent Relationship') || ARRAY(SELECT '  ' || unnest(lines));
    END IF;
    RETURN lines;
END $$;

-- The shape of a statement's plan, without the choices that differ between PostgreSQL versions.
CREATE FUNCTION test.plan(statement text) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (COSTS OFF, FORMAT JSON) ' || statement INTO plan;
    RETURN QUERY SELECT unnest(test.plan_lines(plan::jsonb->0->'Plan', ''));
END $$;

-- The rows and the plan of a statement, each line indented to set it off from the next statement.
CREATE FUNCTION test.check(statement text) RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT '    ' || line FROM test.plan(statement) line
    UNION ALL
    SELECT '    ' || test.compare(statement)
$$;

CREATE FUNCTION test.explain(statement text, options text DEFAULT 'COSTS OFF') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, statement) INTO plan;
    RETURN plan;
END $$;

-- How often a statement waits for other nodes.
CREATE FUNCTION test.trips(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := colocate.round_trips();
BEGIN
    EXECUTE statement;
    RETURN colocate.round_trips() - before;
END $$;

-- Nodes begin with about the same transaction ids.  A write that compares xmin with a version fails
-- with 40001 if its own id happens to be that number, so tests of it move the nodes' ids apart.
CREATE PROCEDURE test.use_up_xids(amount int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..amount LOOP
        PERFORM pg_current_xact_id();
        COMMIT;
    END LOOP;
END $$;
