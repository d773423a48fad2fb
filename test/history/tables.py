"""The tables that hold the lists, and the SQL for each way to their rows."""

from __future__ import annotations

import random

from .records import Append, Key

# "ordinary" is on node1 alone. "keyed" is found by a global key, and "chained" by a parent.
DISTRIBUTED = ["single", "twice", "everywhere", "keyed", "chained"]
ORDINARY = "ordinary"
TABLES = [*DISTRIBUTED, ORDINARY]
ROUTED = "twice"
PARENTS = 50

ZONES = """
    CREATE ZONE one WITH REPLICAS=1, PARTITIONS=6;
    CREATE ZONE every WITH REPLICAS=ALL"""
DROP = f"DROP FUNCTION append_there, read_there; DROP TABLE {', '.join(TABLES)}, parent"


def schema(zone: str | None) -> str:
    """The zone has several replicas. Without one, this is for plain PostgreSQL."""
    placements = {
        "single": "ZONE one",
        "twice": f"ZONE {zone}",
        "everywhere": "ZONE every",
        "keyed": f"COLOCATE BY (owner) ZONE {zone}",
        "chained": f"COLOCATE BY (owner) REFERENCES parent (id) ZONE {zone}",
    }
    statements = [
        "CREATE TABLE parent (id int, owner int, PRIMARY KEY (owner, id)) "
        + (f"COLOCATE BY (owner) ZONE {zone}" if zone else ""),
        f"INSERT INTO parent SELECT i, i * 7 FROM generate_series(0, {PARENTS}) i",
        *(
            f"CREATE TABLE {table} (k int, owner int, list int[], PRIMARY KEY ({key_of(table)})) "
            + (placements.get(table, "") if zone else "")
            for table in TABLES
        ),
        f"""CREATE FUNCTION append_there(key int, value int) RETURNS int[] LANGUAGE sql AS $$
                INSERT INTO {ROUTED} AS t VALUES (key, 0, ARRAY[value])
                ON CONFLICT (k) DO UPDATE SET list = t.list || value RETURNING list $$""",
        f"""CREATE FUNCTION read_there(key int) RETURNS int[] STABLE LANGUAGE plpgsql AS $$
                BEGIN RETURN (SELECT list FROM {ROUTED} WHERE k = key); END $$""",
    ]
    if zone:
        statements += [
            f"SELECT colocate.route_function('{function}', '{ROUTED}', 'key')"
            for function in ("append_there(int, int)", "read_there(int)")
        ]
    return ";\n".join(statements)


def key_of(table: str) -> str:
    return "k, owner" if table == "chained" else "k"


def among(keys: list[Key]) -> str:
    """The condition for some keys of one table."""
    condition = f"k IN ({', '.join(str(key.number) for key in keys)})"
    if keys[0].table == "chained":
        condition += f" AND owner IN ({', '.join(str(key.number % PARENTS) for key in keys)})"
    return condition


# All that follow return rows of a table's name, a key and a list.


def select(table: str, condition: str) -> str:
    return f"SELECT '{table}', k, list FROM {table} WHERE {condition}"


def read(keys: list[Key], chance: random.Random) -> str:
    """One statement. It scans a range, if that has no other keys, or looks each up."""
    parts = []
    for table in dict.fromkeys(key.table for key in keys):
        some = sorted(key for key in keys if key.table == table)
        low, high = some[0].number, some[-1].number
        way = chance.random()
        if way < 0.5 and 1 < len(some) == high - low + 1:
            parts.append(select(table, f"k BETWEEN {low} AND {high}"))
        elif way > 0.7 and table == ROUTED and len(some) <= 2:
            parts += [f"SELECT '{table}', {k}, read_there({k})" for _, k in some]
        else:
            parts.append(select(table, among(some)))
    return " UNION ALL ".join(parts)


def lock(key: Key) -> str:
    return f"{select(key.table, among([key]))} FOR UPDATE"


def insert(appends: list[Append], chance: random.Random, conflict: str = "") -> str:
    """Two sessions that insert one value of a global key mostly do so in different partitions."""
    table = appends[0].key.table
    rows = ", ".join(
        f"({k}, {k % PARENTS if table == 'chained' else chance.randrange(100)}, '{{{value}}}')"
        for (_, k), value in appends
    )
    return f"INSERT INTO {table} AS t VALUES {rows} {conflict} RETURNING '{table}', k, list"


def upsert(appends: list[Append], chance: random.Random) -> str:
    key = key_of(appends[0].key.table)
    conflict = f"ON CONFLICT ({key}) DO UPDATE SET list = t.list || excluded.list"
    return insert(appends, chance, conflict)


def update(append: Append) -> str:
    key, value = append
    return (
        f"UPDATE {key.table} SET list = list || {value} WHERE {among([key])} "
        f"RETURNING '{key.table}', k, list"
    )


def call(append: Append) -> str:
    (table, k), value = append
    return f"SELECT '{table}', {k}, append_there({k}, {value})"
