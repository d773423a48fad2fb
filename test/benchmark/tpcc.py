"""sysbench's TPC-C-like load at each isolation level, from scripts that are kept elsewhere."""

from __future__ import annotations

import re
import statistics
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from .systems import System, Table

WAREHOUSES = 6
CLIENTS = 4
SECONDS = 10
LEVELS = {"RC": "READ COMMITTED", "RR": "REPEATABLE READ", "SER": "SERIALIZABLE"}

# Each table's column for the warehouse, with the tables that it refers to before it.
KEYS = {
    "item": None,
    "warehouse": "w_id",
    "district": "d_w_id",
    "customer": "c_w_id",
    "history": "h_w_id",
    "orders": "o_w_id",
    "new_orders": "no_w_id",
    "stock": "s_w_id",
    "order_line": "ol_w_id",
}


def sysbench(system: System, kit: Path, *arguments: str) -> str:
    server = urlsplit(system.conninfo)
    command = [
        "sysbench",
        "./tpcc.lua",
        "--db-driver=pgsql",
        f"--pgsql-host={server.hostname}",
        f"--pgsql-port={server.port}",
        f"--pgsql-user={server.username}",
        f"--pgsql-password={server.password}",
        f"--pgsql-db={server.path[1:]}",
        f"--scale={WAREHOUSES}",
        f"--threads={CLIENTS}",
        *arguments,
    ]
    result = subprocess.run(command, cwd=kit, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"sysbench failed on {system.name}: {result.stdout[-2000:]}")
    return result.stdout


def load(systems: list[System], kit: Path, folder: Path, replicas: int) -> None:
    """The first system makes the rows, so that all have the same."""
    dump = folder / "tpcc.sql"
    sysbench(systems[0], kit, "prepare")
    systems[0].program("pg_dump", f"--file={dump}", *(f"--table={name}1" for name in KEYS))
    for system in systems:
        if system is not systems[0]:
            system.program("psql", "-Xq", "--set=ON_ERROR_STOP=1", f"--file={dump}")
        with system.connect() as db:
            db.rows("BEGIN")
            for name, key in KEYS.items():
                for statement in system.distribution(Table(f"{name}1", "", key, replicas=replicas)):
                    db.rows(statement)
            db.rows("COMMIT")
            db.rows("VACUUM ANALYZE")


def run(system: System, kit: Path, level: str) -> tuple[float, float]:
    """Transactions a second, and the share of attempts that were aborted and then repeated."""
    output = sysbench(system, kit, f"--trx_level={level}", f"--time={SECONDS}", "run")
    done, aborted = (
        float(re.findall(rf"{name}: +\d+ +\(([\d.]+) per sec", output)[0])
        for name in ("transactions", "ignored errors")
    )
    return done, aborted / (done + aborted)


def report(systems: list[System], kit: Path, folder: Path, rounds: int, replicas: int) -> None:
    load(systems, kit, folder, replicas)
    print("\n| TPC-C-like |", *(f"{system.name}, per second | Aborted |" for system in systems))
    print("|---" * (2 * len(systems) + 1) + "|")
    for level, name in LEVELS.items():
        turns = [[run(system, kit, level) for system in systems] for _ in range(rounds)]
        medians = [map(statistics.median, zip(*runs)) for runs in zip(*turns)]
        cells = (f"{done:.0f} | {aborted:.1%} |" for done, aborted in medians)
        print(f"| `{name}` |", *cells, flush=True)
