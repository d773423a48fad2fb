"""Loading a schema statement by statement, as a dump has it, and truncating many tables."""

from __future__ import annotations

import time

from .systems import Colocate, System

LOADED = 139
TRUNCATED = 300
COLUMNS = "id bigint NOT NULL, a bigint, b bigint, name varchar, body text, made timestamp"


def schema() -> list[str]:
    forms = [
        f"CREATE TABLE t{{0}} ({COLUMNS})",
        "ALTER TABLE t{0} OWNER TO postgres",
        "CREATE SEQUENCE t{0}_id_seq",
        "ALTER SEQUENCE t{0}_id_seq OWNED BY t{0}.id",
        "ALTER TABLE ONLY t{0} ALTER id SET DEFAULT nextval('t{0}_id_seq')",
        "ALTER TABLE ONLY t{0} ADD CONSTRAINT t{0}_pkey PRIMARY KEY (id)",
        "CREATE INDEX t{0}_a ON t{0} (a)",
        "CREATE INDEX t{0}_b ON t{0} (b, made)",
        "ALTER TABLE ONLY t{0} ADD CONSTRAINT t{0}_a_fkey FOREIGN KEY (a) REFERENCES t{1}",
    ]
    unique = [f"CREATE UNIQUE INDEX t{n}_name ON t{n} (name)" for n in range(0, LOADED, 4)]
    return [form.format(n, n // 2) for form in forms for n in range(LOADED)] + unique


def timings(system: System) -> list[float]:
    with system.connect() as db:

        def seconds(statements: list[str]) -> float:
            start = time.monotonic()
            for statement in statements:
                db.rows(statement)
            return time.monotonic() - start

        def fill_and_truncate(rows: int) -> float:
            values = f"SELECT generate_series(1, {rows})"
            seconds([f"INSERT INTO t{n} (id) {values}" for n in range(TRUNCATED)])
            return seconds(["TRUNCATE " + ", ".join(f"t{n}" for n in range(TRUNCATED))])

        db.rows("SET client_min_messages = warning")
        if isinstance(system, Colocate):
            db.rows(f"CREATE ZONE loaded WITH PARTITIONS = {system.partitions}")
            db.rows("SET colocate.default_zone = loaded")
        load = seconds(schema())
        more = range(LOADED, TRUNCATED)
        seconds([f"CREATE TABLE t{n} ({COLUMNS}, PRIMARY KEY (id))" for n in more])
        return [load, fill_and_truncate(1), fill_and_truncate(200)]


def report(systems: list[System]) -> None:
    print(f"\n| Seconds | Load {LOADED} tables | Truncate {TRUNCATED} of 1 row | Of 200 rows |")
    print("|---" * 4 + "|")
    for system in systems:
        print(f"| {system.name} |", *(f"{each:.1f} |" for each in timings(system)), flush=True)
