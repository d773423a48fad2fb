"""Work that is easy on one server, and that a cluster could make far harder than it is."""

from __future__ import annotations

import statistics
import time

from .systems import Colocate, System, Table
from .workloads import Workload, series

DELETED = 100_000
UPDATES = 100
PAGE = "(SELECT string_agg(md5(n || '/' || i), '') FROM generate_series(1, 3200) n)"


def workloads() -> list[Workload]:
    columns = "id int PRIMARY KEY, at int, place point"
    values = "i, hashint4(i + {0}) & 1048575, point(hashint4({0} - i) & 65535, i * 7 % 65536)"
    tables = [
        Table("hit", columns, "id", series(500, values.format(1_000_000))),
        Table(
            "quote",
            columns,
            "id",
            series(20_000, values.format(0)),
            indexes=("(at)", "USING gist (place)"),
        ),
    ]
    lateral = "SELECT sum(q.v) FROM hit h, LATERAL (SELECT {} LIMIT 1) q (v)"
    latest = "at FROM quote WHERE at <= h.at ORDER BY at DESC"
    nearest = "floor(place <-> h.place) FROM quote ORDER BY place <-> h.place"
    queue = Table("queue", "id int PRIMARY KEY, job text", "id", series(100_000, "i, 'job ' || i"))
    take = "SELECT * FROM queue ORDER BY id FOR UPDATE SKIP LOCKED LIMIT 1"
    return [
        Workload("LATERAL, the latest row", tables, lateral.format(latest)),
        Workload("LATERAL, the nearest row", tables, lateral.format(nearest)),
        Workload("queue", [queue], take),
    ]


def wal_per_update(system: System) -> float:
    """On all nodes, for an integer beside a text of 100 kB."""
    columns = "id int PRIMARY KEY, views int, body text"
    system.create(Table("page", columns, "id", series(10, f"i, 0, {PAGE}"), replicas=2))
    position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    if isinstance(system, Colocate):
        position = f"SELECT sum(at) FROM colocate.run_on_nodes($${position}$$) r (at numeric)"
    with system.connect() as db:
        before = int(str(db.rows(position)[0][0]))
        for number in range(UPDATES):
            db.rows(f"UPDATE page SET views = views + 1 WHERE id = {1 + number % 10}")
        return (int(str(db.rows(position)[0][0])) - before) / UPDATES


def delete_seconds(system: System, unique: str) -> float:
    table = Table(f"doomed_{unique}", f"id int PRIMARY KEY, a int {unique}, b text {unique}", "id")
    system.create(table)
    with system.connect() as db:
        db.rows(f"TRUNCATE {table.name}")
        db.rows(f"INSERT INTO {table.name} {series(DELETED, 'i, i, i')}")
        db.rows(f"VACUUM ANALYZE {table.name}")
        start = time.monotonic()
        db.rows(f"DELETE FROM {table.name}")
        return time.monotonic() - start


def report(systems: list[System], rounds: int) -> None:
    print("\n| Writes |", *(f"{each.name} |" for each in systems))
    print("|---" * (len(systems) + 1) + "|")
    print("| bytes of WAL beside a large value |", *(f"{wal_per_update(s):.0f} |" for s in systems))
    ratios = [
        statistics.median(
            delete_seconds(system, "UNIQUE") / delete_seconds(system, "") for _ in range(rounds)
        )
        for system in systems
    ]
    print("| DELETE with two more keys, against none |", *(f"{each:.1f} |" for each in ratios))
