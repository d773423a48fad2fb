"""Looks for cliffs: times the differential tester's statements on large tables."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Iterator

from differential.choices import Choices
from differential.library import library_script
from differential.rules import add_rules
from differential.schema import Table, make_tables, setup_script, teardown_script
from differential.writes import Writes
from harness.libpq import Connection

from .systems import System

SCHEMAS = 10
STATEMENTS = 100
ROWS = 10_000
CLIFF = 20
# A statement that takes microseconds on one server is many times slower for a few round trips.
LEAST_SECONDS = 0.001
QUERY_CANCELED = "57014"


def statements(seed: int, tables: list[Table]) -> Iterator[str]:
    for number in range(STATEMENTS):
        choices = Choices(random.Random(f"{seed} {number}"))
        generator = Writes(choices, tables)
        generator.user_code = choices.chance(0.25)
        forms = (14, generator.statement), (1, generator.locking_statement), (5, generator.write)
        yield choices.weighted(*forms)().sql


def seconds(db: Connection, sql: str, limit: float) -> float | None:
    """None for an error.  EXPLAIN leaves out the time that this client takes to read the rows."""
    db.rows(f"BEGIN; SET LOCAL statement_timeout = {limit * 1000:.0f}")
    start = time.monotonic()
    result = db.execute(f"EXPLAIN (ANALYZE, TIMING OFF) {sql}")
    elapsed = time.monotonic() - start
    db.rows("ROLLBACK")
    return elapsed if result.sqlstate in ("", QUERY_CANCELED) else None


def ratio(plain: Connection, cluster: Connection, sql: str) -> float | None:
    """None if the statement fails, or takes the plain server too long."""
    limit = 0.2
    base = seconds(plain, sql, limit)
    if base is None or base >= limit:
        return None
    base = max(base, LEAST_SECONDS)
    spent = seconds(cluster, sql, base * CLIFF * 10)
    return None if spent is None else spent / base


def time_schema(plain: Connection, cluster: Connection, seed: int, rows: int) -> list[float]:
    """Prints the statements that are cliffs."""
    choices = Choices(random.Random(seed))
    tables = make_tables(choices, rows)
    add_rules(choices, tables)
    for db in plain, cluster:
        for sql in [*setup_script(tables, db is cluster, False), "VACUUM ANALYZE"]:
            db.rows(sql)

    ratios = []
    for number, sql in enumerate(statements(seed, tables)):
        found = ratio(plain, cluster, sql)
        if found and found >= CLIFF:
            # It may have met a cold cache, or the machine's noise.
            found = min(found, ratio(plain, cluster, sql) or found)
        if found and found >= CLIFF:
            print(f"\n-- seed {seed}, statement {number}: {found:.0f} times\n{sql};", flush=True)
        ratios += [found] if found else []

    for db in plain, cluster:
        db.rows(";".join(teardown_script(tables, db is cluster)))
    return ratios


def report(one: System, many: System, first_seed: int, scale: float) -> None:
    ratios: list[float] = []
    with one.connect() as plain, many.connect() as cluster:
        for db in plain, cluster:
            db.rows(";".join([*library_script(db is cluster), "SET app.n = 2"]))
        for seed in range(first_seed, first_seed + SCHEMAS):
            ratios += time_schema(plain, cluster, seed, int(ROWS * scale))
    print(
        f"\n{len(ratios)} random statements: median {statistics.median(ratios):.2f}, "
        f"{sum(each >= CLIFF for each in ratios)} at {CLIFF} times or more"
    )
