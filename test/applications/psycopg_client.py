"""psycopg 3: pipelines, COPY, server cursors and prepared statements."""

import datetime
import os
import uuid
from contextlib import contextmanager
from decimal import Decimal

import psycopg
from psycopg.types.json import Jsonb

NOON = datetime.datetime(2024, 2, 29, 12, tzinfo=datetime.timezone.utc)
TYPES = ["int4", "text", "numeric", "timestamptz", "uuid", "jsonb", "int4[]", "bytea"]


def sample(i):
    name = None if i % 7 == 0 else f"é\t\\{i}\n"
    when = NOON + datetime.timedelta(hours=i)
    return i, name, Decimal(i) / 8, when, uuid.UUID(int=i), Jsonb({"i": i}), [i, None], b"\0\xff"


@contextmanager
def failing(what):
    try:
        yield
    except psycopg.Error as error:
        print(what, error.sqlstate, error.diag.constraint_name, error.diag.message_primary)
    else:
        raise AssertionError(f"{what} did not fail")


def show(connection, sql, *values):
    print(sql, connection.execute(sql, values or None).fetchall())


def copying(first, second):
    cursor = first.cursor()
    for start, options in ((0, ""), (100, "(FORMAT binary)")):
        with cursor.copy(f"COPY item FROM STDIN {options}") as copy:
            copy.set_types(TYPES)
            for i in range(start, start + 100):
                copy.write_row(sample(i))
        print("copied in", cursor.rowcount)

    for source in ("item", "(SELECT * FROM item WHERE id % 9 = 0)"):
        for options in ("", "(FORMAT binary)"):
            cursor = second.cursor()
            with cursor.copy(f"COPY {source} TO STDOUT {options}") as copy:
                copy.set_types(TYPES)
                rows = sorted((*row[:-1], bytes(row[-1])) for row in copy.rows())
            print("copied out", cursor.rowcount, rows[::10])

    with failing("a duplicate in COPY"), first.cursor().copy("COPY item (id) FROM STDIN") as copy:
        for i in (1000, 1001, 5, 1002):
            copy.write_row([i])
    with failing("a COPY given up"), first.cursor().copy("COPY item (id) FROM STDIN") as copy:
        for i in range(1000, 6000):
            copy.write_row([i])
        raise ValueError("changed my mind")
    show(second, "SELECT count(*) FROM item")


def pipelines(first, second):
    insert = "INSERT INTO item (id, name) VALUES (%s, %s)"
    with first.pipeline():
        cursors = []
        for i in range(200, 212):
            first.execute(insert, (i, "piped"))
            cursors.append(first.execute("SELECT count(*) FROM item WHERE name = 'piped'"))
    print("each sees the writes before it", [cursor.fetchone() for cursor in cursors])

    # Up to a sync, a pipeline is one transaction. The duplicate comes last, since psycopg raises
    # for each later statement too, at a moment that depends on when the results arrive.
    with first.pipeline() as pipeline:
        with failing("a duplicate in a pipeline"):
            for i in (300, 301, 302, 303, 5):
                first.execute(insert, (i, "lost"))
            pipeline.sync()
    with first.pipeline(), first.transaction():
        first.execute(insert, (310, "kept"))
        with failing("a duplicate under a savepoint"), first.transaction():
            for i in (311, 312, 313, 5):
                first.execute(insert, (i, "lost"))
        first.execute(insert, (314, "kept"))
    show(second, "SELECT id, name FROM item WHERE id >= 300 ORDER BY id")

    with first.pipeline():
        first.execute("CREATE TABLE piped (id serial PRIMARY KEY, v int)")
        first.execute("INSERT INTO piped (v) SELECT generate_series(1, 20)")
        first.execute("ALTER TABLE piped ADD w int DEFAULT 3")
        first.execute("UPDATE piped SET w = w + v")
    show(second, "SELECT sum(id), sum(w) FROM piped")

    cursor = first.cursor()
    cursor.executemany(
        "INSERT INTO piped VALUES (%s, 0) ON CONFLICT (id) DO UPDATE SET v = piped.v * 2 "
        "RETURNING id, v",
        [(i,) for i in range(15, 25)],
        returning=True,
    )
    rows = cursor.fetchall()
    while cursor.nextset():
        rows += cursor.fetchall()
    print("executemany", rows)
    cursor.executemany("DELETE FROM piped WHERE v = %s", [(i,) for i in range(5)])
    print("executemany deleted", cursor.rowcount)


def server_cursors(first, second):
    ordered = "SELECT id, price FROM item WHERE id < %s ORDER BY id"
    with first.transaction(), first.cursor("a") as a, first.cursor("b", binary=True) as b:
        a.itersize = b.itersize = 7
        a.execute(ordered, (150,))
        b.execute("SELECT id FROM item ORDER BY id DESC")
        first.execute("UPDATE item SET price = 0 WHERE id % 2 = 0")
        print("two at once, blind to a later write", list(zip(a, b))[::10])

    for hold in (False, True):
        with first.transaction():
            cursor = first.cursor("c", scrollable=True, withhold=hold)
            cursor.execute(ordered, (50,))
            cursor.scroll(30)
            print("forward", cursor.fetchmany(2))
            cursor.scroll(-20)
            print("back", cursor.fetchmany(2))
            if not hold:
                cursor.close()
    second.execute("DELETE FROM item WHERE id < 10")
    cursor.scroll(0, "absolute")
    print("held", cursor.fetchmany(3), len(cursor.fetchall()))
    cursor.close()

    with first.transaction(), first.cursor("d") as cursor:
        cursor.execute("SELECT id FROM item WHERE id < 20 ORDER BY id FOR UPDATE")
        while cursor.fetchone():
            first.execute("UPDATE item SET name = 'visited' WHERE CURRENT OF d")
    show(second, "SELECT count(*) FROM item WHERE name = 'visited'")


def prepared(first, second):
    def run():
        print([first.execute(sql, (i,), prepare=True).fetchone() for i in range(10, 18)])

    sql = "SELECT v FROM piped WHERE id = %s"
    run()
    for change in (
        "CREATE INDEX ON piped (v)",
        "ALTER TABLE piped DROP w",
        "ALTER TABLE piped ALTER id TYPE bigint",
        "TRUNCATE piped; INSERT INTO piped SELECT i, -i FROM generate_series(1, 15) i",
        "DROP TABLE piped; CREATE TABLE piped AS SELECT i AS v, i + 1 AS id "
        "FROM generate_series(1, 20) i",
    ):
        second.execute(change)
        run()
    second.execute("ALTER TABLE piped ALTER v TYPE text")
    with failing("a prepared statement whose result has changed"):
        run()


def main():
    ports = os.environ["PORTS"].split()
    first, second = (psycopg.connect(port=port, autocommit=True) for port in ports[:2])
    first.execute(
        "CREATE TABLE item (id int PRIMARY KEY, name text, price numeric, added timestamptz, "
        "token uuid, extra jsonb, sizes int[], picture bytea)"
    )
    for part in (copying, pipelines, server_cursors, prepared):
        part(first, second)


if __name__ == "__main__":
    main()
