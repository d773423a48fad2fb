"""Statements that prune a table of many months to one, against the same on a table in one piece."""

from __future__ import annotations

import statistics
from pathlib import Path

from .systems import System, Table
from .workloads import Workload

MONTHS = 120
KEYS = 1000
COLUMNS = "k int, day date, v int, PRIMARY KEY (k, day)"
ROWS = (
    "SELECT k, date '2020-01-05' + m * interval '1 month', 1 "
    f"FROM generate_series(1, {KEYS}) k, generate_series(0, {MONTHS - 1}) m"
)
WHOLE = Table("whole", COLUMNS, "k", ROWS)
MONTHLY = Table("monthly", COLUMNS, "k")

# A date that pgbench computes is a parameter of the prepared statement.
SCRIPTS = {
    "SELECT by key and date": "SELECT v FROM {} WHERE k = :k AND day = '2022-03-05'",
    "date as a parameter": "SELECT v FROM {} WHERE k = :k AND day = date '2022-03-04' + :d::int",
    "UPDATE by key and date": "UPDATE {} SET v = v + 1 WHERE k = :k AND day = '2022-03-05'",
    "INSERT": "INSERT INTO {} VALUES (:new, '2023-03-06', 1) ON CONFLICT DO NOTHING",
    "sum of a month": "SELECT sum(v) FROM {} WHERE day >= '2022-03-01' AND day < '2022-04-01'",
}
RANGES = {"k": KEYS, "d": 1, "new": 2_000_000_000}


def create(system: System) -> None:
    system.create(WHOLE)
    with system.connect() as db:
        db.rows("CREATE INDEX ON whole (day)")
        db.rows(f"CREATE TABLE monthly ({COLUMNS}) PARTITION BY RANGE (day)")
        for statement in system.distribution(MONTHLY):
            db.rows(statement)
        starts = [f"'{2020 + month // 12}-{1 + month % 12}-1'" for month in range(MONTHS + 1)]
        for month in range(MONTHS):
            bounds = f"FROM ({starts[month]}) TO ({starts[month + 1]})"
            db.rows(f"CREATE TABLE monthly_{month} PARTITION OF monthly FOR VALUES {bounds}")
        db.rows("CREATE INDEX ON monthly (day)")
        db.rows(f"INSERT INTO monthly {ROWS}")
        db.rows("VACUUM ANALYZE whole, monthly")


def ratio(system: System, script: str, folder: Path, rounds: int) -> float:
    def milliseconds(table: Table) -> float:
        work = Workload(table.name, [], script.format(table.name), ranges=RANGES)
        return work.milliseconds(system, folder, 1)

    return statistics.median(milliseconds(MONTHLY) / milliseconds(WHOLE) for _ in range(rounds))


def report(systems: list[System], folder: Path, rounds: int) -> None:
    print(f"\n| {MONTHS} months against one table |", *(f"{each.name} |" for each in systems))
    print("|---" * (len(systems) + 1) + "|")
    for system in systems:
        create(system)
    for name, script in SCRIPTS.items():
        ratios = [ratio(system, script, folder, rounds) for system in systems]
        print(f"| {name} |", *(f"{each:.2f} |" for each in ratios), flush=True)
