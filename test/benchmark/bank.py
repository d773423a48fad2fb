"""Transfers between accounts on different nodes, and audits that must all see the same total."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .systems import System, Table
from .workloads import series

CLIENTS = 4
SECONDS = 5
ACCOUNTS = Table("bank", "id int PRIMARY KEY, balance int", "id", series(1000, "i, 0"), 2)

# A wrong total divides by zero, which makes pgbench fail.
SCRIPTS = {
    "transfers": """\\set payer random(1, 500)
        \\set payee random(501, 1000)
        BEGIN;
        UPDATE bank SET balance = balance - 1 WHERE id = :payer;
        UPDATE bank SET balance = balance + 1 WHERE id = :payee;
        COMMIT;""",
    "audits": "SELECT 1 / (sum(balance) = 0)::int FROM bank;",
}


def rate(system: System, folder: Path, name: str) -> float:
    script = folder / f"{name}.sql"
    script.write_text(SCRIPTS[name] + "\n")
    options = ["--no-vacuum", "--protocol=prepared", f"--client={CLIENTS}", f"--time={SECONDS}"]
    output = system.program("pgbench", *options, f"--file={script}")
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def report(systems: list[System], folder: Path) -> None:
    print("\n| Bank, per second | Transfers alone | Audits alone | Transfers | Audits meanwhile |")
    print("|---" * 5 + "|")
    for system in systems:
        system.create(ACCOUNTS)
        rates = {name: rate(system, folder, name) for name in reversed(SCRIPTS)}
        with ThreadPoolExecutor() as pool:
            together = [pool.submit(rate, system, folder, name) for name in SCRIPTS]
        cells = [rates[name] for name in SCRIPTS] + [run.result() for run in together]
        print(f"| {system.name} |", *(f"{cell:.0f} |" for cell in cells), flush=True)
